package decode

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// liveValues returns a snapshot's values by key.
func liveValues(t testing.TB, path string) map[string][]byte {
	t.Helper()
	const tombstoneLength = 18
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true})
	testkit.Check(t, err)
	defer db.Close()
	values := map[string][]byte{}
	testkit.Check(t, db.View(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte("key")).ForEach(func(revision, record []byte) error {
			var kv mvccpb.KeyValue
			err := proto.Unmarshal(record, &kv)
			values[string(kv.Key)] = kv.Value
			if len(revision) == tombstoneLength {
				delete(values, string(kv.Key))
			}
			return err
		})
	}))
	return values
}

func loadKeys(t testing.TB, name string) *crypt.Keyring {
	t.Helper()
	keys, err := crypt.Load(testkit.Path(name))
	testkit.Check(t, err)
	return keys
}

// upstreamSamples returns the paths of k8s.io/api's protobuf samples, which fill in every field of every kind.
func upstreamSamples(t testing.TB) []string {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/api").Output()
	testkit.Check(t, err)
	paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "testdata", "HEAD", "*.pb"))
	if err != nil || len(paths) < 100 {
		t.Fatalf("found %d samples: %v", len(paths), err)
	}
	return paths
}

// wire encodes a protobuf field whose content is the given parts.
func wire(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func envelope(apiVersion, kind string, fields ...string) string {
	return protobufMagic + wire(1, wire(1, apiVersion), wire(2, kind)) + wire(2, fields...)
}

// lamp returns a custom resource with the given further members.
func lamp(members string) string {
	return `{"apiVersion":"home.example.com/v1","kind":"Lamp",` + members + `}`
}

func read(stored string) *Value { return NewDecoder(nil).Read(nil, []byte(stored)) }
