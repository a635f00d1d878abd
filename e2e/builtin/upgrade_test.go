//go:build e2e

package builtin

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

const oldMigration = `apiVersion: storagemigration.k8s.io/v1alpha1
kind: StorageVersionMigration
metadata: {name: left-behind}
spec: {resource: {version: v1, resource: configmaps}}
`

// oldOwner is at a version that 1.34 can serve and 1.37 cannot.
const oldOwner = `apiVersion: v1
kind: ConfigMap
metadata:
  name: owned
  ownerReferences: [{apiVersion: networking.k8s.io/v1beta1, kind: ServiceCIDR, name: kubernetes, uid: UID}]
`

// ask runs an etcdscope command, wants an exit status, and returns its JSON document.
func ask[T any](t *testing.T, c *kubetest.Cluster, status int, command string) (doc T) {
	t.Helper()
	output, got := c.Shell(t, "etcdscope "+command+" -o json")
	if got != status {
		t.Fatalf("%s: exit %d, want %d\n%s", command, got, status, output)
	}
	testkit.Check(t, json.Unmarshal([]byte(output), &doc))
	return doc
}

// follow runs each printed command as it is.
func follow(t *testing.T, c *kubetest.Cluster, steps []report.Step) {
	t.Helper()
	for _, step := range steps {
		if step.Command.IsZero() {
			continue
		}
		t.Log(step.Command)
		if output, status := c.Shell(t, step.Command.String()); status != 0 {
			t.Fatalf("%s: exit %d\n%s", step.Command, status, output)
		}
	}
}

func TestUpgradeFrom134To137(t *testing.T) {
	c := kubetest.Start(t, kubetest.Options{Migrator: true})
	c.Kubectl(t, widgets+"---\n"+oldMigration, "apply", "-f", "-")
	c.Await(t, `echo '{"apiVersion": "example.com/v1beta1", "kind": "Widget", "metadata": {"name": "w"}}' | kubectl apply -f -`)
	uid := c.Kubectl(t, "", "get", "servicecidr", "kubernetes", "-o", "jsonpath={.metadata.uid}")
	c.Kubectl(t, strings.Replace(oldOwner, "UID", uid, 1), "apply", "-f", "-")
	swap := strings.NewReplacer("storage: true", "storage: false", "storage: false", "storage: true")
	c.Kubectl(t, swap.Replace(widgets), "apply", "-f", "-")

	gate := ask[report.Preflight](t, c, 3, "preflight --kubernetes 1.37")
	if from := gate.Upgrade.From; from.From != "1.34" || from.To != "1.34" || len(gate.Findings) < 2 {
		t.Fatalf("from %v: %+v", from, gate.Findings)
	}
	follow(t, c, gate.Next)
	if again := ask[report.Preflight](t, c, 0, "preflight --kubernetes 1.37"); len(again.Next) > 0 {
		t.Errorf("steps are left: %+v", again.Next)
	}
	if saved, _ := c.Shell(t, "cat storageversionmigrations.*.yaml"); !strings.Contains(saved, "left-behind") {
		t.Errorf("the migration was not saved: %s", saved)
	}

	// 1.37 starts, and its migrator, which a v1alpha1 migration would stop, does its work.
	c.Restart(t, kubetest.Options{Release: kubetest.V137, Controllers: true})
	c.Await(t, "etcdscope audit | grep '^Kubernetes 1.37'")
	follow(t, c, ask[report.Verification](t, c, 3, "verify widgets").Resources[0].Next)
	c.Await(t, "etcdscope verify widgets")
	c.Kubectl(t, "", "get", "configmap", "owned")
	ask[report.Verification](t, c, 0, "verify storageversionmigrations")
	ask[report.Audit](t, c, 0, "audit --fail-on error")
}

// An upgrade without the gate leaves an object that only etcdctl can reach.
func TestRepairAfterAnUpgrade(t *testing.T) {
	c := kubetest.Start(t, kubetest.Options{Migrator: true})
	c.Kubectl(t, oldMigration, "apply", "-f", "-")
	c.Restart(t, kubetest.Options{Release: kubetest.V137})
	const list = "kubectl get storageversionmigrations --request-timeout 20s"
	if output, status := c.Shell(t, list); status == 0 {
		t.Fatalf("1.37 lists a v1alpha1 migration:\n%s", output)
	}
	ask[report.Audit](t, c, 3, "audit --fail-on error")
	steps := ask[report.Verification](t, c, 3, "verify storageversionmigrations").Resources[0].Next
	follow(t, c, steps)
	c.Await(t, list)

	// The same deletion, run again, spares a sound object under that key.
	c.Kubectl(t, strings.NewReplacer("v1alpha1", "v1", "version: v1, ", "").Replace(oldMigration), "apply", "-f", "-")
	c.Expect(t, steps[1].Command.String(), 0, "FAILURE")
	c.Kubectl(t, "", "get", "storageversionmigration", "left-behind")
	ask[report.Audit](t, c, 0, "audit --fail-on error")
}
