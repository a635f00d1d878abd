package undo

import (
	"encoding/json"
	"errors"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// path is a place in an object. Unlike an index, it stays right when a list gains or loses other items.
type path fieldpath.Path

func (p path) with(step fieldpath.PathElement) path { return append(slices.Clip(p), step) }

func (p path) String() string { return fieldpath.Path(p).String() }

// MarshalJSON spells each step as managedFields do.
func (p path) MarshalJSON() (_ []byte, err error) {
	steps := make([]string, len(p))
	for i := range p {
		if steps[i], err = fieldpath.SerializePathElement(p[i]); err != nil {
			return nil, err
		}
	}
	return json.Marshal(steps)
}

// UnmarshalJSON is the reverse.
func (p *path) UnmarshalJSON(text []byte) error {
	var steps []string
	if json.Unmarshal(text, &steps) != nil || len(steps) == 0 {
		return errors.New("a path is no list of steps")
	}
	for _, spelled := range steps {
		step, err := fieldpath.DeserializePathElement(spelled)
		if err != nil {
			return err
		}
		*p = append(*p, step)
	}
	return nil
}

// placeOf returns the index of the item that a step names, or -1.
func placeOf(list []any, step fieldpath.PathElement) int {
	return slices.IndexFunc(list, func(item any) bool {
		key, ok := keyOf(item, step)
		return ok && key.Equals(step)
	})
}

func child(parent any, step fieldpath.PathElement) slot {
	if object, ok := parent.(map[string]any); ok && step.FieldName != nil {
		return member(object, *step.FieldName)
	}
	list, _ := parent.([]any)
	if i := placeOf(list, step); i >= 0 {
		return slot{true, list[i]}
	}
	return slot{}
}

func (p path) in(object any) slot {
	found := slot{true, object}
	for _, step := range p {
		found = child(found.Value, step)
	}
	return found
}

// setGood returns parent with the good value at a path. It fails where what held the field is gone.
func (c change) setGood(parent slot, depth int) (_ slot, ok bool) {
	if depth == len(c.Path) {
		return c.Good, true
	}
	step := c.Path[depth]
	if !parent.Set && (depth < len(c.Path)-1 || step.FieldName != nil && !isLoose(c.Path[:depth])) {
		return parent, false
	}
	next, ok := c.setGood(child(parent.Value, step), depth+1)
	if !ok {
		return parent, false
	}
	if step.FieldName != nil {
		return withMember(parent, *step.FieldName, next)
	}
	list, isList := parent.Value.([]any)
	switch i := placeOf(list, step); {
	case parent.Set && !isList:
		return parent, false
	case i < 0:
		list = slices.Insert(list, min(max(c.Index, 0), len(list)), next.Value)
	case next.Set:
		list[i] = next.Value
	default:
		list = slices.Delete(list, i, i+1)
	}
	return slot{len(list) > 0 || c.ParentWas, list}, true
}

func withMember(parent slot, name string, to slot) (_ slot, ok bool) {
	object, ok := parent.Value.(map[string]any)
	if !parent.Set {
		object, ok = map[string]any{}, true
	}
	if !ok {
		return parent, false
	}
	if object[name] = to.Value; !to.Set {
		delete(object, name)
	}
	return slot{true, object}, true
}
