package compare

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// suspectResets marks each stored value that gave way to a default of the new version, in its own
// place or in the one that it should have moved to. That is how a value looks that a webhook dropped.
func (w *worker) suspectResets(deltas []delta, before, after side) error {
	if w.conversion.to == nil || w.conversion.unread != "" {
		return nil
	}
	if w.masking.of(before, after) == object.Public {
		w.markResets(deltas, after)
		return nil
	}
	// A stand-in equals no default, so the real values are judged. Only the verdicts leave here.
	open := worker{differ: differ{listKeys: w.conversion.listKeys}, conversion: w.conversion}
	unmasked, _, err := open.objectDeltas(before, after, object.Public)
	open.judge(unmasked, true)
	open.markResets(unmasked, after)
	suspect := map[fieldpath.Path]bool{}
	for _, d := range unmasked {
		// What is masked as a whole has one delta, further out.
		for path := fieldpath.Path(d.path); d.effect == report.FieldSuspect && path != ""; path = path.Parent() {
			suspect[path] = true
		}
	}
	for i, d := range deltas {
		if suspect[fieldpath.Path(d.path)] && d.effect != report.FieldLost {
			deltas[i].effect = report.FieldSuspect
		}
	}
	return err
}

func (w *worker) markResets(deltas []delta, after side) {
	to := w.conversion.to
	var arrived *arrivals
	for i, d := range deltas {
		path, reset := fieldpath.Path(d.path), false
		switch {
		case path.Within(fieldpath.Metadata) || path.Within(fieldpath.Status) || isNull(d.old):
		case d.effect == report.FieldChanged:
			reset = w.conversion.webhook && isZero(d.new) && !isZero(d.old) ||
				slices.ContainsFunc(to.Defaults(path), func(value jsontext.Value) bool { return !after.addsOtherThan(d, value) })
		case d.effect == report.FieldUnmapped:
			if arrived == nil {
				arrived = w.arrivals(deltas, after)
			}
			eachLeaf(path, d.old, func(path fieldpath.Path, value jsontext.Value) { reset = reset || arrived.replaces(path, value) })
		}
		if reset {
			deltas[i].effect = report.FieldSuspect
		}
	}
}

// arrivals is what is new in a migrated object.
type arrivals struct {
	values map[string]bool
	// defaultNames has the names of the new fields that hold their default, and defaultNumbers the parents of such numbers.
	defaultNames   map[fieldpath.Step]bool
	defaultNumbers map[fieldpath.Path]bool
}

func (w *worker) arrivals(deltas []delta, after side) *arrivals {
	a := &arrivals{map[string]bool{}, map[fieldpath.Step]bool{}, map[fieldpath.Path]bool{}}
	add := func(path fieldpath.Path, value jsontext.Value) {
		a.values[unquoted(value)] = true
		if slices.ContainsFunc(w.conversion.to.Defaults(path), func(d jsontext.Value) bool { return bytes.Equal(d, value) }) {
			a.defaultNames[path.Last()] = true
			a.defaultNumbers[path.Parent()] = a.defaultNumbers[path.Parent()] || isNumber(value)
		}
	}
	for _, d := range deltas {
		eachLeaf(fieldpath.Path(d.path), d.new, add)
	}
	for _, d := range w.defaults(w.conversion.to, after) {
		eachLeaf(d.Path, d.Value, add)
	}
	return a
}

// replaces reports whether a value that has no place any more turns up nowhere, while its likely
// new place has a default: a field of the same name, or a number beside a number.
func (a *arrivals) replaces(path fieldpath.Path, value jsontext.Value) bool {
	return !a.values[unquoted(value)] && (a.defaultNames[path.Last()] || isNumber(value) && a.defaultNumbers[path.Parent()])
}

// eachLeaf visits the values inside nested objects. A list is one value.
func eachLeaf(path fieldpath.Path, value jsontext.Value, visit func(fieldpath.Path, jsontext.Value)) {
	switch {
	case len(value) == 0 || isNull(value):
	case value[0] != '{':
		visit(path, value)
	default:
		for _, field := range appendChildren(nil, value) {
			eachLeaf(path.Key(string(field.name)), field.value, visit)
		}
	}
}

// isZero reports whether a value is what a webhook in Go gives a field that it did not copy.
func isZero(value jsontext.Value) bool {
	return slices.Contains([]string{"0", `""`, "false", "null"}, string(value))
}

func isNumber(value jsontext.Value) bool { return value.Kind() == '0' }

func unquoted(value []byte) string { return string(bytes.Trim(value, `"`)) }
