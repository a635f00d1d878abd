package schema

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// dropOne deletes one entry at some depth of a schema.
func (g generator) dropOne(schema object) {
	names := slices.Sorted(maps.Keys(schema))
	if len(names) == 0 {
		return
	}
	name := names[g.IntN(len(names))]
	if inner, ok := schema[name].(object); ok && !g.oneIn(4) {
		g.dropOne(inner)
	} else {
		delete(schema, name)
	}
}

// Versions that differ in one place are where skipping a version that "keeps all" could go wrong.
func TestLostOnWriteAgreesWithUpstream(t *testing.T) {
	var w Walker
	var skipped, lost int
	for seed := range 1500 {
		g := newGenerator(seed)
		whole := g.root()
		schemas := []object{fromJSON(t, toJSON(t, whole)), fromJSON(t, toJSON(t, whole))}
		g.dropOne(schemas[seed%2]["properties"].(object))
		crd := mustParse(t, widgets(schemas...))
		v1, v2 := crd.Version("v1"), crd.Version("v2")
		if v1.Check() != nil || v2.Check() != nil {
			continue
		}
		skipped += 1 - len(v1.narrower())
		for range 8 {
			body := toJSON(t, g.stored("v1", whole))
			paths, err := v1.lostByConverting(body, v2)
			if err != nil {
				continue
			}
			served, _, _ := v1.readJSON(body)
			converted, _, _ := v1.Convert(served, v2)
			quickly, err := v1.ServeAt(served, v2)
			testkit.Check(t, err)
			same(t, fmt.Sprintf("seed %d: %s at v2", seed, body), quickly, converted)
			var want []Loss
			for _, path := range paths {
				want = append(want, Loss{"v2", path})
			}
			got, err := w.LostOnWrite(v1, body)
			testkit.Check(t, err)
			same(t, fmt.Sprintf("seed %d: lost from %s", seed, body), got, want)
			lost += len(got)
		}
	}
	if min(skipped, lost) < 100 {
		t.Errorf("too little was tried: %d versions skipped, %d fields lost", skipped, lost)
	}
}

func TestALabelThroughANarrowerVersionErasesTheField(t *testing.T) {
	s := startServer(t)
	s.put(t, "probe", widget("v1", object{}))
	fields := func(names ...string) object {
		properties := object{}
		for _, name := range names {
			properties[name] = object{"type": "string"}
		}
		return object{"type": "object", "properties": properties}
	}
	s.install(t, 0, fields("a", "b"), fields("a"))
	s.write(t, "w", "v1", object{"a": "kept", "b": "erased"})
	losses, err := new(Walker).LostOnWrite(s.storedCRD(t, "widgets.example.com").Version("v1"), s.get(t, widgetFolder+"w").Value)
	testkit.Check(t, err)
	same(t, "losses", losses, []Loss{{"v2", "/b"}, {"v2", "/round0"}})

	eventually(t, func(ctx context.Context) bool {
		_, err := s.widgets("v2").Patch(ctx, "w", types.MergePatchType, []byte(`{"metadata":{"labels":{"l":"1"}}}`), metav1.PatchOptions{})
		return err == nil
	})
	stored := fromJSON(t, s.get(t, widgetFolder+"w").Value)
	same(t, "the fields in etcd", []any{stored["a"], stored["b"]}, []any{"kept", nil})
}
