//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// etcd 3.4 also logs v2 requests, keeps no term in its database, and moves its index only with a write.
func TestLogOfEtcd34(t *testing.T) {
	endpoint, peer, dir := "http://"+etcdtest.FreeAddress(t), "http://"+etcdtest.FreeAddress(t), t.TempDir()+"/etcd"
	client := sourceServe(t, "ETCD_34", endpoint, "--data-dir", dir, "--listen-client-urls", endpoint, "--advertise-client-urls", endpoint,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	churn := sourcetest.NewChurn(t, client, 34)
	churn.Run(300)
	stream, err := client.Snapshot(t.Context())
	testkit.Check(t, err)
	snapshot, err := io.ReadAll(stream)
	testkit.Check(t, err)
	base := filepath.Join(t.TempDir(), "base.db")
	testkit.Check(t, os.WriteFile(base, snapshot, 0o600))
	churn.Run(200)
	churn.NoSpace(true)
	churn.Run(40)
	churn.NoSpace(false)
	churn.Run(200)
	// A lease takes the last write's commit index to the disk, and defragmenting flushes the database.
	_, err = client.Grant(t.Context(), 3600)
	testkit.Check(t, err)
	_, err = client.Defragment(t.Context(), endpoint)
	testkit.Check(t, err)

	copied := t.TempDir() + "/etcd"
	testkit.Check(t, os.CopyFS(copied, os.DirFS(dir)))
	lagging := t.TempDir() + "/etcd"
	testkit.Check(t, os.CopyFS(lagging, os.DirFS(copied)))
	testkit.Check(t, os.WriteFile(lagging+"/member/snap/db", snapshot[:len(snapshot)-32], 0o600))
	for name, c := range map[string]struct{ path, base string }{
		"running": {dir, ""}, "running, with a base": {dir, base}, "a copy": {copied, base}, "a database that lags": {lagging, ""},
	} {
		t.Run(name, func(t *testing.T) {
			store, err := file.OpenWith(t.Context(), c.path, source.Options{Base: c.base})
			testkit.Check(t, err)
			defer store.Close()
			// Each start is replayed by itself, so a wrong one shows as a difference.
			if info := sourceInfo(t, store); info.Revision != churn.Revision || len(info.Damage) > 0 {
				t.Errorf("want a sound store at revision %d, got %+v", churn.Revision, info)
			}
			churn.Check(t, store, 1, churn.Revision)
		})
	}
}

// A restored member's log starts at its first entry, but not from an empty store.
func TestLogAfterARestore(t *testing.T) {
	first := etcdtest.Start(t)
	churn := sourcetest.NewChurn(t, first.Client, 7)
	churn.Run(200)
	restored, restoredAt, dir := first.Snapshot(t), churn.Revision, t.TempDir()+"/etcd"
	if output, err := exec.CommandContext(t.Context(), "etcdutl", "snapshot", "restore", restored, "--data-dir", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	second := etcdtest.Start(t, func(config *embed.Config) { config.Dir = dir })
	churn.Client = second.Client
	churn.Run(100)
	later, laterAt := second.Snapshot(t), churn.Revision
	churn.Run(100)
	_, _ = second.Client.Compact(t.Context(), churn.Revision) // It may be compacted there already.
	second.Stop()

	for base, from := range map[string]int64{"": churn.Revision, restored: restoredAt, later: laterAt} {
		store, err := file.OpenWith(t.Context(), dir, source.Options{Base: base})
		testkit.Check(t, err)
		if info := sourceInfo(t, store); len(info.Damage) > 0 {
			t.Errorf("with the base %q: %+v", base, info)
		}
		t.Run(fmt.Sprint("from ", from), func(t *testing.T) { churn.Check(t, store, from, churn.Revision) })
		testkit.Check(t, store.Close())
	}
}
