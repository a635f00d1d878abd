package compare

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// withDefaults tells of each field that readers saw by default before a migration, and that now has
// another value, stored or defaulted. The stored bytes alone would call it new, or show nothing.
func (w *worker) withDefaults(deltas []delta, before, after side) []delta {
	old := w.defaults(w.conversion.from, before)
	if old == nil {
		return deltas
	}
	now := w.defaults(w.conversion.to, after)
	positions := make(map[fieldpath.Path]int, len(deltas))
	for i, d := range slices.Backward(deltas) {
		positions[fieldpath.Path(d.path)] = i
	}
	for _, was := range old {
		stored, isStored := positions[was.Path]
		defaulted, isDefaulted := slices.BinarySearchFunc(now, was.Path, func(d schema.Default, path fieldpath.Path) int { return cmp.Compare(d.Path, path) })
		switch {
		case isStored:
			if d := &deltas[stored]; d.effect == report.FieldAdded && after.addsOtherThan(*d, was.Value) {
				d.effect, d.old = report.FieldChanged, w.shown(was.Value)
			}
		case isDefaulted && !bytes.Equal(was.Value, now[defaulted].Value):
			deltas = append(deltas, delta{path: []byte(was.Path), effect: report.FieldChanged, old: w.shown(was.Value), new: w.shown(now[defaulted].Value)})
		}
	}
	return deltas
}

func (w *worker) shown(defaultValue []byte) []byte {
	if w.masking.reveal {
		return defaultValue
	}
	return object.MaskDefault(defaultValue)
}

func (w *worker) defaults(version *schema.Version, s side) []schema.Default {
	if version == nil {
		return nil
	}
	effect, _ := w.walker.Effect(version, s.Body()) // a read that fails shows readers nothing
	return effect.Defaulted
}
