package etcdtest

import (
	"maps"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// Load puts a snapshot's live keys into the server. They get new revisions and no leases.
func Load(t testing.TB, server *Server, snapshot string) {
	t.Helper()
	db, err := bbolt.Open(snapshot, 0, &bbolt.Options{ReadOnly: true})
	testkit.Check(t, err)
	defer db.Close()
	values := map[string]string{}
	testkit.Check(t, db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("key")).ForEach(func(revision, record []byte) error {
			var kv mvccpb.KeyValue
			err := proto.Unmarshal(record, &kv)
			values[string(kv.Key)] = string(kv.Value)
			if mvcc.IsTombstone(revision) {
				delete(values, string(kv.Key))
			}
			return err
		})
	}))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		_, err := server.Client.Put(t.Context(), key, values[key])
		testkit.Check(t, err)
	}
}
