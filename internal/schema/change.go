package schema

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// Change is the step from one release of a CRD to the next. It is safe for concurrent use.
type Change struct {
	now, next *CRD
}

// NewChange compares two releases. now is nil where the objects have no CRD today.
func NewChange(now, next *CRD) Change { return Change{now, next} }

// Shift is what a Change does to an object, beyond what an audit under the next CRD newly finds. Each list is sorted.
type Shift struct {
	Retyped  []Retyped
	Defaults []DefaultChange
	// Lost has the stored fields that readers see today, and that the migration which the Change
	// calls for would destroy. It is nil where a webhook converts.
	Lost []fieldpath.Path
}

// Retyped is a stored value that a version would serve though its schema gives the field another type.
// Typed clients then cannot decode the object or a list with it, and server-side apply fails.
type Retyped struct {
	Path            fieldpath.Path
	Version         string
	Holds, Declared string
}

// DefaultChange is a field that readers see only by default, and would see otherwise.
type DefaultChange struct {
	Path fieldpath.Path
	// New is nil where the field would be gone. Both come from the CRDs, never from an object.
	Old, New jsontext.Value
}

// Matters reports whether Of can find anything.
func (c Change) Matters() bool {
	return c.now == nil || c.now.Webhook != c.next.Webhook || len(c.now.Versions) != len(c.next.Versions) || slices.ContainsFunc(c.next.Versions, func(next *Version) bool {
		now := c.now.Version(next.Name)
		if now == nil || now.Served != next.Served || now.Storage != next.Storage {
			return true
		}
		before, _ := now.compiled()
		after, _ := next.compiled()
		return before == nil || after == nil || before.prunes != after.prunes || !reflect.DeepEqual(before.structural, after.structural)
	})
}

// Of returns the shift of an object that is stored at a version.
func (c Change) Of(version string, stored map[string]any) (shift Shift, err error) {
	var now *Version
	if c.now != nil {
		now = c.now.Version(version)
	}
	next := c.next.Version(version)
	if next != nil {
		if shift.Retyped, err = next.mistyped(stored); err != nil {
			return Shift{}, err
		}
	}
	if now == nil {
		return shift, nil
	}
	before, effect, err := now.Read(stored)
	if err != nil {
		return shift, nil //nolint:nilerr // readers see nothing of it today, and the audit says so
	}
	if len(shift.Retyped) > 0 {
		already, _ := now.mistyped(stored) // after an error nothing counts as known, which is the safe side
		shift.Retyped = slices.DeleteFunc(shift.Retyped, func(r Retyped) bool { return slices.Contains(already, r) })
	}
	if shift.Lost, err = c.lostByMigration(now, before, effect); err != nil || next == nil || len(effect.Defaulted) == 0 {
		return shift, err
	}
	after, err := next.seen(stored)
	if err == nil && !now.Served {
		before, err = now.seen(stored)
	}
	for _, d := range effect.Defaulted {
		if _, shown := d.Path.In(before); !shown {
			continue
		}
		// Where the parent is pruned, stored data goes, which is worse and is told as such.
		if _, kept := d.Path.Parent().In(after); kept && err == nil {
			shift.Defaults = append(shift.Defaults, changedDefaults(d.Path, before, after)...)
		}
	}
	slices.SortFunc(shift.Defaults, func(a, b DefaultChange) int { return cmp.Compare(a.Path, b.Path) })
	return shift, err
}

// seen returns an object stored at v as readers get it: at v, or at the version that stands in where v is not served.
func (v *Version) seen(stored map[string]any) (map[string]any, error) {
	served, _, err := v.Read(stored)
	if through := v.crd.Version(v.crd.PreferredVersion()); err == nil && !v.Served && !v.crd.Webhook && through != nil {
		served, _, err = v.Convert(served, through)
	}
	return served, err
}

// lostByMigration takes an object as it is served at its stored version today.
func (c Change) lostByMigration(from *Version, served map[string]any, effect Effect) (lost []fieldpath.Path, err error) {
	today, target := c.now.Version(c.now.StorageVersion), c.next.Version(c.next.StorageVersion)
	removed := c.next.Version(from.Name) == nil
	if c.now.Webhook || !removed && (today.Name == target.Name || from.Name == target.Name || c.next.Webhook) {
		return nil, nil
	}
	_, lostToday, err := from.Convert(served, today)
	if err != nil {
		return nil, err
	}
	if removed {
		// The objects must move first, under today's CRD or one in between.
		lost = lostToday
	}
	if !c.next.Webhook {
		_, lostNext, err := from.Convert(served, target)
		if err != nil {
			return nil, err
		}
		for _, path := range lostNext {
			if removed || slices.Contains(lostToday, path) {
				lost = append(lost, path)
			}
		}
	}
	slices.Sort(lost)
	return slices.DeleteFunc(slices.Compact(lost), effect.IsDefaulted), nil
}

