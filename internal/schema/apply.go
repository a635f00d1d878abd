package schema

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// AnnotationLimit is the most bytes that an object's annotations may hold, keys and values together.
	AnnotationLimit = apivalidation.TotalAnnotationSizeLimitB
	// requestLimit is the largest request that the API server reads.
	requestLimit = 3 << 20
	// refusalLimit keeps a refusal to a few lines: upstream may quote a whole rule or default.
	refusalLimit = 600
)

// Outcome is what an apply of one CRD would come to.
type Outcome struct {
	// Next is the CRD as it would be stored. It is set even if refused, unless the candidate cannot be decoded.
	Next *CRD
	// NoRequest is set where the applier finds nothing to change, and sends nothing.
	NoRequest bool
	// Refusals holds the API server's reasons, sorted, but for the size of annotations.
	Refusals []string
	// Conflicts are the fields that a server-side apply has to take from other managers, in the API server's words.
	Conflicts []string
	// Held are the fields that stay, though the candidate omits them. HeldRefused is set if they alone cause Refusals.
	Held        []HeldField
	HeldRefused bool
	// AnnotationBytes is the size of the annotations after the apply; TooLarge says that it passes AnnotationLimit.
	AnnotationBytes int
	TooLarge        bool
}

// Apply says what an applier would make of candidate and current, which is nil for a new CRD.
// An error means that it cannot be told.
func Apply(ctx context.Context, current *CRD, candidate map[string]any, by Applier) (o Outcome, err error) {
	sent, err := by.asSent(candidate)
	if err != nil {
		return o, err
	}
	alone, refusals := checkManifest(sent)
	o.Refusals = tidy(refusals)
	if alone == nil {
		return o, nil
	}
	if current == nil {
		return o, o.write(ctx, nil, alone, sent)
	}
	live, err := current.decode()
	if err != nil {
		return o, err
	}
	m := merger{Applier: by, manifest: sent}
	if len(o.Refusals) == 0 {
		err = m.run(live)
	}
	if apierrors.IsBadRequest(err) {
		o.Refusals = tidy([]string{err.Error()})
	} else if err != nil {
		return o, err
	}
	if len(o.Refusals) > 0 { // it is not merged, but can still show what it would do to objects
		return o, o.write(ctx, live, alone, sent)
	}
	o.Conflicts, o.NoRequest = tidy(m.conflicts), len(m.writes) == 0
	if o.NoRequest {
		// Callers change Next, so it is a copy.
		if o.Next, err = parse(current.stored); err != nil {
			return o, err
		}
	}
	next := live
	for _, written := range m.writes {
		if err := o.write(ctx, next, written, sent); err != nil {
			return o, err
		}
		next = written
		if len(o.Refusals) > 0 {
			break
		}
	}
	others := slices.DeleteFunc(slices.Clone(live.ManagedFields), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == by.Manager })
	o.Held, err = heldFields(alone, next, others)
	if err != nil || len(o.Held) == 0 || len(o.Refusals) == 0 {
		return o, err
	}
	var withoutHeld Outcome
	err = withoutHeld.write(ctx, live, alone, sent)
	o.HeldRefused = len(withoutHeld.Refusals) == 0
	return o, err
}

// write notes what the API server says to one request. old is nil for a new CRD.
func (o *Outcome) write(ctx context.Context, old, next *internalCRD, sent *unstructured.Unstructured) (err error) {
	for _, e := range admit(ctx, old, next) {
		if e.Field != "metadata.annotations" || e.Type != field.ErrorTypeTooLong {
			o.Refusals = append(o.Refusals, describeRefusal(e, sent))
		}
	}
	o.Refusals, o.AnnotationBytes = tidy(o.Refusals), 0
	for key, value := range next.Annotations {
		o.AnnotationBytes += len(key) + len(value)
	}
	o.TooLarge = o.AnnotationBytes > AnnotationLimit
	o.Next, err = asStored(next)
	return cmp.Or(err, ctx.Err())
}

