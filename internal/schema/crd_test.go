package schema

import (
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestParseRefusesWhatIsNoCRD(t *testing.T) {
	whole := string(toJSON(t, widgets(object{"type": "object"})))
	for text, want := range map[string]string{
		whole[:len(whole)/2]: "invalid JSON at byte",
		strings.Replace(whole, `"served":true`, `"served":"CANARY"`, 1): `wrong type at "/spec/versions/0/served"`,
		strings.Replace(whole, crdV1, "example.com/v1", 1):              "not a CustomResourceDefinition",
		strings.Replace(whole, `"storage":true`, `"storage":false`, 1):  "storage version",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACRDFromBeforeVersionsAndPruning(t *testing.T) {
	crd := mustParse(t, fromYAML(t, `
{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
 spec: {group: example.com, version: v2, names: {plural: widgets, kind: Widget},
        validation: {openAPIV3Schema: {properties: {spec: {items: [{type: string}], required: [size]}}}}}}`))
	same(t, "headline", []any{crd.StorageVersion, crd.StoredVersions, crd.Singular, crd.Namespaced}, []any{"v2", []string{"v2"}, "widget", true})
	v := crd.Version("v2")
	served, effect, err := v.readJSON(gadget(`{"any":null}`))
	testkit.Check(t, err)
	same(t, "effect", effect, Effect{})
	violations, err := v.Validate(t.Context(), served)
	testkit.Check(t, err)
	same(t, "violations", violations, []Violation{{"/spec/size", "is required"}})
	same(t, "defines, names", []bool{v.Defines("/spec/any"), v.Names("/spec/any")}, []bool{true, false})
}

func TestABadSchemaIsAnErrorAndPrunesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		schema      object
		undecodable bool
	}{
		"missing":        {nil, false},
		"not structural": {withSpec(t, `{type: array, items: [{type: string}]}`), false},
		"undecodable":    {withSpec(t, `{type: 5}`), true},
	} {
		manifest := widgets(c.schema)
		if c.schema == nil {
			delete(manifest["spec"].(object)["versions"].([]any)[0].(object), "schema")
		}
		crd := mustParse(t, manifest)
		v := crd.Version("v1")
		_, _, read := v.Read(widget("v1", object{}))
		_, walk := new(Walker).Effect(v, gadget(`{}`))
		_, validate := v.Validate(t.Context(), widget("v1", object{}))
		same(t, name, []bool{crd.Check() != nil, v.Check() != nil, read != nil, walk != nil, validate != nil}, []bool{c.undecodable, true, true, true, true})
	}
}

func TestConvertRefusesAWebhook(t *testing.T) {
	manifest := widgets(object{"type": "object"}, object{"type": "object"})
	manifest["spec"].(object)["conversion"] = object{"strategy": "Webhook"}
	crd := mustParse(t, manifest)
	v1 := crd.Version("v1")
	if _, _, err := v1.Convert(widget("v1", object{}), crd.Version("v2")); fault.Hint(err) == "" {
		t.Errorf("got %v, want an error with a hint", err)
	}
	_, _, err := v1.Convert(widget("v1", object{}), v1)
	testkit.Check(t, err)
}

func TestDefinesAndNames(t *testing.T) {
	v := gadgets(t)
	ports := fieldpath.Path("/spec/ports")
	for path, want := range map[fieldpath.Path][2]bool{
		"/spec/size":                  {true, true},
		ports.Item(3).Key("protocol"): {true, true},
		"/spec/byName/a~1b/weight":    {true, true},
		"/spec/template/anything/0":   {true, false},
		"/metadata/labels/app":        {true, false},
		ports.Key("3"):                {false, false},
		ports.Item(3).Key("name"):     {false, false},
		"/spec/ports/port":            {false, false},
		"/spec/size/unit":             {false, false},
		"/spec/extra/metadata":        {false, false},
		"/status/conditions/0/state":  {false, false},
	} {
		same(t, path.String(), [2]bool{v.Defines(path), v.Names(path)}, want)
	}
}

func TestListKeys(t *testing.T) {
	v := mustParse(t, widgets(withSpec(t, `
{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [port, protocol], items: {type: object}}`))).Version("v1")
	same(t, "keys", [][]string{v.ListKeys("/spec"), v.ListKeys(fieldpath.Path("/spec").Item(0)), v.ListKeys("/status")}, [][]string{{"port", "protocol"}, nil, nil})
}

func TestCells(t *testing.T) {
	manifest := widgets(object{"type": "object"})
	manifest["spec"].(object)["versions"].([]any)[0].(object)["additionalPrinterColumns"] = fromYAML(t, `
columns:
- {name: Ready, type: string, jsonPath: '.conditions[?(@.type=="Ready")].status'}
- {name: Hosts, type: string, jsonPath: .hosts}
- {name: Size, type: integer, jsonPath: .size}
- {name: Since, type: date, jsonPath: .since}
- {name: Mistyped, type: boolean, jsonPath: .size}
- {name: Absent, type: string, jsonPath: .absent}
`)["columns"]
	v := mustParse(t, manifest).Version("v1")
	same(t, "columns", v.Columns(), []string{"Ready", "Hosts", "Size", "Since", "Mistyped", "Absent"})
	served := fromYAML(t, `{conditions: [{type: Old, status: x}, {type: Ready, status: "True"}], hosts: [a, b], size: 3, since: "2020-01-01T00:00:00Z"}`)
	same(t, "cells", v.Cells(served), []string{"True", `["a","b"]`, "3", "2020-01-01T00:00:00Z", "", ""})
}
