package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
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

// Outcome is what kubectl apply of one CRD would come to.
type Outcome struct {
	// Next is the CRD as it would be stored. It is set even if refused, unless the candidate cannot be decoded.
	Next *CRD
	// Refusals holds the API server's reasons, sorted, but for the size of annotations.
	Refusals []string
	// AnnotationBytes is the size of the annotations after the apply; TooLarge says that it passes AnnotationLimit.
	AnnotationBytes int
	TooLarge        bool
}

// Apply foretells what applying candidate with kubectl would do to current, which is nil for a new CRD.
// A server-side apply is taken to force its conflicts. An error means that it cannot be told.
func Apply(ctx context.Context, current *CRD, candidate map[string]any, serverSide bool) (Outcome, error) {
	applied := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(candidate)}
	// kubectl drops the namespace that charts put on everything.
	applied.SetNamespace("")
	refusals, decodable := checkManifest(applied)
	if !decodable {
		return Outcome{Refusals: tidy(refusals)}, nil
	}
	merged, err := afterApply(current, applied, serverSide)
	if err != nil {
		return Outcome{}, err
	}
	data, err := utiljson.Marshal(merged)
	if err != nil {
		return Outcome{}, err
	}
	next, err := decodeDefinition(data, false)
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot decode CRD %s as applied: %w", applied.GetName(), err)
	}
	invalid, err := admit(ctx, current, next)
	if err != nil {
		return Outcome{}, err
	}
	for _, e := range invalid {
		if e.Field != "metadata.annotations" || e.Type != field.ErrorTypeTooLong {
			refusals = append(refusals, describeRefusal(e, applied))
		}
	}
	outcome := Outcome{Refusals: tidy(refusals)}
	for key, value := range next.Annotations {
		outcome.AnnotationBytes += len(key) + len(value)
	}
	outcome.TooLarge = outcome.AnnotationBytes > AnnotationLimit
	outcome.Next, err = asStored(next)
	return outcome, err
}

// checkManifest returns what is refused before validation.
func checkManifest(manifest *unstructured.Unstructured) (refusals []string, decodable bool) {
	switch version := manifest.GetAPIVersion(); {
	case manifest.GetKind() != crdKind || version != crdV1 && version != crdV1beta1:
		return []string{fmt.Sprintf("kind %q of apiVersion %q is not served: a CRD is a %s of %s", manifest.GetKind(), version, crdKind, crdV1)}, false
	case version == crdV1beta1:
		refusals = append(refusals, crdV1beta1+" is not served since Kubernetes 1.22: the manifest must be "+crdV1)
	}
	data, err := utiljson.Marshal(manifest.Object)
	if len(data) > requestLimit {
		return append(refusals, fmt.Sprintf("the CRD has %d bytes, and a request may have %d", len(data), requestLimit)), false
	}
	if err == nil {
		_, err = decodeDefinition(data, true)
	}
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		for _, unknown := range strict.Errors() {
			refusals = append(refusals, unknown.Error())
		}
	} else if err != nil {
		return append(refusals, "cannot be decoded: "+err.Error()), false
	}
	return refusals, true
}

// admit completes and validates next as upstream's registry strategy does.
// That package is not imported, for it brings the whole generic API server.
func admit(ctx context.Context, current *CRD, next *apiextensions.CustomResourceDefinition) (field.ErrorList, error) {
	if current == nil {
		next.Status, next.Generation = apiextensions.CustomResourceDefinitionStatus{}, 1
		recordStorageVersion(next)
		return validation.ValidateCustomResourceDefinition(ctx, next), ctx.Err()
	}
	old, err := current.decode()
	if err != nil {
		return nil, err
	}
	// An update needs a resourceVersion, and none is stored.
	old.ResourceVersion, next.ResourceVersion = "1", "1"
	next.Status, next.Generation, next.CreationTimestamp = *old.Status.DeepCopy(), old.Generation, old.CreationTimestamp
	if !equality.Semantic.DeepEqual(old.Spec, next.Spec) {
		next.Generation++
	}
	recordStorageVersion(next)
	return validation.ValidateCustomResourceDefinitionUpdate(ctx, next, old), ctx.Err()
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
