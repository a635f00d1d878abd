package cli_test

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/cli"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/secrettest"
)

// flippedStores returns two snapshots. The later has a Secret for each flipped bit, and the earlier the sound one in its place.
func flippedStores(t *testing.T, sound []byte) (before, after string) {
	server := etcdtest.Start(t)
	put := func(puts []clientv3.Op) string {
		for some := range slices.Chunk(puts, 128) {
			_, err := server.Client.Txn(t.Context()).Then(some...).Commit()
			testkit.Check(t, err)
		}
		return server.Snapshot(t)
	}
	first := []clientv3.Op{clientv3.OpPut("/registry/namespaces/n", `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`)}
	var second []clientv3.Op
	for bit, flipped := range secrettest.Flips(sound) {
		key := fmt.Sprint("/registry/secrets/n/", bit)
		first, second = append(first, clientv3.OpPut(key, string(sound))), append(second, clientv3.OpPut(key, string(flipped)))
	}
	return put(first), put(second)
}

// checkNoCommandShowsASecret runs every command on two snapshots. key is a changed object, and value what it stores.
func checkNoCommandShowsASecret(t *testing.T, before, after, key string, value []byte, lists ...string) {
	commands, out, store := logCommands(t), t.TempDir(), []string{"-f", after}
	crd := testkit.Write(t, "crd.json", []byte(strings.Replace(secrettest.CRDWithKey, "EC PRIVATE", "RSA PRIVATE", 2)))
	shown := map[string][]byte{"serve": commands.serve(store, lists...)}
	lines := [][]string{
		{"get", "--all", "-n", "n", "-o", "json"}, {"get", key}, {"get", key, "--view", "diff"}, {"get", key, "--view", "served"},
		{"history", key}, {"history", key, "-o", "json"}, {"timeline", "--all", "-o", "json"},
		{"ls", "-o", "wide"}, {"ls", "secrets", "-o", "wide"}, {"audit", "--validate", "-o", "json"}, {"audit", "-o", "html"},
		{"du", "--by", "field"}, {"du", "--by", "manager"}, {"diff", before, "-o", "json"}, {"diff", before, "-o", "unified"},
		{"verify", "--all", "--before", before, "-o", "json"}, {"preflight", crd, "-o", "json"}, {"who-can", "get", "secrets"},
		{"encryption", "--retire", "identity", "-o", "json"}, {"recover", out + "/plan", "-n", "n"}, {"snapshot", t.TempDir() + "/s.db"},
		{"recover", out + "/undo", "--undo", "--before", before}, {"timeline", "--privileged", "-o", "json"},
		{"evidence", "create", out + "/e.tar.gz", "--before", before}, {"evidence", "verify", out + "/e.tar.gz"},
	}
	for i := range lines {
		lines[i] = append(lines[i], store...)
	}
	// These refuse some stores, and a Secret is no job.
	shown["migrate"], _ = commands.try("migrate", out+"/migration", "--all", "--pin-defaults", "-f", after)
	shown["repair"], _ = commands.try("history", key, "-o", "txn", "-f", after)
	shown["patches"], _ = commands.try("patches", testkit.Write(t, "job", value))
	lines = append(lines, []string{"fleet", after, "-o", "json"}, []string{"members", before, after, "-o", "json"})
	lines = append(lines, []string{"backups", after, key, "-o", "json"}, []string{"diff", before, after, "--leaked", "-o", "json"})
	for _, line := range append(lines, []string{"decode", testkit.Write(t, "value", value)}) {
		shown[strings.Join(line, " ")] = commands.run(line...)
	}
	shown["export"], _ = commands.try("get", "--all", "-n", "n", "--export", "-f", after)
	maps.Copy(shown, testkit.Untar(t, testkit.Gunzip(t, testkit.Read(t, out+"/e.tar.gz"))))
	planned, err := filepath.Glob(out + "/*/*/*")
	testkit.Check(t, err)
	for _, path := range append(planned, out+"/plan/summary.txt", out+"/plan/apply.sh") {
		shown[path] = testkit.Read(t, path)
	}
	for name, content := range shown {
		if secrettest.Leaks(content) {
			t.Errorf("%s shows a value", name)
		}
		if (name == "export" || slices.Contains(planned, name)) && bytes.Contains(content, []byte("<hidden")) {
			t.Errorf("%s has a mask in the place of a value", name)
		}
	}
	if !secrettest.Leaks(commands.run("get", "--all", "-n", "n", "--reveal", "-o", "json", "-f", after)) {
		t.Error("--reveal shows no value either")
	}
}

