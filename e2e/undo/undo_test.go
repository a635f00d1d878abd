//go:build e2e

// Package undo finds who made a bad sync on a real API server, and takes it back.
package undo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

const (
	sync = "kubectl apply --server-side --field-manager=gitops -f "
	// contents prints all that a sync sets.
	contents = `kubectl get deployment/cart configmap/settings secret/login lamp/desk ` +
		`-o 'jsonpath={range .items[*]}{.metadata.labels}{.spec}{.data}{"\n"}{end}'`
)

func TestABadSyncIsUndone(t *testing.T) {
	work := t.TempDir()
	testkit.Check(t, os.CopyFS(work, os.DirFS("testdata")))
	c := kubetest.Start(t, kubetest.Options{
		APIServerFlags: []string{
			"--etcd-compaction-interval=0",
			"--audit-policy-file=" + filepath.Join(work, "policy.yaml"), "--audit-log-path=" + filepath.Join(work, "audit.log"),
		},
		Controllers: true, ControllerFlags: []string{"--controllers=deployment"},
	})
	run := func(command string, status int, texts ...string) string {
		t.Helper()
		output := c.Expect(t, fmt.Sprintf("cd %q && %s", work, command), status, texts...)
		if strings.Contains(command, "etcdscope") && strings.Contains(output, "CANARY") {
			t.Errorf("%s shows a Secret", command)
		}
		return output
	}
	run("kubectl create -f crd.yaml", 0)
	c.Await(t, "kubectl get lamps")
	run(sync+"good.yaml && etcdscope snapshot good.db", 0)
	good := run(contents, 0)

	run(sync+"bad.yaml --as robot --as-group system:masters", 0)
	run(`kubectl patch configmap settings --field-manager=alice --type=merge -p '{"data":{"early":"mine"}}' &&
		kubectl patch configmap settings --field-manager=alice --type=merge -p '{"data":{"dropped":null}}' &&
		kubectl patch lamp desk --field-manager=alice --type=merge -p '{"spec":{"note":"mine"}}'`, 0)
	// The Deployment stays out of the burst if its controller writes at the same moment, since its author is then not certain.
	run("etcdscope timeline --audit-log audit.log --by robot", 0, " burst ", "deployments default/cart", "by admin as robot using gitops")
	if all := run("etcdscope timeline --audit-log audit.log", 0); strings.Contains(all, "AROUND THE API SERVER") {
		t.Error("an ordinary write is marked")
	}

	run("etcdscope recover hidden --undo --before good.db --by gitops", 0, "secrets default/login: its values are hidden")
	run("! grep -r -e CANARY -e Q0FOQVJZ hidden", 0)
	run("etcdscope recover plan --undo --before good.db --by gitops --reveal", 0, "SET BACK 5 objects", "First pause gitops",
		".data.early, lamps.home.example.com default/desk .spec.note: it was last set by alice",
		".data.dropped: it was last changed by", "configmaps default/stray")

	// These edits come after the plan. One moves every container to another index.
	run(`kubectl patch configmap settings --field-manager=bob --type=merge -p '{"data":{"late":"mine"}}' &&
		kubectl patch deployment cart --field-manager=bob --type=json \
			-p '[{"op":"add","path":"/spec/template/spec/containers/0","value":{"name":"mine","image":"example.com/mine"}}]'`, 0)
	edited := run(contents, 0)
	run("sh plan/apply.sh --dry-run", 3, "would set back: apps/v1 Deployment default/cart")
	if now := run(contents, 0); now != edited {
		t.Errorf("a dry run changed\n%s\nto\n%s", edited, now)
	}
	run("sh plan/apply.sh", 3, "done, set back: home.example.com/v1 Lamp default/desk", "cannot set back: v1 ConfigMap default/frozen",
		"v1 ConfigMap default/settings: .data.late has changed again", "kept, it is new")
	run("kubectl get configmap stray && "+contents, 0, `"early":"mine","late":"mine"`, `"note":"mine"`, `"name":"mine"`)
	run("sh plan/apply.sh --delete-created", 3, "skipped, nothing to set back: apps/v1 Deployment", "done, delete: v1 ConfigMap default/stray")

	// With the later edits taken out by hand, all is as it was.
	run(`kubectl patch configmap settings --type=merge -p '{"data":{"early":null,"late":null}}' && kubectl delete configmap frozen &&
		kubectl patch lamp desk --type=merge -p '{"spec":{"note":null}}' &&
		kubectl patch deployment cart --type=json -p '[{"op":"remove","path":"/spec/template/spec/containers/0"}]'`, 0)
	want := strings.Replace(good, `"dropped":"good","early":"good","late":"good",`, "", 1)
	if now := run(contents, 0); now != want {
		t.Errorf("got\n%s\nwant\n%s", now, want)
	}

	// The next sync owns the fields again: it can change them, and drop them.
	run(`sed -e 's/cart:1/cart:2/; s/, {name: B, value: "1"}//; s/"30"/"31"/; s/watts: 40/watts: 60/g; s/color: red, //' good.yaml >next.yaml`, 0)
	next := run(sync+"next.yaml >/dev/null && "+contents, 0, "cart:2", `"timeout":"31"`, `{"socket":1,"watts":60}`)
	if strings.Contains(next, `"B"`) || strings.Contains(next, "color") {
		t.Errorf("the sync did not drop what the undo had put back:\n%s", next)
	}

	// A write that goes around the API server, with bytes that it wrote itself.
	const key = "/registry/configmaps/default/settings"
	stored, err := c.Etcd.Client.Get(t.Context(), key)
	testkit.Check(t, err)
	_, err = c.Etcd.Client.Put(t.Context(), key, strings.Replace(string(stored.Kvs[0].Value), "good", "evil", 1))
	testkit.Check(t, err)
	run("kubectl create configmap later && etcdscope history configmap settings --audit-log audit.log", 0, "the audit log has no event for it")
}

