package audit

import (
	"cmp"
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
	general := func(exact fieldpath.Path) fieldpath.Path {
		path := version.AnyKey(exact)
		differs = differs || path != exact
		return path
	}
	shared.Effect.Pruned, shared.Lost = replaceEach(p.Effect.Pruned, general, cmp.Compare), replaceEach(p.Lost, general, cmp.Compare)
	shared.Effect.Defaulted = replaceEach(p.Effect.Defaulted,
		func(d schema.Default) schema.Default { return schema.Default{Path: general(d.Path), Value: d.Value} },
		func(a, b schema.Default) int { return cmp.Compare(a.Path, b.Path) })
	for _, loss := range p.LostOnWrite {
		general(loss.Path) // one that is left out below differs too
	}
	shared.LostOnWrite = replaceEach(p.lossesOnWrite(),
		func(l schema.Loss) schema.Loss { return schema.Loss{Version: l.Version, Path: general(l.Path)} },
		func(a, b schema.Loss) int {
			return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Path, b.Path))
		})
	shared.Violations = replaceEach(p.Violations,
		func(v schema.Violation) schema.Violation {
			return schema.Violation{Path: general(v.Path), Message: v.Message}
		},
		func(a, b schema.Violation) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
		})
	return shared, differs
}

// lossesOnWrite leaves out what the storage version lacks, which is lost through every version.
// It may lack only some keys of a map, so anyKey does this for maps while the keys are known.
func (p Paths) lossesOnWrite() []schema.Loss {
	return slices.DeleteFunc(slices.Clone(p.LostOnWrite), func(loss schema.Loss) bool {
		return slices.ContainsFunc(p.Lost, func(lost fieldpath.Path) bool { return loss.Path.Within(lost) && !lost.HasAny() })
	})
}

// replaceEach returns the replacements of the items, sorted and each once.
func replaceEach[T any](items []T, replace func(T) T, compare func(a, b T) int) []T {
	if len(items) == 0 {
		return nil
	}
	replaced := make([]T, len(items))
	for i, item := range items {
		replaced[i] = replace(item)
	}
	slices.SortFunc(replaced, compare)
	return slices.CompactFunc(replaced, func(a, b T) bool { return compare(a, b) == 0 })
}