// The object package's own test flips more Secrets. This one shows that no command goes around it.
func TestNoFlippedBitShowsASecretInAnyCommand(t *testing.T) {
	t.Parallel()
	for _, sound := range secrettest.Encodings(t, secrettest.Secret(t, 1)) {
		before, after := flippedStores(t, sound)
		// This bit makes the key "password" longer, so that it takes in its value.
		moved := fmt.Sprint("/registry/secrets/n/", 8*bytes.LastIndex(sound, []byte("password"))-3)
		checkNoCommandShowsASecret(t, before, after, moved, sound, "/api/v1/secrets")
	}
}

// holders returns objects of many kinds with a secret inside. Each secret has mark in it.
func holders(t *testing.T, mark string) map[string]string {
	marked := strings.NewReplacer(secrettest.Canary, secrettest.Canary+mark).Replace
	key := secrettest.Quoted(marked(secrettest.PrivateKey))
	settings := &corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: "settings", Namespace: "n"},
		Data: map[string]string{}, BinaryData: map[string][]byte{},
	}
	for name, text := range secrettest.Spellings() {
		name = strings.ReplaceAll(name, " ", "-")
		settings.Data[name], settings.BinaryData[name+".bin"] = marked(text), []byte(marked(text))
	}
	return map[string]string{
		"/registry/namespaces/n":          `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`,
		"/registry/configmaps/n/settings": string(secrettest.Encodings(t, settings)[0]),
		"/registry/secrets/n/s":           string(secrettest.Encodings(t, secrettest.Secret(t, 0))[0]),
		"/registry/pods/n/p": `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p","namespace":"n"},
			"spec":{"containers":[{"name":"c","env":[{"name":"KEY","value":` + key + `}]}]}}`,
		"/registry/apiextensions.k8s.io/customresourcedefinitions/things.a.io": marked(secrettest.CRDWithKey),

		"/registry/a.io/things/defaulted": `{"apiVersion":"a.io/v1","kind":"Thing","metadata":{"name":"defaulted"},"spec":{}}`,
		"/registry/a.io/things/own":       `{"apiVersion":"a.io/v1","kind":"Thing","metadata":{"name":"own"},"spec":{"key":` + key + `}}`,

		"/registry/storageversionmigrations/of-secrets": failedMigration("of-secrets", `"resource":"secrets"`, mark),
		"/registry/storageversionmigrations/of-things":  failedMigration("of-things", `"group":"a.io","resource":"things"`, mark),
	}
}

const denial = `migration encountered unhandled error: admission webhook "guard.a.io" denied the request`

func failedMigration(name, resource, mark string) string {
	return fmt.Sprintf(`{"apiVersion":"storagemigration.k8s.io/v1","kind":"StorageVersionMigration","metadata":{"name":%q},
		"spec":{"resource":{%s}},"status":{"conditions":[{"type":"Failed","status":"True","message":%q}]}}`,
		name, resource, denial+": "+secrettest.Canary+mark+" is too short")
}

func TestNoCommandShowsASecretInsideAnotherObject(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	clustertest.Live(t, server, holders(t, "old"))
	before, values := server.Snapshot(t), holders(t, "new")
	clustertest.Live(t, server, values)
	after := server.Snapshot(t)
	lists := []string{"/api/v1/configmaps", "/api/v1/pods", "/apis/a.io/v1/things", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"}
	for _, key := range []string{"configmaps/n/settings", "a.io/things/defaulted", "storageversionmigrations/of-things"} {
		key = "/registry/" + key
		checkNoCommandShowsASecret(t, before, after, key, []byte(values[key]), lists...)
	}
	var output bytes.Buffer
	cli.Main([]string{"verify", "things", "-f", after}, cli.Environment{Stdout: &output, Stderr: &output})
	if !strings.Contains(strings.Join(strings.Fields(output.String()), " "), denial) {
		t.Errorf("verify does not name the webhook:\n%s", &output)
	}
}
