package newfile

import (
	"cmp"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Folder creates a private folder with the files that fill adds, by paths inside it. If path exists,
// the error matches fs.ErrExist. On any failure nothing is left behind.
func Folder(path string, fill func(add func(name string, mode fs.FileMode, content []byte) error) error) error {
	path = filepath.Clean(path)
	if _, err := os.Lstat(path); err == nil {
		return refusal(path, fs.ErrExist)
	}
	part := filepath.Join(filepath.Dir(path), ".etcdscope-"+rand.Text()+".part")
	if err := os.Mkdir(part, 0o700); err != nil {
		return refusal(path, err)
	}
	defer os.RemoveAll(part)
	root, err := os.OpenRoot(part)
	if err != nil {
		return refusal(path, err)
	}
	defer root.Close()
	// Each folder is made and opened once: a plan has many thousands of files in a few.
	folders := map[string]*os.Root{}
	defer func() {
		for _, folder := range folders {
			_ = folder.Close() // it was opened only to name its files
		}
	}()
	err = fill(func(name string, mode fs.FileMode, content []byte) error {
		inside := filepath.Dir(name)
		if folders[inside] == nil {
			made := root.MkdirAll(inside, 0o700)
			folder, err := root.OpenRoot(inside)
			if err != nil {
				return refusal(path, cmp.Or(made, err))
			}
			folders[inside] = folder
		}
		if err := writeIn(folders[inside], filepath.Base(name), content, mode); err != nil {
			return refusal(path, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// os.Rename replaces no folder, and a folder can replace no file.
	if err := os.Rename(part, path); err != nil {
		return refusal(path, err)
	}
	return nil
}

// writeIn is Root.WriteFile with half the system calls: told not to block, Go does not set that mode and take it back.
func writeIn(folder *os.Root, name string, content []byte, mode fs.FileMode) error {
	file, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return cmp.Or(err, file.Close())
}
