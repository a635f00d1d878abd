//go:build e2e

// Package recovery follows docs/recovery.md on real control planes with all controllers.
// There is no kubelet, so the status of a Pod is set by hand.
package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

type plane struct {
	*kubetest.Cluster
	// work is where the commands run. It has the test's data, and the plans.
	work string
}

func start(t *testing.T, release kubetest.Release, work string) plane {
	signer := etcdtest.NewCA(t).Issue(t, "tokens", 24*time.Hour)
	return plane{kubetest.Start(t, kubetest.Options{
		Release:        release,
		APIServerFlags: []string{"--etcd-compaction-interval=0", "--service-account-key-file=" + signer.Cert},
		Controllers:    true, ControllerFlags: []string{"--controllers=*", "--service-account-private-key-file=" + signer.Key},
	}), work}
}

// run wants a command line to end with a status, and its output to hold each of some texts.
func (p plane) run(t *testing.T, command string, status int, texts ...string) string {
	t.Helper()
	output, got := p.Shell(t, fmt.Sprintf("cd %q && %s", p.work, command))
	t.Logf("$ %s\n%s", command, output)
	if got != status {
		t.Fatalf("exit status %d, want %d", got, status)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			t.Errorf("the output does not say %q", text)
		}
	}
	return output
}

// await waits until `kubectl get` prints a text for a JSONPath.
func (p plane) await(t *testing.T, what, path, want string) {
	t.Helper()
	p.Await(t, fmt.Sprintf(`got=$(kubectl get %s -o 'jsonpath=%s'); echo "$got"; [ "$got" = '%s' ]`, what, path, want))
}

// lampWorks wants the Lamp to have its status, and to own its Secret.
func (p plane) lampWorks(t *testing.T) {
	t.Helper()
	output := p.run(t, `kubectl get -n shop lamp/desk secret/bulb -o 'jsonpath={.items[0].metadata.uid} {.items[1].metadata.ownerReferences[0].uid} `+
		`{.items[0].spec.serial} {.items[0].status} {.items[1].data}'`, 0, `9007199254740993 {"cloudID":"i-123","fault":null}`, "aHVudGVyMg==")
	if uids := strings.Fields(output); uids[0] != uids[1] {
		t.Errorf("the Lamp has UID %s, and its Secret names %s", uids[0], uids[1])
	}
}

func (p plane) openShop(t *testing.T) {
	p.run(t, "kubectl create -f operator.yaml", 0)
	p.Await(t, "kubectl get lamps && kubectl get -n shop serviceaccount default")
	p.run(t, `kubectl create -f shop.yaml && helm install cart ./chart -n shop && helm upgrade cart ./chart -n shop --set tag=2 &&
		kubectl patch -n shop serviceaccount default -p '{"imagePullSecrets":[{"name":"registry"}]}' &&
		uid=$(kubectl patch -n shop lamp desk --subresource=status --type=json -p '[{"op":"add","path":"/status","value":{"cloudID":"i-123","fault":null}}]' -o 'jsonpath={.metadata.uid}') &&
		kubectl patch -n shop secret bulb -p '{"metadata":{"ownerReferences":[{"apiVersion":"home.example.com/v1","kind":"Lamp","name":"desk","controller":true,"uid":"'$uid'"}]}}'`, 0)
	p.Await(t, `kubectl patch -n shop $(kubectl get -n shop pods -l job-name=migrate -o name) --subresource=status -p '{"status":{"phase":"Succeeded"}}'`)
	p.await(t, "-n shop job/migrate pvc/cache pvc/data-db-0", `{.items[0].status.conditions[?(@.type=="Complete")].status} {.items[*].status.phase}`, "True Bound Bound")
	p.await(t, "-n shop pods -l app=cart", "{.items[*].spec.containers[0].image}", "example.com/cart:2")
}

func TestRecovery(t *testing.T) {
	work := filepath.Join(t.TempDir(), `a "folder", with a comma`)
	testkit.Check(t, os.CopyFS(work, os.DirFS("testdata")))
	t.Run("in the same cluster", func(t *testing.T) {
		p := start(t, kubetest.V134, work)
		p.openShop(t)
		p.run(t, "etcdscope snapshot nightly.db", 0)
		t.Run("a deleted namespace", p.deletedNamespace)
		t.Run("a copy beside the original", p.copyBeside)
		t.Run("a recovery on a bad day", p.badDay)
	})
	t.Run("an operator in an empty, newer cluster", func(t *testing.T) { start(t, kubetest.V137, work).operator(t) })
	if _, err := os.Stat(filepath.Join(work, "ran")); err == nil {
		t.Error("a stored name was run as a command")
	}
}

