package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/schema"
)

// Versions has each version that a CRD defines, and whether it is served.
type Versions map[string]bool

// VersionsOf returns a CRD's versions.
func VersionsOf(crd *schema.CRD) Versions {
	versions := Versions{}
	for _, version := range crd.Versions {
		versions[version.Name] = version.Served
	}
	return versions
}

// Lapses says, in a sentence each, what in admission control works with a CRD's versions before, and not after.
func (s *Set) Lapses(crd *schema.CRD, before, after Versions) (sentences []string) {
	for _, m := range s.matchers {
		sentences = append(sentences, m.lapses(crd, before, after)...)
	}
	return sentences
}

// Holding says what needs one version of a CRD, whether that is still there or not.
func (s *Set) Holding(crd *schema.CRD, version string) []string {
	with, without := VersionsOf(crd), VersionsOf(crd)
	with[version] = true
	delete(without, version)
	return s.Lapses(crd, with, without)
}

// Lapsed says what does not work today, for want of a version of a CRD.
func (s *Set) Lapsed(crd *schema.CRD) (sentences []string) {
	today := VersionsOf(crd)
	for _, m := range s.matchers {
		if named := m.versionsNamed(crd); len(named) > 0 {
			sentences = append(sentences, m.lapses(crd, named, today)...)
		}
	}
	return sentences
}

// versionsNamed leaves out the rules for a whole group, whose versions may be meant for its other resources.
func (m *matcher) versionsNamed(crd *schema.CRD) (named Versions) {
	add := func(version string) {
		if named == nil {
			named = Versions{}
		}
		named[version] = true
	}
	if version := m.paramVersion(crd); version != "" {
		add(version)
	}
	isOwn := func(resource string) bool {
		return resource == crd.Plural || strings.HasPrefix(resource, crd.Plural+"/")
	}
	for _, list := range [][]admissionv1.NamedRuleWithOperations{m.resources.ResourceRules, m.resources.ExcludeResourceRules} {
		for _, rule := range list {
			own := slices.Contains(rule.APIGroups, crd.Group) && slices.ContainsFunc(rule.Resources, isOwn)
			if own && !slices.Contains(rule.APIVersions, "*") {
				for _, version := range rule.APIVersions {
					add(version)
				}
			}
		}
	}
	return named
}

// paramVersion returns the version at which the CRD's kind is the paramKind, or "".
func (m *matcher) paramVersion(crd *schema.CRD) string {
	if m.paramKind == nil || m.paramKind.Kind != crd.Kind {
		return ""
	}
	if group, version, _ := strings.Cut(m.paramKind.APIVersion, "/"); group == crd.Group {
		return version
	}
	return ""
}

func (m *matcher) lapses(crd *schema.CRD, before, after Versions) (sentences []string) {
	say := func(format string, versions ...string) {
		if len(versions) > 0 {
			sentences = append(sentences, m.name+" "+fmt.Sprintf(format, strings.Join(versions, ", ")))
		}
	}
	if version := m.paramVersion(crd); before[version] && !after[version] {
		say("has %s as paramKind, and without it finds no parameter and may deny every request", version)
	}
	say("matches only %s, and without it lets requests pass unchecked", m.lost(m.resources.ResourceRules, crd, before, after)...)
	if m.byEquivalence() {
		say("excludes only %s, and without it checks those requests too", m.lost(m.resources.ExcludeResourceRules, crd, before, after)...)
	}
	return sentences
}

func (m *matcher) byEquivalence() bool {
	return ptr.Deref(m.resources.MatchPolicy, admissionv1.Equivalent) == admissionv1.Equivalent
}

// lost returns the versions by which rules match some write before, where none matches it after.
func (m *matcher) lost(list []admissionv1.NamedRuleWithOperations, crd *schema.CRD, before, after Versions) (versions []string) {
	if len(list) == 0 || !slices.Contains(slices.Collect(maps.Values(after)), true) {
		return nil
	}
	for _, operation := range []admission.Operation{admission.Create, admission.Update, admission.Delete} {
		for _, subresource := range []string{"", "status", "scale"} {
			request := write{crd, operation, subresource}
			if len(m.matching(list, request, after)) == 0 {
				versions = append(versions, m.matching(list, request, before)...)
			}
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

// write is a kind of request to a CRD's objects, at any version.
type write struct {
	crd         *schema.CRD
	operation   admission.Operation
	subresource string
}

// matching returns the versions at which a rule matches a write. Under matchPolicy Equivalent the API server
// converts a request to any version of the CRD, served or not.
func (m *matcher) matching(list []admissionv1.NamedRuleWithOperations, w write, versions Versions) (matched []string) {
	namespace := ""
	if w.crd.Namespaced {
		namespace = "any"
	}
	for version, served := range versions {
		resource := kubeschema.GroupVersionResource{Group: w.crd.Group, Version: version, Resource: w.crd.Plural}
		request := admission.NewAttributesRecord(nil, nil, resource.GroupVersion().WithKind(w.crd.Kind), namespace, "", resource,
			w.subresource, w.operation, nil, false, nil)
		matches := func(rule admissionv1.NamedRuleWithOperations) bool {
			return (&rules.Matcher{Rule: rule.RuleWithOperations, Attr: request}).Matches()
		}
		if (served || m.byEquivalence()) && slices.ContainsFunc(list, matches) {
			matched = append(matched, version)
		}
	}
	return matched
}
