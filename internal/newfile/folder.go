package newfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
	err = fill(func(name string, mode fs.FileMode, content []byte) error {
		if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o700), root.WriteFile(name, content, mode)); err != nil {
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
