//go:build e2e

package forensics

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

// applied is what `kubectl apply` made under the first key.
var applied = `
{apiVersion: v1, kind: Secret, metadata: {name: applied}, data: {password: ` + encode("applied-password") + `}}
---
{apiVersion: home.example.com/v1, kind: Lamp, metadata: {name: desk}, spec: {serial: 7}}
`

func encryptionFlag(t *testing.T, providers ...string) string {
	return "--encryption-provider-config=" + testkit.Write(t, "encryption.yaml", []byte("apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\n"+
		"resources: [{resources: [secrets, lamps.home.example.com], providers: ["+strings.Join(providers, ", ")+"]}]\n"))
}

// TestRotation restarts the API server with a new first key of each provider, and retires the old
// one by the printed commands: with kubectl on 1.34, and then with the migrator of 1.37.
func TestRotation(t *testing.T) {
	providers, written := []string{"{identity: {}}"}, []string{"identity", "applied"}
	withNewKey := func(provider string) string {
		providers = slices.Insert(providers, 0, fmt.Sprintf("{%s: {keys: [{name: 'key:%[1]s', secret: %s}]}}", provider, encode(fmt.Sprintf("%32s", provider))))
		return encryptionFlag(t, providers...)
	}
	c := kubetest.Start(t, kubetest.Options{APIServerFlags: []string{withNewKey("aescbc")}})
	fill(t, c)
	const state = "kubectl get secret/applied lamp/desk -o 'jsonpath={range .items[*]}{.metadata.annotations}{.data}{.spec}{end}'"
	before := c.Expect(t, state, 0, encode("another writer's"), "green")
	applyChangesNothing := func() {
		c.Expect(t, "kubectl apply -f "+testkit.Write(t, "applied.yaml", []byte(applied)), 0, "secret/applied unchanged", "desk unchanged")
		if after := c.Expect(t, state, 0); after != before {
			t.Fatalf("a rotation and an apply changed\n%s\ninto\n%s", before, after)
		}
	}
	for _, round := range []struct {
		kubetest.Options
		from, to, rewrite string
	}{
		{kubetest.Options{}, "aescbc", "aesgcm", "kubectl patch"},
		{kubetest.Options{Release: kubetest.V137, Controllers: true}, "aesgcm", "secretbox", "StorageVersionMigration"},
	} {
		config := withNewKey(round.to)
		round.APIServerFlags = []string{config}
		c.Restart(t, round.Options)
		c.Kubectl(t, "", "create", "secret", "generic", round.to, "--from-literal=password="+round.to+"-password")
		written = append(written, round.to)
		readBack(t, c, config, written)
		c.Expect(t, "etcdscope get secret "+round.to, 4, "encrypted with "+round.to)
		c.Expect(t, "etcdscope verify secrets --to v1 "+config, 0, "but an old key or plaintext is left")

		retire(t, c, "key:"+round.from, config, round.rewrite)
		c.Expect(t, "etcdscope encryption --retire identity "+config, 0)
		c.Expect(t, "etcdscope encryption --retire key:"+round.to+" "+config, 3, "secrets with key:"+round.to)
		c.Expect(t, "etcdscope history secret applied "+config, 0, "rewritten", "under "+round.to)
		readBack(t, c, config, written)
		applyChangesNothing()
	}
	c.Restart(t, kubetest.Options{Release: kubetest.V137, APIServerFlags: []string{encryptionFlag(t, providers[0])}})
	applyChangesNothing()
}

// fill makes a Secret from before encryption, and objects that have two writers.
func fill(t *testing.T, c *kubetest.Cluster) {
	_, err := c.Etcd.Client.Put(t.Context(), "/registry/secrets/default/identity", `{"apiVersion":"v1","kind":"Secret","type":"Opaque",`+
		`"metadata":{"name":"identity","namespace":"default","uid":"1"},"data":{"password":"`+encode("identity-password")+`"}}`)
	testkit.Check(t, err)
	c.Kubectl(t, lampCRD, "apply", "-f", "-")
	c.Await(t, "kubectl get lamps")
	c.Kubectl(t, applied, "apply", "-f", "-")
	c.Kubectl(t, "", "patch", "secret", "applied", "-p", `{"stringData":{"token":"another writer's"}}`)
	c.Kubectl(t, "", "patch", "lamp", "desk", "--type=merge", "-p", `{"spec":{"colour":"green"}}`)
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func readBack(t *testing.T, c *kubetest.Cluster, config string, names []string) {
	t.Helper()
	hidden, revealed := c.Expect(t, "etcdscope get secrets "+config, 0), c.Expect(t, "etcdscope get secrets --reveal "+config, 0)
	for _, name := range names {
		if password := encode(name + "-password"); !strings.Contains(revealed, password) || strings.Contains(hidden, password) {
			t.Errorf("the password of %s must be shown with --reveal, and only then:\n%s\n%s", name, hidden, revealed)
		}
	}
}

func retire(t *testing.T, c *kubetest.Cluster, key, config, rewrite string) {
	t.Helper()
	gate := "etcdscope encryption --retire " + key
	c.Expect(t, gate, 3, "/registry/secrets/default/applied", "/lamps/default/desk")
	var doc report.KeyUsage
	testkit.Check(t, json.Unmarshal([]byte(c.Expect(t, gate+" -o json "+config, 3, rewrite)), &doc))
	for _, step := range doc.Retire.Next {
		c.Expect(t, step.Command.String(), 0)
	}
	c.Expect(t, gate, 0, "history holds")
	c.Expect(t, gate+" "+config, 0)
}
