package undo

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// manager is an entry of managedFields.
type manager struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
}

func managersOf(object map[string]any) []manager {
	return parseManagers((&unstructured.Unstructured{Object: object}).GetManagedFields())
}

func parseManagers(entries []metav1.ManagedFieldsEntry) (managers []manager) {
	for _, entry := range entries {
		m := manager{entry, fieldpath.NewSet()}
		if entry.FieldsV1 != nil && m.fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
			m.fields = fieldpath.NewSet()
		}
		managers = append(managers, m)
	}
	return managers
}

// is reports whether two entries are one to the API server, which tells updates apart by their version too.
func (m manager) is(other manager) bool {
	return m.Manager == other.Manager && m.Operation == other.Operation && m.Subresource == other.Subresource &&
		(m.Operation == metav1.ManagedFieldsOperationApply || m.APIVersion == other.APIVersion)
}

func (m manager) owns(at path) bool {
	inner := m.fields
	for _, step := range at {
		inner = inner.WithPrefix(step)
	}
	return m.fields.Has(fieldpath.Path(at)) || !inner.Empty()
}

// ownersOf names the managers of a field, or of anything in it.
func ownersOf(managers []manager, at path) (names []string) {
	// A Secret's data may have been written as stringData, and is then owned under that name.
	written := at
	if len(at) > 0 && ptr.Deref(at[0].FieldName, "") == "data" {
		written = append(path{{FieldName: new("stringData")}}, at[1:]...)
	}
	for _, m := range managers {
		if m.owns(at) || m.owns(written) {
			names = append(names, m.Manager)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// wrote reports whether a manager wrote between two states. Times are whole seconds, so a changed field of its own counts too.
func wrote(name string, before, after map[string]any) bool {
	others := func(m manager) bool { return m.Manager != name || m.Subresource == "status" }
	was, is := slices.DeleteFunc(managersOf(before), others), slices.DeleteFunc(managersOf(after), others)
	isNew := func(m manager) bool {
		return !slices.ContainsFunc(was, func(old manager) bool { return old.is(m) && old.Time.Equal(m.Time) })
	}
	owns := func(c change) bool { return c.Bad.Set && !c.reordered && ownersOf(is, c.Path) != nil }
	return slices.ContainsFunc(is, isNew) || len(is) > 0 && slices.ContainsFunc(changesBetween(before, after), owns)
}

// giveBack hands the fields that the undo has written to the managers that had them.
// Otherwise the next sync would conflict with the undo.
func giveBack(live, good []manager) (entries []metav1.ManagedFieldsEntry, err error) {
	taken := fieldpath.NewSet()
	live = slices.DeleteFunc(live, func(m manager) bool {
		if m.Manager == Manager {
			taken = taken.Union(m.fields)
		}
		return m.Manager == Manager
	})
	for _, old := range good {
		old.fields = old.fields.Intersection(taken)
		if i := slices.IndexFunc(live, old.is); i >= 0 {
			live[i].fields = live[i].fields.Union(old.fields)
		} else if !old.fields.Empty() && old.Manager != Manager {
			live = append(live, old)
		}
	}
	for _, m := range live {
		fields, err := m.fields.ToJSON()
		if err != nil {
			return nil, err
		}
		m.FieldsV1 = metav1.NewFieldsV1(string(fields))
		entries = append(entries, m.ManagedFieldsEntry)
	}
	if entries == nil {
		return []metav1.ManagedFieldsEntry{{}}, nil // the API server ignores an empty list
	}
	return entries, nil
}
