package object

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// ErrNeedsReveal is the refusal to export a hidden object.
var ErrNeedsReveal = fault.Errorf("add --reveal, and keep the output as you would the Secret",
	"it is not exported, because its values are hidden and masked data must never be applied")

// serverSet are the metadata fields that a create refuses or sets anew. An ownerReference would
// make the garbage collector delete the restored object, as its owner's UID is gone or new.
var serverSet = []string{
	"uid", "resourceVersion", "selfLink", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	"managedFields", "ownerReferences",
}

// Recreation is an object taken apart: what a create takes, and what can only be put back after it.
type Recreation struct {
	Manifest unstructured.Unstructured
	// Status is set where a create drops it and no controller of Kubernetes builds it again.
	Status map[string]any
	Owners []metav1.OwnerReference
	// Managers is the managedFields of an object that somebody applies on the server's side. Without
	// them, that tool's next change conflicts with whoever created the object again.
	Managers []any
	// Warnings say how the manifest differs from what was stored.
	Warnings []string

	source *Object
}

// Export returns the object as `kubectl create` takes it, with what the user should know.
func (o *Object) Export() (manifest map[string]any, warnings []string, err error) {
	r, err := o.Recreate()
	if err != nil {
		return nil, nil, err
	}
	return r.Manifest.Object, slices.Concat(r.Warnings, r.Hazards(), r.hazardsWithoutPlan()), nil
}

// Recreate takes the object apart, to be created again.
func (o *Object) Recreate() (*Recreation, error) {
	switch {
	case o.Err != nil:
		return nil, o.Err
	case o.Hidden():
		return nil, ErrNeedsReveal
	case o.Resource == nil || o.Resource.Internal:
		return nil, errors.New("it is no API object")
	}
	e := &export{Object: o}
	if o.Resource.Type == report.Custom {
		e.custom()
	}
	if e.gainedSecret {
		return nil, ErrNeedsReveal
	}
	if e.manifest.Object == nil {
		kept := withoutMetadata(o.stored, serverSet...)
		if o.Resource.Type == report.Builtin {
			delete(kept, "status")
		}
		e.manifest.Object = runtime.DeepCopyJSON(kept)
	}
	switch o.Resource.Type {
	case report.Custom:
	case report.Orphaned:
		e.warn("its CRD is gone, and must be created first")
	default:
		if err := e.builtin(); err != nil {
			return nil, err
		}
	}
	owners := (&unstructured.Unstructured{Object: o.stored}).GetOwnerReferences()
	r := &Recreation{Status: e.status, Owners: owners, Managers: e.appliers(), Warnings: e.warnings, source: o}
	for _, field := range serverSet {
		e.remove("metadata", field)
	}
	e.removeDeletionFinalizers()
	r.Manifest = e.manifest
	return r, nil
}

type export struct {
	*Object
	manifest unstructured.Unstructured
	status   map[string]any
	warnings []string

	gainedSecret bool
}

// appliers leaves out the entries at a version that is not served, since one that is gone makes every apply fail.
func (e *export) appliers() []any {
	list, _ := fieldpath.ManagedFields.In(e.stored)
	entries, _ := list.([]any)
	applied := false
	entries = slices.DeleteFunc(slices.Clone(entries), func(item any) bool {
		entry, _ := item.(map[string]any)
		apiVersion, _ := entry["apiVersion"].(string)
		drop := apiVersion != e.manifest.GetAPIVersion() && !e.serves(apiVersion) || entry["subresource"] == "status"
		applied = applied || !drop && entry["operation"] == string(metav1.ManagedFieldsOperationApply)
		return drop
	})
	if !applied {
		return nil
	}
	return runtime.DeepCopyJSONValue(entries).([]any)
}

// serves reports whether the resource has an apiVersion, in this cluster and in a newer one.
func (e *export) serves(apiVersion string) bool {
	if crd, err := e.Resource.CRD(); err == nil {
		return slices.ContainsFunc(crd.Versions, func(v *schema.Version) bool { return v.Served && e.Resource.Group+"/"+v.Name == apiVersion })
	}
	return slices.Contains(e.Resource.ServedAs, apiVersion) && slices.Contains(catalog.ServedAs(e.Resource.Kind, catalog.Newest), apiVersion)
}

// removeDeletionFinalizers drops the finalizers that only record how the old object was deleted.
func (e *export) removeDeletionFinalizers() {
	kept := slices.DeleteFunc(e.manifest.GetFinalizers(), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents || name == apiextensionsv1.CustomResourceCleanupFinalizer
	})
	if e.remove("metadata", "finalizers"); len(kept) > 0 {
		e.manifest.SetFinalizers(kept)
	}
}

func (e *export) warn(format string, args ...any) {
	e.warnings = append(e.warnings, fmt.Sprintf(format, args...))
}

func (e *export) remove(path ...string) { unstructured.RemoveNestedField(e.manifest.Object, path...) }

