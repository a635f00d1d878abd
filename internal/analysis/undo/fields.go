package undo

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// slot is a field's value, which may be null, or its absence.
type slot struct {
	Set   bool `json:"set"`
	Value any  `json:"value"`
}

func (s slot) equals(other slot) bool { return s.Set == other.Set && same(s.Value, other.Value) }

// same is reflect.DeepEqual for unstructured values, and ten times as quick.
func same(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, same)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, same)
	}
	return a == b
}

func member(object map[string]any, name string) slot {
	v, ok := object[name]
	return slot{ok, v}
}

// differingMembers returns their sorted names.
func differingMembers(a, b map[string]any) (names []string) {
	for name, value := range a {
		if !member(b, name).equals(slot{true, value}) {
			names = append(names, name)
		}
	}
	for name := range b {
		if !member(a, name).Set {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// change is one field that differs. A path names a list's item by its key, as managedFields do.
type change struct {
	Path path `json:"path"`
	Good slot `json:"good"`
	Bad  slot `json:"bad"`
	// Index is the place that an item had in its list.
	Index int `json:"index,omitzero"`
	// ParentWas is set for an item if the good state has its list, which then stays even if it is empty.
	ParentWas bool `json:"parentWas,omitzero"`
	// reordered is set for a list whose items changed places, which is not taken back.
	reordered bool
}

// fromServer are the places that the API server or a controller keeps.
var fromServer = []string{
	".status", ".metadata.managedFields", ".metadata.resourceVersion", ".metadata.generation", ".metadata.selfLink",
	".metadata.creationTimestamp",
}

// differ finds the changes between two states. Their managedFields say which lists have keys, and what is one whole.
type differ struct {
	changes []change
}

func changesBetween(good, bad map[string]any) []change {
	shape := fieldpath.NewSet()
	for _, m := range slices.Concat(managersOf(good), managersOf(bad)) {
		shape = shape.Union(m.fields)
	}
	var d differ
	d.members(nil, shape, good, bad)
	return d.changes
}

func (d *differ) members(at path, shape *fieldpath.Set, good, bad map[string]any) {
	for _, name := range differingMembers(good, bad) {
		c := change{Path: at.with(fieldpath.PathElement{FieldName: &name}), Good: member(good, name), Bad: member(bad, name)}
		if len(at) > 1 || !slices.Contains(fromServer, c.Path.String()) {
			d.compare(c, shape)
		}
	}
}

// compare takes a field that differs, and the shape of its parent.
func (d *differ) compare(c change, shape *fieldpath.Set) {
	step := c.Path[len(c.Path)-1]
	inner := shape.WithPrefix(step)
	atomic := shape.Members.Has(step) && inner.Empty()
	goodMap, badMap, areMaps := both[map[string]any](c)
	goodList, badList, areLists := both[[]any](c)
	switch {
	case atomic, len(goodMap)+len(badMap)+len(goodList)+len(badList) == 0:
	case areMaps && (c.Good.Set == c.Bad.Set || isLoose(c.Path)):
		d.members(c.Path, inner, goodMap, badMap)
		return
	case areLists && d.items(c.Path, inner, goodList, badList):
		return
	}
	d.changes = append(d.changes, c)
}

// both returns the two values as one type. One that is absent is empty.
func both[T any](c change) (good, bad T, ok bool) {
	good, goodFits := c.Good.Value.(T)
	bad, badFits := c.Bad.Value.(T)
	return good, bad, (goodFits || !c.Good.Set) && (badFits || !c.Bad.Set)
}

// isLoose recognises the maps whose members have nothing to do with each other. Any other comes and goes as a whole,
// since half a probe is not valid.
func isLoose(at path) bool {
	name := at[len(at)-1].FieldName
	return len(at) == 1 || name != nil && (*name == "labels" || *name == "annotations")
}

// items reports whether each item has a key of its own.
func (d *differ) items(at path, shape *fieldpath.Set, good, bad []any) bool {
	like, found := firstStep(shape)
	if !found {
		like.Key = &value.FieldList{{Name: "name"}}
	}
	goodKeys, goodPlaces := keysOf(good, like)
	badKeys, badPlaces := keysOf(bad, like)
	if len(goodPlaces) != len(good) || len(badPlaces) != len(bad) {
		return false
	}
	// What goes comes first, so that each item that returns finds its place.
	for i, key := range badKeys {
		if _, stays := goodPlaces[key.String()]; !stays {
			d.changes = append(d.changes, change{Path: at.with(key), Bad: slot{true, bad[i]}, ParentWas: good != nil})
		}
	}
	var order []int
	for i, key := range goodKeys {
		c := change{Path: at.with(key), Good: slot{true, good[i]}, Index: i}
		if place, stays := badPlaces[key.String()]; stays {
			c.Bad, order = slot{true, bad[place]}, append(order, place)
		}
		if !c.Good.equals(c.Bad) {
			d.compare(c, shape)
		}
	}
	if !slices.IsSorted(order) {
		d.changes = append(d.changes, change{Path: at, Good: slot{true, good}, Bad: slot{true, bad}, reordered: true})
	}
	return true
}

func firstStep(shape *fieldpath.Set) (step fieldpath.PathElement, found bool) {
	shape.Iterate(func(p fieldpath.Path) { step, found = p[0], true })
	return step, found
}

// keysOf has fewer places than items if a key is missing or repeated.
func keysOf(items []any, like fieldpath.PathElement) (keys []fieldpath.PathElement, places map[string]int) {
	places = map[string]int{}
	for i, item := range items {
		if key, ok := keyOf(item, like); ok {
			keys, places[key.String()] = append(keys, key), i
		}
	}
	return keys, places
}

// keyOf names an item in the way that another is named.
func keyOf(item any, like fieldpath.PathElement) (key fieldpath.PathElement, ok bool) {
	if like.Value != nil {
		return fieldpath.PathElement{Value: new(value.NewValueInterface(item))}, true
	}
	object, isObject := item.(map[string]any)
	if like.Key == nil || !isObject {
		return key, false
	}
	var fields value.FieldList
	for _, field := range *like.Key {
		if object[field.Name] == nil {
			return key, false
		}
		fields = append(fields, value.Field{Name: field.Name, Value: value.NewValueInterface(object[field.Name])})
	}
	return fieldpath.PathElement{Key: &fields}, true
}
