//go:build e2e

// Package rewind follows docs/rewind.md on a real control plane.
package rewind

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

func run(t *testing.T, c *kubetest.Cluster, command string, status int) string {
	t.Helper()
	output, got := c.Shell(t, command)
	if got != status {
		t.Fatalf("%s: exit status %d, want %d\n%s", command, got, status, output)
	}
	return output
}

// tick lets time pass, with a write after it. Those are what the store's clock is made of.
func tick(t *testing.T, c *kubetest.Cluster, name string) {
	time.Sleep(2 * time.Second)
	c.Kubectl(t, "", "create", "configmap", name)
}

func TestADeletedNamespaceIsServedAgain(t *testing.T) {
	// With small segments the log can lose its start, as that of any real cluster has.
	wal.SegmentSizeBytes = 64 << 10
	c := kubetest.Start(t, kubetest.Options{Controllers: true})
	c.Kubectl(t, "", "create", "namespace", "shop")
	c.Kubectl(t, "", "create", "configmap", "prices", "-n", "shop", "--from-literal=tea=2")
	run(t, c, "etcdscope snapshot nightly.db", 0)

	// None of this is in the backup.
	c.Kubectl(t, "", "patch", "configmap", "prices", "-n", "shop", "-p", `{"data":{"tea":"3"}}`)
	c.Kubectl(t, "", "create", "secret", "generic", "till", "-n", "shop", "--from-literal=pin=1234")
	const shop = "kubectl get namespace shop -o yaml && kubectl get configmap/prices secret/till -n shop -o yaml --show-managed-fields"
	want := run(t, c, shop, 0)
	tick(t, c, "before")
	moment := time.Now().Add(time.Second).UTC().Format(time.RFC3339)
	time.Sleep(time.Second)
	tick(t, c, "after")

	c.Kubectl(t, "", "delete", "namespace", "shop", "--timeout=3m")
	tick(t, c, "later")
	last := c.Etcd.Revision()
	_, err := c.Etcd.Client.Compact(t.Context(), last, clientv3.WithCompactPhysical())
	testkit.Check(t, err)
	c.Stop()
	c.Etcd.Stop()
	testkit.Check(t, os.Remove(filepath.Join(c.Etcd.Dir, "member/wal/0000000000000000-0000000000000000.wal")))

	folder := t.TempDir()
	rewind := fmt.Sprintf("etcdscope snapshot %s/rewound.db -f %s --at %s", folder, c.Etcd.Dir, moment)
	if refusal := run(t, c, rewind, 1); !strings.Contains(refusal, "--base") {
		t.Errorf("the refusal does not name --base:\n%s", refusal)
	}
	var doc report.Snapshot
	testkit.Check(t, json.Unmarshal([]byte(run(t, c, rewind+" --base nightly.db -o json 2>/dev/null", 0)), &doc))
	for _, step := range doc.Rebuilt.Steps {
		if !step.Command.IsZero() {
			run(t, c, "cd "+folder+" && "+step.Command.String(), 0)
		}
	}
	run(t, c, "etcdutl snapshot status "+doc.Path, 0)

	c.Etcd = etcdtest.Start(t, func(config *embed.Config) { config.Dir = filepath.Join(folder, "restored.etcd") })
	c.Restart(t, kubetest.Options{Controllers: true})
	if got := run(t, c, shop, 0); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	run(t, c, "kubectl get configmap before && ! kubectl get configmap after", 0)

	// A client that has seen the lost revisions must not take new ones for those.
	written, err := strconv.ParseInt(c.Kubectl(t, "", "create", "configmap", "new", "-n", "shop", "-o", "jsonpath={.metadata.resourceVersion}"), 10, 64)
	testkit.Check(t, err)
	if _, err := c.Etcd.Client.Get(t.Context(), "/", clientv3.WithRev(last)); written <= last || err == nil {
		t.Errorf("a write took revision %d after %d, or that revision is not compacted (%v)", written, last, err)
	}
}
