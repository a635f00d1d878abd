package repair

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/etcdscope/etcdscope/internal/schema"
)

// moves finds where a conversion webhook puts each field, from the same objects as read at two versions.
// An entry of managedFields has the paths of its own version, so they must move with it.
type moves struct {
	storage      *schema.Version
	types        managedfields.TypeConverter
	allowUnowned bool
	pairs        map[view]*pair
	// always has, for a field that left, the new fields that had its value in every object.
	always map[origin][]string
}

// view is an object at an apiVersion, and origin a path at one.
type (
	view struct {
		uid        types.UID
		apiVersion string
	}
	origin struct{ apiVersion, path string }
)

// pair is one object at an old version, and at the storage version.
type pair struct {
	old, current *unstructured.Unstructured
	members      *fieldpath.Set // of current
	// left and arrived are the leaves that only one of them has.
	left, arrived *fieldpath.Set
	// equal has, for each that left, those that arrived with its value.
	equal map[string][]fieldpath.Path
}

// errChanged says that an object was written between two reads of it.
var errChanged = errors.New("it changed as it was read")

func newMoves(crd *schema.CRD, allowUnowned bool) (*moves, error) {
	definition, err := crd.V1()
	if err != nil {
		return nil, err
	}
	models := map[string]*spec.Schema{}
	for _, version := range definition.Spec.Versions {
		document, err := builder.BuildOpenAPIV3(definition, version.Name, builder.Options{})
		if err != nil {
			return nil, err
		}
		maps.Copy(models, document.Components.Schemas)
	}
	m := &moves{storage: crd.Version(crd.StorageVersion), allowUnowned: allowUnowned, pairs: map[view]*pair{}, always: map[origin][]string{}}
	m.types, err = managedfields.NewTypeConverter(models, definition.Spec.PreserveUnknownFields)
	return m, err
}

// members returns the paths that could be owned. Of the metadata, a webhook can change only labels and annotations.
func (m *moves) members(object *unstructured.Unstructured) (*fieldpath.Set, error) {
	content := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	delete(content.Object, "metadata")
	content.SetLabels(object.GetLabels())
	content.SetAnnotations(object.GetAnnotations())
	value, err := m.types.ObjectToTyped(content, typed.AllowDuplicates)
	if err != nil {
		return nil, err
	}
	return value.ToFieldSet()
}

// learn takes both views of an object. One that its schema cannot type teaches nothing.
func (m *moves) learn(old, current *unstructured.Unstructured) {
	was, errOld := m.members(old)
	members, errCurrent := m.members(current)
	if errOld != nil || errCurrent != nil {
		return
	}
	from, to := was.Leaves(), members.Leaves()
	p := &pair{old, current, members, from.Difference(to), to.Difference(from), map[string][]fieldpath.Path{}}
	m.pairs[view{old.GetUID(), old.GetAPIVersion()}] = p
	byValue := map[string][]fieldpath.Path{}
	for _, path := range pathsOf(p.arrived) {
		value := textAt(current, path)
		byValue[value] = append(byValue[value], path)
	}
	for _, path := range pathsOf(p.left) {
		equal := byValue[textAt(old, path)]
		p.equal[path.String()] = equal
		if p.torn() {
			continue
		}
		var names []string
		key := origin{old.GetAPIVersion(), path.String()}
		soFar, met := m.always[key]
		for _, candidate := range equal {
			if name := candidate.String(); !met || slices.Contains(soFar, name) {
				names = append(names, name)
			}
		}
		m.always[key] = names
	}
}

func (p *pair) torn() bool { return p.old.GetResourceVersion() != p.current.GetResourceVersion() }

// translate returns an entry's fields in the terms of the storage version. all are the object's entries.
func (m *moves) translate(object *unstructured.Unstructured, e *entry, all []*entry) (*fieldpath.Set, error) {
	p, fields := m.pairs[view{object.GetUID(), e.apiVersion}], fieldpath.NewSet()
	for _, path := range pathsOf(e.fields) {
		_, stays := valueAt(object, path)
		var places []fieldpath.Path
		known := true
		switch {
		case p == nil:
			known = stays
		case p.left.Has(path):
			if places = m.placesOf(p, path); places == nil {
				places, known = m.leftovers(p, path, all)
			}
		}
		if p != nil && p.torn() && (!known || !stays && len(places) == 0 && !p.has(path)) {
			return nil, errChanged
		}
		if !known && !m.allowUnowned {
			return nil, Unsafe(fmt.Sprintf("it cannot be told where the webhook puts %s of field manager %+q, which would lose it. "+
				"Have that manager write at the new version, or give --allow lost-owners", fieldNames(path), e.manager))
		}
		if stays && len(places) == 0 {
			fields.Insert(path)
		}
		for _, place := range places {
			p.own(fields, place)
		}
	}
	return fields, nil
}

