package schemas

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdscope/etcdscope/internal/cli"
	"github.com/etcdscope/etcdscope/internal/evidence/bag"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func validate(t *testing.T, schema *jsonschema.Schema, instance map[string]any) error {
	resolved, err := schema.Resolve(nil)
	testkit.Check(t, err)
	return resolved.Validate(instance)
}

// conform holds a document to its published schema, and to a closed one, which finds any field that the schema lacks.
func conform(t *testing.T, kind, origin string, document []byte) {
	var instance map[string]any
	if err := json.Unmarshal(document, &instance); err != nil {
		t.Fatalf("%s: %v", origin, err)
	}
	var published jsonschema.Schema
	testkit.Check(t, json.Unmarshal(testkit.Read(t, fileOf(kind)), &published))
	if err := validate(t, generate(t, kind, false), instance); err != nil {
		t.Errorf("%s: %v", origin, err)
	}
	instance["fromALaterRelease"] = true
	if err := validate(t, &published, instance); err != nil {
		t.Errorf("%s: %v", origin, err)
	}
	if delete(instance, published.Required[0]); validate(t, &published, instance) == nil {
		t.Errorf("%s passes without its %s", origin, published.Required[0])
	}
}

func TestRealOutputConforms(t *testing.T) {
	places := map[string]string{
		"OUT": t.TempDir(), "TESTDATA": testkit.Path(""), "ETCD": etcdtest.Start(t).Endpoint,
		"KEYS": testkit.Path("upgrade/encryption.json"), "DAMAGED": testkit.Unpack(t, "awkward/zeroed-leaf.db.unpack.gz"),
		"ODD": testkit.Unpack(t, "awkward/invalid-utf8-key.db.unpack.gz"),
	}
	seen := map[string]bool{}
	for _, command := range []string{
		"audit --demo --validate", "audit --demo --summary -n shop", "audit -f $DAMAGED", "audit -f $ODD",
		"fleet $TESTDATA/builtins/jump.db.gz $DAMAGED $OUT/missing.db --kubernetes 1.37", "audit zones --demo",
		"ls --demo", "ls crontabs --demo", "ls configmaps --deleted --demo",
		"get widgets w1 --view diff --demo",
		"verify --all --demo", "verify crontabs --retire v1alpha1 --demo",
		"preflight $TESTDATA/upgrade/candidates/installations-too-wide.json --demo",
		"backups $TESTDATA/builtins configmap kube-root-ca.crt -n default", "backups $DAMAGED", "diff --demo --leaked",
		"diff --demo", "diff --demo --summary",
		"who-can get secrets --demo", "who-can create pods/exec -n shop --demo",
		"history configmaps feature-flags --demo",
		"timeline --demo=accident", "timeline --demo --all",
		"migrate $OUT/migration --all --demo", "migrate $OUT/none gizmos --demo",
		"recover $OUT/plan -n search --demo=accident", "recover $OUT/missing -n shop --demo --revision 470 --present newest",
		"recover $OUT/undo --undo --demo --before-revision 470",
		"timeline -f $TESTDATA/breakin/member.tar.gz --salvage --privileged --audit-log $TESTDATA/breakin/audit.log.gz",
		"du --demo", "du --demo --by object",
		"encryption --demo", "encryption --demo --retire key1 --encryption-provider-config $KEYS",
		"snapshot $OUT/a.db --endpoints $ETCD", "snapshot $OUT/b.db --demo --without /registry/namespaces/default",
		"members $OUT/a.db $OUT/b.db $OUT/missing.db", "members $OUT/b.db $ODD", "ls --deleted --salvage --demo", "history configmaps feature-flags --salvage --demo",
		"evidence create $OUT/a.tar.gz --demo --note hello", "evidence create $OUT/b.tar.gz pods --demo",
		"evidence verify $OUT/a.tar.gz -f $ODD", "evidence verify $OUT/a.tar.gz --allowed-signers $TESTDATA/evidence/allowed_signers",
		"evidence verify $TESTDATA/evidence/format-1.tar.gz --allowed-signers $TESTDATA/evidence/allowed_signers",
	} {
		args := strings.Fields(command + " -o json")
		for i := range args {
			args[i] = os.Expand(args[i], func(name string) string { return places[name] })
		}
		var out, errors bytes.Buffer
		cli.Main(args, cli.Environment{Stdout: &out, Stderr: &errors, NodeRoot: t.TempDir()})
		var header struct{ Kind string }
		if json.Unmarshal(out.Bytes(), &header) != nil || documents[header.Kind].Type == nil {
			t.Fatalf("%s printed no known document: %s", command, &errors)
		}
		conform(t, header.Kind, command, out.Bytes())
		seen[header.Kind] = true
	}
	for _, archive := range []string{filepath.Join(places["OUT"], "a.tar.gz"), testkit.Path("evidence/format-1.tar.gz")} {
		for path, kind := range archived {
			conform(t, kind, archive+": "+path, firstDocument(t, archive, path))
			seen[kind] = true
		}
	}
	for kind := range documents {
		if !seen[kind] {
			t.Errorf("no %s was validated", kind)
		}
	}
}

var archived = map[string]string{
	"data/audit.json": "Audit", "data/diff.json": "Diff", "data/evidence.json": "Evidence",
	"data/objects.jsonl": "Fingerprint", "data/verification.json": "Verification",
}

func firstDocument(t *testing.T, archive, path string) (document json.RawMessage) {
	held, err := bag.Read(t.Context(), bytes.NewReader(testkit.Read(t, archive)), path)
	testkit.Check(t, err)
	testkit.Check(t, json.NewDecoder(bytes.NewReader(held.Content(path))).Decode(&document))
	return document
}
