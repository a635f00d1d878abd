package schema

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// spoil gives one of a schema's keywords, at any depth, a value that may not suit it.
func (g generator) spoil(schema object) {
	if properties, _ := schema["properties"].(object); len(properties) > 0 && !g.oneIn(3) {
		names := slices.Sorted(maps.Keys(properties))
		g.spoil(properties[names[g.IntN(len(names))]].(object))
		return
	}
	keywords := append(slices.Sorted(maps.Keys(schemaShape().fields)), "unknown")
	values := []any{nil, true, "text", 1, 1.5, "1e999", []any{}, []any{"a"}, []any{object{"rule": 1}}, []any{object{}}, object{}, object{"a": object{}}, object{"type": 1}}
	schema[keywords[g.IntN(len(keywords))]] = values[g.IntN(len(values))]
}

func TestOutlineAgreesWithUpstream(t *testing.T) {
	var outlined, refused int
	for seed := range 1500 {
		g := newGenerator(seed)
		first, second := g.root(), g.root()
		if g.oneIn(3) {
			second = first
		}
		g.spoil(first)
		crd, err := Parse(bytes.ReplaceAll(toJSON(t, widgets(first, second)), []byte(`"1e999"`), []byte("1e999")))
		testkit.Check(t, err)
		whole, err := crd.decode()
		same(t, fmt.Sprint("failure for seed ", seed), crd.Check() != nil, err != nil)
		if err != nil {
			refused++
			continue
		}
		if crd.schemas != nil {
			outlined++
		}
		for _, v := range crd.Versions {
			want, err := apiextensions.GetSchemaForVersion(whole, v.Name)
			testkit.Check(t, err)
			got, err := crd.schemas.expand(v.standIn())
			testkit.Check(t, err)
			if !reflect.DeepEqual(undescribed(got), undescribed(want.OpenAPIV3Schema)) {
				t.Fatalf("seed %d: version %s has another schema than upstream finds", seed, v.Name)
			}
		}
	}
	if outlined < 200 || refused < 200 {
		t.Errorf("%d CRDs were outlined and %d refused, which proves too little", outlined, refused)
	}
}

func undescribed(schema *apiextensions.JSONSchemaProps) *apiextensions.JSONSchemaProps {
	plain := schema.DeepCopy()
	plain.Description = ""
	for name, property := range plain.Properties {
		plain.Properties[name] = *undescribed(&property)
	}
	return plain
}

func TestASchemaThatWasLetGoComesBack(t *testing.T) {
	v := gadgets(t)
	first, err := v.compiled()
	testkit.Check(t, err)
	for range len(recent.schemas) {
		testkit.Check(t, gadgets(t).Check())
	}
	second, err := v.compiled()
	testkit.Check(t, err)
	if first == second || !reflect.DeepEqual(first.props, second.props) {
		t.Error("the schema was kept, or came back changed")
	}
}
