package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/schema"
)

const (
	// valuesPerTransition is more than one, since a rule may let a value change in one direction only.
	valuesPerTransition = 4
	// mostUnlikeItems bounds the edits of one object, each of which takes time by its size.
	mostUnlikeItems = 100
	// fewUnlikeItems is enough where the verdict is known, and a refusal only shows it.
	fewUnlikeItems = 3
)

// transitions edits all that a new rule on changes (oldSelf) reads, since no object at rest can show that to be harmless.
// No trial has every edit, so a rule that only restricts is a harm even if none is refused. For any other,
// the verdict is not whole where no edit can be made up.
type transitions struct {
	*trial
	editor   editor
	baseline *schema.Version
	// visited has, for each general path, the states of the items around it. A rule may refuse an edit for one item alone.
	visited map[fieldpath.Path]sets.Set[string]
	edited  sets.Set[fieldpath.Path]
	refused bool
	// restricted has the general paths at which the object has come under such a rule.
	restricted []fieldpath.Path
	// gaveUp says why an edit was not tried. That counts only if nothing was refused or restricted.
	gaveUp string
}

func isGuarded(p *place) bool { return p.guards != "" || p.toggles }

// nobodyEdits holds for a new field, unless a webhook makes it of an old one.
func (c *change) nobodyEdits(p *place) bool { return p != nil && p.isNew && !c.next.Webhook }

func (t *trial) judgeTransitions(ctx context.Context) {
	if !t.root.anywhere(isGuarded) {
		return
	}
	for _, v := range t.next.crd.Versions {
		if baseline := t.baseline(v); v.Served && baseline != nil {
			walk := transitions{trial: t, editor: t.editor(v), baseline: baseline}
			walk.judgeAll(ctx)
		}
	}
}

func (t *transitions) judgeAll(ctx context.Context) {
	t.visited, t.edited = map[fieldpath.Path]sets.Set[string]{}, sets.New[fieldpath.Path]()
	switch t.visit(ctx, leaf{value: t.editor.view, place: t.root}, "", ""); {
	case t.refused:
	case t.restricted == nil:
		t.untried = cmp.Or(t.untried, t.gaveUp)
	default:
		for _, path := range t.restricted {
			t.harms = append(t.harms, harm{rule: newTransitionRule.ID, path: path, detail: cmp.Or(path.String(), "the whole object")})
		}
	}
}

// visit takes the text of the rules that read a value around this one whole. It reports whether it has edited anything.
func (t *transitions) visit(ctx context.Context, at leaf, rules, state string) (edited bool) {
	if rules == "" && !at.place.anywhere(isGuarded) || t.nobodyEdits(at.place) {
		return false
	}
	general := t.root.general(at.path)
	isItem := at.path != "" && general == general.Parent().Item(fieldpath.Any)
	if isItem && rules != "" {
		state += fmt.Sprintf("%q:%#v", at.path.Last().Key, at.value)
	} else if isItem {
		state += at.place.declaredIn(at.value)
	}
	if !t.isFirstVisit(general, state) {
		return t.edited.Has(general)
	}
	if isItem && rules != "" {
		t.remove(ctx, at)
	}
	if at.place != nil && at.place.restricts && at.value != nil && !slices.Contains(t.restricted, general) {
		t.restricted = append(t.restricted, general)
	}
	isRead := at.place != nil && at.place.guards != ""
	if isRead {
		rules += at.place.guards
	}
	edited = t.toggle(ctx, at, rules)
	if rules != "" && at.path != "" {
		edited = t.change(ctx, at, isRead) || edited
	}
	for _, part := range t.editor.parts(at) {
		edited = t.visit(ctx, part, rules, state) || edited
	}
	if edited {
		t.edited.Insert(general)
	} else if isRead && at.path != "" && len(choicesOf(at.place)) != 1 {
		t.giveUp(at.path, "no other valid value was found")
	}
	return edited
}

func (t *transitions) isFirstVisit(general fieldpath.Path, state string) bool {
	switch states := t.visited[general]; {
	case states == nil:
		t.visited[general] = sets.New(state)
	case states.Has(state) || t.refused || t.restricted != nil && states.Len() >= fewUnlikeItems:
		return false
	case states.Len() >= mostUnlikeItems:
		t.giveUp(general, fmt.Sprintf("over %d items differ in what it reads", mostUnlikeItems))
		return false
	default:
		states.Insert(state)
	}
	return true
}

func (t *transitions) giveUp(path fieldpath.Path, why string) {
	t.gaveUp = cmp.Or(t.gaveUp, "could not be tried against the new rule on changes of "+t.root.general(path).String()+": "+why)
}

