package schema

import (
	"errors"
	"fmt"
	"maps"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// Read returns an object stored at v as the API server serves it at v, less its resourceVersion,
// and how the two differ. It fails where the API server's read would. The argument is not changed.
func (v *Version) Read(stored map[string]any) (served map[string]any, effect Effect, err error) {
	s, err := v.compiled()
	if err != nil {
		return nil, Effect{}, err
	}
	served = runtime.DeepCopyJSON(stored)
	if err := v.coerce(s, served, true); err != nil {
		return nil, Effect{}, err
	}
	if v.governs(served) && (s.hasDefaults || s.reachesMetadata()) {
		defaulting.Default(served, s.structural)
		// The API server converts even to the same version, and so coerces what the defaults added.
		if s.reachesMetadata() {
			err = v.coerce(s, served, false)
		} else {
			err = s.coerceValue(served, s.structural, true, false)
		}
	}
	if err != nil {
		return nil, Effect{}, err
	}
	effect, err = EffectOf(stored, served)
	return served, effect, err
}

// Convert returns a result of v.Read as it is served at another version of the same CRD, and the paths
// that this prunes. No default of that version is applied, for the API server applies none.
func (v *Version) Convert(served map[string]any, to *Version) (converted map[string]any, pruned []fieldpath.Path, err error) {
	if v.crd.Webhook && to.Name != v.Name {
		return nil, nil, fault.Errorf("a view never calls a webhook: read it at "+v.Name+", or ask the API server",
			"%s is converted from %s to %s by a webhook", v.crd.Name, v.Name, to.Name)
	}
	s, err := to.compiled()
	if err != nil {
		return nil, nil, err
	}
	converted = runtime.DeepCopyJSON(served)
	if err := to.coerce(s, converted, false); err != nil {
		return nil, nil, err
	}
	effect, err := EffectOf(served, converted)
	converted["apiVersion"] = to.crd.Group + "/" + to.Name
	return converted, effect.Pruned, err
}

// ServeAt is Convert for a caller that needs no paths. Its result may share memory with served.
func (v *Version) ServeAt(served map[string]any, to *Version) (converted map[string]any, err error) {
	if v.crd.Webhook || !to.Keeps(v) {
		converted, _, err = v.Convert(served, to)
		return converted, err
	}
	converted = maps.Clone(served)
	converted["apiVersion"] = to.crd.Group + "/" + to.Name
	return converted, nil
}

// governs reports whether the schema applies: the API server passes an object of another kind through.
func (v *Version) governs(object map[string]any) bool {
	return object["kind"] == v.crd.Kind
}

// coerce follows the API server's unexported unstructuredSchemaCoercer. Only what comes straight
// from storage has bad metadata dropped and its generation repaired.
func (v *Version) coerce(s *compiled, object map[string]any, fromStorage bool) error {
	kind, _ := object["kind"].(string)
	apiVersion, _ := object["apiVersion"].(string)
	if kind == "" || apiVersion == "" {
		return errors.New("the object has no kind or no apiVersion")
	}
	meta, found, err := objectmeta.GetObjectMeta(object, fromStorage)
	if err != nil || !found {
		return errors.New("the object's metadata is missing or malformed")
	}
	if v.governs(object) {
		if err := s.coerceValue(object, s.structural, true, fromStorage); err != nil {
			return err
		}
		if fromStorage && meta.Generation == 0 {
			meta.Generation = 1
		}
	}
	object["kind"], object["apiVersion"] = kind, apiVersion
	return objectmeta.SetObjectMeta(object, meta)
}

// reachesMetadata reports whether the schema could change an object's own metadata, which is slow to coerce again.
func (s *compiled) reachesMetadata() bool {
	if s.structural == nil {
		return false
	}
	metadata := s.structural.Properties["metadata"]
	return len(metadata.Properties) > 0 || metadata.AdditionalProperties != nil || s.structural.AdditionalProperties != nil
}

// coerceValue prunes a value by its schema and cleans the metadata of resources embedded in it.
func (s *compiled) coerceValue(value any, schema *structuralschema.Structural, root, dropInvalid bool) error {
	if s.prunes {
		pruning.Prune(value, schema, root)
		defaulting.PruneNonNullableNullsWithoutDefaults(value, schema)
	}
	if err := objectmeta.Coerce(nil, value, schema, false, dropInvalid); err != nil {
		// Upstream's text quotes the value.
		return fmt.Errorf("an embedded resource is malformed at %s", err.Field)
	}
	return nil
}
