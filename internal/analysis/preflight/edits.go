package preflight

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// editsPerViolation is more than one, since the nearest field may be one that cannot be edited even today.
const editsPerViolation = 3

// leaf is a value that a client could change.
type leaf struct {
	path  fieldpath.Path
	value any
	place *place
}

// editor finds edits of an object as one next version shows it.
type editor struct {
	version    *schema.Version
	view       map[string]any
	violations []schema.Violation
}

func (t *trial) editor(v *schema.Version) editor {
	return editor{v, t.next.views[v.Name].Object, t.violations[v.Name]}
}

// edits returns an edit of the spec and of the status, and of the fields beside each invalid one.
// The API server lets an invalid value stay, but checks the object or list around it once that changes.
func (t *trial) edits(ctx context.Context, v, baseline *schema.Version) (probes []probe) {
	e := t.editor(v)
	leaves := e.leaves(nil, leaf{value: e.view, place: t.root})
	leaves = slices.DeleteFunc(leaves, func(l leaf) bool { return t.nobodyEdits(l.place) && isGuarded(l.place) })
	taken := map[fieldpath.Path]bool{}
	take := func(l leaf) bool {
		if taken[l.path] {
			return true
		}
		value, found := e.otherValue(ctx, l)
		if taken[l.path] = found; found {
			probes = append(probes, t.editProbe(v, baseline, l.path, map[string]any{"op": "replace", "value": value}))
		}
		return found
	}
	takeNear := func(spot fieldpath.Path, count int) {
		for _, l := range nearest(leaves, spot) {
			if count > 0 && take(l) {
				count--
			}
		}
	}
	takeNear("/spec", 1)
	takeNear(fieldpath.Status, 1)
	seen := map[string]bool{}
	for _, violation := range e.violations {
		if kind := t.root.surroundings(violation.Path, e.view); !seen[kind] {
			seen[kind] = true
			takeNear(violation.Path, editsPerViolation)
			if last, found := e.otherItem(ctx, violation.Path); found {
				probes = append(probes, t.editProbe(v, baseline, last, map[string]any{"op": "remove"}))
			}
		}
	}
	return probes
}

// surroundings is equal for two invalid values at one general path, if their items have the same fields to edit.
func (p *place) surroundings(invalid fieldpath.Path, view map[string]any) string {
	var item leaf
	at := p
	for step, prefix := range invalid.Prefixes() {
		isItem := at == nil || step.IsItem || at.fields[step.Key] == nil
		if at = at.below(step); isItem {
			item = leaf{path: prefix, place: at}
		}
	}
	if item.path != "" {
		item.value, _ = item.path.In(view)
	}
	return string(p.general(invalid)) + item.place.declaredIn(item.value)
}

// declaredIn spells the fields that a value has, and the values that matter. Map keys and the lengths of lists stay out.
func (p *place) declaredIn(value any) string {
	if p != nil && p.exact {
		return fmt.Sprintf(":%#v", value)
	}
	parts := sets.New[string]()
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			inner := p.below(fieldpath.Step{Key: name})
			if p == nil || p.fields[name] == nil {
				name = ""
			}
			parts.Insert(name + inner.declaredIn(field))
		}
	case []any:
		for _, item := range value {
			parts.Insert(p.below(fieldpath.Step{IsItem: true}).declaredIn(item))
		}
	case nil:
		return "-"
	default:
		return ":"
	}
	return "{" + strings.Join(sets.List(parts), ",") + "}"
}

func (t *trial) editProbe(v, baseline *schema.Version, path fieldpath.Path, operation map[string]any) probe {
	operation["path"] = path.Pointer()
	request := sandbox.Request{Verb: sandbox.JSONPatch, Version: v.Name, Body: []any{operation}}
	if path.Within(fieldpath.Status) && subresourcesOf(baseline).Status != nil {
		request.Subresource = "status"
	}
	p := probe{kind: edit, what: "an edit of " + t.own(path).String(), edits: path, today: request, next: request}
	p.today.Version = baseline.Name
	if _, found := path.In(t.today.views[baseline.Name].Object); !found {
		p.edits, p.today = "", sandbox.Request{Verb: sandbox.Merge, Version: baseline.Name, Body: labelled()}
	}
	return p
}

// leaves returns the scalars. It leaves out what is invalid itself, since an edit can repair that.
func (e editor) leaves(found []leaf, at leaf) []leaf {
	switch at.value.(type) {
	case nil:
	case map[string]any, []any:
		for _, part := range e.parts(at) {
			found = e.leaves(found, part)
		}
	default:
		if !slices.ContainsFunc(e.violations, func(v schema.Violation) bool { return v.Path == at.path }) {
			found = append(found, at)
		}
	}
	return found
}

