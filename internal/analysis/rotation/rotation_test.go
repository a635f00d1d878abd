package rotation_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/rotation"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

type outcome struct {
	refused            bool
	result             report.Result
	objects, inHistory int
	rewrites           int // the kubectl commands that patch objects
}

func TestRetire(t *testing.T) {
	const ciphertext = "0123456789abcdef0123456789abcdef"
	const key1, key2, secret = "k8s:enc:aescbc:v1:key1:" + ciphertext, "k8s:enc:secretbox:v1:key2:\x00" + ciphertext + ciphertext, "/secrets/a/b"
	const plain = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"b","namespace":"a"}}`
	const kms = "k8s:enc:kms:v2:vault:\x0a\x01x\x12\x03id1"
	const crdKey, kite = "/apiextensions.k8s.io/customresourcedefinitions/kites.example.com", "/example.com/kites/a/"
	const crd = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"kites.example.com"},"spec":{"group":"example.com",
		"scope":"Namespaced","names":{"plural":"kites","kind":"Kite"},"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`
	const tailed = `{"apiVersion":"example.com/v1","kind":"Kite","metadata":{"name":"red","namespace":"a"},"tail":"long"}`
	unserved := strings.Replace(crd, `"served":true`, `"served":false`, 1)
	hooked := strings.NewReplacer(`"versions":[`, `"versions":[{"name":"v0","served":true,"storage":false,"schema":{"openAPIV3Schema":{"type":"object"}}},`,
		`"scope"`, `"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"url":"https://127.0.0.1/"}}},"scope"`).Replace(crd)
	const old = `{"apiVersion":"example.com/v0","kind":"Kite","metadata":{"name":"red","namespace":"a"}}`
	defaulted := strings.NewReplacer(`"Webhook"`, `"None"`,
		`true,"schema":{"openAPIV3Schema":{`, `true,"schema":{"openAPIV3Schema":{"properties":{"tail":{"type":"string","default":"long"}},`).Replace(hooked)
	managed := strings.Replace(old, `"a"`, `"a","managedFields":[{"manager":"m","operation":"Apply","apiVersion":"example.com/v0"}]`, 1)
	const migrator, migrationKey = "/apiregistration.k8s.io/apiservices/v1.storagemigration.k8s.io", "/storageversionmigrations/m"
	migration := func(condition string) string {
		return `{"apiVersion":"storagemigration.k8s.io/v1","kind":"StorageVersionMigration","metadata":{"name":"m"},"spec":{"resource":{"resource":"secrets"}},` +
			`"status":{"conditions":[{"type":"` + condition + `","status":"True"}]}}`
	}
	ownAlpha := strings.NewReplacer(`/v1"`, `/v1alpha1"`, `"m"`, `"secrets-7"`).Replace(migration("Failed"))
	server := etcdtest.Start(t)
	store := clustertest.Live(t, server, nil).Store
	keys, err := crypt.Load(testkit.Path("upgrade/encryption.json"))
	testkit.Check(t, err)
	forTokens, err := crypt.Load(testkit.Write(t, "keys.yaml", []byte(
		"{kind: EncryptionConfiguration, resources: [{resources: [tokens.example.com], providers: [{aescbc: {keys: [{name: key1, secret: "+ciphertext+"}]}}]}]}")))
	testkit.Check(t, err)
	identityFirst, err := crypt.Load(testkit.Write(t, "keys.yaml", []byte(
		"{kind: EncryptionConfiguration, resources: [{resources: [secrets], providers: [{identity: {}}, {kms: {apiVersion: v2, name: vault}}]}]}")))
	testkit.Check(t, err)
	for i, c := range []struct {
		name, retire string
		target       cluster.Target
		writes       []string // keys and values in turn
		want         outcome
		advice       string
	}{
		{name: "in use", retire: "key1", writes: []string{secret, key1}, want: outcome{result: report.Fail, objects: 1, rewrites: 1}},
		{name: "with its provider", retire: "aescbc:key1", writes: []string{secret, key1, "/secrets/a/c", "k8s:enc:aesgcm:v1:key1:\x00" + ciphertext}, want: outcome{result: report.Fail, objects: 1, rewrites: 1}},
		{name: "only in history", retire: "key1", writes: []string{secret, key1, secret, key2}, want: outcome{result: report.Pass, inHistory: 1}},
		{name: "only in the configuration", retire: "key1", target: cluster.Target{Keys: keys}, want: outcome{result: report.Pass}},
		{name: "still written with", retire: "key2", target: cluster.Target{Keys: keys}, want: outcome{result: report.Fail}},
		{name: "nowhere", retire: "key", writes: []string{secret, key1}, want: outcome{refused: true}},
		{name: "a colon in the name", retire: "prod:2", writes: []string{secret, "k8s:enc:aesgcm:v1:prod:2:\x00" + ciphertext, "/secrets/a/c", "k8s:enc:aesgcm:v1:prod:3:\x00" + ciphertext}, want: outcome{result: report.Fail, objects: 1, rewrites: 1}},
		{name: "a KMS plugin", retire: "vault", writes: []string{secret, kms}, want: outcome{result: report.Fail, objects: 1, rewrites: 1}},
		{name: "a KMS key id", retire: "id1", writes: []string{secret, kms, secret, strings.Replace(kms, "id1", "id2", 1)}, want: outcome{result: report.Pass, inHistory: 1}},
		{name: "a damaged envelope", retire: "id1", writes: []string{secret, kms, secret, kms[:len(kms)-1]}, want: outcome{result: report.Unknown, inHistory: 1}},
		{name: "another etcd", retire: "key1", target: cluster.Target{APIServer: clustertest.Overriding("events")}, writes: []string{secret, key1, secret, key2}, want: outcome{result: report.Unknown, inHistory: 1}},
		{name: "Secrets never encrypted", retire: "identity", writes: []string{secret, plain}, want: outcome{result: report.Fail, objects: 1, rewrites: 1}},
		{name: "Secrets now encrypted", retire: "identity", writes: []string{secret, plain, secret, key2}, want: outcome{result: report.Pass, inHistory: 1}},
		{name: "an encrypted sibling", retire: "identity", writes: []string{"/namespaces/b", key2}, want: outcome{result: report.Fail, objects: 1, rewrites: 1}},
		{name: "a folder named like a flag", retire: "key1", writes: []string{"/--server=x/a/b", key1}, want: outcome{result: report.Fail, objects: 1}},
		{name: "a rewrite that prunes", retire: "key1", writes: []string{crdKey, crd, kite + "blue", key1, kite + "red", tailed}, want: outcome{result: report.Fail, objects: 1}, advice: "destroy fields in 1 object"},
		{name: "a rewrite that might", retire: "key1", writes: []string{crdKey, crd, kite + "blue", key1}, want: outcome{result: report.Fail, objects: 1}, advice: "may destroy fields"},
		{name: "and no file can tell", retire: "vault", writes: []string{crdKey, crd, kite + "blue", kms}, want: outcome{result: report.Fail, objects: 1, rewrites: 1}, advice: "unknown whether the rewrite prunes"},
		{name: "through another version", retire: "vault", writes: []string{crdKey, unserved, kite + "blue", kms}, want: outcome{result: report.Fail, objects: 1}, advice: "Serve v1 of kites"},
		{name: "through a webhook", retire: "vault", writes: []string{crdKey, hooked, kite + "blue", kms, kite + "red", old}, want: outcome{result: report.Fail, objects: 1}, advice: "etcdscope verify kites"},
		{name: "with a manager at risk", retire: "vault", writes: []string{crdKey, defaulted, kite + "blue", kms, kite + "red", managed}, want: outcome{result: report.Fail, objects: 1}, advice: "could erase managedFields"},
		{name: "LIST fails", retire: "vault", writes: []string{crdKey, crd, kite + "blue", kms, kite + "red", old}, want: outcome{result: report.Fail, objects: 1}, advice: "cannot be listed"},
		{name: "an undecodable sibling", retire: "vault", writes: []string{secret, kms, "/secrets/a/c", "{"}, want: outcome{result: report.Fail, objects: 1}, advice: "--finding undecodable"},
		{name: "a namespace that is gone", retire: "key1", writes: []string{"/secrets/gone/b", key1}, want: outcome{result: report.Fail, objects: 1, rewrites: 1}, advice: "Create namespace gone"},
		{name: "removed too early", retire: "key0", target: cluster.Target{Keys: keys}, writes: []string{secret, "k8s:enc:aescbc:v1:key0:" + ciphertext}, want: outcome{result: report.Fail, objects: 1}, advice: "Put back the key"},
		{name: "while another key is missing", retire: "key1", target: cluster.Target{Keys: keys}, writes: []string{secret, "k8s:enc:aescbc:v1:key0:" + ciphertext}, want: outcome{result: report.Unknown}, advice: "cannot be decrypted"},
		{name: "identity writes", retire: "vault", target: cluster.Target{Keys: identityFirst}, writes: []string{secret, kms}, want: outcome{result: report.Fail, objects: 1}, advice: "store secrets as plaintext"},
		{name: "it writes a resource with no CRD", retire: "key1", target: cluster.Target{Keys: forTokens}, want: outcome{result: report.Fail}, advice: "tokens.example.com"},
		{name: "plaintext in old revisions", retire: "identity", writes: []string{secret, plain, secret, key2}, want: outcome{result: report.Pass, inHistory: 1}, advice: "defragment each member"},
		{name: "a migrator", retire: "key1", writes: []string{secret, key1, migrator, "{}"}, want: outcome{result: report.Fail, objects: 1}, advice: `"resource":"secrets"`},
		{name: "that is running", retire: "key1", writes: []string{secret, key1, migrator, "{}", migrationKey, migration("Running")}, want: outcome{result: report.Fail, objects: 1}, advice: "Wait for migration m"},
		{name: "that has failed", retire: "key1", writes: []string{secret, key1, migrator, "{}", migrationKey, migration("Failed")}, want: outcome{result: report.Fail, objects: 1, rewrites: 1}, advice: "m secrets Failed"},
		{name: "that ran too early", retire: "key1", writes: []string{secret, key1, migrator, "{}", migrationKey, migration("Succeeded")}, want: outcome{result: report.Fail, objects: 1}, advice: "Have the cluster rewrite"},
		{name: "our own that failed", retire: "key1", writes: []string{secret, key1, secret, key2, strings.Replace(migrator, "v1", "v1alpha1", 1), "{}", "/storageversionmigrations/secrets-7", ownAlpha}, want: outcome{result: report.Pass, inHistory: 1}, advice: "Delete migration secrets-7"},
		{name: "in no resource", retire: "key1", writes: []string{"/stray", key1}, want: outcome{result: report.Fail, objects: 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.target.Store, c.target.Prefix = store, fmt.Sprintf("/case%d", i)
			writes := append([]string{"/namespaces/a", `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}`}, c.writes...)
			for ; len(writes) > 0; writes = writes[2:] {
				_, err := server.Client.Put(t.Context(), c.target.Prefix+writes[0], writes[1])
				testkit.Check(t, err)
			}
			got := outcome{refused: true}
			usage, err := rotation.Survey(t.Context(), clustertest.Open(t, c.target), rotation.Options{Retire: c.retire})
			if r := usage.Retire; err == nil {
				got = outcome{result: usage.Result, objects: r.Objects, inHistory: r.InHistory, rewrites: strings.Count(fmt.Sprint(r.Next), "kubectl get")}
			}
			if got != c.want || !strings.Contains(fmt.Sprint(usage.Retire), c.advice) {
				t.Errorf("got %+v, want %+v: %+v, %v", got, c.want, usage.Retire, err)
			}
		})
	}
}
