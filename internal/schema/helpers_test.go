package schema

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

type object = map[string]any

func fromYAML(t testing.TB, text string) object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	testkit.Check(t, err)
	return fromJSON(t, data)
}

func fromJSON(t testing.TB, data []byte) object {
	t.Helper()
	var o object
	testkit.Check(t, utiljson.Unmarshal(data, &o))
	return o
}

func toJSON(t testing.TB, value any) []byte {
	t.Helper()
	data, err := canonical(value)
	testkit.Check(t, err)
	return data
}

func same(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// widgets is the manifest of a CRD with a version for each schema: v1, which is stored, then v2 and so on.
func widgets(schemas ...object) object {
	var versions []any
	for i, schema := range schemas {
		versions = append(versions, object{
			"name": fmt.Sprint("v", i+1), "served": true, "storage": i == 0, "schema": object{"openAPIV3Schema": schema},
		})
	}
	return object{
		"apiVersion": crdV1, "kind": crdKind, "metadata": object{"name": "widgets.example.com"},
		"spec": object{
			"group": "example.com", "scope": "Cluster", "names": object{"plural": "widgets", "kind": "Widget"}, "versions": versions,
		},
	}
}

func mustParse(t testing.TB, manifest object) *CRD {
	t.Helper()
	crd, err := Parse(toJSON(t, manifest))
	testkit.Check(t, err)
	return crd
}

// withSpec returns a root schema whose spec has the schema in text.
func withSpec(t testing.TB, text string) object {
	t.Helper()
	return object{"type": "object", "properties": object{"spec": fromYAML(t, text)}}
}

// widget makes content an object of that version.
func widget(version string, content object) object {
	content["apiVersion"], content["kind"], content["metadata"] = "example.com/"+version, "Widget", object{"name": "w"}
	return content
}

// replay applies an effect as a reader of the audit's JSON would.
func replay(t testing.TB, stored object, effect Effect) object {
	t.Helper()
	result := runtime.DeepCopyJSON(stored)
	for _, path := range effect.Pruned {
		parent, name := follow(result, path.Pointer())
		if _, held := lookUp(parent, name); !held {
			t.Fatalf("%s is pruned but not stored", path)
		}
		delete(parent.(object), name)
	}
	for _, d := range effect.Defaulted {
		var value any
		testkit.Check(t, utiljson.Unmarshal(d.Value, &value))
		parent, name := follow(result, d.Path.Pointer())
		if held, _ := lookUp(parent, name); held != nil {
			t.Fatalf("%s is defaulted but stored", d.Path)
		}
		if list, ok := parent.([]any); ok {
			i, _ := strconv.Atoi(name)
			list[i] = value
		} else {
			parent.(object)[name] = value
		}
	}
	return result
}

func pointers(paths []fieldpath.Path) (texts []string) {
	for _, path := range paths {
		texts = append(texts, path.Pointer())
	}
	return texts
}

func follow(root any, pointer string) (parent any, name string) {
	tokens := slices.Collect(jsontext.Pointer(pointer).Tokens())
	for _, token := range tokens[:len(tokens)-1] {
		root, _ = lookUp(root, token)
	}
	return root, tokens[len(tokens)-1]
}
