package schema

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// outline is a CRD with its schemas set aside. They are nearly all of its bytes, and most are never
// needed: a cluster can have thousands of CRDs with no object. In the place of each stands a schema
// whose title is its number, so upstream's own code still decides which one a version uses.
type outline struct {
	text    []byte
	schemas rawSchemas // with none, text is the stored CRD itself
}

// rawSchemas point into the stored CRD.
type rawSchemas [][]byte

// placesOfSchemas has, by field name, the ways from the top of a CRD of either version to a schema.
// A list is passed through.
type placesOfSchemas map[string]placesOfSchemas

var (
	inValidation = placesOfSchemas{"openAPIV3Schema": nil}
	inCRD        = placesOfSchemas{"spec": {"validation": inValidation, "versions": {"schema": inValidation}}}
)

// newOutline sets the schemas aside only if upstream is sure to decode them all.
func newOutline(stored []byte) outline {
	o := outliner{Cursor: jsonscan.Start(stored), stored: stored}
	if !o.value(inCRD) || len(o.schemas) == 0 {
		return outline{text: stored}
	}
	o.text = append(o.text, stored[o.copied:]...)
	return o.outline
}

// WithoutSchemas returns a stored CRD in sound JSON with stand-ins for its schemas, where upstream is sure to decode those.
func WithoutSchemas(stored []byte) []byte { return newOutline(stored).text }

// Shortened is WithoutSchemas at no cost, if these are the bytes that the CRD was parsed from. Any others come back whole.
func (c *CRD) Shortened(stored []byte) []byte {
	if bytes.Equal(stored, c.stored) {
		return c.outlined
	}
	return stored
}

type outliner struct {
	jsonscan.Cursor
	outline
	stored []byte
	copied int // how much of stored is in text, or set aside
}

func (o *outliner) value(places placesOfSchemas) bool {
	switch o.Peek() {
	case '{':
		return o.object(places)
	case '[':
		for o.Step(); o.Peek() != ']'; {
			if !o.value(places) {
				return false
			}
		}
		o.Step()
		return true
	}
	return o.Value() != nil
}

func (o *outliner) object(places placesOfSchemas) bool {
	var followed []string
	for o.Step(); o.Peek() == '"'; {
		name := string(o.Text())
		inner, leads := places[name]
		var ok bool
		switch {
		case !leads:
			ok = o.Value() != nil
		case slices.Contains(followed, name): // a decoder would merge the two
		case inner == nil:
			ok = o.setAside()
		default:
			ok = o.value(inner)
		}
		if !ok {
			return false
		}
		if leads {
			followed = append(followed, name)
		}
	}
	closed := o.Peek() == '}'
	o.Step()
	return closed
}

func (o *outliner) setAside() bool {
	o.Peek()
	start := o.Offset()
	// Versions often repeat a schema, which is then checked and compiled once.
	number := slices.IndexFunc(o.schemas, func(seen []byte) bool { return bytes.HasPrefix(o.stored[start:], seen) })
	switch {
	case number >= 0:
		o.ValueLike(o.schemas[number])
	case schemaShape().fits(&o.Cursor, nil):
		number, o.schemas = len(o.schemas), append(o.schemas, o.stored[start:o.Offset()])
	default:
		return false
	}
	o.text = fmt.Appendf(append(o.text, o.stored[o.copied:start]...), `{"title":"%d"}`, number)
	o.copied = o.Offset()
	return true
}

// behind returns the schema that one of the decoded outline stands for, or nil if none was set aside.
func (raw rawSchemas) behind(standIn *apiextensions.JSONSchemaProps) []byte {
	if standIn == nil || raw == nil {
		return nil
	}
	number, _ := strconv.Atoi(standIn.Title) // setAside wrote it
	return raw[number]
}

// skeleton returns nil where the schema is left to upstream's code.
func (raw rawSchemas) skeleton(standIn *apiextensions.JSONSchemaProps) *structuralschema.Structural {
	var s structuralschema.Structural
	if c := jsonscan.Start(raw.behind(standIn)); c.Peek() != '{' || !readSkeleton(&c, &s) {
		return nil
	}
	return &s
}

// expand decodes a schema, less its descriptions.
func (raw rawSchemas) expand(standIn *apiextensions.JSONSchemaProps) (*apiextensions.JSONSchemaProps, error) {
	text := raw.behind(standIn)
	if text == nil {
		return standIn.DeepCopy(), nil
	}
	var external apiextensionsv1.JSONSchemaProps // v1beta1 has the same fields
	if err := utiljson.Unmarshal(without(text, descriptions), &external); err != nil {
		return nil, withoutValue(err)
	}
	var internal apiextensions.JSONSchemaProps
	return &internal, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil)
}

// Keywords that some work does without.
const descriptions, celRules, patterns = "description", "x-kubernetes-validations", "pattern"

var emptyValues = map[string]string{descriptions: `""`, celRules: "[]", patterns: `""`}

// without empties some keywords, at any depth of a schema that was set aside.
func without(schema []byte, keywords ...string) (text []byte) {
	copied := 0
	schemaShape().fits(new(jsonscan.Start(schema)), func(keyword []byte, c *jsonscan.Cursor) bool {
		if !slices.Contains(keywords, string(keyword)) {
			return false
		}
		value := c.Value()
		text, copied = append(append(text, schema[copied:c.Offset()-len(value)]...), emptyValues[string(keyword)]...), c.Offset()
		return true
	})
	return append(text, schema[copied:]...)
}

// Served is V1 as an unstructured object, and several times quicker, since upstream sees only the outline.
// The schemas are as they are stored, which is as an API server has written them.
func (c *CRD) Served() (map[string]any, error) {
	outline := newOutline(c.stored)
	definition, err := c.asV1(c.decodeText(outline.text))
	if err != nil {
		return nil, err
	}
	served, err := runtime.DefaultUnstructuredConverter.ToUnstructured(definition)
	if err != nil || outline.schemas == nil {
		return served, err
	}
	for i, version := range definition.Spec.Versions {
		if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			standIn := &apiextensions.JSONSchemaProps{Title: version.Schema.OpenAPIV3Schema.Title}
			schema, _ := jsonscan.Unstructured(outline.schemas.behind(standIn)) // it fits its shape
			fieldpath.Path("/spec/versions").Item(i).Key("schema").Key("openAPIV3Schema").Set(served, schema)
		}
	}
	return served, nil
}

// WithoutRules returns the CRD with no CEL rules, patterns or descriptions. Those are most of the cost of serving it,
// and they can only refuse a write: what a write does to an object stays the same.
func (c *CRD) WithoutRules() (*CRD, error) { return c.without(descriptions, celRules, patterns) }

// WithoutDescriptions returns a CRD that answers every request alike, and is a fraction of the size.
func (c *CRD) WithoutDescriptions() (*CRD, error) { return c.without(descriptions) }

func (c *CRD) without(keywords ...string) (*CRD, error) {
	text := c.stored
	for _, schema := range c.schemas {
		text = bytes.ReplaceAll(text, schema, without(schema, keywords...))
	}
	return Parse(text)
}