// checkManifest returns what is refused before validation, and the CRD if it can be decoded.
func checkManifest(manifest *unstructured.Unstructured) (crd *internalCRD, refusals []string) {
	switch version := manifest.GetAPIVersion(); {
	case manifest.GetKind() != crdKind || version != crdV1 && version != crdV1beta1:
		return nil, []string{fmt.Sprintf("kind %q of apiVersion %q is not served: a CRD is a %s of %s", manifest.GetKind(), version, crdKind, crdV1)}
	case version == crdV1beta1:
		refusals = append(refusals, crdV1beta1+" is not served since Kubernetes 1.22: the manifest must be "+crdV1)
	}
	data, err := utiljson.Marshal(manifest.Object)
	if len(data) > requestLimit {
		return nil, append(refusals, fmt.Sprintf("the CRD has %d bytes, and a request may have %d", len(data), requestLimit))
	}
	if err == nil {
		crd, err = decodeDefinition(data, true)
	}
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		for _, unknown := range strict.Errors() {
			refusals = append(refusals, unknown.Error())
		}
	} else if err != nil {
		return nil, append(refusals, "cannot be decoded: "+err.Error())
	}
	return crd, refusals
}

// admit completes and validates next as upstream's registry strategy does.
// That package is not imported, for it brings the whole generic API server.
func admit(ctx context.Context, old, next *internalCRD) field.ErrorList {
	if old == nil {
		next.Status, next.Generation = apiextensions.CustomResourceDefinitionStatus{}, 1
		recordStorageVersion(next)
		return validation.ValidateCustomResourceDefinition(ctx, next)
	}
	// An update needs a resourceVersion, and none is stored.
	old.ResourceVersion, next.ResourceVersion, next.UID = "1", "1", cmp.Or(next.UID, old.UID)
	next.Status, next.Generation, next.CreationTimestamp = *old.Status.DeepCopy(), old.Generation, old.CreationTimestamp
	next.DeletionTimestamp, next.DeletionGracePeriodSeconds = old.DeletionTimestamp, old.DeletionGracePeriodSeconds
	if !equality.Semantic.DeepEqual(old.Spec, next.Spec) {
		next.Generation++
	}
	recordStorageVersion(next)
	return validation.ValidateCustomResourceDefinitionUpdate(ctx, next, old)
}

func recordStorageVersion(crd *apiextensions.CustomResourceDefinition) {
	if storage, err := apiextensions.GetCRDStorageVersion(crd); err == nil && !apiextensions.IsStoredVersion(crd, storage) {
		crd.Status.StoredVersions = append(crd.Status.StoredVersions, storage)
	}
}

func asStored(crd *apiextensions.CustomResourceDefinition) (*CRD, error) {
	stored := &apiextensionsv1beta1.CustomResourceDefinition{}
	if err := scheme().Convert(crd, stored, nil); err != nil {
		return nil, err
	}
	stored.APIVersion, stored.Kind, stored.ResourceVersion = crdV1beta1, crdKind, ""
	data, err := utiljson.Marshal(stored)
	if err != nil {
		return nil, err
	}
	return parse(data)
}

func describeRefusal(e *field.Error, applied *unstructured.Unstructured) string {
	shown := *e
	switch e.BadValue.(type) {
	case string, bool, int, int32, int64, float64:
	default:
		// It may be a whole schema.
		shown.BadValue = field.OmitValueType{}
	}
	spec, _ := applied.Object["spec"].(map[string]any)
	leftInPlace := e.Field == "spec.preserveUnknownFields" || e.Field == "spec.conversion.strategy" && strings.Contains(e.Detail, "preserveUnknownFields")
	if leftInPlace && spec["preserveUnknownFields"] == nil && applied.GetAPIVersion() == crdV1 {
		return shown.Error() + " (the stored CRD has preserveUnknownFields: true, which stays unless the manifest sets it to false)"
	}
	return shown.Error()
}

// tidy sorts the refusals and makes each one short line.
func tidy(refusals []string) []string {
	for i, refusal := range refusals {
		refusals[i] = strings.Join(strings.Fields(refusal), " ")
		if text := []rune(refusals[i]); len(text) > refusalLimit {
			refusals[i] = string(text[:refusalLimit]) + "…"
		}
	}
	slices.Sort(refusals)
	return slices.Compact(refusals)
}
