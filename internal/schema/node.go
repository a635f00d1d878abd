package schema

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// node is what a read does at one place in an object, worked out once from the schema.
type node struct {
	// schema is nil at a place that the schema does not declare.
	schema *structuralschema.Structural
	fields map[string]*node
	// others applies to names that fields lacks; nil prunes them.
	others *node
	items  *node
	// defaulted names the fields that have a default.
	defaulted [][]byte
	// value is the default as it is served, with the defaults inside it applied.
	value jsontext.Value
	// nullable keeps a null from being defaulted; dropsNull prunes a null field.
	nullable, dropsNull bool
	// refused marks a default that makes the read fail.
	refused bool
}

// Where the schema says nothing, either everything is kept, or lists and scalars but no field.
var keepsAll, keepsNoField = undeclared(true), undeclared(false)

func undeclared(keeps bool) *node {
	n := &node{}
	n.items = n
	if keeps {
		n.others = n
	}
	return n
}

// newNode compiles a schema. Keeping unknown fields is inherited by a list's items, and not by an object's fields.
func (s *compiled) newNode(schema *structuralschema.Structural, inherited bool) *node {
	keeps := inherited || !s.prunes
	if schema == nil {
		if keeps {
			return keepsAll
		}
		return keepsNoField
	}
	keeps = keeps || schema.XPreserveUnknownFields
	n := &node{
		schema:    schema,
		fields:    make(map[string]*node, len(schema.Properties)),
		items:     s.newNode(schema.Items, keeps),
		nullable:  schema.Nullable,
		dropsNull: s.prunes && !schema.Nullable && schema.Default.Object == nil,
	}
	s.hasSetOfObjects = s.hasSetOfObjects || n.isSetOfObjects()
	for name, property := range schema.Properties {
		n.fields[name] = s.newNode(&property, false)
		if property.Default.Object != nil {
			n.defaulted = append(n.defaulted, []byte(name))
		}
	}
	if schema.AdditionalProperties != nil {
		n.others = s.newNode(schema.AdditionalProperties.Structural, false)
	} else if keeps {
		n.others = keepsAll
	}
	if schema.Default.Object != nil {
		s.hasDefaults = true
		var err error
		n.value, err = s.servedDefault(*schema, keeps)
		n.refused = err != nil
	}
	return n
}

func (s *compiled) servedDefault(schema structuralschema.Structural, keeps bool) (jsontext.Value, error) {
	schema.XPreserveUnknownFields = keeps
	value := runtime.DeepCopyJSONValue(schema.Default.Object)
	defaulting.Default(value, &schema)
	if err := s.coerceValue(value, &schema, false, false); err != nil {
		return nil, err
	}
	return canonical(value)
}

// field returns the node of an object's field, or nil if that field is pruned.
func (n *node) field(name []byte) *node {
	if declared, ok := n.fields[string(name)]; ok {
		return declared
	}
	return n.others
}

// fillsNull reports whether a null here gives way to a default.
func (n *node) fillsNull() bool {
	return !n.nullable && (n.value != nil || n.refused)
}

func (n *node) embedded() bool {
	return n.schema != nil && n.schema.XEmbeddedResource
}

// identifies reports whether a resource's field is one of those that no schema needs to declare.
func identifies(name string) bool {
	return name == "apiVersion" || name == "kind" || name == "metadata"
}

// Defines reports whether the schema keeps a field at the path, declared or not.
func (v *Version) Defines(path fieldpath.Path) bool {
	return v.at(path) != nil
}

// Names reports whether the schema declares the field at the path: as a property, a list's item or
// a map's value, and not only by preserving unknown fields.
func (v *Version) Names(path fieldpath.Path) bool {
	n := v.at(path)
	return n != nil && n.schema != nil
}

// ListKeys returns the x-kubernetes-list-map-keys of the list at the path.
func (v *Version) ListKeys(path fieldpath.Path) []string {
	if n := v.at(path); n != nil && n.schema != nil {
		return n.schema.XListMapKeys
	}
	return nil
}

// Ordered reports whether the order of the list at the path has a meaning: it is no set, and no map list.
func (v *Version) Ordered(path fieldpath.Path) bool {
	n := v.at(path)
	return n == nil || n.schema == nil || n.schema.XListType == nil || *n.schema.XListType == "atomic"
}

// AnyKey replaces each key of a map that the schema declares as one with fieldpath.Any, so that
// objects with keys of their own can be counted together.
func (v *Version) AnyKey(path fieldpath.Path) fieldpath.Path {
	s, err := v.compiled()
	if err != nil {
		return path
	}
	var general []byte // nil until a key is replaced
	n, passed := s.root, 0
	for step, prefix := range path.Prefixes() {
		switch declared := n.fields[step.Key]; {
		case step.IsItem:
			n = n.items
		case declared != nil:
			n = declared
		case n.others != nil && n.others.schema != nil:
			general = fieldpath.AppendItem(append(slices.Grow(general, len(path)), prefix.Parent()[passed:]...), fieldpath.Any)
			n, passed = n.others, len(prefix)
		default:
			n = keepsAll
		}
	}
	if general == nil {
		return path
	}
	return fieldpath.Path(append(general, path[passed:]...))
}

func (v *Version) at(path fieldpath.Path) *node {
	s, err := v.compiled()
	if err != nil {
		return nil
	}
	n, resource := s.root, true
	for step := range path.Steps() {
		switch {
		case resource && identifies(step.Key):
			return keepsAll
		case step.IsItem && n.schema != nil && n.schema.Type != "array" && n.others != keepsAll:
			return nil
		case step.IsItem:
			n = n.items
		default:
			n = n.field([]byte(step.Key))
		}
		if n == nil {
			return nil
		}
		resource = n.embedded()
	}
	return n
}