// custom exports what is served, because kubectl refuses the fields that a read prunes. It sets no manifest if it cannot.
func (e *export) custom() {
	crd, crdErr := e.Resource.CRD()
	stored, err := e.Version()
	if err != nil || crdErr != nil {
		e.warn("%v; create will fail until that is mended", err)
		return
	}
	to := stored
	if i := slices.IndexFunc(crd.Versions, func(v *schema.Version) bool { return v.Served && v.Storage }); !stored.Served && !crd.Webhook && i >= 0 {
		to = crd.Versions[i]
		e.warn("it is stored as %s, which is not served, and is converted to %s; check that no field is lost", stored.Name, to.Name)
	} else if !stored.Served {
		e.warn("it is stored as %s, which is not served; serve that version again to create it", stored.Name)
	}
	served, effect, err := e.readForExport(stored)
	e.gainedSecret = e.gainsSecret(served, effect)
	if err != nil {
		e.warn("%v", e.withoutQuotes(readFails, err))
		return
	}
	if to != stored {
		if served, err = stored.ServeAt(served, to); err != nil {
			e.warn("%v", err)
			return
		}
	}
	e.manifest.Object = served
	for _, path := range effect.Pruned {
		e.warn("%s is left out, because the schema lacks it", path)
	}
	// Without the status subresource, status is the user's data like any other.
	if definition, err := crd.Brief(); err == nil && slices.ContainsFunc(definition.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == to.Name && v.Subresources != nil && v.Subresources.Status != nil
	}) {
		e.status, _ = e.manifest.Object["status"].(map[string]any)
		e.remove("status")
	}
}

// readForExport leaves out the metadata that no manifest has, which is the slowest to read.
func (o *Object) readForExport(version *schema.Version) (map[string]any, schema.Effect, error) {
	return new(schema.Walker).Read(version, withoutMetadata(o.stored, serverSet...), o.body)
}

// WithoutManagers returns a shallow copy of an object that lacks its managedFields.
func WithoutManagers(object map[string]any) map[string]any {
	return withoutMetadata(object, "managedFields")
}

func withoutMetadata(object map[string]any, fields ...string) map[string]any {
	object = maps.Clone(object)
	if metadata, ok := object["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		for _, field := range fields {
			delete(metadata, field)
		}
		object["metadata"] = metadata
	}
	return object
}

func (e *export) builtin() error {
	if e.isBuiltin() {
		if err := e.toServedVersion(); err != nil {
			return err
		}
	}
	if keeps, _, _ := unstructured.NestedBool(e.manifest.Object, "spec", "preserveUnknownFields"); keeps && e.Resource.Name == cluster.CRDResource {
		e.warn("it has preserveUnknownFields, which a new CRD may not; give it a schema first")
	}
	e.remove("status")
	e.removeAssigned()
	return nil
}

// toServedVersion converts only where it must: a conversion adds defaults, and an older cluster refuses those that it does not know.
func (e *export) toServedVersion() error {
	today := catalog.ServedAs(e.Resource.Kind, catalog.Newest)
	both := slices.DeleteFunc(slices.Clone(e.Resource.ServedAs), func(apiVersion string) bool { return !slices.Contains(today, apiVersion) })
	if slices.Contains(both, e.APIVersion) {
		return nil
	}
	to := cmp.Or(append(both, today...)...)
	read, err := e.builtinObject()
	switch {
	case to == "":
		e.warn("Kubernetes %s no longer has this kind", catalog.Newest)
		return nil
	case errors.Is(err, ErrNoSchema):
		e.warn("Kubernetes %s cannot read %s, so it is not converted; write it again as %s by hand", catalog.Newest, e.APIVersion, to)
		return nil
	case err != nil:
		return err
	case len(both) == 0 && len(e.Resource.ServedAs) > 0:
		e.warn("it is converted to %s, which this cluster (%s) does not serve yet; --view stored has it as it was", to, e.Resource.Release.Releases)
	}
	e.manifest.Object, err = read.Served(to)
	return err
}

// removeAssigned drops what the cluster allocated to the old object, and a create would trip on.
func (e *export) removeAssigned() {
	switch e.Resource.Name {
	case "services":
		if ip, _, _ := unstructured.NestedString(e.manifest.Object, "spec", "clusterIP"); ip != corev1.ClusterIPNone && !e.userSet("spec", "clusterIP") {
			e.remove("spec", "clusterIP")
			e.remove("spec", "clusterIPs")
		}
	case "jobs.batch":
		if manual, _, _ := unstructured.NestedBool(e.manifest.Object, "spec", "manualSelector"); !manual {
			e.remove("spec", "selector")
			for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
				e.remove("metadata", "labels", label)
				e.remove("spec", "template", "metadata", "labels", label)
			}
		}
	case "pods":
		e.remove("spec", "ephemeralContainers")
		if !e.userSet("spec", "nodeName") {
			e.remove("spec", "nodeName") // or it waits for a node that may be gone
		}
	case "persistentvolumes":
		e.remove("spec", "claimRef", "uid")
		e.remove("spec", "claimRef", "resourceVersion")
	case "persistentvolumeclaims":
		e.remove("metadata", "annotations", "pv.kubernetes.io/bind-completed")
		e.remove("metadata", "annotations", "pv.kubernetes.io/bound-by-controller")
	case "secrets":
		e.remove("metadata", "annotations", "kubernetes.io/service-account.uid")
		// The token names the old ServiceAccount's UID, and the controller fills in only what is absent.
		if e.manifest.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			e.remove("data", corev1.ServiceAccountTokenKey)
		}
	}
}

// userSet tells a field that a client chose from one that the cluster assigned, which has no manager.
func (o *Object) userSet(parent, field string) bool {
	entries, _, _ := unstructured.NestedSlice(o.stored, "metadata", "managedFields")
	return slices.ContainsFunc(entries, func(item any) bool {
		entry, _ := item.(map[string]any)
		_, found, _ := unstructured.NestedFieldNoCopy(entry, "fieldsV1", "f:"+parent, "f:"+field)
		return found
	})
}
