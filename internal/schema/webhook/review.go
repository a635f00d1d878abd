package webhook

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const maxMessageRunes = 300

// converted is what came of one object: the webhook's version of it, or why the API server would take none.
type converted struct {
	object  map[string]any
	refusal string
}

// convert asks for all objects at once. If that is refused it asks for each, to find which are at fault.
func (r *Rehearsal) convert(ctx context.Context, objects []map[string]any, version string) ([]converted, error) {
	results, refusal, err := r.review(ctx, objects, r.crd.Group+"/"+version)
	switch {
	case err != nil || refusal == "":
		return results, err
	case len(objects) == 1:
		return []converted{{refusal: refusal}}, nil
	}
	anyAtFault := false
	for i := range objects {
		alone, err := r.convert(ctx, objects[i:i+1], version)
		if err != nil {
			return nil, err
		}
		results, anyAtFault = append(results, alone...), anyAtFault || alone[0].refusal != ""
	}
	for i := 0; i < len(results) && !anyAtFault; i++ {
		results[i] = converted{refusal: "it converts one object, but not several as a LIST sends them: " + refusal}
	}
	return results, nil
}

// review sends one ConversionReview, and checks the answer as upstream's unexported webhookConverter does.
// The review's two versions differ only in their name, and in what is checked.
func (r *Rehearsal) review(ctx context.Context, objects []map[string]any, apiVersion string) (results []converted, refusal string, err error) {
	request := apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: apiextensionsv1.GroupName + "/" + r.reviewVersion, Kind: "ConversionReview"},
		Request:  &apiextensionsv1.ConversionRequest{UID: uuid.NewUUID(), DesiredAPIVersion: apiVersion},
		Response: &apiextensionsv1.ConversionResponse{},
	}
	for _, object := range objects {
		request.Request.Objects = append(request.Request.Objects, runtime.RawExtension{Object: &unstructured.Unstructured{Object: object}})
	}
	body, err := utiljson.Marshal(request)
	if err != nil {
		return nil, "", err
	}
	body, status, err := r.transport.post(ctx, body)
	if err != nil {
		return nil, "", err
	}
	var answer apiextensionsv1.ConversionReview
	decodes := utiljson.Unmarshal(body, &answer) == nil
	switch {
	case status < http.StatusOK || status > http.StatusPartialContent:
		return nil, fmt.Sprintf("it answers HTTP %d%s", status, r.quote(string(body))), nil
	case !decodes || answer.Response == nil:
		return nil, "its answer is no ConversionReview", nil
	case r.reviewVersion == "v1" && (answer.TypeMeta != request.TypeMeta || answer.Response.UID != request.Request.UID):
		return nil, "its answer lacks the request's apiVersion, kind or uid", nil
	case answer.Response.Result.Status != metav1.StatusSuccess:
		return nil, "it reports a failure" + r.quote(answer.Response.Result.Message), nil
	case len(answer.Response.ConvertedObjects) != len(objects):
		return nil, "it returns another number of objects than it was sent", nil
	}
	for i, raw := range answer.Response.ConvertedObjects {
		results = append(results, accept(objects[i], raw.Raw, apiVersion))
	}
	return results, "", nil
}

// quote gives the webhook's own words, which may repeat any value that it was ever sent.
func (r *Rehearsal) quote(message string) string {
	switch message = strings.Join(strings.Fields(message), " "); {
	case message == "":
		return ""
	case r.sentHidden:
		return " (its message is hidden, because it may quote a hidden value; see the webhook's log)"
	}
	return fmt.Sprintf(": %.*s", maxMessageRunes, message)
}

// accept checks one converted object. Of its metadata, only labels and annotations may change.
func accept(original map[string]any, raw []byte, apiVersion string) converted {
	before, after := &unstructured.Unstructured{Object: original}, &unstructured.Unstructured{}
	switch {
	case after.UnmarshalJSON(raw) != nil:
		return converted{refusal: "it returns something that is no object"}
	case after.GetAPIVersion() != apiVersion:
		return converted{refusal: "it returns another apiVersion than " + apiVersion}
	case after.GetKind() != before.GetKind() || after.GetName() != before.GetName() || after.GetNamespace() != before.GetNamespace() || after.GetUID() != before.GetUID():
		return converted{refusal: "it changes the kind, name, namespace or uid"}
	}
	metadata, _ := original["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	for name, validate := range map[string]func(map[string]string) field.ErrorList{
		"labels":      func(labels map[string]string) field.ErrorList { return metavalidation.ValidateLabels(labels, nil) },
		"annotations": func(notes map[string]string) field.ErrorList { return apivalidation.ValidateAnnotations(notes, nil) },
	} {
		value, _, _ := unstructured.NestedFieldNoCopy(after.Object, "metadata", name)
		if value == nil {
			delete(metadata, name)
			continue
		}
		texts, _, err := unstructured.NestedStringMap(after.Object, "metadata", name)
		if err != nil || !reflect.DeepEqual(value, metadata[name]) && len(validate(texts)) > 0 {
			return converted{refusal: "it returns invalid labels or annotations"}
		}
		metadata[name] = value
	}
	after.Object["metadata"] = metadata
	return converted{object: after.Object}
}
