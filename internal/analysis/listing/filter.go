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

// Verdict is what a search says of an object.
type Verdict int

// The verdicts.
const (
	NoMatch Verdict = iota
	Match
	Unread // it could not be looked into, or not all of it, and might match
	Masked // nothing that is shown matches, and its hidden values were not searched
)

// judge applies Selector and Grep. It looks at the object as it would be shown, so a hidden value cannot be guessed at.
func (f Filter) judge(o *object.Object) Verdict {
	switch {
	case !f.readsValues():
		return Match
	case o.Err != nil && o.Resource == nil: // it is no object
		return NoMatch
	case o.Err != nil:
		return Unread
	}
	shown := o.Stored()
	if f.Selector != nil {
		own, _, err := unstructured.NestedNullCoercingStringMap(shown, "metadata", "labels")
		if err != nil {
			return Unread
		}
		if !f.Selector.Matches(labels.Set(own)) {
			return NoMatch
		}
	}
	switch {
	case f.Grep == nil || grep(f.Grep, "", shown) || o.Kind == "Secret" && grep(f.Grep, "", o.Readable(shown)["data"]):
		return Match
	case o.Missing != "":
		return Unread
	case o.Hidden():
		return Masked
	}
	return NoMatch
}

// Unjudged counts the objects that a filter left out although they might match.
type Unjudged struct{ Unread, Masked int }

// Count takes note of one verdict.
func (u *Unjudged) Count(verdict Verdict) {
	switch verdict {
	case Unread:
		u.Unread++
	case Masked:
		u.Masked++
	}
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
	verdict := Filter{Selector: selector}.judge(object.Open(decoder, entry, false))
	return verdict == Match, verdict != Unread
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
