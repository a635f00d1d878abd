package audit

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Paths are the places in an object that the rules on schemas are about. In a Profile, the key of
// a map stands for any key: otherwise objects with keys of their own could share no profile.
type Paths struct {
	Effect      schema.Effect
	Lost        []fieldpath.Path // what a rewrite would prune
	LostOnWrite []schema.Loss    // what a write through another served version would
	Violations  []schema.Violation
}

// anyKey returns the paths as a profile has them, and whether they differ from the exact ones.
func (p Paths) anyKey(version *schema.Version) (shared Paths, differs bool) {
	own := func(path *fieldpath.Path) *fieldpath.Path { return path }
	shared.Effect.Pruned = anyKey(version, p.Effect.Pruned, own, &differs)
	shared.Effect.Defaulted = anyKey(version, p.Effect.Defaulted, func(d *schema.Default) *fieldpath.Path { return &d.Path }, &differs)
	shared.Lost = anyKey(version, p.Lost, own, &differs)
	shared.LostOnWrite = anyKey(version, p.LostOnWrite, func(l *schema.Loss) *fieldpath.Path { return &l.Path }, &differs)
	shared.Violations = anyKey(version, p.Violations, func(v *schema.Violation) *fieldpath.Path { return &v.Path }, &differs)
	return shared, differs
}

// anyKey sorts the items by their new paths, and keeps one of those that have become equal.
func anyKey[T any](version *schema.Version, items []T, pathOf func(*T) *fieldpath.Path, differs *bool) []T {
	var shared []T
	for i := range items {
		exact := *pathOf(&items[i])
		if general := version.AnyKey(exact); general != exact {
			if shared == nil {
				shared = slices.Clone(items)
			}
			*pathOf(&shared[i]) = general.AnyItem()
		}
	}
	if shared == nil {
		return items
	}
	*differs = true
	slices.SortStableFunc(shared, func(a, b T) int { return cmp.Compare(*pathOf(&a), *pathOf(&b)) })
	return slices.CompactFunc(shared, func(a, b T) bool { return reflect.DeepEqual(a, b) })
}
