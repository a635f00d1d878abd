//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestSnapshotMovesKineToEtcd(t *testing.T) {
	endpoint, database, client := sourceKine(t)
	const key, seconds = "/registry/events/default/a", 3660
	lease, err := client.Grant(t.Context(), seconds)
	testkit.Check(t, err)
	created, err := client.Txn(t.Context()).If(clientv3.Compare(clientv3.ModRevision(key), "=", 0)).Then(clientv3.OpPut(key, "value", clientv3.WithLease(lease.ID))).Commit()
	testkit.Check(t, err)

	for _, from := range []string{"--endpoints=" + endpoint, "--file=" + database} {
		folder := t.TempDir()
		script := exec.CommandContext(t.Context(), "sh", "-ec", `etcdscope snapshot etcd.db "$1" >said; eval "$(grep '^ *etcdutl' said)"`, "sh", from)
		script.Dir = folder
		if output, err := script.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", from, err, output)
		}
		etcd := etcdtest.Start(t, func(config *embed.Config) { config.Dir = filepath.Join(folder, "restored.etcd") })
		got, err := etcd.Client.Get(t.Context(), key)
		testkit.Check(t, err)
		if len(got.Kvs) != 1 || string(got.Kvs[0].Value) != "value" || got.Kvs[0].ModRevision != created.Header.Revision {
			t.Fatalf("%s: got %v", from, got.Kvs)
		}
		if left, err := etcd.Client.TimeToLive(t.Context(), clientv3.LeaseID(got.Kvs[0].Lease)); err != nil || left.GrantedTTL != seconds {
			t.Errorf("%s: the lease is %v (%v)", from, left, err)
		}
	}
}
