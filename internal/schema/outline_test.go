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
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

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
		s.ValueValidation, s.ValidationExtensions, s.XMapType = nil, structuralschema.ValidationExtensions{}, nil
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

func TestServedIsV1(t *testing.T) {
	for seed := range 200 {
		g := newGenerator(seed)
		first, second := g.root(), g.root()
		if g.oneIn(3) {
			second = first
		}
		// An API server stores what it has decoded, as v1beta1.
		internal, err := mustParse(t, widgets(first, second)).decode()
		testkit.Check(t, err)
		var stored apiextensionsv1beta1.CustomResourceDefinition
		testkit.Check(t, scheme().Convert(internal, &stored, nil))
		stored.APIVersion, stored.Kind = crdV1beta1, crdKind
		text, err := utiljson.Marshal(stored)
		testkit.Check(t, err)
		crd, err := Parse(text)
		testkit.Check(t, err)

		v1, err := crd.V1()
		testkit.Check(t, err)
		want, err := utiljson.Marshal(v1)
		testkit.Check(t, err)
		got, err := crd.Served()
		testkit.Check(t, err)
		same(t, fmt.Sprint("seed ", seed), got, fromJSON(t, want))
	}
}

func TestWithoutRulesKeepsWhatOnlyLooksLikeOne(t *testing.T) {
	const schema = `{type: object, description: %q, x-kubernetes-validations: [%s], default: {description: kept, pattern: kept},
  properties: {pattern: {type: string, pattern: %q}, description: {type: array, items: {type: string, description: %[1]q}}}}`
	crd, err := mustParse(t, widgets(withSpec(t, fmt.Sprintf(schema, "words", "{rule: 'true'}", "^a")))).WithoutRules()
	testkit.Check(t, err)
	same(t, "the CRD", fromJSON(t, crd.stored), fromJSON(t, toJSON(t, widgets(withSpec(t, fmt.Sprintf(schema, "", "", ""))))))
}
