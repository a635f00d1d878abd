package preflight

import (
	"context"
	"maps"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/cel"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// valuesPerTransition is more than one, since a rule may let a value change in one direction only.
const valuesPerTransition = 3

// transitions returns edits of each field, list and map under a new rule on changes (oldSelf), which no object
// at rest can show to be harmless. Where it can make up none for a rule, the verdict is not whole.
func (t *trial) transitions(ctx context.Context, v, baseline *schema.Version) (probes []probe) {
	if !t.root.anywhere(func(p *place) bool { return p.guarded }) {
		return nil
	}
	e, edited := t.editor(v), map[fieldpath.Path]bool{}
	// rules has the text of the rules at the guarded places from here up.
	var walk func(at leaf, rules string) bool
	walk = func(at leaf, rules string) (tried bool) {
		hasRule := at.place != nil && at.place.guarded
		if hasRule {
			rules += " " + ruleText(at.place.schema)
		}
		general := t.root.general(at.path)
		if rules != "" && at.path != "" && !edited[general] {
			for _, value := range slices.Concat(e.otherValues(ctx, at), e.toggled(ctx, at, rules)) {
				probes = append(probes, t.editProbe(v, baseline, at.path, map[string]any{"op": "replace", "value": value}))
				edited[general] = true
			}
		}
		tried = edited[general]
		for _, part := range e.parts(at) {
			tried = walk(part, rules) || tried
		}
		// An enum may leave no other value.
		if hasRule && !tried && at.place.choices == nil && at.path != "" && t.untried == "" {
			t.untried = "could not be tried against the new rule on changes of " + general.String() + ": no other valid value was found"
		}
		return tried
	}
	walk(leaf{value: e.view, place: t.root}, "")
	return probes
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

func ruleText(s *props) (text string) {
	if s != nil {
		for _, rule := range s.XValidations {
			text += rule.Rule + " "
		}
	}
	return text
}

// toggled returns an object with, or without, each field that the rules name: one may forbid only adding or removing it.
func (e editor) toggled(ctx context.Context, l leaf, rules string) (values []any) {
	fields, isObject := l.value.(map[string]any)
	if !isObject || l.place == nil || l.place.schema == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(l.place.schema.Properties)) {
		if escaped, _ := cel.Escape(name); !strings.Contains(rules, name) && (escaped == "" || !strings.Contains(rules, escaped)) {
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
