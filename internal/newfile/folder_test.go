package newfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdscope/etcdscope/internal/newfile"
)

func TestAFolderIsPrivateAndWholeOrAbsent(t *testing.T) {
	parent := t.TempDir()
	path := filepath.Join(parent, "plan")
	with := func(name string) error {
		return newfile.Folder(path+"/", func(add func(string, fs.FileMode, []byte) error) error {
			return errors.Join(add("sub/first", 0o600, nil), add(name, 0o600, nil))
		})
	}
	err := with("../outside")
	if left, _ := os.ReadDir(parent); err == nil || len(left) > 0 {
		t.Fatalf("got %v, and it left %v", err, left)
	}
	if err := with("second"); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
	if err := with("third"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second time: %v", err)
	}
}
