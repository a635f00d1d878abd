//go:build e2e

package gates

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

type object = map[string]any

// shape is a schema that can be changed at random, and can make values that fit it.
type shape struct {
	kind      string
	fields    map[string]*shape
	item      *shape // of an array, or of a map
	preserves bool
	extra     object // a default or a bound
}

var scalars = []string{"string", "integer", "boolean"}

func pick[T any](r *rand.Rand, items []T) T { return items[r.IntN(len(items))] }

func newShape(r *rand.Rand, depth int) *shape {
	switch roll := r.IntN(10); {
	case depth > 0 && roll < 2:
		return newObject(r, depth-1)
	case depth > 0 && roll < 4:
		return &shape{kind: pick(r, []string{"array", "object"}), item: newShape(r, depth-1)}
	}
	s := &shape{kind: pick(r, scalars)}
	if r.IntN(4) == 0 {
		s.extra = object{"default": s.value(r)}
	}
	return s
}

func newObject(r *rand.Rand, depth int) *shape {
	s := &shape{kind: "object", fields: map[string]*shape{}, preserves: r.IntN(5) == 0}
	for _, name := range []string{"a", "b", "c", "8080"}[:2+r.IntN(3)] {
		s.fields[name] = newShape(r, depth)
	}
	return s
}

func (s *shape) names() []string { return slices.Sorted(maps.Keys(s.fields)) }

func (s *shape) schema() object {
	schema := object{"type": s.kind}
	maps.Copy(schema, s.extra)
	switch {
	case s.kind == "array":
		schema["items"] = s.item.schema()
	case s.item != nil:
		schema["additionalProperties"] = s.item.schema()
	case s.fields != nil:
		properties := object{}
		for name, field := range s.fields {
			properties[name] = field.schema()
		}
		if schema["properties"] = properties; s.preserves {
			schema["x-kubernetes-preserve-unknown-fields"] = true
		}
	}
	return schema
}

func (s *shape) value(r *rand.Rand) any {
	switch {
	case s.kind == "string":
		return fmt.Sprint("text-", r.IntN(100))
	case s.kind == "integer":
		return r.Int64N(100)
	case s.kind == "boolean":
		return r.IntN(2) == 0
	case s.kind == "array":
		return []any{s.item.value(r), s.item.value(r)}
	case s.item != nil:
		return object{"key": s.item.value(r)}
	}
	value := object{}
	for _, name := range s.names() {
		if r.IntN(3) > 0 {
			value[name] = s.fields[name].value(r)
		}
	}
	if s.preserves {
		value["unknown"] = "kept"
	}
	return value
}

func (s *shape) clone() *shape {
	if s == nil {
		return nil
	}
	c := *s
	c.item, c.fields = s.item.clone(), maps.Clone(s.fields)
	for name, field := range c.fields {
		c.fields[name] = field.clone()
	}
	return &c
}

// objects returns the shapes at and below s that have fields.
func (s *shape) objects() (found []*shape) {
	if s == nil {
		return nil
	}
	if len(s.fields) > 0 {
		found = append(found, s)
	}
	for _, name := range s.names() {
		found = append(found, s.fields[name].objects()...)
	}
	return append(found, s.item.objects()...)
}

// mutated returns a copy with one change.
func (s *shape) mutated(r *rand.Rand) *shape {
	s = s.clone()
	parents := s.objects()
	if len(parents) == 0 {
		return s
	}
	parent := pick(r, parents)
	name := pick(r, parent.names())
	switch field := parent.fields[name]; r.IntN(7) {
	case 0, 1:
		delete(parent.fields, name)
	case 2:
		parent.fields[name] = newShape(r, 1)
	case 3:
		parent.fields["added"] = newShape(r, 1)
	case 4:
		parent.preserves = !parent.preserves
	case 5:
		field.extra = object{"default": field.value(r)}
	default:
		field.extra = map[string]object{"string": {"maxLength": 3}, "integer": {"maximum": 50}}[field.kind]
	}
	return s
}

type version struct {
	name   string
	served bool
	spec   *shape
}

// release is one state of a CRD.
type release struct {
	group    string
	versions []version
	storage  string
}

// mutated returns the next release, with one change.
func (c release) mutated(r *rand.Rand) release {
	c.versions = slices.Clone(c.versions)
	i := r.IntN(len(c.versions))
	switch chosen := &c.versions[i]; r.IntN(9) {
	case 0, 1:
		chosen.spec = chosen.spec.mutated(r)
	case 2, 3:
		spec := chosen.spec.mutated(r)
		for j := range c.versions {
			c.versions[j].spec = spec
		}
	case 4, 5:
		added := version{fmt.Sprint("v", 3+r.IntN(1000)), r.IntN(5) > 0, chosen.spec.mutated(r)}
		if c.versions = append(c.versions, added); r.IntN(2) == 0 {
			c.storage = added.name
		}
	case 6:
		c.storage = chosen.name
	case 7:
		chosen.served = false
	default:
		if chosen.name != c.storage {
			c.versions = slices.Delete(c.versions, i, i+1)
		}
	}
	return c
}

func (c release) name() string { return "things." + c.group }

func (c release) manifest() object {
	var versions []any
	for _, v := range c.versions {
		versions = append(versions, object{"name": v.name, "served": v.served, "storage": v.name == c.storage,
			"schema": object{"openAPIV3Schema": object{"type": "object", "properties": object{"spec": v.spec.schema()}}}})
	}
	return object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": object{"name": c.name()},
		"spec": object{"group": c.group, "scope": "Cluster", "names": object{"plural": "things", "kind": "Thing"}, "versions": versions},
	}
}

// pair is a CRD's past, present and future. The objects are written under first.
// All versions of today have one schema, so today's CRD keeps every stored field.
type pair struct {
	first, today, next release
	specs              []any
}

func newPair(seed uint64) pair {
	r := rand.New(rand.NewPCG(seed, 0))
	spec := newObject(r, 2)
	first := release{fmt.Sprintf("seed%d.example.com", seed), []version{{"v1", true, spec}}, "v1"}
	p := pair{first: first, today: first, specs: []any{spec.value(r), spec.value(r)}}
	if r.IntN(2) == 0 {
		p.today = release{first.group, []version{{"v1", true, spec}, {"v2", true, spec}}, pick(r, []string{"v1", "v2"})}
	}
	for p.next = p.today.mutated(r); r.IntN(2) == 0; {
		p.next = p.next.mutated(r)
	}
	return p
}
