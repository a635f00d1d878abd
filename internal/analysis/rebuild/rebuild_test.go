package rebuild_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/etcdscope/etcdscope/internal/analysis/rebuild"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func open(t *testing.T, path string, revision int64) cluster.Target {
	store, err := file.OpenWith(t.Context(), path, source.Options{Export: true})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	return cluster.Target{Store: store, Revision: revision}
}

func save(t *testing.T, target cluster.Target, without ...string) report.Snapshot {
	doc, err := rebuild.Save(t.Context(), target, filepath.Join(t.TempDir(), "new.db"), without)
	testkit.Check(t, err)
	return doc
}

// serve starts etcd on a snapshot's pages. The end-to-end tests go through etcdutl.
func serve(t *testing.T, snapshot string) *etcdtest.Server {
	data := testkit.Read(t, snapshot)
	return etcdtest.Start(t, func(config *embed.Config) {
		testkit.Check(t, os.MkdirAll(config.Dir+"/member/snap", 0o700))
		testkit.Check(t, os.WriteFile(config.Dir+"/member/snap/db", data[:len(data)-32], 0o600))
	})
}

func all(t *testing.T, server *etcdtest.Server, revision int64) []*mvccpb.KeyValue {
	response, err := server.Client.Get(t.Context(), "", clientv3.WithPrefix(), clientv3.WithRev(revision))
	testkit.Check(t, err)
	return response.Kvs
}

func secondsOf(t *testing.T, server *etcdtest.Server, lease int64) int64 {
	response, err := server.Client.TimeToLive(t.Context(), clientv3.LeaseID(lease))
	testkit.Check(t, err)
	return response.GrantedTTL
}

func TestEtcdServesTheSameKeysRevisionsAndLeases(t *testing.T) {
	server := etcdtest.Start(t)
	do := func(ops ...clientv3.Op) {
		_, err := server.Client.Txn(t.Context()).Then(ops...).Commit()
		testkit.Check(t, err)
	}
	kept, err := server.Client.Grant(t.Context(), 900)
	testkit.Check(t, err)
	revoked, err := server.Client.Grant(t.Context(), 700)
	testkit.Check(t, err)
	for i := range 200 {
		do(clientv3.OpPut(fmt.Sprint("/a/", i%70), strings.Repeat("v", i*40)), clientv3.OpPut(fmt.Sprint("/b/", i%9), ""))
	}
	do(clientv3.OpPut("/kept", "1", clientv3.WithLease(kept.ID)), clientv3.OpPut("/revoked", "2", clientv3.WithLease(revoked.ID)))
	do(clientv3.OpDelete("/a/1", clientv3.WithPrefix())) // no live record has this revision
	moment := server.Revision()
	_, err = server.Client.Revoke(t.Context(), revoked.ID)
	testkit.Check(t, err)
	do(clientv3.OpDelete("/", clientv3.WithPrefix()))
	snapshot, want := server.Snapshot(t), all(t, server, moment)
	server.Stop()

	// Only the log still knows the lease that was revoked.
	for path, seconds := range map[string]int64{snapshot: 60, server.Dir: 700} {
		doc := save(t, open(t, path, moment))
		restored := serve(t, doc.Path)
		if diff := cmp.Diff(want, all(t, restored, 0), protocmp.Transform()); diff != "" || restored.Revision() != moment {
			t.Errorf("at revision %d, want %d: %s", restored.Revision(), moment, diff)
		}
		saysLost := strings.Contains(strings.Join(doc.Rebuilt.Notes, ""), "leases of 1 key")
		if got := secondsOf(t, restored, int64(revoked.ID)); got != seconds || saysLost != (seconds == 60) || secondsOf(t, restored, int64(kept.ID)) != 900 {
			t.Errorf("the revoked lease has %d s, want %d; notes: %q", got, seconds, doc.Rebuilt.Notes)
		}
		if _, info := sourcetest.ReadAll(t, open(t, doc.Path, 0).Store); info.Integrity != source.Verified || info.SHA256 != doc.SHA256 {
			t.Errorf("got %+v, want SHA-256 %s", info, doc.SHA256)
		}
	}
}

func TestKineMovesToEtcd(t *testing.T) {
	target := open(t, testkit.Unpack(t, "awkward/kine-checkpointed.db.unpack.gz"), 0)
	doc := save(t, target)
	if steps := fmt.Sprint(doc.Rebuilt.Steps); !strings.Contains(steps, "--etcd-servers") {
		t.Errorf("no step turns the API servers to etcd: %s", steps)
	}
	restored := serve(t, doc.Path)
	want, info := sourcetest.ReadAll(t, target.Store)
	delete(want, "compact_rev_key")
	delete(want, "compact_rev_key_apiserver")
	got := all(t, restored, 0)
	if len(got) != len(want) || restored.Revision() != info.Revision {
		t.Errorf("%d keys at revision %d, want %d at %d", len(got), restored.Revision(), len(want), info.Revision)
	}
	for _, kv := range got {
		r := want[string(kv.Key)]
		if string(kv.Value) != string(r.Value) || kv.ModRevision != r.ModRevision || kv.Version != 1 || kv.Lease != 0 && secondsOf(t, restored, kv.Lease) != kv.Lease {
			t.Errorf("%s differs", kv.Key)
		}
	}
}

func TestAKeyThatIsNotThereLeavesNoFile(t *testing.T) {
	folder := t.TempDir()
	_, err := rebuild.Save(t.Context(), open(t, testkit.After(t), 0), folder+"/new.db", []string{"/registry/namespaces/shop", "/registry/namespaces/"})
	if left, _ := os.ReadDir(folder); err == nil || !strings.Contains(err.Error(), "no such key") || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}

func TestAnExactReplayIsNotSaidToLackKeys(t *testing.T) {
	server := etcdtest.Start(t)
	for range 2 {
		_, err := server.Client.Put(t.Context(), "/key", "value")
		testkit.Check(t, err)
	}
	server.Stop()
	testkit.Check(t, os.Truncate(server.Dir+"/member/snap/db", 0))
	doc := save(t, open(t, server.Dir, 0)).Rebuilt
	if steps := fmt.Sprint(doc.Steps); doc.Result != report.Unknown || !strings.Contains(steps, "does not touch these keys") || strings.Contains(steps, "missing key") {
		t.Errorf("got %s, with the steps %s", doc.Result, steps)
	}
}
