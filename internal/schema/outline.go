package schema

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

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
	if err := utiljson.Unmarshal(withoutDescriptions(text), &external); err != nil {
		return nil, withoutValue(err)
	}
	var internal apiextensions.JSONSchemaProps
	return &internal, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil)
}

func withoutDescriptions(schema []byte) (text []byte) {
	copied := 0
	schemaShape().fits(new(jsonscan.Start(schema)), func(start, end int) {
		text, copied = append(append(text, schema[copied:start]...), `""`...), end
	})
	return append(text, schema[copied:]...)
}
