package builtin

import (
	"cmp"
	"slices"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// oldestEmulated is as far back as upstream keeps every feature gate. An older release had gates
// that are gone, and our code sets their defaults without asking.
const oldestEmulated = catalog.Newest - 3

// Setting is how one API server is set up.
type Setting struct {
	// Releases are those that it may behave as.
	Releases catalog.Releases
	// FeatureGates are its --feature-gates.
	FeatureGates map[string]bool
}

// Defaults says which defaults a cluster's API servers add.
type Defaults struct {
	possible  []gates // each is different, and that of the newest release is first
	unreached bool    // a release is unknown, or our code cannot behave as it does
}

// NewDefaults takes a setting for each API server.
func NewDefaults(settings []Setting) *Defaults {
	d := &Defaults{}
	settings = slices.Clone(settings)
	slices.SortStableFunc(settings, func(a, b Setting) int { return cmp.Compare(b.Releases.To, a.Releases.To) })
	for _, s := range settings {
		d.unreached = d.unreached || s.Releases.From < oldestEmulated || s.Releases.To > catalog.Newest
		releases := cmp.Or(s.Releases.Described(), catalog.Only(catalog.Newest))
		for release := releases.To; release >= releases.From; release-- {
			if state := gatesOf(release, s.FeatureGates); !slices.Contains(d.possible, state) {
				d.possible = append(d.possible, state)
			}
		}
	}
	return d
}

// Certain reports whether it is known of every default whether the cluster adds it.
func (d *Defaults) Certain() bool { return d == nil || !d.unreached && len(d.possible) == 1 }

func (d *Defaults) shown() gates {
	if d == nil {
		return newestGates()
	}
	return d.possible[0]
}

// Uncertain returns the fields, at the stored version, that the cluster may default otherwise than this read did.
func (o *Object) Uncertain() (paths []fieldpath.Path, err error) {
	if o.defaults.Certain() {
		return nil, nil
	}
	if paths, err = o.disputed(); err != nil || !o.defaults.unreached {
		return paths, err
	}
	effect, err := o.Effect()
	for _, d := range effect.Defaulted {
		paths = append(paths, d.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

func (o *Object) markUncertain(defaults []schema.Default) error {
	if o.defaults.Certain() {
		return nil
	}
	disputed, err := o.disputed()
	for i, d := range defaults {
		overlaps := func(at fieldpath.Path) bool { return at.Within(d.Path) || d.Path.Within(at) }
		defaults[i].Uncertain = o.defaults.unreached || slices.ContainsFunc(disputed, overlaps)
	}
	return err
}

// disputed returns the fields on which the possible gates disagree.
func (o *Object) disputed() (paths []fieldpath.Path, err error) {
	if len(o.defaults.possible) == 1 {
		return nil, nil
	}
	defer survive(&err)
	shown := o.stored.DeepCopyObject()
	o.defaults.shown().setDefaults(shown)
	for _, state := range o.defaults.possible[1:] {
		other := o.stored.DeepCopyObject()
		state.setDefaults(other)
		difference, err := compare(other, shown)
		if err != nil {
			return nil, err
		}
		paths = append(paths, difference.Pruned...)
		for _, d := range difference.Defaulted {
			paths = append(paths, d.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
