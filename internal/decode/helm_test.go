package decode

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

const helmManifest = "---\n# Source: empty.yaml\n---\r\nkind: Lamp\r\napiVersion: 'a.b/v1'\r\nspec: 1\r\nspec: 2\r\n" + `---
apiVersion: v1
kind: List
items:
- {apiVersion: a.b/v1, kind: Lamp}
- {apiVersion: a.b/v2, kind: FanList, items: [{}]}
---
apiVersion: v1
kind: ConfigMap
data:
  example: |
    ---
    apiVersion: a.b/v3
    kind: Lamp
`

func packRelease(t testing.TB, manifest string) string {
	t.Helper()
	var packed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	testkit.Check(t, err)
	testkit.Check(t, json.NewEncoder(zipper).Encode(map[string]string{"manifest": manifest}))
	testkit.Check(t, zipper.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func helmRecord(kind, status, release string) string {
	label := func(name, value string) string { return wire(11, wire(1, name), wire(2, value)) }
	fields := wire(1, wire(3, "hall"), label("name", "lights"), label("owner", "helm"), label("status", status), label("version", "12")) + wire(2, wire(1, "release"), wire(2, release))
	if kind == "Secret" {
		fields += wire(3, "helm.sh/release.v1")
	}
	return envelope("v1", kind, fields)
}

func typesOf(stored string) (HelmRecord, []TypeName, error) {
	record, _ := read(stored).HelmRecord()
	types, err := new(HelmReader).Types(record)
	return record, types, err
}

func TestHelmRelease(t *testing.T) {
	want := []TypeName{{"a.b/v1", "Lamp"}, {"a.b/v2", "Fan"}, {"v1", "ConfigMap"}}
	for _, kind := range []string{"Secret", "ConfigMap"} {
		stored := helmRecord(kind, "failed", packRelease(t, helmManifest))
		object, _, err := read(stored).Object()
		testkit.Check(t, err)
		document, err := json.Marshal(object)
		testkit.Check(t, err)
		for _, form := range []string{stored, string(document)} {
			record, got, err := typesOf(form)
			if diff := cmp.Diff(want, got); record.Name != "lights" || record.Status != "failed" || record.Revision != 12 || err != nil || diff != "" {
				t.Errorf("%s: %+v, %v, %s", kind, record, err, diff)
			}
		}
	}
}

func TestUnreadableHelmReleases(t *testing.T) {
	bomb := "apiVersion: v1\nkind: List\na0: &a0 {apiVersion: v1, kind: Pod}\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d {apiVersion: v1, kind: List, items: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for want, release := range map[string]string{
		"not base64":             "CANARY!",
		"not valid JSON":         "CANARY00",
		"it is not valid JSON":   "",
		"is not valid":           base64.StdEncoding.EncodeToString([]byte(`{"manifest":"CANARY"`)),
		"gzip":                   packRelease(t, helmManifest)[:40],
		"document 1":             packRelease(t, "just CANARY\n"),
		"document 2":             packRelease(t, "apiVersion: v1\nkind: Pod\n---\n*CANARY"),
		"limit of 32 MiB":        packRelease(t, strings.Repeat("#", MaxHelmReleaseBytes)),
		"limit of 3 MiB":         packRelease(t, "["+strings.Repeat("a,", maxParsedBytes/2)),
		"limit of 100000 values": packRelease(t, bomb+"items: [*a30]\n"),
		"aliases":                packRelease(t, "&a {<<: *a}"),
	} {
		_, _, err := typesOf(helmRecord("Secret", "deployed", release))
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "CANARY") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestABadDocumentHidesNoOther(t *testing.T) {
	got, err := manifestTypes([]byte("just text\n---\napiVersion: a.b/v1\nkind: Lamp\n"))
	if err == nil || len(got) != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAnyObjectWithItemsIsAList(t *testing.T) {
	got, err := manifestTypes([]byte("apiVersion: v1\nkind: ConfigMap\nitems:\n- {apiVersion: a.b/v1, kind: Lamp}\n"))
	if diff := cmp.Diff([]TypeName{{"a.b/v1", "Lamp"}, {"v1", "ConfigMap"}}, got); err != nil || diff != "" {
		t.Errorf("%v, %s", err, diff)
	}
}

// The lines are those that could mislead a reader that does not parse.
func TestManifestTypesAreThoseThatKubernetesReads(t *testing.T) {
	lines := []string{
		"apiVersion: a.b/v1", "apiVersion: 'a.b/v2' # old", `"apiVersion": v3`, "apiVersion:\n  v4", "apiVersion: >-\n  v5", "apiVersion : v6",
		"kind: Lamp", `kind: "Fan"`, "kind: Lamp\n  Post", "kind: &k Desk\nsame: *k", "kind: !!str Rug", "kind:\tTab", "kind: Lamp#1",
		"spec:\n  kind: Inner\n  apiVersion: inner/v1", "rules:\n- kind: Item", "text: |\n  kind: Text\n  ---", "text: \"a\nkind: Quoted\nb: \"",
		"# kind: Comment", "", "flow: {a: b,\nkind: Flow\n}",
		"<<: {kind: Merged}", "<<: [{kind: First}, {kind: Second, apiVersion: v7}]", `"<<": {kind: NoMerge}`, "key: &n kind\n*n : Aliased",
	}
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		document := ""
		for range 2 + random.IntN(4) {
			document += lines[random.IntN(len(lines))] + "\n"
		}
		if random.IntN(4) == 0 {
			document = strings.ReplaceAll(document, "\n", "\r\n")
		}
		var want TypeName
		if yaml.Unmarshal([]byte(document), &want) != nil || want.APIVersion == "" || want.Kind == "" {
			continue // Helm would not have stored it
		}
		compared++
		if got, err := manifestTypes([]byte("---\n" + document + "--- # end\n")); err != nil || len(got) != 1 || got[0] != want {
			t.Fatalf("got %v, %v; want %v from\n%s", got, err, want, document)
		}
	}
	if compared < 500 {
		t.Errorf("only %d documents were compared", compared)
	}
}

func FuzzHelmManifest(f *testing.F) {
	f.Add([]byte(helmManifest))
	f.Fuzz(func(t *testing.T, manifest []byte) {
		types, _ := manifestTypes(manifest)
		for _, name := range types {
			if name.APIVersion == "" || name.Kind == "" {
				t.Fatalf("%+v", types)
			}
		}
	})
}

func BenchmarkHelmRelease(b *testing.B) {
	const container = "      - name: c\n        image: example.com/app:1\n        env:\n        - name: A\n          value: b\n"
	manifest := strings.Repeat("---\napiVersion: apps/v1\nkind: Deployment\nspec:\n  template:\n    spec:\n      containers:\n"+strings.Repeat(container, 25), 100)
	record, _ := read(helmRecord("Secret", "deployed", packRelease(b, manifest))).HelmRecord()
	var reader HelmReader
	b.SetBytes(int64(len(manifest)))
	for b.Loop() {
		_, err := reader.Types(record)
		testkit.Check(b, err)
	}
}
