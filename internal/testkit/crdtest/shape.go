package crdtest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// Object is unstructured JSON.
type Object = map[string]any

// shape is a schema that can be changed at random, and can make values that fit it.
type shape struct {
	kind     string
	fields   map[string]*shape
	item     *shape // of an array, or of a map
	keywords Object
}

const (
	listType = "x-kubernetes-list-type"
	listKeys = "x-kubernetes-list-map-keys"
	mapType  = "x-kubernetes-map-type"
	preserve = "x-kubernetes-preserve-unknown-fields"
	rules    = "x-kubernetes-validations"
)

// ListKey is the field that tells the items of a list apart.
const ListKey = "name"

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

func plain(kind string) *shape { return &shape{kind: kind, keywords: Object{}} }

func newShape(r *rand.Rand, depth int) *shape {
	s := plain(pick(r, "string", "integer", "boolean"))
	switch roll := r.IntN(10); {
	case depth == 0 || roll > 5:
		if r.IntN(4) == 0 {
			s.keywords["default"] = s.value(r, "")
		} else if r.IntN(6) == 0 {
			s.keywords["nullable"] = true
		}
	case roll < 2:
		return newObject(r, depth-1)
	case roll == 2:
		s.kind, s.item = "object", newShape(r, depth-1)
	case roll == 3:
		s.kind, s.item, s.keywords[listType] = "array", plain("string"), pick(r, "atomic", "set")
	default:
		s.kind, s.item = "array", newObject(r, 0)
		s.item.fields[ListKey], s.item.keywords["required"] = plain("string"), []string{ListKey}
		s.setListType(pick(r, "atomic", "map", "map"))
	}
	return s
}

func newObject(r *rand.Rand, depth int) *shape {
	s := plain("object")
	s.fields = map[string]*shape{}
	for _, name := range []string{"a", "b", "c", "8080"}[:2+r.IntN(3)] {
		s.fields[name] = newShape(r, depth)
	}
	if r.IntN(5) == 0 {
		s.keywords[preserve] = true
	}
	return s
}

func (s *shape) setListType(to string) {
	delete(s.keywords, listKeys)
	s.keywords[listType] = to
	switch {
	case s.item.fields[ListKey] == nil && to == "map":
		s.keywords[listType] = "set"
	case to == "map":
		s.keywords[listKeys] = []string{ListKey}
	case to == "set" && s.item.kind == "object":
		s.item.keywords[mapType] = "atomic"
	}
}

func (s *shape) names() []string { return slices.Sorted(maps.Keys(s.fields)) }

func (s *shape) schema() Object {
	schema := Object{"type": s.kind}
	maps.Copy(schema, s.keywords)
	switch {
	case s.kind == "array":
		schema["items"] = s.item.schema()
	case s.item != nil:
		schema["additionalProperties"] = s.item.schema()
	case s.fields != nil:
		properties := Object{}
		for name, field := range s.fields {
			properties[name] = field.schema()
		}
		schema["properties"] = properties
	}
	return schema
}

// value names its map keys and list items after their owner, so that two owners never meet.
func (s *shape) value(r *rand.Rand, owner string) any {
	switch {
	case s.keywords["nullable"] == true && r.IntN(3) == 0:
		return nil
	case s.kind == "string":
		return fmt.Sprint(pick(r, "t", "text-"), r.IntN(2))
	case s.kind == "integer":
		return pick[int64](r, 2, 4, 80)
	case s.kind == "boolean":
		return r.IntN(2) == 0
	case s.kind == "array":
		return s.items(r, owner)
	case s.item != nil:
		return Object{fmt.Sprint(owner, r.IntN(100)): s.item.value(r, owner)}
	}
	value := Object{}
	for _, name := range s.names() {
		if r.IntN(3) > 0 {
			value[name] = s.fields[name].value(r, owner)
		}
	}
	if s.keywords[preserve] == true && r.IntN(2) == 0 {
		value["unknown"] = "kept0"
	}
	return value
}

func (s *shape) items(r *rand.Rand, owner string) (items []any) {
	for i := range 1 + r.IntN(2) {
		if s.keywords[listType] == "atomic" {
			i = r.IntN(2) // it may repeat an item
		}
		var item any = fmt.Sprint(owner, i*2)
		if s.item.kind == "object" {
			fields := s.item.value(r, owner).(Object)
			fields[ListKey], item = item, fields
		}
		items = append(items, item)
	}
	return items
}