func TestWhatIsLeftIsNoPass(t *testing.T) {
	work := t.TempDir()
	c := kubetest.Start(t, kubetest.Options{APIServerFlags: []string{"--etcd-compaction-interval=0"}})
	run := func(command string, status int, texts ...string) {
		t.Helper()
		c.Expect(t, fmt.Sprintf("cd %q && %s", work, command), status, texts...)
	}
	patch := func(manager, name, data string) {
		t.Helper()
		run(fmt.Sprintf(`kubectl patch configmap %s --field-manager=%s --type=merge -p '{"data":{%s}}'`, name, manager, data), 0)
	}
	for _, name := range []string{"again", "removed", "shared"} {
		run("kubectl create configmap --field-manager=gitops --from-literal=a=good --from-literal=b=good "+name, 0)
	}
	for _, name := range []string{"untouched", "tidied"} {
		run("kubectl create configmap --field-manager=alice --from-literal=a=good --from-literal=b=good "+name, 0)
	}
	run("kubectl create configmap bare && etcdscope snapshot good.db", 0)
	run("kubectl create configmap hers --field-manager=alice --from-literal=a=1", 0)
	run("sleep 1", 0) // managedFields have whole seconds
	patch("gitops", "again", `"a":"bad","b":"bad"`)
	patch("alice", "again", `"a":"mine"`)
	patch("gitops", "bare", `"a":"bad"`)
	patch("gitops", "removed", `"a":null`)
	patch("gitops", "untouched", `"a":null`)
	patch("alice", "tidied", `"a":null,"b":"mine"`)
	patch("gitops", "shared", `"a":"bad"`)
	patch("alice", "shared", `"c":"mine"`)
	patch("alice", "hers", `"a":"2"`)
	patch("gitops", "hers", `"b":"bad"`)

	undo := func(name string, status int, texts ...string) {
		t.Helper()
		plan := "etcdscope recover plan --undo --before good.db --by gitops configmap/" + name
		run("rm -rf plan && "+plan+" && sh plan/apply.sh --dry-run --delete-created", status, texts...)
	}
	withOrWithoutHistory := func() {
		undo("again", 3, "default/again keeps a change")
		undo("removed", 3, ".data.a: it was removed, and nothing tells by whom")
		undo("untouched", 3, ".data.a: it was removed, and nothing tells by whom")
		run("etcdscope recover tidied --undo --before good.db --by gitops configmap/tidied && rm -r tidied", 0, "no change is put down")
		undo("bare", 3, ".data.a: nothing tells who changed it")
		undo("shared", 0, "would set back")
	}
	withOrWithoutHistory()
	undo("hers", 0, "no change is put down")

	newest, err := c.Etcd.Client.Get(t.Context(), "any")
	testkit.Check(t, err)
	_, err = c.Etcd.Client.Compact(t.Context(), newest.Header.Revision, clientv3.WithCompactPhysical())
	testkit.Check(t, err)
	withOrWithoutHistory()
	undo("hers", 3, "default/hers is not deleted: it is new, and nothing tells who created it")
}

