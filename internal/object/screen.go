package object

import (
	"errors"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
)

var errTypeDamaged = errors.New("the protobuf envelope, which has the apiVersion and kind, is damaged")

// Screen is the mask for code that reads many values and builds no object. If the value is secret,
// it takes out of its APIVersion, Kind, Err and Meta whatever damage may have moved there.
// Meta's Name, Namespace and UID stay as they are, to be compared; print those of the key.
func Screen(resource *cluster.Resource, value *decode.Value) {
	if !isSecret(resource, value) {
		return
	}
	if !value.TypeInPlace() {
		value.APIVersion, value.Kind, value.Err = "", "", errTypeDamaged
	}
	meta := &value.Meta
	for i, owner := range slices.Backward(meta.Owners) {
		if !isAPIVersion(owner.APIVersion) || !isKind(owner.Kind) {
			meta.Owners, meta.OwnerIDs = slices.Delete(meta.Owners, i, i+1), slices.Delete(meta.OwnerIDs, i, i+1)
		}
	}
	if len(meta.Finalizers) == 0 && len(meta.LargestAnnotation) == 0 {
		return
	}
	regular := value.Regular()
	for i, finalizer := range meta.Finalizers {
		if !regular || !isQualifiedName(string(finalizer)) {
			meta.Finalizers[i] = []byte(Hidden)
		}
	}
	if len(meta.LargestAnnotation) > 0 && (!regular || !isPrintable(string(meta.LargestAnnotation))) {
		meta.LargestAnnotation = []byte(Hidden)
	}
}

// Managers returns the entries of a value's managedFields, or none if it cannot be read. If the value
// is secret they are masked, except for fieldsV1: that is there to be looked into, and must not be shown.
func Managers(resource *cluster.Resource, value *decode.Value) (entries []map[string]any) {
	secret := isSecret(resource, value)
	if secret && !value.Regular() {
		return nil
	}
	items, _ := value.MetadataObject()["managedFields"].([]any)
	for _, item := range items {
		entry, ok := item.(map[string]any)
		if ok && secret {
			fields := entry["fieldsV1"]
			entry, _ = masker{}.record(entry, allowedInManager).(map[string]any)
			entry["fieldsV1"] = fields
		}
		entries = append(entries, entry)
	}
	return entries
}