// shared returns a value for a second owner, with only what two can own side by side. It is nil if there is none.
func (s *shape) shared(r *rand.Rand, owner string) any {
	if s.item != nil && s.keywords[listType] != "atomic" {
		return s.value(r, owner)
	}
	value := Object{}
	for _, name := range s.names() {
		if part := s.fields[name].shared(r, owner); part != nil && r.IntN(4) > 0 {
			value[name] = part
		}
	}
	if len(value) == 0 {
		return nil
	}
	return value
}

func (s *shape) clone() *shape {
	if s == nil {
		return nil
	}
	c := *s
	c.item, c.fields, c.keywords = s.item.clone(), maps.Clone(s.fields), maps.Clone(s.keywords)
	for name, field := range c.fields {
		c.fields[name] = field.clone()
	}
	return &c
}

// all returns the shapes at and below s that match.
func (s *shape) all(match func(*shape) bool) (found []*shape) {
	if s == nil {
		return nil
	}
	if match(s) {
		found = append(found, s)
	}
	for _, name := range s.names() {
		found = append(found, s.fields[name].all(match)...)
	}
	return append(found, s.item.all(match)...)
}

// mutated returns a copy with one change, and the name of that.
func (s *shape) mutated(r *rand.Rand) (*shape, string) {
	s = s.clone()
	for {
		m := pick(r, mutations...)
		if places := s.all(m.fits); len(places) > 0 {
			m.change(r, pick(r, places...))
			return s, m.name
		}
	}
}

func hasFields(s *shape) bool { return len(s.fields) > 0 }

func is(kinds ...string) func(*shape) bool {
	return func(s *shape) bool { return slices.Contains(kinds, s.kind) }
}

func set(keyword string, values ...any) func(*rand.Rand, *shape) {
	return func(r *rand.Rand, s *shape) { s.keywords[keyword] = pick(r, values...) }
}

func toggle(keyword string) func(*rand.Rand, *shape) {
	return func(_ *rand.Rand, s *shape) {
		if s.keywords[keyword] == nil {
			s.keywords[keyword] = true
		} else {
			delete(s.keywords, keyword)
		}
	}
}

func rule(text string) any { return []any{Object{"rule": text, "message": "breaks " + text}} }

var isScalar = is("string", "integer", "boolean")

var mutations = []struct {
	name   string
	fits   func(*shape) bool
	change func(*rand.Rand, *shape)
}{
	{"a field goes", hasFields, func(r *rand.Rand, s *shape) { delete(s.fields, pick(r, s.names()...)) }},
	{"a field comes", hasFields, func(r *rand.Rand, s *shape) { s.fields["added"] = newShape(r, 1) }},
	{"a field comes with a default", hasFields, func(_ *rand.Rand, s *shape) {
		s.fields["added"] = &shape{kind: "string", keywords: Object{"default": "t0"}}
	}},
	{"a type changes", hasFields, func(r *rand.Rand, s *shape) { s.fields[pick(r, s.names()...)] = newShape(r, 1) }},
	{"a field is required", hasFields, func(r *rand.Rand, s *shape) {
		required, _ := s.keywords["required"].([]string)
		s.keywords["required"] = append(slices.Clip(required), pick(r, s.names()...))
	}},
	{"unknown fields", hasFields, toggle(preserve)},
	{"a map type", is("object"), set(mapType, "atomic", "granular")},
	{"a count of fields", is("object"), set("maxProperties", 1, 20)},
	{"a list type", is("array"), func(r *rand.Rand, s *shape) { s.setListType(pick(r, "atomic", "set", "map")) }},
	{"a count of items", is("array"), set("maxItems", 1, 20)},
	{"a default", isScalar, func(r *rand.Rand, s *shape) { s.keywords["default"] = plain(s.kind).value(r, "") }},
	{"a default goes", func(s *shape) bool { return s.keywords["default"] != nil }, func(_ *rand.Rand, s *shape) {
		delete(s.keywords, "default")
	}},
	{"nullable", isScalar, toggle("nullable")},
	{"a length", is("string"), set("maxLength", 4, 40)},
	{"a pattern", is("string"), set("pattern", "^text", "[0-9]$")},
	{"an enum", is("string"), set("enum", []any{"t0", "t1"}, []any{"t0", "t1", "text-0", "text-1"})},
	{"a maximum", is("integer"), set("maximum", 50, 500)},
	{"a rule", is("integer"), set(rules, rule("self < 50"), rule("self < 500"))},
	{"a rule on changes", is("integer", "boolean"), set(rules, rule("self == oldSelf"))},
	{"a description", is("object", "string"), set("description", "words")},
}
