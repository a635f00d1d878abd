package query

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/registry"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Filter chooses among objects by their values. The zero value takes all.
type Filter struct {
	Labels labels.Selector
	Fields fields.Selector // needs named resources
	Grep   *regexp.Regexp
}

// ParseFilter reads a label selector, a field selector and a regular expression. Each may be empty.
func ParseFilter(byLabels, byFields, pattern string) (f Filter, err error) {
	if byLabels != "" {
		if f.Labels, err = labels.Parse(byLabels); err != nil {
			return f, fault.Errorf("write it as for kubectl: app=cart,tier!=db", "bad label selector: %w", err)
		}
	}
	if byFields != "" {
		if f.Fields, err = fields.ParseSelector(byFields); err != nil {
			return f, fault.Errorf("write it as for kubectl: status.phase!=Running,spec.nodeName=node-1", "bad field selector: %w", err)
		}
	}
	if pattern != "" {
		if f.Grep, err = regexp.Compile(pattern); err != nil {
			return f, fault.Errorf("--grep takes Go's regular expressions; (?i) in front ignores case", "%w", err)
		}
	}
	return f, nil
}

// IsZero reports whether the filter takes every object.
func (f Filter) IsZero() bool { return f.Labels == nil && f.Fields == nil && f.Grep == nil }

// Verdict is what a filter says of an object.
type Verdict int

// The verdicts.
const (
	NoMatch Verdict = iota
	Match
	Unread // it could not be looked into, or not all of it, and might match
	Masked // nothing that is shown matches, and its hidden values were not searched
)

// Judgement is the verdict on one entry.
type Judgement struct {
	Verdict Verdict
	Gap     report.Gap // of an unread one
	// Served is the object at the selection's APIVersion, if it has one. Err says why that cannot be given.
	Served object.Served
	Err    error
}

// Matcher judges entries for a selection. It is safe for concurrent use.
type Matcher struct {
	Selection
	fields map[*cluster.Resource]*registry.FieldSelector
}

// Matcher refuses a field that the API server would refuse for one of the resources.
func (s Selection) Matcher() (*Matcher, error) {
	m := &Matcher{s, map[*cluster.Resource]*registry.FieldSelector{}}
	if s.Fields == nil {
		return m, nil
	}
	if len(s.Resources) == 0 {
		return nil, fault.Errorf("name a RESOURCE, or several: pods,deploy", "each resource has its own fields, so --field-selector needs one")
	}
	for _, resource := range s.Resources {
		selector, err := registry.NewFieldSelector(resource, m.versionOf(resource), s.Fields)
		if err != nil {
			return nil, fault.Errorf("--field-selector takes the fields that the API server takes; `ls --grep` looks at all", "%s: %w", resource.Name, err)
		}
		m.fields[resource] = selector
	}
	return m, nil
}

// Range returns the keys of a resource that can match: a field selector may name a namespace, or one object.
func (m *Matcher) Range(resource *cluster.Resource) (keys source.Query) {
	namespace, name := Namespace(resource, m.Namespace), ""
	if selector := m.fields[resource]; selector != nil {
		namespace, name = cmp.Or(namespace, Namespace(resource, selector.Requires(registry.NamespaceField))), selector.Requires(registry.NameField)
	}
	keys.Prefix = resource.FolderOf(namespace)
	if name != "" && (namespace != "" || !resource.Namespaced) {
		keys.Key = resource.Key(namespace, name)
	}
	return keys
}

func (m *Matcher) versionOf(resource *cluster.Resource) string {
	if m.APIVersion != "" {
		return m.APIVersion
	}
	return registry.ServedVersion(resource)
}

// Judge looks at an entry as it would be shown, so a hidden value cannot be guessed at.
func (m *Matcher) Judge(r *Reader, entry cluster.Entry) (j Judgement) {
	if !m.Covers(entry) {
		return j
	}
	selector := m.fields[entry.Resource]
	if selector != nil && selector.Requires(registry.NameField) != "" {
		if _, name := entry.Resource.Split(entry.Key); string(name) != selector.Requires(registry.NameField) {
			return j
		}
	}
	if selector != nil || m.APIVersion != "" {
		if j.Served, j.Err = r.Serve(entry, m.versionOf(entry.Resource)); j.Err != nil {
			j.Served.Item = object.NameSealed(&unstructured.Unstructured{}, entry)
		}
	}
	fieldsMatch, fieldsKnown := true, true
	if selector != nil {
		fieldsMatch, fieldsKnown = selector.Matches(j.Served.Item)
	}
	if fieldsKnown && !fieldsMatch {
		return j
	}
	if j.Verdict = m.judgeValue(r, entry, j.Served.Item); j.Verdict != NoMatch && !fieldsKnown {
		j.Verdict = Unread
	}
	if j.Verdict == Unread {
		j.Gap = whyUnjudged(r.Open(entry), fieldsKnown)
	}
	return j
}

// judgeValue applies Labels and Grep. served is nil unless it was needed anyway, and then spares a second decoding.
func (m *Matcher) judgeValue(r *Reader, entry cluster.Entry, served object.Item) Verdict {
	switch {
	case m.Labels == nil && m.Grep == nil:
		return Match
	case m.Grep == nil && served != nil && !object.LabelsHidden(served):
		return verdictOf(m.Labels.Matches(labels.Set(served.GetLabels())))
	}
	o := r.Open(entry)
	if o.Err != nil && o.Resource == nil { // it is no object
		return NoMatch
	}
	shown := o.Stored()
	own, _, err := unstructured.NestedNullCoercingStringMap(shown, "metadata", "labels")
	switch {
	case o.Err != nil, m.Labels != nil && (err != nil || o.Hidden() && o.Missing != ""):
		return Unread
	case m.Labels != nil && !m.Labels.Matches(labels.Set(own)):
		return NoMatch
	case m.Grep == nil || grep(m.Grep, "", shown) || o.Kind == "Secret" && grep(m.Grep, "", o.Readable(shown)["data"]):
		return Match
	case o.Missing != "":
		return Unread
	case o.Hidden():
		return Masked
	}
	return NoMatch
}

func verdictOf(matches bool) Verdict {
	if matches {
		return Match
	}
	return NoMatch
}

func whyUnjudged(o *object.Object, fieldsKnown bool) report.Gap {
	gap := GapOf(o)
	switch {
	case o.Err != nil:
	case o.Hidden():
		gap.Cause, gap.Why = report.Hidden, "could not be read (hidden without --reveal)"
	case !fieldsKnown:
		gap.Cause, gap.Why = report.Untried, "could not be read (not converted to the selector's version)"
	}
	gap.Why += ", and might match too"
	return gap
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
