package registry

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/jsonpath"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
)

// The fields that every resource has.
const (
	NameField      = "metadata.name"
	NamespaceField = "metadata.namespace"
)

// FieldSelector is a field selector for one resource at one apiVersion. It is safe for concurrent use.
type FieldSelector struct {
	selector   fields.Selector
	apiVersion string
	// body has the fields asked for, besides the name and the namespace.
	body []string
}

// NewFieldSelector refuses a field that the API server does not support, in its words. The selector may be nil.
func NewFieldSelector(resource *cluster.Resource, apiVersion string, selector fields.Selector) (*FieldSelector, error) {
	s := &FieldSelector{selector: fields.Everything(), apiVersion: apiVersion}
	if selector == nil {
		return s, nil
	}
	var selectable []apiextensionsv1.SelectableField
	if version := customVersion(resource, apiVersion); version != nil && !selector.Empty() {
		selectable = version.Spec().SelectableFields
	}
	var err error
	s.selector, err = selector.Transform(func(field, value string) (string, string, error) {
		switch {
		case object.IsTyped(resource, apiVersion):
			return builtin.Scheme().ConvertFieldLabel(kubeschema.FromAPIVersionAndKind(apiVersion, resource.Kind), field, value)
		case field == NameField, field == NamespaceField && resource.Namespaced, slices.Contains(selectable, apiextensionsv1.SelectableField{JSONPath: "." + field}):
			return field, value, nil
		}
		return "", "", fmt.Errorf("field label not supported: %s", field)
	})
	if err != nil {
		return nil, err
	}
	for _, requirement := range s.selector.Requirements() {
		if requirement.Field != NameField && requirement.Field != NamespaceField {
			s.body = append(s.body, requirement.Field)
		}
	}
	return s, nil
}

// Requires returns the one value that the selector allows in a field, or "".
func (s *FieldSelector) Requires(field string) string {
	value, _ := s.selector.RequiresExactMatch(field)
	return value
}

// Matches judges an object. known is false where a field that it needs is hidden, or may have moved in a conversion that was not made.
func (s *FieldSelector) Matches(served object.Item) (matches, known bool) {
	var values fields.Set
	switch custom, untyped := served.(*unstructured.Unstructured); {
	case len(s.body) == 0:
	case object.BodyHidden(served), untyped && custom.GetAPIVersion() != s.apiVersion:
		return false, false
	case untyped:
		values = customFields(custom, s.body)
	default:
		values = builtinFields(served)
	}
	if object.HiddenIn(served) != "" && slices.ContainsFunc(s.body, func(field string) bool { return values[field] == object.Hidden }) {
		return false, false
	}
	if values == nil {
		values = fields.Set{}
	}
	values[NameField], values[NamespaceField] = served.GetName(), served.GetNamespace()
	return s.selector.Matches(values), true
}

func customFields(custom *unstructured.Unstructured, names []string) fields.Set {
	values := fields.Set{}
	for _, name := range names {
		path := jsonpath.New(name).AllowMissingKeys(true)
		if path.Parse("{."+name+"}") != nil {
			continue
		}
		if results, _ := path.FindResults(custom.Object); len(results) > 0 && len(results[0]) > 0 && results[0][0].Interface() != nil {
			values[name] = fmt.Sprint(results[0][0].Interface())
		}
	}
	return values
}
