package schema

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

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
	values := []any{nil, true, "text", 1, 1.5, "1e999", []any{}, []any{"a"}, []any{object{"rule": 1}}, []any{object{}}, object{}, object{"a": object{}}, object{"type": 1},
		false, object{"id": "a"}, []any{object{"id": "a"}}}
	schema[keywords[g.IntN(len(keywords))]] = values[g.IntN(len(values))]
}

func TestOutlineAgreesWithUpstream(t *testing.T) {
	var outlined, refused, skeletons int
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
			if quick := crd.schemas.skeleton(v.standIn()); quick != nil {
				skeletons++
				structural, err := structuralschema.NewStructural(want.OpenAPIV3Schema)
				if err != nil || !reflect.DeepEqual(quick, withoutValidation(structural)) {
					t.Fatalf("seed %d: version %s has another skeleton than upstream makes (%v)", seed, v.Name, err)
				}
			}
		}
	}
	if outlined < 200 || refused < 200 || skeletons < 200 {
		t.Errorf("%d CRDs were outlined and %d refused, with %d skeletons, which proves too little", outlined, refused, skeletons)
	}
}

func withoutValidation(schema *structuralschema.Structural) *structuralschema.Structural {
	visitor := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) bool {
		s.Generic = structuralschema.Generic{Type: s.Type, Default: s.Default, Nullable: s.Nullable}
		s.ValueValidation, s.ValidationExtensions, s.XListType, s.XMapType = nil, structuralschema.ValidationExtensions{}, nil, nil
		return true
	}}
	visitor.Visit(schema)
	return schema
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
	if first == second || !reflect.DeepEqual(first.structural, second.structural) {
		t.Error("the schema was kept, or came back changed")
	}
}

func TestACRDThatIsSureToDecodeDoes(t *testing.T) {
	const sound = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"w.example.com","generation":1,` +
		`"creationTimestamp":"2026-01-01T00:00:00Z","labels":{"a":"b"},"managedFields":[{"manager":"m","fieldsV1":{"f:a":{}}}]},` +
		`"spec":{"group":"example.com","names":{"plural":"w","kind":"W"},"conversion":{"webhook":{"clientConfig":{"caBundle":"AA==","service":{"port":443}}}},` +
		`"versions":[{"name":"v1","storage":true,"schema":{"openAPIV3Schema":{"type":"object"}},"subresources":{"status":{}}}]}}`
	var sure, refused int
	for _, place := range regexp.MustCompile(`:("[^"]*"|\d+|true|\{\})`).FindAllStringIndex(sound, -1) {
		for _, value := range []string{sound[place[0]+1 : place[1]], `null`, `"?"`, `1`, `1.5`, `4294967296`, `true`, `[]`, `{}`} {
			text := sound[:place[0]+1] + value + sound[place[1]:]
			crd, err := Parse([]byte(text))
			if err != nil {
				continue
			}
			_, err = crd.decode()
			same(t, "failure for "+text, crd.Check() != nil, err != nil)
			if crd.decodes {
				sure++
			} else if err != nil {
				refused++
			}
		}
	}
	if sure < 20 || refused < 20 {
		t.Errorf("%d CRDs were sure to decode and %d refused, which proves too little", sure, refused)
	}
}
