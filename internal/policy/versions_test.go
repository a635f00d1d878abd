package policy

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestWhatNeedsAVersion(t *testing.T) {
	crd := &schema.CRD{Group: "a.b", Plural: "jars", Kind: "Jar", Versions: []*schema.Version{{Name: "v2", Served: true}}}
	rule := func(versions, resources, operations string) string {
		return "{apiGroups: [a.b], apiVersions: [" + versions + "], resources: [" + resources + "], operations: [" + operations + "]}"
	}
	rules := func(rules ...string) string { return "resourceRules: [" + strings.Join(rules, ",") + "]" }
	old := rule("v1", "jars", "'*'")
	for name, c := range map[string]struct {
		resources string
		param     *admissionv1.ParamKind
		// unserved and removed say whether that breaks it; lapsed whether audit says so afterwards.
		unserved, removed, lapsed bool
	}{
		"only the old one":      {rules(old), nil, false, true, true},
		"and exactly so":        {rules(old) + ", matchPolicy: Exact", nil, true, true, true},
		"any version":           {rules(rule("'*'", "jars", "'*'")), nil, false, false, false},
		"a rule for each":       {rules(old, rule("v2", "'*'", "'*'")), nil, false, false, false},
		"fewer writes at v2":    {rules(old, rule("v2", "jars", "CREATE")), nil, false, true, true},
		"a subresource":         {rules(rule("v1", "jars/status", "UPDATE"), rule("v2", "jars", "'*'")), nil, false, true, true},
		"the whole group":       {rules(rule("v1", "'*'", "'*'")), nil, false, true, false},
		"another resource":      {rules(rule("v1", "lids", "'*'")), nil, false, false, false},
		"an exclusion":          {"excludeResourceRules: [" + old + "]", nil, false, true, true},
		"a parameter":           {"", &admissionv1.ParamKind{APIVersion: "a.b/v1", Kind: "Jar"}, true, true, true},
		"one of another group":  {"", &admissionv1.ParamKind{APIVersion: "c.d/v1", Kind: "Jar"}, false, false, false},
		"one at the newer, too": {"", &admissionv1.ParamKind{APIVersion: "a.b/v2", Kind: "Jar"}, false, false, false},
	} {
		m := &matcher{paramKind: c.param}
		testkit.Check(t, yaml.UnmarshalStrict([]byte("{"+c.resources+"}"), &m.resources))
		set := &Set{matchers: []*matcher{m}}
		unserved := set.Lapses(crd, Versions{"v1": true, "v2": true}, Versions{"v1": false, "v2": true})
		removed, lapsed := set.Holding(crd, "v1"), set.Lapsed(crd)
		if len(unserved) > 0 != c.unserved || len(removed) > 0 != c.removed || len(lapsed) > 0 != c.lapsed {
			t.Errorf("%s: unserved %q, removed %q, lapsed %q", name, unserved, removed, lapsed)
		}
	}
}