// InvalidOnceMigrated returns how an object would fail the next storage version's schema, where it does
// not fail today's. It is nil where a webhook converts, and for an object that needs no migration.
func (c Change) InvalidOnceMigrated(ctx context.Context, version string, stored map[string]any) ([]Violation, error) {
	if c.next.Webhook || version == c.next.StorageVersion {
		return nil, nil
	}
	violations, err := c.next.validateMigrated(ctx, version, stored)
	if err != nil || len(violations) == 0 || c.now == nil || c.now.Webhook {
		return violations, err
	}
	already, _ := c.now.validateMigrated(ctx, version, stored) // after an error nothing counts as known, which is the safe side
	return slices.DeleteFunc(violations, func(v Violation) bool { return slices.Contains(already, v) }), nil
}

func (c *CRD) validateMigrated(ctx context.Context, version string, stored map[string]any) ([]Violation, error) {
	from, to := c.Version(version), c.Version(c.StorageVersion)
	if from == nil {
		return nil, nil
	}
	object, _, err := from.Read(stored)
	if err == nil {
		object, _, err = from.Convert(object, to)
	}
	if err == nil {
		object, _, err = to.Read(object)
	}
	if err != nil {
		return nil, err
	}
	return to.Validate(ctx, object)
}

// IsDefaulted reports whether readers see a path only by default.
func (e Effect) IsDefaulted(path fieldpath.Path) bool {
	return slices.ContainsFunc(e.Defaulted, func(d Default) bool { return path.Within(d.Path) })
}

// changedDefaults goes down into a default that is an object, to name the fields that differ.
func changedDefaults(path fieldpath.Path, before, after map[string]any) (changes []DefaultChange) {
	old, _ := path.In(before)
	now, found := path.In(after)
	fields, wasObject := old.(map[string]any)
	if _, isObject := now.(map[string]any); wasObject && isObject {
		for name := range fields {
			changes = append(changes, changedDefaults(path.Key(name), before, after)...)
		}
		return changes
	}
	// Both were decoded from a CRD's JSON, so they encode.
	change := DefaultChange{Path: path}
	if change.Old, _ = canonical(old); found {
		change.New, _ = canonical(now)
	}
	if slices.Equal(change.Old, change.New) {
		return nil
	}
	return []DefaultChange{change}
}

// mistyped checks an object stored at v against each version that gets its values unconverted.
func (v *Version) mistyped(stored map[string]any) (found []Retyped, err error) {
	for _, reader := range v.crd.Versions {
		if reader != v && (v.crd.Webhook || !reader.Served && !reader.Storage) {
			continue
		}
		s, err := reader.compiled()
		if err != nil {
			return nil, err
		}
		s.root.checkTypes("", stored, func(r Retyped) {
			// What the stored version prunes reaches no reader.
			if v.Defines(r.Path) {
				r.Version = reader.Name
				found = append(found, r)
			}
		})
	}
	slices.SortStableFunc(found, func(a, b Retyped) int { return cmp.Compare(a.Path, b.Path) })
	return found, nil
}

func (n *node) checkTypes(path fieldpath.Path, value any, report func(Retyped)) {
	if n == nil || n.schema == nil || value == nil {
		return
	}
	holds, declared := typeOf(value), n.schema.Type
	fits := declared == "" || holds == declared || holds == "integer" && declared == "number"
	if n.schema.XIntOrString {
		declared, fits = "integer or string", holds == "integer" || holds == "string"
	}
	if !fits {
		report(Retyped{Path: path, Holds: holds, Declared: declared})
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if resource := path == "" || n.embedded(); !resource || !identifies(name) {
				n.field([]byte(name)).checkTypes(path.Key(name), field, report)
			}
		}
	case []any:
		for i, item := range value {
			n.items.checkTypes(path.Item(i), item, report)
		}
	}
}

// typeOf names a value's type as OpenAPI does.
func typeOf(value any) string {
	switch value := value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case float64:
		if value != math.Trunc(value) {
			return "number"
		}
	}
	return "integer"
}
