// Package newfile creates a file that appears whole or not at all, and never replaces another.
package newfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// Write creates path with what fill writes; fill must not close the file. If path exists, the
// error matches fs.ErrExist. On any failure nothing is left behind.
func Write(path string, mode fs.FileMode, fill func(*os.File) error) error {
	if err := Check(path); err != nil {
		return err
	}
	dir, _ := filepath.Split(path)
	file, err := os.OpenFile(dir+".etcdscope-"+rand.Text()+".part", os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return refusal(path, err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == file.Name() {
			return refusal(path, err)
		}
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return refusal(path, err)
	}
	if os.Link(file.Name(), path) == nil {
		return nil
	}
	if err := claimAndRename(file.Name(), path); err != nil {
		return refusal(path, err)
	}
	return nil
}

// Check refuses a path as Write would at its start, so that long work need not come first.
func Check(path string) error {
	if path == "-" {
		return fault.Errorf("give the name of a new file", "the file appears whole or not at all, so it cannot go to standard output")
	}
	if _, err := os.Lstat(path); err == nil {
		return refusal(path, fs.ErrExist)
	}
	return nil
}

// claimAndRename serves file systems without hard links, such as FAT and most network shares.
// A rename replaces what is there, so the name is first taken with an empty file of our own.
func claimAndRename(from, to string) error {
	claim, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = claim.Close(); err == nil {
		err = os.Rename(from, to)
	}
	if err != nil {
		_ = os.Remove(to)
	}
	return err
}

// refusal names the file that the user asked for, not the temporary one.
func refusal(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if errors.Is(err, fs.ErrExist) {
		return fault.Errorf("choose another name; etcdscope never replaces a file", "cannot create %s: %w", path, fs.ErrExist)
	}
	return fault.Errorf("choose a folder that exists, is writable and has room", "cannot create %s: %w", path, err)
}
