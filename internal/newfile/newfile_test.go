package newfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func writeNew(file *os.File) error {
	_, err := file.WriteString("new")
	return err
}

func wantOnly(t *testing.T, path, content string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(path))
	testkit.Check(t, err)
	if got := string(testkit.Read(t, path)); len(entries) != 1 || got != content {
		t.Errorf("the folder holds %v, and the file %q; want only %q", entries, got, content)
	}
}

func TestFileAppearsWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	testkit.Check(t, Write(path, 0o600, func(file *os.File) error {
		if _, err := os.Lstat(path); err == nil {
			t.Error("the file appeared before it was filled")
		}
		return writeNew(file)
	}))
	wantOnly(t, path, "new")
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestNothingIsReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	late := Write(path, 0o600, func(*os.File) error { return os.WriteFile(path, []byte("theirs"), 0o600) })
	early := Write(path, 0o600, func(*os.File) error { return errors.New("filled in vain") })
	wantOnly(t, path, "theirs")

	dangling := filepath.Join(t.TempDir(), "link")
	testkit.Check(t, os.Symlink("target", dangling))
	for _, err := range []error{late, early, Write(dangling, 0o600, writeNew)} {
		if !errors.Is(err, fs.ErrExist) || fault.Hint(err) == "" {
			t.Errorf("got %v", err)
		}
	}
}

func TestFailureLeavesNothing(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	if err := Write(dir+"/out", 0o600, func(*os.File) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	unwritable := func(file *os.File) error { return errors.Join(file.Close(), writeNew(file)) }
	for path, fill := range map[string]func(*os.File) error{dir + "/missing/out": writeNew, dir + "/out": unwritable} {
		if err := Write(path, 0o600, fill); err == nil || !strings.Contains(err.Error(), path+": ") || fault.Hint(err) == "" {
			t.Errorf("got %v, want an error that names %s", err, path)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestWithoutHardLinks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	if claimAndRename(path+".missing", path) == nil {
		t.Error("a missing file was renamed")
	}
	testkit.Check(t, claimAndRename(testkit.Write(t, "first", []byte("first")), path))
	if err := claimAndRename(testkit.Write(t, "second", []byte("second")), path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	wantOnly(t, path, "first")
}
