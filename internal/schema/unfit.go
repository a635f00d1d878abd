package schema

import (
	"slices"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// Unfit returns the places in an object, as v serves it, that the API server's field manager cannot type by the
// schema of other: a field that it does not declare, a default too; a value of another type; an object in a set.
// Each write types the object by the version of every entry in managedFields, and conversion None prunes nothing
// on that way. Paths have fieldpath.Any for items and map keys. It is nil where a webhook converts.
func (w *Walker) Unfit(v, other *Version, body []byte) []fieldpath.Path {
	if !v.mayBeUnfitFor(other) {
		return nil
	}
	from, errFrom := v.compiled()
	to, errTo := other.compiled()
	if errFrom != nil || errTo != nil {
		return nil
	}
	u := &w.unfit
	u.found.reset()
	u.path = u.path[:0]
	u.value(new(jsonscan.Start(body)), from.root, to.root, !to.prunes)
	paths := u.found.paths()
	slices.Sort(paths)
	return slices.Compact(paths)
}

// mayBeUnfitFor reports whether Unfit can find anything. For most pairs of versions it cannot, and no object is walked.
func (v *Version) mayBeUnfitFor(other *Version) bool {
	if known, asked := v.mayNotFit.Load(other); asked {
		return known.(bool)
	}
	from, errFrom := v.compiled()
	to, errTo := other.compiled()
	may := errFrom == nil && errTo == nil && (to.hasSetOfObjects || v.schema() != other.schema() && !to.root.types(from.root))
	may = may && (v == other || !v.crd.Webhook)
	v.mayNotFit.Store(other, may)
	return may
}

// HasDefaultUnfitFor reports whether a write through v may add a default that other cannot type.
func (v *Version) HasDefaultUnfitFor(other *Version) bool {
	if !v.mayBeUnfitFor(other) {
		return false
	}
	from, errFrom := v.compiled()
	to, errTo := other.compiled()
	return errFrom == nil && errTo == nil && from.root.hasDefaultUnfitFor(to.root)
}

// hasDefaultUnfitFor looks below the places that both declare: an object that was stored as other has nothing elsewhere.
func (n *node) hasDefaultUnfitFor(other *node) bool {
	if n == nil || other == nil || n.schema == nil || other.schema == nil {
		return false
	}
	for name, field := range n.fields {
		if typed := other.field([]byte(name)); field.value != nil && !typed.types(field) || field.hasDefaultUnfitFor(typed) {
			return true
		}
	}
	return n.others.hasDefaultUnfitFor(other.others) || n.items.hasDefaultUnfitFor(other.items)
}

// types reports whether n is sure to take every value that other declares.
func (n *node) types(other *node) bool {
	switch {
	case other == nil || other == keepsNoField || n == keepsAll:
		return true
	case n == nil || n.schema == nil || other.schema == nil || n.schema.Type != other.schema.Type:
		return false
	}
	for _, names := range []map[string]*node{other.fields, n.fields} {
		for name := range names {
			if !n.field([]byte(name)).types(other.field([]byte(name))) {
				return false
			}
		}
	}
	return n.others.types(other.others) && n.items.types(other.items)
}

// unfit is one pass over an object's tokens, in step with the schema that it is read by and the one that types it.
type unfit struct {
	path  []step
	names [][]byte
	found places
}

// value passes one value. Unknown fields are open below a schema that preserves them, at any depth.
func (u *unfit) value(c *jsonscan.Cursor, read, typed *node, open bool) {
	first := c.Peek()
	switch {
	case first == 'n' && read.fillsNull() && read.value != nil:
		c.Value()
		u.value(new(jsonscan.Start(read.value)), keepsAll, typed, open)
	case first == 'n' || typed.schema == nil:
		c.Value()
	case !takes(typed.schema.Type, first):
		u.found.add(u.path, nil)
		c.Value()
	case first == '{':
		u.object(c, read, typed, open || typed.schema.XPreserveUnknownFields)
	case first == '[':
		u.list(c, read, typed, open || typed.schema.XPreserveUnknownFields)
	default:
		c.Value()
	}
}

// takes reports whether a value that starts with first has a schema's type. The field manager has one type for all numbers.
func takes(schemaType string, first byte) bool {
	switch first {
	case '{':
		return schemaType == "" || schemaType == "object"
	case '[':
		return schemaType == "" || schemaType == "array"
	case '"':
		return schemaType == "" || schemaType == "string"
	case 't', 'f':
		return schemaType == "" || schemaType == "boolean"
	}
	return schemaType == "" || schemaType == "integer" || schemaType == "number"
}

func (u *unfit) list(c *jsonscan.Cursor, read, typed *node, open bool) {
	depth := len(u.path)
	for c.Step(); c.Peek() != ']' && c.Peek() != '}' && c.Peek() != 0; {
		u.path = append(u.path[:depth], step{index: fieldpath.Any})
		if typed.isSetOfObjects() {
			u.found.add(u.path, nil)
		}
		u.value(c, read.items, typed.items, open)
	}
	c.Step()
	u.path = u.path[:depth]
}

func (u *unfit) object(c *jsonscan.Cursor, read, typed *node, open bool) {
	depth, first := len(u.path), len(u.names)
	for c.Step(); c.Peek() == '"'; {
		name := c.Text()
		u.names = append(u.names, name)
		field := read.field(name)
		if field == nil || c.Peek() == 'n' && field.dropsNull || (depth == 0 || typed.embedded()) && identifies(string(name)) {
			c.Value()
			continue
		}
		u.member(c, name, field, typed, open)
	}
	c.Step()
	for _, name := range read.defaulted {
		if value := read.field(name).value; value != nil && !has(u.names[first:], name) {
			u.member(new(jsonscan.Start(value)), name, keepsAll, typed, open)
		}
	}
	u.names = u.names[:first]
}

// member passes the value of an object's field. read is the field's node, and object the object's.
func (u *unfit) member(c *jsonscan.Cursor, name []byte, read, object *node, open bool) {
	depth, declared := len(u.path), object.fields[string(name)]
	u.path = append(u.path, step{name: name})
	switch others := object.schema.AdditionalProperties; {
	case declared != nil:
		u.value(c, read, declared, open)
	case others != nil && others.Structural != nil:
		u.path[depth] = step{index: fieldpath.Any}
		u.value(c, read, object.others, open)
	case others != nil && others.Bool, others == nil && (open || len(object.fields) == 0 && depth > 0 && !object.embedded()):
		c.Value() // to the field manager, an object with no properties has any
	default:
		u.found.add(u.path, nil)
		c.Value()
	}
	u.path = u.path[:depth]
}

func (n *node) isSetOfObjects() bool {
	s := n.schema
	return s.XListType != nil && *s.XListType == "set" && s.Items != nil && (s.Items.Type == "object" || s.Items.Type == "array")
}
