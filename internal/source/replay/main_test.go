package replay_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"
	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestMain(m *testing.M) {
	etcdwal.SegmentSizeBytes = 16 << 10 // so that a few hundred writes fill several
	os.Exit(m.Run())
}

func keepSegments(config *embed.Config) { config.MaxWalFiles = 0 }

// directory is a copy of a data directory, for a test to spoil.
type directory struct {
	t    *testing.T
	path string
}

func copyOf(t *testing.T, path string) directory {
	d := directory{t, filepath.Join(t.TempDir(), "etcd")}
	testkit.Check(t, os.CopyFS(d.path, os.DirFS(path)))
	return d
}

func (d directory) database() string { return d.path + "/member/snap/db" }

func (d directory) segments() []string {
	names, err := filepath.Glob(d.path + "/member/wal/*.wal")
	testkit.Check(d.t, err)
	return names
}

func (d directory) remove(path string) directory {
	testkit.Check(d.t, os.Remove(path))
	return d
}

func (d directory) purged() directory { return d.remove(d.segments()[0]) }

func (d directory) edit(path string, change func([]byte) []byte) directory {
	testkit.Check(d.t, os.WriteFile(path, change(testkit.Read(d.t, path)), 0o600))
	return d
}

func (d directory) zeroed() directory {
	return d.edit(d.database(), func([]byte) []byte { return make([]byte, 1<<16) })
}

// lagging puts an earlier state in the database's place, as if etcd had been killed then.
func (d directory) lagging(snapshot string) directory {
	data := testkit.Read(d.t, snapshot)
	return d.edit(d.database(), func([]byte) []byte { return data[:len(data)-32] })
}

func (d directory) try(options source.Options) (source.Store, error) {
	store, err := file.OpenWith(d.t.Context(), d.path, options)
	if err == nil {
		d.t.Cleanup(func() { testkit.Check(d.t, store.Close()) })
	}
	return store, err
}

func (d directory) open(base string) (source.Store, source.Info) {
	d.t.Helper()
	store, err := d.try(source.Options{Base: base})
	testkit.Check(d.t, err)
	view, err := store.At(d.t.Context(), 0)
	testkit.Check(d.t, err)
	info, err := view.Info(d.t.Context())
	testkit.Check(d.t, err)
	return store, info
}

func sound(t *testing.T, info source.Info, revision int64) {
	t.Helper()
	if info.Revision != revision || info.Integrity != source.Unchecked || len(info.Damage) > 0 {
		t.Fatalf("want a sound store at revision %d, got %+v", revision, info)
	}
}

func says(t *testing.T, sentences []string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(strings.Join(sentences, "\n"), word) {
			t.Errorf("%q does not say %q", sentences, word)
		}
	}
}

func refused(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	says(t, []string{err.Error(), fault.Hint(err)}, words...)
}
