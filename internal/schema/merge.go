package schema

import (
	"maps"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

type internalCRD = apiextensions.CustomResourceDefinition

var crdTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfiguration.NewTypeConverter(scheme()) })

// crdFields is the API server's field manager for CRDs.
var crdFields = sync.OnceValues(func() (*managedfields.FieldManager, error) {
	status := fieldpath.NewSet(fieldpath.MakePathOrDie("status"))
	reset := fieldpath.NewExcludeFilterSetMap(map[fieldpath.APIVersion]*fieldpath.Set{crdV1: status, crdV1beta1: status})
	kind := apiextensionsv1.SchemeGroupVersion.WithKind(crdKind)
	return managedfields.NewDefaultFieldManager(crdTypes(), scheme(), scheme(), scheme(), kind, apiextensions.SchemeGroupVersion, "", reset)
})

// merger makes one applier's requests to bring a live CRD to a manifest.
type merger struct {
	Applier
	manifest *unstructured.Unstructured
	// writes has the CRD as each request leaves it for validation. It is empty if no request is sent.
	writes    []*internalCRD
	conflicts []string
}

func (m *merger) run(live *internalCRD) error {
	if m.ServerSide {
		return m.serverSide(live)
	}
	return m.clientSide(live)
}

// clientSide sends the strategic merge patch that both kubectl and Helm make from three states.
func (m *merger) clientSide(live *internalCRD) error {
	original := []byte(live.Annotations[lastApplied])
	if m.Helm != nil {
		original = m.Helm.Previous
	}
	modified, err := utiljson.Marshal(m.manifest.Object)
	if err != nil {
		return err
	}
	served, err := toV1(live)
	if err != nil {
		return err
	}
	current, err := utiljson.Marshal(served)
	if err != nil {
		return err
	}
	strategies, err := strategicpatch.NewPatchMetaFromStruct(served)
	if err != nil {
		return err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, strategies, true)
	if err != nil || string(patch) == "{}" {
		return err
	}
	patched, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, patch, strategies)
	if err != nil {
		return err
	}
	next, err := decodeDefinition(patched, false)
	m.writes = append(m.writes, next)
	return err
}

// serverSide goes on after a conflict, to show what forcing it would do.
func (m *merger) serverSide(live *internalCRD) error {
	if m.Helm != nil && m.Helm.WasClientSide {
		live = live.DeepCopy()
		if err := csaupgrade.UpgradeManagedFields(live, sets.New(m.Manager), m.Manager); err != nil {
			return err
		}
	}
	next, err := applyAs(live, m.manifest, m.Manager, false)
	if status, failed := err.(apierrors.APIStatus); failed && apierrors.IsConflict(err) {
		for _, cause := range status.Status().Details.Causes {
			m.conflicts = append(m.conflicts, cause.Field+": "+cause.Message)
		}
		next, err = applyAs(live, m.manifest, m.Manager, true)
	}
	if err != nil {
		return err
	}
	m.writes = append(m.writes, next)
	if m.Helm != nil {
		return nil
	}
	return m.adoptClientSide(next.DeepCopy())
}

// adoptClientSide follows kubectl: after its apply, it takes over the fields of whoever holds the last-applied copy, and applies again.
func (m *merger) adoptClientSide(live *internalCRD) (err error) {
	copyPath := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "annotations", lastApplied))
	earlier := sets.New[string]()
	for _, entry := range csaupgrade.FindFieldsOwners(live.ManagedFields, metav1.ManagedFieldsOperationUpdate, copyPath) {
		earlier.Insert(entry.Manager)
	}
	if len(earlier) == 0 {
		return nil
	}
	if text, kept := live.Annotations[lastApplied]; kept && m.Manager == kubectlManager {
		onlyCopy := &unstructured.Unstructured{}
		onlyCopy.SetGroupVersionKind(m.manifest.GroupVersionKind())
		onlyCopy.SetName(live.Name)
		onlyCopy.SetAnnotations(map[string]string{lastApplied: text})
		if live, err = applyAs(live, onlyCopy, "kubectl-last-applied", false); err != nil {
			return err
		}
	}
	if err := csaupgrade.UpgradeManagedFields(live, earlier, m.Manager); err != nil {
		return err
	}
	next, err := applyAs(live, m.manifest, m.Manager, true)
	m.writes = append(m.writes, next)
	return err
}

func applyAs(live *internalCRD, manifest *unstructured.Unstructured, manager string, force bool) (*internalCRD, error) {
	fields, err := crdFields()
	if err != nil {
		return nil, err
	}
	next, err := fields.Apply(live.DeepCopy(), manifest.DeepCopy(), manager, force)
	if err != nil {
		return nil, err
	}
	return next.(*internalCRD), nil
}

// asSent returns a manifest as the applier sends it.
func (a Applier) asSent(manifest map[string]any) (*unstructured.Unstructured, error) {
	sent := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(manifest)}
	// Clients drop the namespace that charts put on everything.
	sent.SetNamespace("")
	switch {
	case a.Helm != nil && a.Helm.Name != "":
		sent.SetLabels(with(sent.GetLabels(), map[string]string{helmManagedBy: "Helm"}))
		release := map[string]string{helmReleaseName: a.Helm.Name, helmReleaseNamespace: a.Helm.Namespace}
		sent.SetAnnotations(with(sent.GetAnnotations(), release))
	case a.Helm == nil && !a.ServerSide:
		return sent, recordLastApplied(sent)
	}
	return sent, nil
}

func with(pairs, more map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, pairs)
	maps.Copy(all, more)
	return all
}

// recordLastApplied adds the copy of the manifest that a client-side apply keeps, byte for byte as kubectl makes it.
func recordLastApplied(applied *unstructured.Unstructured) error {
	annotations := with(applied.GetAnnotations(), nil)
	delete(annotations, lastApplied)
	applied.SetAnnotations(annotations)
	encoded, err := runtime.Encode(unstructured.UnstructuredJSONScheme, applied)
	annotations[lastApplied] = string(encoded)
	applied.SetAnnotations(annotations)
	return err
}