// parts returns the fields or items of a value, without those that say which one it is.
func (e editor) parts(at leaf) (parts []leaf) {
	add := func(step fieldpath.Step, value any) {
		parts = append(parts, leaf{at.path.Then(step), value, at.place.below(step)})
	}
	switch value := at.value.(type) {
	case map[string]any:
		keys := []string{"apiVersion", "kind", "metadata"}
		if at.path != "" {
			keys = e.version.ListKeys(at.path.Parent())
		}
		for _, name := range without(slices.Sorted(maps.Keys(value)), keys) {
			add(fieldpath.Step{Key: name}, value[name])
		}
	case []any:
		for i, item := range value {
			add(fieldpath.Step{IsItem: true, Index: i}, item)
		}
	}
	return parts
}

// nearest returns a few leaves around a spot, the nearest first.
func nearest(leaves []leaf, spot fieldpath.Path) (near []leaf) {
	const enough = 12
	for around, passed := spot, fieldpath.Path("/metadata"); ; around, passed = around.Parent(), around {
		for _, l := range leaves {
			if len(near) < enough && l.path.Within(around) && !l.path.Within(passed) {
				near = append(near, l)
			}
		}
		if around == "" {
			return near
		}
	}
}

// otherValue returns a value that breaks no rule which the object keeps. If the edit is refused, the value is not at fault.
func (e editor) otherValue(ctx context.Context, l leaf) (any, bool) {
	for _, value := range neighbours(l) {
		if e.fits(ctx, l, value) {
			return value, true
		}
	}
	return nil, false
}

func (e editor) fits(ctx context.Context, l leaf, value any) bool {
	edited := runtime.DeepCopyJSON(e.view)
	l.path.Set(edited, value)
	return !reflect.DeepEqual(value, l.value) && e.noWorse(ctx, edited)
}

// otherItem returns an item that could be taken out of a list in which an earlier one is invalid.
func (e editor) otherItem(ctx context.Context, invalid fieldpath.Path) (fieldpath.Path, bool) {
	for step, item := range invalid.Prefixes() {
		value, _ := item.Parent().In(e.view)
		list, _ := value.([]any)
		if last := len(list) - 1; step.IsItem && step.Index < last {
			edited := runtime.DeepCopyJSON(e.view)
			item.Parent().Set(edited, list[:last])
			return item.Parent().Item(last), e.noWorse(ctx, edited)
		}
	}
	return "", false
}

func (e editor) noWorse(ctx context.Context, edited map[string]any) bool {
	violations, err := validate(ctx, e.version, edited)
	return err == nil && len(without(violations, e.violations)) == 0
}

func neighbours(l leaf) (values []any) {
	const choicesTried = 4
	switch value := l.value.(type) {
	case bool:
		values = []any{!value}
	case int64:
		values = []any{value + 1, value - 1}
	case float64:
		values = []any{value + 1, value - 1}
	case string:
		stem := strings.ToValidUTF8(value[:max(len(value)-1, 0)], "")
		values = append([]any{stem + "a", stem + "1", stem + "2", "1" + value}, withOtherDigit(value)...)
	}
	if l.place == nil {
		return values
	}
	for _, choice := range l.place.choices[:min(len(l.place.choices), choicesTried)] {
		var value any
		if utiljson.Unmarshal(choice.Raw, &value) == nil {
			values = slices.Insert(values, 0, value)
		}
	}
	return values
}

// withOtherDigit keeps the form of a time, a quantity or an address.
func withOtherDigit(text string) (values []any) {
	const digits = "0123456789"
	for _, at := range []int{strings.LastIndexAny(text, digits), strings.IndexAny(text, digits)} {
		if at >= 0 {
			values = append(values, text[:at]+string(rune(text[at]^1))+text[at+1:])
		}
	}
	return values
}

// otherReplicas returns a count to scale to, or today's if the schema allows none beside it.
func (t *trial) otherReplicas(ctx context.Context, v *schema.Version) any {
	e, scale := t.editor(v), subresourcesOf(v).Scale
	if scale == nil {
		return 1
	}
	path := fieldpath.Path(strings.ReplaceAll(scale.SpecReplicasPath, ".", "/"))
	now, _ := path.In(e.view)
	if _, isCount := now.(int64); !isCount {
		return 1
	}
	if other, found := e.otherValue(ctx, leaf{path: path, value: now}); found && other != int64(-1) {
		return other
	}
	return now
}

func without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}
