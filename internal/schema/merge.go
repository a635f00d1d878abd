package schema

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const (
	lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	// applier is kubectl's field manager under --server-side.
	applier = "kubectl"
)

// afterApply returns the CRD that the API server would go on to validate. It changes applied's annotations.
func afterApply(current *CRD, applied *unstructured.Unstructured, serverSide bool) (map[string]any, error) {
	if err := recordLastApplied(applied, serverSide); err != nil {
		return nil, err
	}
	if current == nil {
		return applied.Object, nil
	}
	typed, err := current.V1()
	if err != nil {
		return nil, err
	}
	live, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, err
	}
	if applied.GetAPIVersion() != crdV1 {
		// The specs have different shapes, so only the metadata can be merged.
		live = map[string]any{"metadata": live["metadata"]}
	}
	if !serverSide {
		return merge(live, applied.Object, fieldsOf([]byte(typed.Annotations[lastApplied]), ""), nil), nil
	}
	// The API server refreshes an existing copy only if it fits, so it never counts against the limit.
	unstructured.RemoveNestedField(live, "metadata", "annotations", lastApplied)
	mine, others := owners(typed.ManagedFields)
	return merge(live, applied.Object, mine, others), nil
}

// recordLastApplied adds the copy of the manifest that a client-side apply keeps, byte for byte as kubectl makes it.
func recordLastApplied(applied *unstructured.Unstructured, serverSide bool) error {
	if serverSide {
		unstructured.RemoveNestedField(applied.Object, "metadata", "annotations", lastApplied)
		return nil
	}
	annotations := map[string]string{}
	maps.Copy(annotations, applied.GetAnnotations())
	delete(annotations, lastApplied)
	applied.SetAnnotations(annotations)
	encoded, err := runtime.Encode(unstructured.UnstructuredJSONScheme, applied)
	annotations[lastApplied] = string(encoded)
	applied.SetAnnotations(annotations)
	return err
}

// fields is a tree of field names.
type fields map[string]fields

// fieldsOf returns the tree of those names in a JSON object that start with prefix. Anything else has no fields.
func fieldsOf(data []byte, prefix string) fields {
	var object map[string]any
	if utiljson.Unmarshal(data, &object) != nil {
		return nil
	}
	return treeOf(object, prefix)
}

func treeOf(object map[string]any, prefix string) fields {
	tree := fields{}
	for name, value := range object {
		if name, ok := strings.CutPrefix(name, prefix); ok {
			inner, _ := value.(map[string]any)
			tree[name] = treeOf(inner, prefix)
		}
	}
	return tree
}

func (f fields) add(other fields) {
	for name, inner := range other {
		if f[name] == nil {
			f[name] = fields{}
		}
		f[name].add(inner)
	}
}

// owners divides managed fields into kubectl's and the rest. On a server-side apply, kubectl
// takes over what its client-side applies own, and knows them by their hold on the last-applied copy.
func owners(entries []metav1.ManagedFieldsEntry) (mine, others fields) {
	mine, others = fields{}, fields{}
	for _, entry := range entries {
		if entry.FieldsV1 == nil {
			continue
		}
		owned := fieldsOf(entry.FieldsV1.GetRawBytes(), "f:")
		serverSide := entry.Operation == metav1.ManagedFieldsOperationApply
		if serverSide && entry.Manager == applier || !serverSide && owned["metadata"]["annotations"][lastApplied] != nil {
			mine.add(owned)
		} else {
			others.add(owned)
		}
	}
	return mine, others
}

// merge lays applied over live. A field that applied omits stays, unless it is mine alone.
// Lists are replaced whole, as those in a CRD's spec are.
func merge(live, applied map[string]any, mine, others fields) map[string]any {
	merged := map[string]any{}
	for name, value := range live {
		if _, given := applied[name]; given || mine[name] != nil && others[name] == nil {
			continue
		}
		if object, ok := value.(map[string]any); ok {
			value = merge(object, nil, mine[name], others[name])
		}
		merged[name] = value
	}
	for name, value := range applied {
		before, wasObject := live[name].(map[string]any)
		if object, ok := value.(map[string]any); ok && wasObject {
			value = merge(before, object, mine[name], others[name])
		}
		merged[name] = value
	}
	return merged
}
