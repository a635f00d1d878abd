package decode

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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
	fields := wire(1, wire(3, "hall"), label("name", "lights"), label("owner", "helm"), label("status", status)) + wire(2, wire(1, "release"), wire(2, release))
	if kind == "Secret" {
		fields += wire(3, "helm.sh/release.v1")
	}
	return envelope("v1", kind, fields)
}

func TestDeployedHelmRelease(t *testing.T) {
	want := HelmRelease{"lights", "hall", []TypeName{{"a.b/v1", "Lamp"}, {"a.b/v2", "Fan"}, {"v1", "ConfigMap"}}}
	for _, kind := range []string{"Secret", "ConfigMap"} {
		stored := helmRecord(kind, "deployed", packRelease(t, helmManifest))
		object, _, err := read(stored).Object()
		testkit.Check(t, err)
		document, err := json.Marshal(object)
		testkit.Check(t, err)
		for _, form := range []string{stored, string(document)} {
			got, ok, err := ReadHelmRelease(read(form))
			if diff := cmp.Diff(want, got); !ok || err != nil || diff != "" {
				t.Errorf("%s: %v, %v, %s", kind, ok, err, diff)
			}
		}
	}
}

func TestOtherHelmRecords(t *testing.T) {
	for want, stored := range map[string]string{
		"<nil>":           helmRecord("Secret", "superseded", "deployed, but never unpacked"),
		"not base64":      helmRecord("Secret", "deployed", "CANARY!"),
		"not valid JSON":  helmRecord("Secret", "deployed", "CANARY00"),
		"gzip":            helmRecord("Secret", "deployed", packRelease(t, helmManifest)[:40]),
		"document 2":      helmRecord("Secret", "deployed", packRelease(t, "a: b\n---\n*CANARY")),
		"limit of 32 MiB": helmRecord("Secret", "deployed", packRelease(t, strings.Repeat("#", MaxHelmReleaseBytes))),
	} {
		_, ok, err := ReadHelmRelease(read(stored))
		if message := fmt.Sprint(err); ok || !strings.Contains(message, want) || strings.Contains(message, "CANARY") {
			t.Errorf("want %q, got %v, %v", want, ok, err)
		}
	}
}

func FuzzHelmManifest(f *testing.F) {
	f.Add(helmManifest)
	f.Fuzz(func(t *testing.T, manifest string) {
		types, _ := manifestTypes(manifest)
		for _, name := range types {
			if name.APIVersion == "" || name.Kind == "" {
				t.Fatalf("%+v", types)
			}
		}
	})
}
