package schema

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// generator makes schemas that the API server accepts, and objects. The few names make both collide often.
type generator struct{ *rand.Rand }

var fieldNames = []string{"a", "b", "c", "d/e~f", "é.g"}

func newGenerator(seed int) generator { return generator{rand.New(rand.NewPCG(uint64(seed), 0))} }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) root() object {
	s := object{"type": "object", "properties": g.properties(3)}
	if g.oneIn(6) {
		s["x-kubernetes-preserve-unknown-fields"] = true
	}
	return s
}

func (g generator) properties(depth int) object {
	properties := object{}
	for _, name := range fieldNames {
		if !g.oneIn(3) {
			properties[name] = g.schema(depth - 1)
		}
	}
	return properties
}

func (g generator) schema(depth int) object {
	s := object{"type": "object"}
	switch choice := g.IntN(16); {
	case depth == 0 || choice < 3:
		s["type"] = []string{"string", "integer", "number", "boolean"}[g.IntN(4)]
	case choice < 8:
		s["properties"] = g.properties(depth)
	case choice < 11:
		s["type"], s["items"] = "array", g.schema(depth-1)
	case choice < 13:
		s["additionalProperties"] = g.schema(depth - 1)
	case choice < 14:
		s["additionalProperties"] = true
	case choice < 15:
		s = object{"x-kubernetes-preserve-unknown-fields": true}
	default:
		s["x-kubernetes-embedded-resource"], s["properties"] = true, object{"a": g.schema(depth - 1)}
	}
	if depth > 0 && g.oneIn(4) {
		s["x-kubernetes-preserve-unknown-fields"] = true
	}
	if g.oneIn(4) {
		s["nullable"] = true
	}
	if g.oneIn(3) {
		s["default"] = g.valid(s)
	}
	return s
}

// valid returns a value that passes the schema and has nothing to prune.
func (g generator) valid(s object) any {
	inner := func(s any) any {
		if s.(object)["nullable"] == true && g.oneIn(3) {
			return nil
		}
		return g.valid(s.(object))
	}
	switch s["type"] {
	case "object":
		value := object{}
		properties, _ := s["properties"].(object)
		for _, name := range fieldNames {
			if property, ok := properties[name]; ok && g.oneIn(2) {
				value[name] = inner(property)
			} else if others, ok := s["additionalProperties"].(object); ok && g.oneIn(3) {
				value[name] = inner(others)
			}
		}
		if s["x-kubernetes-embedded-resource"] == true {
			value["apiVersion"], value["kind"], value["metadata"] = "v1", "Pod", object{"name": "inner"}
		}
		return value
	case "array":
		list := []any{}
		for range g.IntN(3) {
			list = append(list, inner(s["items"]))
		}
		return list
	case "integer":
		return int64(1)<<53 + g.Int64N(9)
	case "number":
		return 0.5 + float64(g.IntN(9))
	case "boolean":
		return g.oneIn(2)
	}
	return []string{"", "<text>", "\"\n迁"}[g.IntN(3)]
}

// damage gives a value nulls, unknown fields and wrong types, as schemas of the past leave behind.
func (g generator) damage(value any) any {
	if g.oneIn(7) {
		return nil
	}
	if g.oneIn(9) {
		return g.valid(g.schema(2))
	}
	switch value := value.(type) {
	case object:
		g.damageFields(value)
	case []any:
		for i := range value {
			value[i] = g.damage(value[i])
		}
	}
	return value
}

func (g generator) damageFields(o object) object {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		o[name] = g.damage(o[name])
	}
	if g.oneIn(2) {
		o[fieldNames[g.IntN(len(fieldNames))]] = g.damage(g.valid(g.schema(1)))
	}
	if g.oneIn(12) {
		o["metadata"] = object{"creationTimestamp": "2020-01-01T02:00:00+02:00", "finalizers": []any{nil}, "labels": int64(1)}
	}
	return o
}

// stored returns a damaged object that was once valid under root.
func (g generator) stored(version string, root object) object {
	return widget(version, g.damageFields(g.valid(root).(object)))
}
