package schema

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// Default is a field that readers see and the store does not hold.
type Default struct {
	Path fieldpath.Path
	// Value is compact JSON with sorted keys. It may be shared, and must not be changed.
	Value jsontext.Value
	// Uncertain is set for a built-in's default that the cluster's release may not add.
	Uncertain bool
}

// Effect is what a read does to an object, top-level metadata aside: removing Pruned from the stored object
// and then setting Defaulted gives the served one. Both are sorted and hold outermost paths only.
// A null that gets a default is in Defaulted alone; any other value that is replaced is in both.
type Effect struct {
	Defaulted []Default
	Pruned    []fieldpath.Path
}

func (e *Effect) sort() {
	slices.Sort(e.Pruned)
	slices.SortFunc(e.Defaulted, func(a, b Default) int { return cmp.Compare(a.Path, b.Path) })
}

// SetDefaults puts each default into an object.
func (e Effect) SetDefaults(object map[string]any) {
	for _, d := range e.Defaulted {
		value, _ := jsonscan.Unstructured(d.Value) // it was written from such a value
		d.Path.Set(object, value)
	}
}

func canonical(value any) (jsontext.Value, error) {
	return json.Marshal(value, lenient, json.Deterministic(true))
}

// EffectOf compares a stored object with the served one, since upstream reports neither its defaults nor the nulls that it drops.
func EffectOf(stored, served map[string]any) (Effect, error) {
	stored, served = maps.Clone(stored), maps.Clone(served)
	delete(stored, "metadata")
	delete(served, "metadata")
	var d difference
	d.objects("", stored, served)
	d.sort()
	return d.Effect, d.err
}

type difference struct {
	Effect
	err error
}

func (d *difference) objects(path fieldpath.Path, stored, served map[string]any) {
	for name, before := range stored {
		after, kept := served[name]
		if text, isText := before.(string); isText && after == text {
			continue // most fields, which need no path
		}
		if at := path.Key(name); !kept {
			d.Pruned = append(d.Pruned, at)
		} else if !d.within(at, before, after) {
			d.Pruned = append(d.Pruned, at)
			d.set(at, after)
		}
	}
	for name, after := range served {
		if _, held := stored[name]; !held {
			d.set(path.Key(name), after)
		}
	}
}

// within records the changes inside a value. It returns false, with none recorded, if the value was replaced.
func (d *difference) within(path fieldpath.Path, before, after any) bool {
	switch before := before.(type) {
	case nil:
		if after != nil {
			d.set(path, after)
		}
		return true
	case map[string]any:
		after, ok := after.(map[string]any)
		if ok {
			d.objects(path, before, after)
		}
		return ok
	case []any:
		after, ok := after.([]any)
		return ok && len(before) == len(after) && d.lists(path, before, after)
	}
	return reflect.DeepEqual(before, after)
}

// lists counts a list as replaced if an item was: removing that item alone would move the others.
func (d *difference) lists(path fieldpath.Path, before, after []any) bool {
	start := d.Effect
	for i := range before {
		if !d.within(path.Item(i), before[i], after[i]) {
			d.Effect = start
			return false
		}
	}
	return true
}

func (d *difference) set(path fieldpath.Path, value any) {
	text, err := canonical(value)
	if err != nil {
		d.err = withoutValue(err)
	}
	d.Defaulted = append(d.Defaulted, Default{Path: path, Value: text})
}
