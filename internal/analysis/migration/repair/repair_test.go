package repair_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/analysis/migration/repair"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

const (
	webhook = `conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://webhook.invalid"}}},`
	keyed   = `{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
  items: {type: object, required: [name], properties: {name: {type: string}, port: {type: integer}}}}`
)

// crd has two versions with one schema, which takes any other field as it is.
func crd(conversion string) string {
	open := fmt.Sprintf(`schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true,
  properties: {ports: %s, listeners: %[1]s}}}}}`, keyed)
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: kites.example.com},
  spec: {group: example.com, scope: Cluster, names: {plural: kites, kind: Kite}, %s
  versions: [{name: v0, served: true, storage: false, %s}, {name: v1, served: true, storage: true, %[2]s}]}}`, conversion, open)
}

// entry is in managedFields. It owns these members of the spec.
func entry(manager, operation, version, members string) string {
	return fmt.Sprintf(`{manager: %s, operation: %s, apiVersion: example.com/%s, fieldsType: FieldsV1, fieldsV1: {"f:spec": {%s}}}`,
		manager, operation, version, members)
}

func kite(name, version, spec string, entries ...string) string {
	return fmt.Sprintf(`{apiVersion: example.com/%s, kind: Kite, spec: {%s}, metadata: {name: %s, uid: %[3]s, resourceVersion: "1", managedFields: [%s]}}`,
		version, spec, name, strings.Join(entries, ","))
}

func list(items ...string) string { return "{kind: List, items: [" + strings.Join(items, ",") + "]}" }

func asJSON(t *testing.T, text string) []byte {
	converted, err := yaml.YAMLToJSON([]byte(text))
	testkit.Check(t, err)
	return converted
}

var job = remedy.Job{StorageVersion: "v1", Release: 34, Managers: []string{"example.com/v0"}}

// batches returns the lines that the runner would read.
func batches(t *testing.T, job remedy.Job, documents ...string) ([]string, error) {
	var input, output strings.Builder
	for _, document := range documents {
		input.Write(asJSON(t, document))
	}
	found, err := repair.Batches(t.Context(), job, strings.NewReader(input.String()+script.EndOfInput))
	testkit.Check(t, found.Print(&output))
	return strings.Split(output.String(), "\n"), err
}

// owners applies a patch, and gives each entry's manager and fields.
func owners(t *testing.T, object, patch string) string {
	operations, err := jsonpatch.DecodePatch([]byte(patch))
	testkit.Check(t, err)
	patched, err := operations.Apply(asJSON(t, object))
	var after unstructured.Unstructured
	testkit.Check(t, errors.Join(err, json.Unmarshal(patched, &after.Object)))
	var text string
	for _, e := range after.GetManagedFields() {
		if e.APIVersion != "example.com/v1" {
			t.Errorf("%s is at %s", e.Manager, e.APIVersion)
		}
		text += e.Manager + strings.NewReplacer(`{"f:spec":`, "", "f:", "", `"`, "", `\`, "", ":{}", "").Replace(string(e.FieldsV1.GetRawBytes()))
	}
	return strings.ReplaceAll(text, "}}", "}")
}

