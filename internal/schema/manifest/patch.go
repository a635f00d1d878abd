package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// operationsField holds a JSON Patch, which is a list, in a Document.
const operationsField = "$operations"

// maxPatchedBytes is what the API server takes in one request, and lets a JSON Patch copy.
const maxPatchedBytes = 3 << 20

var (
	errNeedsKustomize  = errors.New("only kustomize can apply the patch")
	errPatchedTooLarge = fmt.Errorf("it grows past the limit of %d MiB", maxPatchedBytes>>20)
)

// Each copy can double a document, and the library has only this global way to bound that.
func init() { jsonpatch.AccumulatedCopySizeLimit = maxPatchedBytes }

// patchEntry is one of a kustomization's patches, in a file or in place.
type patchEntry struct {
	Path, Patch string
	Target      *target
}

// target chooses what a patch applies to. Its names are regular expressions.
type target struct {
	Group, Version, Kind, Name, Namespace string
	LabelSelector, AnnotationSelector     string
}

// noNamespace is what kustomize matches a target's namespace with, for a kind that has none.
const noNamespace = "_non_namespaceable_"

func (t *target) matches(crd Document) bool {
	kind := (&unstructured.Unstructured{Object: crd.Object}).GroupVersionKind()
	for _, pair := range [][2]string{
		{t.Group, kind.Group}, {t.Version, kind.Version}, {t.Kind, kind.Kind}, {t.Name, crd.Name()}, {t.Namespace, noNamespace},
	} {
		// Kustomize refuses a bad expression, so that nothing would be applied at all.
		if matched, _ := regexp.MatchString("^(?:"+pair[0]+")$", pair[1]); pair[0] != "" && !matched {
			return false
		}
	}
	return true
}

// anyDocument picks a patch or a kustomization.
func anyDocument(value any) ([]map[string]any, error) {
	switch value := value.(type) {
	case map[string]any:
		return []map[string]any{value}, nil
	case []any:
		return []map[string]any{{operationsField: value}}, nil
	}
	return nil, errors.New("plain text, where a map or a list is needed")
}

// patch applies one entry. With errNeedsKustomize, the CRDs are still returned.
func (k *kustomization) patch(entry patchEntry, crds []Document) (_ []Document, err error) {
	if len(crds) == 0 {
		return nil, nil
	}
	name, text := k.file, []byte(entry.Patch)
	if entry.Path != "" {
		name = k.path(entry.Path)
		if text, err = readFile(name); err != nil {
			return nil, err
		}
	}
	patches, err := parse(name, text, anyDocument)
	if err != nil {
		return nil, err
	}
	for _, patch := range patches {
		patched, err := applyToAll(patch, entry.Target, crds)
		if err != nil {
			return crds, err
		}
		crds = patched
	}
	return crds, nil
}

func applyToAll(patch Document, chosen *target, crds []Document) (patched []Document, err error) {
	for _, crd := range crds {
		switch {
		case chosen == nil && (patch.Object["kind"] != crdKind || patch.Name() != crd.Name()), chosen != nil && !chosen.matches(crd):
		case chosen != nil && chosen.LabelSelector+chosen.AnnotationSelector != "":
			return nil, errNeedsKustomize
		case patch.Object["$patch"] == "delete":
			continue
		default:
			object, err := apply(patch.Object, crd.Object)
			if err != nil {
				return nil, fault.Errorf(kustomizeHint, "%s: the patch does not apply to CRD %s: %w", patch.File, crd.Name(), err)
			}
			crd.Object = object
		}
		patched = append(patched, crd)
	}
	return patched, nil
}

func apply(patch, crd map[string]any) (patched map[string]any, err error) {
	data, err := utiljson.Marshal(crd)
	if err != nil {
		return nil, err
	}
	before := len(data)
	if operations, isList := patch[operationsField]; isList {
		data, err = applyOperations(operations, data)
	} else {
		data, err = applyMerge(patch, data)
	}
	if _, copied := errors.AsType[*jsonpatch.AccumulatedCopySizeError](err); copied || len(data) > max(before, maxPatchedBytes) {
		return nil, errPatchedTooLarge
	}
	if err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(data, &patched)
	return patched, err
}

func applyOperations(operations any, crd []byte) ([]byte, error) {
	text, err := utiljson.Marshal(operations)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(text)
	if err != nil {
		return nil, err
	}
	return patch.Apply(crd)
}

// applyMerge applies a strategic merge patch. No list in a CRD's spec has a merge key, so that is a merge patch.
func applyMerge(patch map[string]any, crd []byte) ([]byte, error) {
	patch = runtime.DeepCopyJSON(patch)
	delete(patch, "apiVersion")
	delete(patch, "kind")
	unstructured.RemoveNestedField(patch, "metadata", "name")
	text, err := utiljson.Marshal(patch)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(text, []byte(`"$patch"`)) {
		return nil, errNeedsKustomize
	}
	return jsonpatch.MergePatch(crd, text)
}
