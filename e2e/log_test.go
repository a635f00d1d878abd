//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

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

// The log does not hold the bump, and a replay without it would refuse every second write to a key.
func TestLogAfterARestoreWithABump(t *testing.T) {
	first := etcdtest.Start(t)
	churn := sourcetest.NewChurn(t, first.Client, 7)
	churn.RunLikeKubernetes(200)
	restored, dir := first.Snapshot(t), t.TempDir()+"/etcd"
	restore := exec.CommandContext(t.Context(), "etcdutl", "snapshot", "restore", restored, "--data-dir", dir, "--bump-revision", "1000000", "--mark-compacted")
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	second := etcdtest.Start(t, func(config *embed.Config) { config.Dir = dir })
	bumped := second.Revision()
	churn.Client, churn.Revision = second.Client, bumped
	churn.RunLikeKubernetes(300)
	// A lease takes the last write's commit index to the disk.
	_, err := second.Client.Grant(t.Context(), 3600)
	testkit.Check(t, err)

	check := func(t *testing.T) {
		store, err := file.OpenWith(t.Context(), dir, source.Options{Base: restored})
		testkit.Check(t, err)
		defer store.Close()
		churn.Check(t, store, bumped, churn.Revision)
	}
	t.Run("running", check)
	second.Stop()
	t.Run("stopped", check)
	testkit.Check(t, os.Remove(dir+"/member/snap/db"))
	t.Run("no database", check)
}

// A killed etcd leaves a database that lags, and a log that may end with entries that are not known as committed.
func TestLogAfterKills(t *testing.T) {
	for name, program := range map[string]string{"3.4": os.Getenv("ETCD_34"), "newest": "etcd"} {
		t.Run(name, func(t *testing.T) { checkKills(t, program) })
	}
}

// process is a member that runs as a program of its own, so that it can be killed.
type process struct {
	dir, endpoint string
	command       []string
	running       *exec.Cmd
}

func (p *process) start(t *testing.T) {
	p.running = exec.CommandContext(t.Context(), p.command[0], p.command[1:]...)
	p.running.Env = []string{} // etcd would take ETCD_34 for a setting.
	testkit.Check(t, p.running.Start())
}

func (p *process) kill() {
	_ = p.running.Process.Kill()
	_ = p.running.Wait()
}

func startProcesses(t *testing.T, program string, count int) (members []*process) {
	var peers, cluster []string
	for i := range count {
		peers = append(peers, "http://"+etcdtest.FreeAddress(t))
		cluster = append(cluster, fmt.Sprint(i, "=", peers[i]))
	}
	for i, peer := range peers {
		p := &process{dir: t.TempDir() + "/etcd", endpoint: "http://" + etcdtest.FreeAddress(t)}
		p.command = []string{
			program, "--name", fmt.Sprint(i), "--data-dir", p.dir, "--listen-client-urls", p.endpoint, "--advertise-client-urls", p.endpoint,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", strings.Join(cluster, ","),
		}
		p.start(t)
		t.Cleanup(p.kill)
		members = append(members, p)
	}
	return members
}

func checkKills(t *testing.T, program string) {
	members := startProcesses(t, program, 3)
	dial := func(p *process) *clientv3.Client {
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{p.endpoint}, Logger: zap.NewNop()})
		testkit.Check(t, err)
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	churn := sourcetest.NewChurn(t, dial(members[0]), 9)
	churn.NoOldReads = true
	churn.Record()
	for round := range 6 {
		victim := members[round%3]
		churn.Client = dial(members[(round+1)%3])
		churn.Run(80)
		// The kill comes in the middle of these writes.
		killed := make(chan struct{})
		time.AfterFunc(time.Duration(5+7*round)*time.Millisecond, func() { victim.kill(); close(killed) })
		churn.Run(60)
		<-killed
		churn.Record()

		store, err := file.OpenWith(t.Context(), victim.dir, source.Options{})
		testkit.Check(t, err)
		info := sourceInfo(t, store)
		if len(info.Damage) > 0 || info.Revision > churn.Revision {
			t.Fatalf("after kill %d, with etcd at revision %d: %+v", round, churn.Revision, info)
		}
		churn.Check(t, store, 1, info.Revision)
		testkit.Check(t, store.Close())
		victim.start(t)
	}
}
