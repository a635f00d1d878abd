package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/schema"
)

const (
	// valuesPerTransition is more than one, since a rule may let a value change in one direction only.
	valuesPerTransition = 3
	// mostUnlikeItems bounds the edits of one object, each of which takes time by its size.
	mostUnlikeItems = 100
)

// transitions edits each field, list and map under a new rule on changes (oldSelf), which no object at rest
// can show to be harmless. Where it can make up no edit for a rule, the verdict is not whole.
type transitions struct {
	*trial
	editor   editor
	baseline *schema.Version
	// edited has, for each general path, the states in which it was edited. A rule may refuse an edit for one item alone.
	edited  map[fieldpath.Path]sets.Set[string]
	refused bool
}

func (t *trial) judgeTransitions(ctx context.Context) {
	if !t.root.anywhere(func(p *place) bool { return p.guarded }) {
		return
	}
	for _, v := range t.next.crd.Versions {
		if baseline := t.baseline(v); v.Served && baseline != nil {
			walk := transitions{trial: t, editor: t.editor(v), baseline: baseline, edited: map[fieldpath.Path]sets.Set[string]{}}
			walk.visit(ctx, leaf{value: walk.editor.view, place: t.root}, "", "")
		}
	}
}

// visit takes the text of the rules from here up, and as state what they read of the items around.
func (t *transitions) visit(ctx context.Context, at leaf, rules, state string) (tried bool) {
	hasRule := at.place != nil && at.place.guarded
	if hasRule {
		rules += " " + ruleText(at.place.schema)
	}
	general := t.root.general(at.path)
	if isItem := general != at.path && general == general.Parent().Item(fieldpath.Any); rules != "" && (isItem || hasRule && general != at.path) {
		state += readBy(rules, at)
	}
	if rules != "" && at.path != "" {
		t.edit(ctx, at, rules, general, state)
	}
	tried = t.edited[general] != nil
	for _, part := range t.editor.parts(at) {
		tried = t.visit(ctx, part, rules, state) || tried
	}
	// An enum may leave no other value.
	if hasRule && !tried && at.place.choices == nil && at.path != "" {
		t.giveUp(general, "no other valid value was found")
	}
	return tried
}

func (t *transitions) edit(ctx context.Context, at leaf, rules string, general fieldpath.Path, state string) {
	switch states := t.edited[general]; {
	case states.Has(state), states != nil && t.refused:
		return
	case states.Len() >= mostUnlikeItems:
		t.giveUp(general, fmt.Sprintf("over %d items differ in what it reads", mostUnlikeItems))
		return
	}
	values, harms, worksToday := slices.Concat(t.editor.otherValues(ctx, at), t.editor.toggled(ctx, at, rules)), len(t.harms), false
	for _, value := range values {
		edit := t.editProbe(t.editor.version, t.baseline, at.path, map[string]any{"op": "replace", "value": value})
		worksToday = t.ask(ctx, edit) || worksToday
	}
	if t.refused = t.refused || len(t.harms) > harms; len(values) == 0 {
		return
	}
	if !worksToday {
		state = string(at.path) // an older rule locks this item, so it stands for no other
	}
	if t.edited[general] == nil {
		t.edited[general] = sets.New[string]()
	}
	t.edited[general].Insert(state)
}

func (t *transitions) giveUp(general fieldpath.Path, why string) {
	t.untried = cmp.Or(t.untried, "could not be tried against the new rule on changes of "+general.String()+": "+why)
}

// otherValues returns a few values that break no rule which the object keeps.
func (e editor) otherValues(ctx context.Context, l leaf) (values []any) {
	for _, value := range slices.Concat(neighbours(l), resized(l)) {
		if len(values) < valuesPerTransition && e.fits(ctx, l, value) {
			values = append(values, value)
		}
	}
	return values
}

// toggled returns an object with, or without, each field that the rules name: one may forbid only adding or removing it.
func (e editor) toggled(ctx context.Context, l leaf, rules string) (values []any) {
	fields, isObject := l.value.(map[string]any)
	if !isObject || l.place == nil || l.place.schema == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(l.place.schema.Properties)) {
		if !names(rules, name) {
			continue
		}
		other := maps.Clone(fields)
		if _, present := fields[name]; present {
			delete(other, name)
		} else {
			other[name] = sample(fieldOf(l.place.schema, name))
		}
		if e.fits(ctx, l, other) {
			values = append(values, other)
		}
	}
	return values
}

// resized returns a list or a map with one part more, and with one less. Of an object's named fields it only fills an empty one.
func resized(l leaf) (values []any) {
	if l.place == nil || l.place.schema == nil {
		return nil
	}
	s := l.place.schema
	switch value := l.value.(type) {
	case []any:
		values = []any{append(slices.Clone(value), sample(itemsOf(s)))}
		if len(value) > 0 {
			values = append(values, value[:len(value)-1])
		}
	case map[string]any:
		if len(s.Properties) == 0 {
			more := maps.Clone(value)
			more["preflight"] = sample(othersOf(s))
			values = []any{more}
		}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if len(value) == 0 {
				values = append(values, map[string]any{name: sample(fieldOf(s, name))})
			}
		}
	}
	return values
}

// sample makes up a value of a schema's type. It may well be invalid.
func sample(s *props) (value any) {
	if s == nil {
		return "preflight"
	}
	if len(s.Enum) > 0 && utiljson.Unmarshal(s.Enum[0].Raw, &value) == nil {
		return value
	}
	switch s.Type {
	case "object":
		fields := map[string]any{}
		for _, name := range s.Required {
			fields[name] = sample(fieldOf(s, name))
		}
		return fields
	case "array":
		return []any{sample(itemsOf(s))}
	case "integer", "number":
		return int64(1)
	case "boolean":
		return true
	}
	return "preflight"
}
