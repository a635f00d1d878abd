package schema

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

const (
	kubectlManager       = "kubectl"
	helmManagedBy        = "app.kubernetes.io/managed-by"
	helmReleaseName      = "meta.helm.sh/release-name"
	helmReleaseNamespace = "meta.helm.sh/release-namespace"
)

// Applier is a tool that applies a CRD, and its way of doing so.
type Applier struct {
	// Manager is its name in managedFields.
	Manager    string
	ServerSide bool
	// Helm is nil for any other tool. Helm alone does not force its conflicts.
	Helm *HelmUpgrade
}

// HelmUpgrade is what Helm knows of the release that it upgrades.
type HelmUpgrade struct {
	Namespace, Name string
	WasClientSide   bool
	// Previous is the CRD in the release's manifest, as JSON. It is nil if there is none.
	Previous []byte
}

// kubectl's two ways.
var (
	Kubectl           = Applier{Manager: "kubectl-client-side-apply"}
	KubectlServerSide = Applier{Manager: kubectlManager, ServerSide: true}
)

// Holders is what a CRD's metadata says of the tools that have applied it.
type Holders struct {
	// Release is the Helm release that the annotations name, as namespace/name, or "".
	Release string
	// Adoptable is set if Helm would take the CRD into that release.
	Adoptable bool
	// Kept is set if Helm would not delete the CRD.
	Kept bool
	// Helm is the field manager that set those annotations, or "". HelmServerSide says how.
	Helm           string
	HelmServerSide bool
	// ServerSide is the manager of the last server-side apply of the spec, or "".
	// It is "" too if kubectl has applied the versions client-side since.
	ServerSide string
}

// Holders reads the CRD's metadata. What cannot be read there names no holder.
func (c *CRD) Holders() (h Holders) {
	var stored struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	if json.Unmarshal(newOutline(c.stored).text, &stored, lenient) != nil {
		return h
	}
	meta := stored.Metadata
	if name := meta.Annotations[helmReleaseName]; name != "" {
		h.Release = meta.Annotations[helmReleaseNamespace] + "/" + name
		h.Adoptable = meta.Labels[helmManagedBy] == "Helm"
	}
	h.Kept = meta.Annotations["helm.sh/resource-policy"] == "keep"
	entries := slices.DeleteFunc(meta.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Subresource != "" })
	slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int { return timeOf(a).Compare(timeOf(b).Time) })
	for _, entry := range entries {
		fields, applied := fieldsOf(entry), entry.Operation == metav1.ManagedFieldsOperationApply
		if fields.Has(fieldpath.MakePathOrDie("metadata", "annotations", helmReleaseName)) {
			h.Helm, h.HelmServerSide = entry.Manager, applied
		}
		switch {
		case applied && fields.Has(fieldpath.MakePathOrDie("spec", "group")):
			h.ServerSide = entry.Manager
		case entry.Manager == Kubectl.Manager && fields.Has(fieldpath.MakePathOrDie("spec", "versions")):
			h.ServerSide = ""
		}
	}
	return h
}

func timeOf(entry metav1.ManagedFieldsEntry) metav1.Time {
	if entry.Time == nil {
		return metav1.Time{}
	}
	return *entry.Time
}

// fieldsOf returns what an entry holds. One that cannot be read holds nothing.
func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil || fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return fieldpath.NewSet()
	}
	return fields
}

// HeldField is a field of a CRD's spec that a manifest omits, and that stays because another manager holds it.
type HeldField struct{ Path, Manager string }

// heldFields compares the CRD after an apply with what the manifest alone would make.
func heldFields(alone, next *internalCRD, entries []metav1.ManagedFieldsEntry) (held []HeldField, err error) {
	var specs []*typed.TypedValue
	for _, crd := range []*internalCRD{alone, next} {
		// An apply replaces the versions whole, and they are nearly all of a CRD.
		brief := &internalCRD{Spec: crd.Spec}
		brief.Spec.Versions, brief.Spec.Version, brief.Spec.Validation = nil, "", nil
		served, err := toV1(brief)
		if err != nil {
			return nil, err
		}
		spec, err := crdTypes().ObjectToTyped(served, typed.AllowDuplicates)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	difference, err := specs[0].Compare(specs[1])
	if err != nil {
		return nil, err
	}
	stays := difference.Added.Union(difference.Modified).Leaves()
	for _, entry := range entries {
		for path := range fieldsOf(entry).Intersection(stays).All() {
			held = append(held, HeldField{path.String(), entry.Manager})
		}
	}
	slices.SortFunc(held, func(a, b HeldField) int { return strings.Compare(a.Path+a.Manager, b.Path+b.Manager) })
	return slices.Compact(held), nil
}
