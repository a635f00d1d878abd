package listing

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/registry"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Filter selects objects. The zero value selects all.
type Filter struct {
	Selector labels.Selector
	Fields   fields.Selector // needs a resource
	Grep     *regexp.Regexp
	StoredAs string // a version, or a whole apiVersion
	Finding  string // a rule's id
}

// Narrows reports whether the filter leaves anything out.
func (f Filter) Narrows() bool {
	return f.readsValues() || f.Fields != nil || f.StoredAs != "" || f.Finding != ""
}

func (f Filter) readsValues() bool { return f.Selector != nil || f.Grep != nil }

func (f Filter) admits(o report.Object) bool {
	_, version := cluster.SplitAPIVersion(o.APIVersion)
	return (f.StoredAs == "" || f.StoredAs == version || f.StoredAs == o.APIVersion) && (f.Finding == "" || slices.Contains(o.Findings, f.Finding))
}

// matches looks at the object as it would be shown, so a hidden value cannot be guessed at.
func (f Filter) matches(o *object.Object) bool {
	shown := o.Stored()
	if f.Selector != nil && (shown == nil || !f.Selector.Matches(labels.Set((&unstructured.Unstructured{Object: shown}).GetLabels()))) {
		return false
	}
	return f.Grep == nil || grep(f.Grep, "", shown) || o.Kind == "Secret" && grep(f.Grep, "", o.Readable(shown)["data"])
}

// fieldTest reports whether an entry's fields match, and whether they could be seen.
type fieldTest func(*decode.Decoder, cluster.Entry) (matches, known bool)

// fieldTest refuses a field that the API server would refuse for the resource.
func (f Filter) fieldTest(resource *cluster.Resource, reveal bool) (fieldTest, error) {
	if f.Fields == nil {
		return func(*decode.Decoder, cluster.Entry) (bool, bool) { return true, true }, nil
	}
	if resource == nil {
		return nil, fault.Errorf("name a RESOURCE, or several: pods,deploy", "each resource has its own fields, so --field-selector needs one")
	}
	selector, err := registry.NewFieldSelector(resource, servedVersion(resource), f.Fields)
	if err != nil {
		return nil, fault.Errorf("--field-selector takes the fields that the API server takes; `ls --grep` looks at all", "%s: %w", resource.Name, err)
	}
	return func(decoder *decode.Decoder, entry cluster.Entry) (bool, bool) {
		return selector.Matches(serve(decoder, entry, reveal))
	}, nil
}

// Selects reports whether an entry's labels match, and whether they could be read. Only an API object has any.
func Selects(selector labels.Selector, decoder *decode.Decoder, entry cluster.Entry) (matches, known bool) {
	if entry.Resource == nil {
		return false, true
	}
	o := object.Open(decoder, entry, false)
	return Filter{Selector: selector}.matches(o), o.Err == nil
}

// grep tries field names, values, and "name: value" as YAML would show it.
func grep(pattern *regexp.Regexp, name string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			if pattern.MatchString(name) || grep(pattern, name, child) {
				return true
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(value, func(child any) bool { return grep(pattern, name, child) })
	case nil:
		return false
	}
	text := fmt.Sprint(value)
	return text != object.Hidden && (pattern.MatchString(text) || strings.Contains(pattern.String(), ":") && pattern.MatchString(name+": "+text))
}
