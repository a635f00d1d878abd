package sourcetest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// Untouched fails the test if, by its end, anything in the folder was made, changed or removed.
func Untouched(t *testing.T, folder string) {
	t.Helper()
	before := fingerprint(t, folder)
	t.Cleanup(func() {
		if diff := cmp.Diff(before, fingerprint(t, folder)); diff != "" {
			t.Errorf("the input's folder changed (-before +after):\n%s", diff)
		}
	})
}

func fingerprint(t *testing.T, folder string) map[string]string {
	files := map[string]string{}
	testkit.Check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// A folder's time also shows a file that came and went.
		stat, err := entry.Info()
		if err != nil {
			return err
		}
		files[path] = fmt.Sprint(stat.Mode(), stat.ModTime())
		if stat.Mode().IsRegular() {
			files[path] += fmt.Sprintf(" %x", sha256.Sum256(testkit.Read(t, path)))
		}
		return nil
	}))
	return files
}

// ReadAll returns a store's live records by key, and its description. The store is closed when the
// test ends.
func ReadAll(t testing.TB, store source.Store) (map[string]source.Record, source.Info) {
	t.Helper()
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	view, err := store.At(t.Context(), 0)
	testkit.Check(t, err)
	records := map[string]source.Record{}
	testkit.Check(t, view.Scan(t.Context(), source.Query{}, source.Each(func(r source.Record) error {
		records[string(r.Key)] = r
		return nil
	})))
	info, err := view.Info(t.Context())
	testkit.Check(t, err)
	return records, info
}
