package schema

import (
	"slices"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// Loss is a stored field that a write through one version would erase.
type Loss struct {
	Version string
	Path    fieldpath.Path
}

// LostOnWrite returns the fields, in an object stored at v, that readers of v see and that another served version
// lacks. The API server prunes the old object by the version of the request, so any write through it erases them.
// It is nil where a webhook converts.
func (w *Walker) LostOnWrite(v *Version, body []byte) (losses []Loss, err error) {
	for _, through := range v.narrower() {
		paths, err := w.lostThrough(v, through, body)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			losses = append(losses, Loss{through.Name, path})
		}
	}
	return losses, nil
}

// findNarrower returns the served versions that may lack a field of v. Most CRDs have none, and their objects are not walked again.
func (v *Version) findNarrower() []*Version {
	return slices.DeleteFunc(slices.Clone(v.crd.Versions), func(other *Version) bool {
		return other == v || !other.Served || v.crd.Webhook || other.schema() == v.schema() || other.Keeps(v)
	})
}

// Keeps reports whether v is sure to have every field of another version.
func (v *Version) Keeps(other *Version) bool {
	to, errTo := v.compiled()
	from, errFrom := other.compiled()
	return errFrom == nil && errTo == nil && to.root.keeps(from.root)
}

// keeps reports whether n is sure to keep all that other does. Nil keeps nothing.
func (n *node) keeps(other *node) bool {
	switch {
	case other == nil || n == other || n == keepsAll:
		return true
	case n == nil || other == keepsAll || n.dropsNull && !other.dropsNull || n.embedded() != other.embedded():
		return false
	case n.fillsNull() && other.nullable:
		return false
	case other == keepsNoField:
		return true
	case n.items != nil && other.items != nil && n.items.fillsNull() && !other.items.fillsNull():
		return false // no null is dropped from a list
	}
	for _, names := range []map[string]*node{other.fields, n.fields} {
		for name := range names {
			if !n.field([]byte(name)).keeps(other.field([]byte(name))) {
				return false
			}
		}
	}
	return n.others.keeps(other.others) && n.items.keeps(other.items)
}
