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

// fits reports whether an allowance names a resource. It may leave out the group, and a dot at its end says that there is none.
func (a Allowance) fits(resource string) bool {
	plural, _, _ := strings.Cut(resource, ".")
	return a.Resource == resource || a.Resource == plural || a.Resource == resource+"."
}

// Has reports whether a rule is accepted on a resource.
func (a Allowed) Has(rule, resource string) bool {
	return slices.ContainsFunc(a, func(allowance Allowance) bool {
		return allowance.Rule == rule && (allowance.Resource == "" || allowance.fits(resource))
	})
}

// Unambiguous refuses an allowance with no group that fits several of the resources under judgement.
func (a Allowed) Unambiguous(resources []string) error {
	resources = slices.Compact(slices.Sorted(slices.Values(resources)))
	for _, allowance := range a {
		fits := slices.DeleteFunc(slices.Clone(resources), func(name string) bool { return !allowance.fits(name) })
		if len(fits) < 2 || allowance.Resource == "" {
			continue
		}
		hint := "give the group too, as in --allow " + Allowance{allowance.Rule, fits[1]}.String()
		if fits[0] == allowance.Resource {
			hint += "; for the core group, end the name with a dot"
		}
		return fault.Errorf(hint, "--allow %s fits %s", allowance, Some(fits, 3))
	}
	return nil
}

// Mark sets Allowed on the findings that are accepted on their own resource, or on the one under judgement, if there is one.
func (a Allowed) Mark(findings []Finding, judged string) {
	for i, f := range findings {
		findings[i].Allowed = a.Has(f.Rule, f.Resource) || a.Has(f.Rule, judged)
	}
}
