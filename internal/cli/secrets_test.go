package cli_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/cli"
	"github.com/etcdscope/etcdscope/internal/testkit"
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

// The object package's own test flips more Secrets. This one shows that no command goes around it.
func TestNoFlippedBitShowsASecretInAnyCommand(t *testing.T) {
	t.Parallel()
	for _, sound := range secrettest.Encodings(t, secrettest.Secret(t, 1)) {
		before, after := flippedStores(t, sound)
		archive := filepath.Join(t.TempDir(), "e.tar.gz")
		run := func(command ...string) []byte {
			var output bytes.Buffer
			if status := cli.Main(append(command, "-f", after), cli.Environment{Stdout: &output, Stderr: &output}); status == 1 {
				t.Fatalf("%q: %.500s", command, output.String())
			}
			return output.Bytes()
		}
		// This bit makes the key "password" longer, so that it takes in its value.
		moved := fmt.Sprint("/registry/secrets/n/", 8*bytes.LastIndex(sound, []byte("password"))-3)
		for _, command := range [][]string{
			{"get", "secrets", "-o", "json"}, {"get", moved}, {"history", moved}, {"history", moved, "-o", "json"},
			{"ls", "secrets", "-o", "wide"}, {"audit", "-o", "json"}, {"du", "--by", "field"}, {"diff", before, "-o", "json"},
			{"diff", before, "-o", "unified"}, {"du", "--by", "manager"},
			{"evidence", "create", archive, "--before", before},
		} {
			if secrettest.Leaks(run(command...)) {
				t.Errorf("%q shows a value", command)
			}
		}
		for name, content := range testkit.Untar(t, testkit.Gunzip(t, testkit.Read(t, archive))) {
			if secrettest.Leaks(content) {
				t.Errorf("%s in the archive shows a value", name)
			}
		}
		if !secrettest.Leaks(run("get", "secrets", "--reveal", "-o", "json")) {
			t.Error("--reveal shows no value either")
		}
	}
}
