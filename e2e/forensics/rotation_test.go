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

// TestRotation restarts the API server with a new first key of each provider, and retires the old ones by the printed commands.
func TestRotation(t *testing.T) {
	var c *kubetest.Cluster
	var config string
	providers, written := []string{"{identity: {}}"}, []string{"identity", "applied"}
	for _, provider := range []string{"aescbc", "aesgcm", "secretbox"} {
		providers = slices.Insert(providers, 0, fmt.Sprintf("{%s: {keys: [{name: 'key:%[1]s', secret: %s}]}}", provider, encode(fmt.Sprintf("%32s", provider))))
		config = encryptionFlag(t, providers...)
		if options := (kubetest.Options{APIServerFlags: []string{config}}); c == nil {
			c = kubetest.Start(t, options)
			fill(t, c)
		} else {
			c.Restart(t, options)
		}
		c.Kubectl(t, "", "create", "secret", "generic", provider, "--from-literal=password="+provider+"-password")
		written = append(written, provider)
		readBack(t, c, config, written)
		run(t, c, "etcdscope get secret "+provider, 4, "encrypted with "+provider)
	}
	const state = "kubectl get secret/applied lamp/desk -o 'jsonpath={range .items[*]}{.metadata.annotations}{.data}{.spec}{end}'"
	before := run(t, c, state, 0, encode("another writer's"), "green")
	retire(t, c, config)
	readBack(t, c, config, written)

	c.Restart(t, kubetest.Options{APIServerFlags: []string{encryptionFlag(t, providers[0])}})
	run(t, c, "kubectl apply -f "+testkit.Write(t, "applied.yaml", []byte(applied)), 0, "secret/applied unchanged", "desk unchanged")
	if after := run(t, c, state, 0); after != before {
		t.Errorf("the rotation and an apply changed\n%s\ninto\n%s", before, after)
	}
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
	hidden, revealed := run(t, c, "etcdscope get secrets "+config, 0), run(t, c, "etcdscope get secrets --reveal "+config, 0)
	for _, name := range names {
		if password := encode(name + "-password"); !strings.Contains(revealed, password) || strings.Contains(hidden, password) {
			t.Errorf("the password of %s must be shown with --reveal, and only then:\n%s\n%s", name, hidden, revealed)
		}
	}
}

func retire(t *testing.T, c *kubetest.Cluster, config string) {
	t.Helper()
	old := map[string]string{"key:aescbc": "aescbc", "key:aesgcm": "aesgcm", "identity": "identity"}
	for key, secret := range old {
		run(t, c, "etcdscope encryption --retire "+key, 3, "/registry/secrets/default/"+secret)
	}
	var doc report.KeyUsage
	testkit.Check(t, json.Unmarshal([]byte(run(t, c, "etcdscope encryption -o json --retire key:aescbc "+config, 3)), &doc))
	for _, step := range doc.Retire.Next {
		run(t, c, step.Command.String(), 0)
	}
	for key := range old {
		run(t, c, "etcdscope encryption --retire "+key, 0, "history holds")
		run(t, c, "etcdscope encryption --retire "+key+" "+config, 0)
	}
	run(t, c, "etcdscope encryption --retire key:secretbox "+config, 3, "needed by 6 objects", "secrets with key:secretbox")
	run(t, c, "etcdscope history secret aescbc "+config, 0, "rewritten", "under secretbox")
}
