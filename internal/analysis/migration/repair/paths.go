package repair

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	place "github.com/etcdscope/etcdscope/internal/fieldpath"
)

// pathsOf copies each path, since a set uses one buffer for all. A loop over the set itself panics if it ends early.
func pathsOf(set *fieldpath.Set) (paths []fieldpath.Path) {
	for path := range set.All() {
		paths = append(paths, path.Copy())
	}
	return paths
}

func keep(paths []fieldpath.Path, wanted func(fieldpath.Path) bool) (kept []fieldpath.Path) {
	for _, path := range paths {
		if wanted(path) {
			kept = append(kept, path)
		}
	}
	return kept
}

func within(path, outer fieldpath.Path) bool {
	return len(path) >= len(outer) && path[:len(outer)].Equals(outer)
}

// valueAt follows a path of managedFields, which names a list's item by its key or its value.
func valueAt(object *unstructured.Unstructured, path fieldpath.Path) (at any, found bool) {
	at = object.Object
	for _, element := range path {
		if element.FieldName != nil {
			fields, _ := at.(map[string]any)
			if at, found = fields[*element.FieldName]; !found {
				return nil, false
			}
			continue
		}
		items, _ := at.([]any)
		index := slices.IndexFunc(items, func(item any) bool { return names(element, item) })
		if index < 0 {
			return nil, false
		}
		at = items[index]
	}
	return at, true
}

func names(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, isObject := item.(map[string]any)
	return isObject && element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}

// placeOf leaves out which item of a list is meant.
func placeOf(path fieldpath.Path) (at place.Path) {
	for _, element := range path {
		if element.FieldName != nil {
			at = at.Key(*element.FieldName)
		} else {
			at = at.Item(place.Any)
		}
	}
	return at
}

// fieldNames shows a path with none of the values in it.
func fieldNames(path fieldpath.Path) string { return placeOf(path).String() }