func TestOwnersFollowTheirFieldsThroughAWebhook(t *testing.T) {
	a, b := func(members string) string { return entry("a", "Apply", "v0", members) }, entry("b", "Apply", "v0", `"f:other": {}`)
	keep := []string{a(`"f:keep": {}`), b}
	for name, c := range map[string]struct {
		old, current string
		entries      []string
		want         string
	}{
		"renamed":         {"keep: 7, other: 1", "days: 7, other: 1", keep, "a{days}b{other}"},
		"two, by value":   {"keep: 7, other: 1", "days: 7, size: 1", keep, "a{days}b{size}"},
		"two, by name":    {"keep: 7, other: 7", "in: {keep: 7, other: 7}", keep, "a{in:{.,keep}}b{in:{.,other}}"},
		"another unit":    {"keep: 1m, other: x", "keepSeconds: 60, size: 1", keep, "a{keepSeconds}b{size}"},
		"split":           {"keep: 'h:1', other: 1", "host: h, port: 2, size: 1", keep, "a{host,port}b{size}"},
		"now a structure": {"keep: x, other: 1", "keep: {name: x, tag: z}, other: 1", keep, "a{keep:{name,tag}}b{other}"},
		"nothing tells":   {"keep: 7, other: 7", "days: 7, size: 7", keep, "cannot be told where the webhook puts .spec.keep"},
		"a list with a key": {
			"ports: [{name: x, port: 1}, {name: z, port: 1}]", "listeners: [{name: x, port: 1}, {name: z, port: 1}]",
			[]string{a(`"f:ports": {'k:{"name":"z"}': {.: {}, "f:name": {}, "f:port": {}}}`)}, "a{listeners:{k:{name:z}:{.,name,port}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			current := kite("red", "v1", c.current, c.entries...)
			lines, err := batches(t, job, crd(webhook), list(current), list(kite("red", "v0", c.old)))
			got := fmt.Sprint(err)
			if err == nil {
				got = owners(t, current, lines[2])
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
	t.Run("another object tells", func(t *testing.T) {
		red := kite("red", "v1", "days: 7, size: 7", keep...)
		lines, err := batches(t, job, crd(webhook), list(red, kite("blue", "v1", "days: 1, size: 2", keep...)),
			list(kite("red", "v0", "keep: 7, other: 7"), kite("blue", "v0", "keep: 1, other: 2")))
		if testkit.Check(t, err); lines[0] != "2" || owners(t, red, lines[2]) != "a{days}b{size}" {
			t.Errorf("want one batch of both: %q", lines)
		}
	})
}

func TestEntriesOfOneManagerAreJoined(t *testing.T) {
	red := kite("red", "v1", "p: 1, q: 1, r: 1, s: 1, t: 1", entry("a", "Apply", "v0", `"f:p": {}`),
		entry("b", "Update", "v0", `"f:q": {}`), entry("etcdscope-rewrite", "Update", "v1", `"f:t": {}`),
		entry("b", "Update", "v1", `"f:r": {}`), entry("etcdscope-for-a", "Update", "v1", `"f:s": {}`))
	lines, err := batches(t, job, crd(""), list(red, kite("blue", "v1", "p: 1", entry("a", "Apply", "v1", `"f:p": {}`))))
	if testkit.Check(t, err); len(lines) != 5 || owners(t, red, lines[2]) != "a{p,s}b{q,r}" {
		t.Errorf("got %q", lines)
	}
}

func TestEachApplierKeepsItsOwnerReferences(t *testing.T) {
	definition, err := schema.Parse(asJSON(t, crd("")))
	testkit.Check(t, err)
	server, err := sandbox.Start(definition, sandbox.Options{Release: 34})
	testkit.Check(t, err)
	tidy := remedy.Job{StorageVersion: "v1", Release: 34}
	repoint := tidy
	repoint.Owners = remedy.OwnersJob{Kind: "Reel", From: []string{"example.com/v0"}, To: "example.com/v1"}
	holds := func(manager, uid string) string {
		return strings.Replace(entry(manager, "Apply", "v1", `"f:ownerReferences": {'k:{"uid":"`+uid+`"}': {}}`), "f:spec", "f:metadata", 1)
	}
	both := strings.Replace(holds("a", "p"), "{}", `{}, 'k:{"uid":"q"}': {}`, 1)
	const references = `ownerReferences: [{apiVersion: example.com/v0, kind: Reel, name: p, uid: p},
  {apiVersion: example.com/v0, kind: Reel, name: q, uid: q}], managedFields`
	for name, entries := range map[string][]string{
		"one holds both":   {both},
		"each holds one":   {holds("a", "p"), holds("b", "q")},
		"two hold one":     {both, holds("b", "q")},
		"nobody holds one": {holds("a", "p")},
	} {
		t.Run(name, func(t *testing.T) {
			red := strings.Replace(kite("red", "v1", "", entries...), "managedFields", references, 1)
			var object unstructured.Unstructured
			testkit.Check(t, object.UnmarshalJSON(asJSON(t, red)))
			store, now := sandbox.StoreOf(&object), red
			for _, job := range []remedy.Job{repoint, tidy} {
				lines, err := batches(t, job, crd(""), list(now))
				testkit.Check(t, err)
				send := sandbox.Request{Verb: sandbox.JSONPatch, Version: "v1", Name: "red", Manager: lines[1], Body: json.RawMessage(lines[2])}
				answer, err := server.Do(t.Context(), store, send)
				testkit.Check(t, err)
				text, err := json.Marshal(answer.Object)
				testkit.Check(t, err)
				now = string(text)
			}
			if owners(t, now, "[]") != owners(t, red, "[]") || strings.Contains(now, "example.com/v0") {
				t.Errorf("got %s", now)
			}
		})
	}
}

func TestNothingIsOfferedThatDoesHarm(t *testing.T) {
	rewrite := remedy.Job{StorageVersion: "v1", Release: 34, Rewrite: true}
	outdated := entry("a", "Apply", "gone", `"f:p": {}, "f:q": {}`)
	for want, documents := range map[string][]string{
		`take fields from field manager "a"`: {crd(""), list(kite("red", "v1", "p: 1, q: 1", outdated))},
		"storage version has changed":        {strings.ReplaceAll(crd(""), "name: v1", "name: v2"), list()},
	} {
		lines, err := batches(t, rewrite, documents...)
		if _, unsafe := errors.AsType[repair.Unsafe](err); !unsafe || !strings.Contains(err.Error(), want) || len(lines) > 1 {
			t.Errorf("got %q and %v, want %s", lines, err, want)
		}
	}
	if _, err := repair.Batches(t.Context(), rewrite, strings.NewReader(string(asJSON(t, crd("")))+`{"items":[]}`)); err == nil {
		t.Error("an input with no end was taken for whole")
	}
}

func TestATrialPatchesNothing(t *testing.T) {
	trial, red := remedy.Job{StorageVersion: "v1", Trial: true}, kite("red", "v0", "p: 1", entry("etcdscope-rewrite", "Update", "v0", `"f:p": {}`))
	if lines, err := batches(t, trial, crd(webhook), list(red), red); err != nil || len(lines) > 1 {
		t.Errorf("a sound webhook: got %q and %v", lines, err)
	}
	_, err := batches(t, trial, crd(webhook), list(red), kite("red", "v0", ""))
	if _, unsafe := errors.AsType[repair.Unsafe](err); !unsafe || !strings.Contains(err.Error(), "would lose values of 1 object") {
		t.Errorf("one that drops a field: got %v", err)
	}
}

func TestAShortCopyHidesNoHarm(t *testing.T) {
	// Up to 1.36, a write erases managedFields if it cannot type the object.
	typed := strings.ReplaceAll(crd(""), "listeners:", "rows: {type: array, items: {type: object, properties: {port: {type: integer}}}}, listeners:")
	definition, err := schema.Parse(asJSON(t, typed))
	testkit.Check(t, err)
	plain := remedy.Job{StorageVersion: "v1", Release: 34}
	finder, err := repair.NewHarmFinder(plain, definition)
	testkit.Check(t, err)
	sound := strings.Repeat("{port: 1}, ", 20)
	for _, c := range []struct {
		spec   string
		harmed bool
	}{
		{"rows: [" + sound + "{port: 2}]", false},
		{"rows: [" + sound + "{port: text}]", true},
		{"rows: [{port: 3}]", false},
		{"rows: [{port: text}, " + sound + "]", true},
	} {
		var object unstructured.Unstructured
		testkit.Check(t, object.UnmarshalJSON(asJSON(t, kite("red", "v0", c.spec, entry("a", "Apply", "v0", `"f:rows": {}`)))))
		object.SetResourceVersion("")
		trial, err := finder.Try(t.Context(), sandbox.StoreOf(&object), "", "red")
		testkit.Check(t, err)
		if (trial.Harm != "") != c.harmed {
			t.Errorf("%s: %+v", c.spec, trial)
		}
	}
}

func TestNoRepairBreaksAnApply(t *testing.T) {
	atomicAtFirst := strings.Replace(crd(""), "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],", "", 1)
	owned := entry("a", "Apply", "v0", `"f:ports": {}`)
	sound := kite("blue", "v1", "ports: [{name: a}, {name: b}]", owned)
	_, err := batches(t, job, atomicAtFirst, list(sound))
	testkit.Check(t, err)
	_, err = batches(t, job, atomicAtFirst, list(sound, kite("red", "v1", "ports: [{name: a}, {name: a}]", owned)))
	if _, unsafe := errors.AsType[repair.Unsafe](err); !unsafe || !strings.Contains(err.Error(), "red: after its write, the API server would refuse") {
		t.Errorf("got %v", err)
	}
}

func TestARefusedObjectStandsForNoOther(t *testing.T) {
	ruled := strings.ReplaceAll(crd(""), "listeners:", "port: {type: string}, size: {type: integer}, listeners:")
	at := strings.LastIndex(ruled, "openAPIV3Schema: {") + len("openAPIV3Schema: {")
	ruled = ruled[:at] + `x-kubernetes-validations: [{rule: "self.spec.size > 0"}], ` + ruled[at:]
	owned := entry("a", "Apply", "v0", `"f:port": {}`)
	_, err := batches(t, job, ruled, list(kite("blue", "v1", "port: 80, size: 0", owned), kite("red", "v1", "port: 80, size: 1", owned)))
	if _, unsafe := errors.AsType[repair.Unsafe](err); !unsafe || !strings.HasPrefix(err.Error(), "red: ") {
		t.Errorf("got %v", err)
	}
}
