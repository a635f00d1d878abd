package rotation_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/rotation"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/source/live"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestRetire(t *testing.T) {
	const key1, key2, secret = "k8s:enc:aescbc:v1:key1:", "k8s:enc:secretbox:v1:key2:\x00", "/secrets/a/b"
	const plain = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"b","namespace":"a"}}`
	const kms = "k8s:enc:kms:v2:vault:\x0a\x01x\x12\x03id1"
	const crdKey, kite = "/apiextensions.k8s.io/customresourcedefinitions/kites.example.com", "/example.com/kites/a/"
	const crd = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"kites.example.com"},"spec":{"group":"example.com",
		"scope":"Namespaced","names":{"plural":"kites","kind":"Kite"},"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`
	const tailed = `{"apiVersion":"example.com/v1","kind":"Kite","metadata":{"name":"red","namespace":"a"},"tail":"long"}`
	const ciphertext = "0123456789abcdef0123456789abcdef"
	server := etcdtest.Start(t)
	store, err := live.Dial(t.Context(), live.Config{Endpoints: []string{server.Endpoint}})
	testkit.Check(t, err)
	defer store.Close()
	keys, err := crypt.Load(testkit.Path("upgrade/encryption.json"))
	testkit.Check(t, err)
	for i, c := range []struct {
		name, retire string
		target       cluster.Target
		writes       []string // keys and values in turn
		want         string   // the result, live objects, values in history and commands
		advice       string
	}{
		{name: "in use", retire: "key1", writes: []string{secret, key1}, want: "fail 1 0 1"},
		{name: "with its provider", retire: "aescbc:key1", writes: []string{secret, key1, "/secrets/a/c", "k8s:enc:aesgcm:v1:key1:\x00"}, want: "fail 1 0 1"},
		{name: "only in history", retire: "key1", writes: []string{secret, key1, secret, key2}, want: "pass 0 1 0"},
		{name: "only in the configuration", retire: "key1", target: cluster.Target{Keys: keys}, want: "pass 0 0 0"},
		{name: "still written with", retire: "key2", target: cluster.Target{Keys: keys}, want: "fail 0 0 0"},
		{name: "nowhere", retire: "key", writes: []string{secret, key1}, want: "error"},
		{name: "a colon in the name", retire: "prod:2", writes: []string{secret, "k8s:enc:aesgcm:v1:prod:2:\x00", "/secrets/a/c", "k8s:enc:aesgcm:v1:prod:3:\x00"}, want: "fail 1 0 1"},
		{name: "a KMS plugin", retire: "vault", writes: []string{secret, kms}, want: "fail 1 0 1"},
		{name: "a KMS key id", retire: "id1", writes: []string{secret, kms, secret, strings.Replace(kms, "id1", "id2", 1)}, want: "pass 0 1 0"},
		{name: "a damaged envelope", retire: "id1", writes: []string{secret, kms, secret, kms[:len(kms)-1]}, want: "unknown 0 1 0"},
		{name: "another etcd", retire: "key1", target: cluster.Target{Elsewhere: []string{"events"}}, writes: []string{secret, key1, secret, key2}, want: "unknown 0 1 0"},
		{name: "Secrets never encrypted", retire: "identity", writes: []string{secret, plain}, want: "fail 1 0 1"},
		{name: "Secrets now encrypted", retire: "identity", writes: []string{secret, plain, secret, key2}, want: "pass 0 1 0"},
		{name: "an encrypted sibling", retire: "identity", writes: []string{"/namespaces/b", key2}, want: "fail 1 0 1"},
		{name: "a folder named like a flag", retire: "key1", writes: []string{"/--server=x/a/b", key1}, want: "fail 1 0 0"},
		{name: "a rewrite that prunes", retire: "key1", writes: []string{crdKey, crd, kite + "blue", key1 + ciphertext, kite + "red", tailed}, want: "fail 1 0 0", advice: "destroy fields in 1 object"},
		{name: "a rewrite that might", retire: "key1", writes: []string{crdKey, crd, kite + "blue", key1 + ciphertext}, want: "fail 1 0 1", advice: "is unknown kubectl get kites.v1.example.com "},
		{name: "a namespace that is gone", retire: "key1", writes: []string{"/secrets/gone/b", key1 + ciphertext}, want: "fail 1 0 1", advice: "create namespace gone"},
		{name: "removed too early", retire: "key0", target: cluster.Target{Keys: keys}, writes: []string{secret, "k8s:enc:aescbc:v1:key0:" + ciphertext}, want: "fail 1 0 1", advice: "put back the key"},
		{name: "in no resource", retire: "key1", writes: []string{"/stray", key1}, want: "fail 1 0 0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.target.Store, c.target.Prefix = store, fmt.Sprintf("/case%d", i)
			writes := append([]string{"/namespaces/a", `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}`}, c.writes...)
			for ; len(writes) > 0; writes = writes[2:] {
				_, err := server.Client.Put(t.Context(), c.target.Prefix+writes[0], writes[1])
				testkit.Check(t, err)
			}
			opened, err := cluster.Open(t.Context(), c.target)
			testkit.Check(t, err)
			got := "error"
			usage, err := rotation.Survey(t.Context(), opened, rotation.Options{Retire: c.retire})
			if err == nil {
				got = fmt.Sprint(usage.Result, " ", usage.Retire.Objects, usage.Retire.InHistory, strings.Count(fmt.Sprint(usage.Retire.Next), "kubectl get"))
			}
			if got != c.want || !strings.Contains(fmt.Sprint(usage.Retire), c.advice) {
				t.Errorf("got %q, want %q: %+v, %v", got, c.want, usage.Retire, err)
			}
		})
	}
}