func TestNothingOlderGoesWithANewObject(t *testing.T) {
	work := t.TempDir()
	testkit.Check(t, os.CopyFS(work, os.DirFS("testdata")))
	c := kubetest.Start(t, kubetest.Options{Controllers: true, ControllerFlags: []string{"--controllers=garbage-collector-controller"}})
	run := func(command string, status int, texts ...string) {
		t.Helper()
		c.Expect(t, fmt.Sprintf("cd %q && %s", work, command), status, texts...)
	}
	own := func(owner, dependent string) {
		t.Helper()
		reference := `{"apiVersion":"v1","kind":"ConfigMap","name":"` + owner + `","uid":"'$(kubectl get configmap ` + owner + ` -o 'jsonpath={.metadata.uid}')'"}`
		run("kubectl patch "+dependent+` --field-manager=operator --type=merge -p '{"metadata":{"ownerReferences":[`+reference+`]}}'`, 0)
	}
	run("kubectl create -f crd.yaml", 0)
	c.Await(t, "kubectl get lamps")
	run("kubectl create configmap older --from-literal=a=1 && "+sync+"scaled.yaml && etcdscope snapshot good.db", 0)
	run("sed 's/eplicas: 1/eplicas: 3/; s/whenDeleted: Delete/whenDeleted: Retain/; s/: old-/: used-/' scaled.yaml | "+sync+"- -f owners.yaml", 0)
	for _, name := range []string{"adopter", "middle", "claimant", "harmless", "child", "filled", "used-early", "used-late"} {
		run("kubectl create configmap --field-manager=gitops --from-literal=a=1 "+name, 0)
	}
	own("adopter", "configmap/middle")
	own("middle", "configmap/older")
	own("claimant", "pvc/files")
	own("harmless", "configmap/child")
	edit := func(name, data string) string {
		return "kubectl patch configmap " + name + ` --field-manager=alice --type=merge -p '{"data":` + data + `}'`
	}
	run(edit("filled", `{"key":"made"}`)+" && "+edit("pointers", `{"copy":"used-early"}`), 0)
	// After the plan, a field is edited again, and an operator hands an older object to a new one.
	later := edit("pointers", `{"late":"used-late again"}`) + ` && kubectl patch configmap pointers --type=merge -p '{"metadata":{"ownerReferences":[` +
		`{"apiVersion":"home.example.com/v1","kind":"Lamp","name":"plain","uid":"'$(kubectl get lamp plain -o 'jsonpath={.metadata.uid}')'"}]}}'`

	run("etcdscope recover plan --undo --before good.db --by gitops && "+later+" && sh plan/apply.sh --delete-created", 3,
		"default/adopter is not deleted: it is new, and owns an older object",
		"default/claimant is not deleted: it is new, and owns an object whose deletion may destroy data",
		"default/db is not deleted: it is new, and is never deleted", "default/managed is not deleted: it is new, and has a finalizer",
		".spec.replicas: the claims of the Pods that go would be deleted", "whenDeleted: the old policy may delete data",
		".spec.maxReplicas", ".spec.claimRef.name: its claim would lose the volume",
		"default/filled is not deleted: it is new, and another manager", "default/by-hand is not deleted: it is new, and owns an older object",
		"default/used-early is not deleted: it is new, and a field that stays", "default/used-late is not deleted: an object that was not wholly",
		"done, delete: v1 ConfigMap default/harmless")
	c.Await(t, "! kubectl get configmap child && ! kubectl get lamp plain")
	run("kubectl get configmap/pointers endpoints/by-hand hpa/scaled pv/disk -o 'jsonpath={.items[2].spec.maxReplicas} {.items[3].spec.claimRef.name}'",
		0, "3 used-claim")
	run("kubectl get configmap/older pvc/files statefulset/db lamp/managed statefulset/scaled "+
		"-o 'jsonpath={.items[*].metadata.deletionTimestamp}left {.items[4].spec.replicas}' | grep -x 'left 3'", 0)
}

func TestOddValuesDoNotStopAnUndo(t *testing.T) {
	work := t.TempDir()
	testkit.Check(t, os.CopyFS(work, os.DirFS("testdata")))
	c := kubetest.Start(t, kubetest.Options{})
	in := fmt.Sprintf("cd %q && ", work)
	c.Expect(t, in+"kubectl create -f template-crd.yaml", 0)
	c.Await(t, "kubectl get templates")
	c.Expect(t, in+`kubectl create -f template.json && etcdscope snapshot good.db &&
		kubectl patch template web --type=merge -p '{"spec":{"size":2}}' &&
		etcdscope recover plan --undo --before good.db template/web && sh plan/apply.sh`, 0, "done, set back")
	c.Expect(t, "kubectl get template web -o 'jsonpath={.spec.size}{.spec.note}'", 0, "1\uffff")
}

func TestAWriteOfStringDataInTheSameSecondIsSeen(t *testing.T) {
	work := t.TempDir()
	c := kubetest.Start(t, kubetest.Options{APIServerFlags: []string{"--etcd-compaction-interval=0"}})
	const secret = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"login"},"stringData":{"a":"good"}}`
	c.Expect(t, fmt.Sprintf("cd %q && echo '%s' | %s- && etcdscope snapshot good.db", work, secret, sync), 0)
	// Only the value changes, and not its manager's time.
	const key = "/registry/secrets/default/login"
	stored, err := c.Etcd.Client.Get(t.Context(), key)
	testkit.Check(t, err)
	_, err = c.Etcd.Client.Put(t.Context(), key, strings.Replace(string(stored.Kvs[0].Value), "good", "evil", 1))
	testkit.Check(t, err)
	c.Expect(t, fmt.Sprintf("cd %q && etcdscope recover plan --undo --before good.db --by gitops --reveal", work), 0, "SET BACK 1 object")
}
