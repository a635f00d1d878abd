package replay_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/bolt"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/replay"
	"github.com/etcdscope/etcdscope/internal/source/wal"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// snapshotOf writes a snapshot at a revision, whose keys /0, /1 and so on were modified as given.
func snapshotOf(t *testing.T, revision int64, modified ...int64) string {
	content := bolt.Content{Revision: revision}
	for i, at := range modified {
		r := source.Record{Key: fmt.Append(nil, "/", i), Value: []byte("old"), CreateRevision: 2, ModRevision: at}
		content.Keys = append(content.Keys, bolt.Key{Record: r, Attributes: source.Attributes{Version: 1}})
	}
	out, err := os.Create(filepath.Join(t.TempDir(), "snapshot.db"))
	testkit.Check(t, err)
	defer out.Close()
	_, _, err = bolt.Write(t.Context(), out, content)
	testkit.Check(t, err)
	return out.Name()
}

// openRestored reads a directory as one whose log etcdutl began, which is a program and no library here.
func openRestored(t *testing.T, dir, base string, withDatabase bool) (source.Store, error) {
	member, options := replay.Member{BaseName: base, DatabaseErr: os.ErrNotExist}, source.Options{Export: true}
	var err error
	member.Log, err = wal.OpenFolder(t.Context(), dir+"/member/wal")
	testkit.Check(t, err)
	member.Log.Restored = true
	member.Base, err = file.OpenWith(t.Context(), base, options)
	testkit.Check(t, err)
	if withDatabase {
		member.Database, member.DatabaseErr = file.OpenWith(t.Context(), dir+"/member/snap/db", options)
	}
	store, err := replay.Open(t.Context(), member)
	if err == nil {
		t.Cleanup(func() { testkit.Check(t, store.Close()) })
	}
	return store, err
}

func TestTheSnapshotOfABumpedRestoreIsABase(t *testing.T) {
	const bumped = 1_000_000_010
	data := testkit.Read(t, snapshotOf(t, bumped, 5, 7, 10))
	server := etcdtest.Start(t, func(config *embed.Config) {
		testkit.Check(t, os.MkdirAll(config.Dir+"/member/snap", 0o700))
		testkit.Check(t, os.WriteFile(config.Dir+"/member/snap/db", data[:len(data)-32], 0o600))
	})
	for i := range 9 {
		update(t, server.Client, fmt.Sprint("/", i%3), fmt.Sprint(i))
	}
	_, err := server.Client.Compact(t.Context(), server.Revision(), clientv3.WithCompactPhysical())
	testkit.Check(t, err)
	server.Stop()

	for _, withDatabase := range []bool{true, false} {
		store, err := openRestored(t, server.Dir, snapshotOf(t, 10, 5, 7, 10), withDatabase)
		testkit.Check(t, err)
		if got, _ := liveValues(t, store); !maps.Equal(got, map[string]string{"/0": "6", "/1": "7", "/2": "8"}) {
			t.Errorf("got %v", got)
		}
		if got := historyOf(t, store, source.Query{Key: "/0"}); len(got) != 4 || got[1] != fmt.Sprint("/0 ", bumped+1) {
			t.Errorf("got the history %q", got)
		}
		_, err = store.At(t.Context(), 11)
		refused(t, err, "a restore bumped the revision", "up to 10")
		_, err = openRestored(t, server.Dir, snapshotOf(t, 9, 5, 7, 9), withDatabase)
		refused(t, err, "restore of another snapshot")
	}
}
