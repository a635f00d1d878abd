package schema

import (
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// readSkeleton reads the keywords that defaulting and pruning use, from a schema that fits schemaShape.
// Upstream's way there, a decode and two conversions, costs ten times as much. It returns false at a
// keyword that upstream may refuse.
func readSkeleton(c *jsonscan.Cursor, s *structuralschema.Structural) bool {
	for c.Step(); c.Peek() == '"'; {
		keyword := c.Text()
		if !readKeyword(c, string(keyword), s) {
			return false
		}
	}
	c.Step()
	return true
}

func readKeyword(c *jsonscan.Cursor, keyword string, s *structuralschema.Structural) bool {
	first := c.Peek()
	switch keyword {
	case "id", "$schema", "$ref", "patternProperties", "dependencies", "additionalItems", "definitions":
		return false
	case "properties":
		return readProperties(c, s)
	case "items":
		s.Items = &structuralschema.Structural{}
		return readSkeleton(c, s.Items)
	case "additionalProperties":
		s.AdditionalProperties = &structuralschema.StructuralOrBool{Bool: first != 'f'}
		if first == '{' {
			s.AdditionalProperties.Structural = &structuralschema.Structural{}
			return readSkeleton(c, s.AdditionalProperties.Structural)
		}
	case "not":
		return readSkeleton(c, &structuralschema.Structural{})
	case "allOf", "anyOf", "oneOf":
		for c.Step(); c.Peek() == '{'; {
			if !readSkeleton(c, &structuralschema.Structural{}) {
				return false
			}
		}
		c.Step()
		return true
	case "default":
		var value any
		err := utiljson.Unmarshal(c.Value(), &value)
		s.Default.Object = value
		return err == nil
	case "x-kubernetes-list-map-keys":
		var keys []string
		err := utiljson.Unmarshal(c.Value(), &keys)
		s.XListMapKeys = keys
		return err == nil
	case "x-kubernetes-list-type":
		s.XListType = new(string(c.Text()))
		return true
	case "type":
		s.Type = string(c.Text())
		return true
	case "nullable":
		s.Nullable = first == 't'
	case "x-kubernetes-embedded-resource":
		s.XEmbeddedResource = first == 't'
	case "x-kubernetes-int-or-string":
		s.XIntOrString = first == 't'
	case "x-kubernetes-preserve-unknown-fields":
		if s.XPreserveUnknownFields = first == 't'; !s.XPreserveUnknownFields {
			return false
		}
	}
	return c.Value() != nil
}

func readProperties(c *jsonscan.Cursor, s *structuralschema.Structural) bool {
	var property structuralschema.Structural
	for c.Step(); c.Peek() == '"'; {
		name := string(c.Text())
		property = structuralschema.Structural{}
		if c.Peek() != '{' || !readSkeleton(c, &property) {
			return false
		}
		if s.Properties == nil {
			s.Properties = map[string]structuralschema.Structural{}
		}
		s.Properties[name] = property
	}
	c.Step()
	return true
}