// try sends as edits the first few values that break no rule which the object keeps, and reports whether it found any.
func (t *transitions) try(ctx context.Context, at leaf, most int, values []any) bool {
	var sent []any
	for _, value := range values {
		isSent := slices.ContainsFunc(sent, func(other any) bool { return reflect.DeepEqual(other, value) })
		if len(sent) < most && !isSent && t.editor.fits(ctx, at, value) {
			harms := len(t.harms)
			t.ask(ctx, t.editProbe(t.editor.version, t.baseline, at.path, map[string]any{"op": "replace", "value": value}))
			sent, t.refused = append(sent, value), t.refused || len(t.harms) > harms
		}
	}
	return sent != nil
}

// change gives a scalar other values, and a list or a map one part more. isRead is set if a rule names this very value.
func (t *transitions) change(ctx context.Context, at leaf, isRead bool) bool {
	s := schemaOf(at.place)
	var larger []any
	var full bool
	switch value := at.value.(type) {
	case []any:
		for _, item := range append(samples(itemsOf(s), len(value)), t.likeLast(at, value)...) {
			larger = append(larger, append(slices.Clone(value), item))
		}
		full = ptr.Equal(s.MaxItems, new(int64(len(value)))) || len(schemaOf(at.place.below(fieldpath.Step{IsItem: true})).Enum) > 0
	case map[string]any:
		if len(s.Properties) > 0 {
			return len(value) == 0 && t.fill(ctx, at)
		}
		for _, entry := range samples(othersOf(s), 0) {
			larger = append(larger, with(value, "preflight", entry))
		}
		full = othersOf(s) == nil || ptr.Equal(s.MaxProperties, new(int64(len(value))))
	default:
		if choices := choicesOf(at.place); choices != nil {
			return t.try(ctx, at, mostUnlikeItems, choices)
		}
		return t.try(ctx, at, valuesPerTransition, slices.Concat(bothWays(at.value), neighbours(at), samples(s, 0)))
	}
	grown := t.try(ctx, at, 1, larger)
	if isRead && !grown && !full {
		t.giveUp(at.path, "no valid item to add was found")
	}
	return grown
}

// likeLast returns copies of a list's last item, with other keys.
func (t *transitions) likeLast(at leaf, list []any) (items []any) {
	keys := t.editor.version.ListKeys(at.path)
	if len(list) == 0 || len(keys) == 0 {
		return list[max(len(list)-1, 0):]
	}
	last, _ := list[len(list)-1].(map[string]any)
	for _, key := range neighbours(leaf{value: last[keys[0]]}) {
		items = append(items, with(last, keys[0], key))
	}
	return items
}

// fill gives an empty object one field.
func (t *transitions) fill(ctx context.Context, at leaf) bool {
	var filled []any
	for _, name := range slices.Sorted(maps.Keys(at.place.schema.Properties)) {
		filled = append(filled, with(nil, name, samples(fieldOf(at.place.schema, name), 0)[0]))
	}
	return t.try(ctx, at, valuesPerTransition, filled)
}

// remove takes an item out of its list or map.
func (t *transitions) remove(ctx context.Context, item leaf) {
	parent := leaf{path: item.path.Parent()}
	parent.value, _ = parent.path.In(t.editor.view)
	var rest any
	switch step := item.path.Last(); value := parent.value.(type) {
	case []any:
		rest = slices.Delete(slices.Clone(value), step.Index, step.Index+1)
	case map[string]any:
		rest = lacking(value, step.Key)
	}
	t.try(ctx, parent, 1, []any{rest})
}

// toggle adds or removes each field that a rule asks for or may ask for: one may forbid only that.
func (t *transitions) toggle(ctx context.Context, at leaf, rules string) (edited bool) {
	fields, isObject := at.value.(map[string]any)
	s := schemaOf(at.place)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field := at.place.fields[name]
		present := fields[name] != nil // CEL does not see a null
		if !isObject || !field.toggles && !names(rules, name) || field.isNew || present && slices.Contains(s.Required, name) {
			continue
		}
		others := []any{lacking(fields, name)}
		if !present {
			others = nil
			for _, value := range append(choicesOf(field), samples(fieldOf(s, name), 0)...) {
				others = append(others, with(fields, name, value))
			}
		}
		toggled := t.try(ctx, at, valuesPerTransition, others)
		if edited = edited || toggled; field.toggles && !toggled {
			t.giveUp(at.path.Key(name), "no valid way to add or remove it was found")
		}
	}
	return edited
}