func (p *pair) has(path fieldpath.Path) bool {
	_, found := valueAt(p.old, path)
	return found
}

// own adds a place, with the new list items that it is in.
func (p *pair) own(fields *fieldpath.Set, place fieldpath.Path) {
	fields.Insert(place)
	for length := 1; length < len(place); length++ {
		if outer := place[:length]; p.members.Has(outer) && !p.has(outer) {
			fields.Insert(outer)
		}
	}
}

// placesOf returns where a field went, as its value, its place or its name shows, or nil.
func (m *moves) placesOf(p *pair, path fieldpath.Path) (places []fieldpath.Path) {
	equal, always := p.equal[path.String()], m.always[origin{p.old.GetAPIVersion(), path.String()}]
	if sure := keep(equal, func(other fieldpath.Path) bool { return slices.Contains(always, other.String()) }); sure != nil {
		equal = sure
	}
	places = likeliest(equal, path)
	if _, stays := valueAt(p.current, path); stays {
		// A value has become a structure.
		return append(places, keep(pathsOf(p.arrived), func(other fieldpath.Path) bool { return within(other, path) })...)
	}
	if places != nil {
		return places
	}
	// A structure has become one value, or a value has another unit, as in timeout and timeoutSeconds.
	return keep(pathsOf(p.arrived), func(other fieldpath.Path) bool {
		return within(path, other) || within(other, path[:len(path)-1]) && len(other) == len(path) && extendsName(other, path)
	})
}

// leftovers is for a field that placesOf did not find, such as one that was split. Its owners get the new fields that
// nothing else explains, in the same part of the object. That is unknown if another such field has other owners.
func (m *moves) leftovers(p *pair, path fieldpath.Path, all []*entry) (places []fieldpath.Path, known bool) {
	explained, known := fieldpath.NewSet(), true
	for _, other := range pathsOf(p.left) {
		found := m.placesOf(p, other)
		for _, place := range found {
			explained.Insert(place)
		}
		differs := func(e *entry) bool {
			return e.apiVersion == p.old.GetAPIVersion() && e.fields.Has(other) != e.fields.Has(path)
		}
		if found == nil && within(other, path[:1]) && slices.ContainsFunc(all, differs) {
			known = false
		}
	}
	places = keep(pathsOf(p.arrived.Difference(explained)), func(other fieldpath.Path) bool {
		hasItsValue := slices.ContainsFunc(p.equal[path.String()], other.Equals)
		value, _ := valueAt(p.current, other)
		return hasItsValue || within(other, path[:1]) && !isDefault(m.storage, placeOf(other), value)
	})
	if !known {
		return nil, places == nil
	}
	return places, true
}

func textAt(object *unstructured.Unstructured, path fieldpath.Path) string {
	value, _ := valueAt(object, path)
	text, _ := json.Marshal(value) // it was JSON a moment ago
	return string(text)
}

// likeliest returns the one candidate whose path has most in common with another, or nil.
func likeliest(candidates []fieldpath.Path, path fieldpath.Path) []fieldpath.Path {
	score := func(candidate fieldpath.Path) (points int) {
		for _, element := range candidate {
			if slices.ContainsFunc(path, element.Equals) {
				points += 2
			}
		}
		if extendsName(candidate, path) {
			points++
		}
		return points
	}
	most := 0
	for _, candidate := range candidates {
		most = max(most, score(candidate))
	}
	if best := keep(candidates, func(candidate fieldpath.Path) bool { return score(candidate) == most }); len(best) == 1 {
		return best
	}
	return nil
}

// extendsName reports whether a path's last name starts with that of another.
func extendsName(path, other fieldpath.Path) bool {
	name, start := path[len(path)-1].FieldName, other[len(other)-1].FieldName
	return name != nil && start != nil && strings.HasPrefix(*name, *start)
}