func (p plane) deletedNamespace(t *testing.T) {
	// The second line does what the provisioner does under the policy Delete.
	p.run(t, `kubectl delete namespace shop --timeout=4m &&
		kubectl patch pv lost --type=merge -p '{"metadata":{"finalizers":null}}' && kubectl delete pv lost`, 0)
	p.await(t, "pv kept", "{.status.phase}", "Released")
	p.run(t, "etcdscope recover plan -n shop --reveal", 0, "so the plan is made from revision", "jobs.batch shop/migrate: it has finished",
		"volume lost: the volume is GONE and its policy was Delete", "node port 30080", "fires again on its schedule")

	// A volume that has gone to another claim stops the script before its first change.
	old := p.run(t, "kubectl get pv kept -o 'jsonpath={.spec.claimRef.uid}'", 0)
	giveTo := func(uid string) string {
		return fmt.Sprintf(`kubectl patch pv kept --type=merge -p '{"spec":{"claimRef":{"uid":"%s"}}}'`, uid)
	}
	p.run(t, giveTo("another")+" && sh plan/apply.sh", 1, `stopped in step "check the cluster": v1 PersistentVolume kept no longer names the old`)
	p.run(t, giveTo(old)+" && sh plan/apply.sh --dry-run", 3, "would create: apps/v1 Deployment shop/cart", "would reserve for its claim", "0 skipped")
	p.run(t, "kubectl get namespace shop", 1, "NotFound")
	p.await(t, "pv kept", "{.spec.claimRef.uid}", old)

	// A node port that is taken stops it half way, and the next run goes on from there.
	p.run(t, "kubectl create service nodeport squatter --tcp=80 --node-port=30080 && sh plan/apply.sh", 1,
		`stopped in step "settings and services": cannot create v1 Service shop/cart`)
	p.run(t, "kubectl delete service squatter && sh plan/apply.sh", 3, "INCOMPLETE", "v1 PersistentVolumeClaim shop/cache gets a new, EMPTY volume")
	p.run(t, "kubectl label -n shop configmap settings edited=yes && sh plan/apply.sh", 3, "skipped, it exists: v1 ConfigMap shop/settings", "finished: 0 created")

	p.lampWorks(t)
	p.await(t, "-n shop pvc/data-db-0 pvc/cache configmap/settings serviceaccount/default",
		"{.items[*].status.phase} {.items[*].spec.volumeName} {.items[2].metadata.labels.edited} {.items[3].imagePullSecrets[0].name}", "Bound Pending kept yes registry")
	p.await(t, "-n shop jobs,pods", "{.items[*].spec.containers[0].image} {.items[*].metadata.ownerReferences[0].kind}", "example.com/cart:2 example.com/db ReplicaSet StatefulSet")
	p.await(t, "-n shop replicasets,controllerrevisions", "{.items[*].metadata.ownerReferences[0].name}", "cart cart db")
	p.Await(t, `kubectl auth whoami --token="$(kubectl get -n shop secret a-token -o 'go-template={{.data.token | base64decode}}')" | grep shop:robot`)
	p.run(t, "kubectl rollout history -n shop deployment/cart && kubectl get -n shop roles", 0, "1 <none> 2 <none>", "touch ran")
	p.run(t, "helm upgrade cart ./chart -n shop --set tag=3 && helm rollback cart 1 -n shop && helm history cart -n shop", 0, "Rollback to 1")
	p.await(t, "-n shop pods -l app=cart", "{.items[*].spec.containers[0].image}", "example.com/cart:1")

	p.run(t, "kubectl delete -n shop configmap settings && etcdscope recover missing -n shop --reveal --revision "+
		"$(etcdscope audit --summary -o json -f nightly.db | sed -n 's/.*\"revision\": \\([0-9]*\\).*/\\1/p' | head -1) --present newest && sh missing/apply.sh",
		3, "a claim exists WITHOUT its old volume", "created: v1 ConfigMap shop/settings", "finished: 1 created, 0 skipped")
}

func (p plane) copyBeside(t *testing.T) {
	p.run(t, "etcdscope recover copy -n shop --to-namespace twin --reveal -f nightly.db && sh copy/apply.sh", 3, "it still names namespace shop", "a Helm release names the old namespace")
	p.await(t, "-n twin pods", "{.items[*].spec.containers[0].image}", "example.com/cart:2 example.com/db")
	p.await(t, "-n twin pvc/data-db-0 pv/kept service/cart cronjob/report",
		"{.items[*].status.phase} {.items[1].spec.claimRef.namespace} {.items[2].spec.type} {.items[3].spec.suspend}", "Pending Bound shop ClusterIP true")
}

