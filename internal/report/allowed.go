package report

import (
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// Allowance accepts the findings of a rule: on one resource, or on all if Resource is empty.
type Allowance struct{ Rule, Resource string }

func (a Allowance) String() string { return strings.TrimSuffix(a.Rule+"="+a.Resource, "=") }

// Allowed is what --allow accepts. Such a finding is still shown, and decides no verdict.
type Allowed []Allowance

// Has reports whether a rule is accepted on a resource. An allowance may leave out the resource's group.
func (a Allowed) Has(rule, resource string) bool {
	plural, _, _ := strings.Cut(resource, ".")
	return slices.ContainsFunc(a, func(allowance Allowance) bool {
		return allowance.Rule == rule && slices.Contains([]string{"", resource, plural}, allowance.Resource)
	})
}

// Unambiguous refuses an allowance with no group that fits several of the resources under judgement.
func (a Allowed) Unambiguous(resources []string) error {
	for _, allowance := range a {
		fits := slices.DeleteFunc(slices.Clone(resources), func(name string) bool { return !strings.HasPrefix(name, allowance.Resource+".") })
		if len(fits) > 1 && allowance.Resource != "" && !strings.Contains(allowance.Resource, ".") {
			return fault.Errorf("give the group too, as in --allow "+Allowance{allowance.Rule, fits[0]}.String(),
				"--allow %s fits %s", allowance, Some(fits, 3))
		}
	}
	return nil
}

// Mark sets Allowed on the findings that are accepted on their own resource, or on the one under judgement, if there is one.
func (a Allowed) Mark(findings []Finding, judged string) {
	for i, f := range findings {
		findings[i].Allowed = a.Has(f.Rule, f.Resource) || a.Has(f.Rule, judged)
	}
}
