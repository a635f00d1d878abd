package schema

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// shape is the JSON that one of upstream's Go types is sure to decode from. Checking it costs far
// less than decoding. What it does not accept may still decode, and is left to upstream.
type shape struct {
	kind   reflect.Kind // Interface is whatever decodes into target, and Invalid is no JSON
	target reflect.Type
	// A struct has fields; a map or a slice has items.
	fields map[string]*shape
	items  *shape
	// orBool also accepts true and false.
	orBool bool
	// isSchema is set where the fields are a schema's keywords.
	isSchema bool
}

// omitter is asked about each keyword of a schema. If it takes the value, it passes it and returns true.
type omitter func(keyword []byte, c *jsonscan.Cursor) bool

var schemaShape = sync.OnceValue(func() *shape {
	props := &shape{kind: reflect.Struct, fields: map[string]*shape{}, isSchema: true}
	// These types decode themselves.
	known := map[reflect.Type]*shape{
		reflect.TypeFor[apiextensionsv1.JSONSchemaProps]():              props,
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrArray]():       props,
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrBool]():        {kind: reflect.Struct, fields: props.fields, orBool: true, isSchema: true},
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrStringArray](): {},
		reflect.TypeFor[apiextensionsv1.JSON]():                         {kind: reflect.Interface, target: reflect.TypeFor[any]()},
	}
	props.addFields(reflect.TypeFor[apiextensionsv1.JSONSchemaProps](), known)
	return props
})

// outlineShapes has, by apiVersion, the shape of a CRD whose schemas are set aside.
var outlineShapes = sync.OnceValue(func() map[string]*shape {
	standIn := &shape{kind: reflect.Struct, fields: map[string]*shape{"title": {kind: reflect.String}}}
	known := map[reflect.Type]*shape{
		reflect.TypeFor[apiextensionsv1.JSONSchemaProps]():      standIn,
		reflect.TypeFor[apiextensionsv1beta1.JSONSchemaProps](): standIn,
	}
	for _, t := range []reflect.Type{reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.FieldsV1](), reflect.TypeFor[[]byte](), reflect.TypeFor[int32]()} {
		known[t] = &shape{kind: reflect.Interface, target: t}
	}
	return map[string]*shape{
		crdV1:      shapeOf(reflect.TypeFor[apiextensionsv1.CustomResourceDefinition](), known),
		crdV1beta1: shapeOf(reflect.TypeFor[apiextensionsv1beta1.CustomResourceDefinition](), known),
	}
})

func (s *shape) addFields(of reflect.Type, known map[reflect.Type]*shape) {
	for field := range of.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			s.addFields(field.Type, known) // it is inline
		} else {
			s.fields[name] = shapeOf(field.Type, known)
		}
	}
}

func shapeOf(t reflect.Type, known map[reflect.Type]*shape) *shape {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s := known[t]; s != nil {
		return s
	}
	s := &shape{kind: t.Kind()}
	switch s.kind {
	case reflect.Map, reflect.Slice:
		s.items = shapeOf(t.Elem(), known)
	case reflect.Struct:
		s.fields = map[string]*shape{}
		s.addFields(t, known)
	}
	return s
}

// fits passes the next value if it has this shape. omit may be nil.
func (s *shape) fits(c *jsonscan.Cursor, omit omitter) bool {
	switch first := c.Peek(); {
	case first == '{' && (s.kind == reflect.Struct || s.kind == reflect.Map):
		return s.fitsObject(c, omit)
	case first == '[' && s.kind == reflect.Slice:
		for c.Step(); c.Peek() != ']'; {
			if !s.items.fits(c, omit) {
				return false
			}
		}
		c.Step()
		return true
	}
	value := c.Value()
	return value != nil && s.fitsWhole(value)
}

func (s *shape) fitsObject(c *jsonscan.Cursor, omit omitter) bool {
	for c.Step(); c.Peek() == '"'; {
		name, member := c.Text(), s.items
		if s.isSchema && omit != nil && omit(name, c) {
			continue
		}
		if s.kind == reflect.Struct {
			member = s.fields[string(name)]
		}
		if member == nil || !member.fits(c, omit) {
			return false
		}
	}
	closed := c.Peek() == '}'
	c.Step()
	return closed
}

func (s *shape) fitsWhole(value []byte) bool {
	var err error
	switch s.kind {
	case reflect.String:
		return value[0] == '"'
	case reflect.Int64:
		_, err = strconv.ParseInt(string(value), 10, 64)
	case reflect.Float64:
		_, err = strconv.ParseFloat(string(value), 64)
	case reflect.Interface:
		// Any string is an any. A number can be out of range.
		if value[0] != '"' || s.target.Kind() != reflect.Interface {
			err = utiljson.Unmarshal(value, reflect.New(s.target).Interface())
		}
	default:
		return (s.kind == reflect.Bool || s.orBool) && (value[0] == 't' || value[0] == 'f')
	}
	return err == nil
}