func (p plane) badDay(t *testing.T) {
	p.run(t, "kubectl create -f depot.yaml && "+`kubectl patch -n depot lamp hall --subresource=status --type=merge -p '{"status":{"cloudID":"i-7"}}'`, 0)
	p.await(t, "-n depot pvc/files", "{.status.phase}", "Bound")
	p.run(t, "kubectl delete namespace depot --timeout=4m && etcdscope recover depot -n depot && etcdscope recover depot-copy -n depot --to-namespace depot-copy", 0)

	// A claim that asks for an empty volume could be bound to a free one.
	p.run(t, `kubectl patch pv files --type=merge -p '{"spec":{"claimRef":null}}' && sh depot/apply.sh --empty-volumes`, 1, "files names no claim")
	p.run(t, "sh depot-copy/apply.sh", 1, "files names no claim")

	// A volume is not created again for a disk that another volume has.
	p.run(t, `kubectl get pv files -o json | sed 's/"name": "files"/"name": "rescue"/' | kubectl create -f - && kubectl delete pv files && sh depot/apply.sh`, 1,
		"volume rescue now has its disk. Nothing was changed")
	p.run(t, "sh depot/apply.sh --dry-run --empty-volumes", 3, "NOT everything comes back as it was: v1 PersistentVolumeClaim depot/files gets a new, EMPTY volume")

	// An editor drops the last newline of a manifest, and the answer to a create is lost.
	p.run(t, `kubectl delete pv rescue && for f in depot/manifests/*-first.yaml; do text=$(cat "$f") && printf %s "$text" >"$f"; done &&
		! sh -c 'kubectl() { case "$*" in *create*lamp-hall*) command kubectl "$@" >/dev/null; kill $$ ;; *) command kubectl "$@" ;; esac; }; . "$0"' depot/apply.sh`, 0, "created: v1 PersistentVolume files")
	p.run(t, "sh depot/apply.sh", 0, "restore status: home.example.com/v1 Lamp depot/hall", "created: batch/v1 Job depot/import")
	p.await(t, "-n depot pvc/files lamp/hall", "{.items[0].spec.volumeName} {.items[0].status.phase} {.items[1].status.cloudID}", "files Bound i-7")

	// The Job deletes itself when it has finished.
	p.run(t, "kubectl delete -n depot job import && sh depot/apply.sh", 0, "skipped, it has run and is gone: batch/v1 Job depot/import", "finished: 0 created")
}

func (p plane) operator(t *testing.T) {
	p.run(t, "etcdscope recover lamps --group home.example.com --with-namespace lamp-system --reveal -f nightly.db", 0)
	p.run(t, "etcdscope recover shop -n shop --reveal -f nightly.db >/dev/null && sh shop/apply.sh --other-cluster", 1, "lamps.home.example.com is missing. Nothing was changed")
	p.run(t, "sh lamps/apply.sh", 1, "this is not the cluster that the objects came from")
	p.run(t, "sh lamps/apply.sh --other-cluster --dry-run", 0, "would create: home.example.com/v1 Lamp shop/desk", "0 skipped")
	p.run(t, "sh lamps/apply.sh --other-cluster --context test", 0, "0 skipped")
	p.run(t, "sh lamps/apply.sh --other-cluster", 0, "finished: 0 created")
	p.lampWorks(t)
	p.await(t, "-n lamp-system pods", "{.items[*].spec.serviceAccountName}", "operator")
	p.run(t, "kubectl get lamps -A --as system:serviceaccount:lamp-system:operator", 0, "desk")

	// One object is linked to an owner that the plan does not have.
	p.run(t, "kubectl delete -n shop secret bulb && etcdscope recover bulb secret/bulb --reveal && sh bulb/apply.sh", 0, "finished: 1 created")
	p.lampWorks(t)

	// Another cluster gets the old disks only on request, and cannot delete them.
	p.run(t, "sh shop/apply.sh --other-cluster", 1, "is not in this cluster. Nothing was changed")
	p.run(t, "rm shop/manifests/*-cronjob-report.yaml && sh shop/apply.sh --other-cluster --create-volumes", 3, "left out, its manifest is deleted: batch/v1 CronJob")
	p.await(t, "-n shop pvc/cache pvc/data-db-0 pv/lost", "{.items[*].status.phase} {.items[2].spec.persistentVolumeReclaimPolicy}", "Bound Bound Bound Retain")

	p.run(t, "kubectl delete -n shop lamp desk", 0)
	p.await(t, "-n shop secret bulb --ignore-not-found", "{.metadata.name}", "")
}
