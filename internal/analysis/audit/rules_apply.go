package audit

import (
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// The field manager types an object by its own version, and by the version of each entry in its managedFields.
var applyRules = []Rule{{
	ID: "unfit-field-manager", Severity: report.Error, Section: report.BrokenNow,
	Raised: "An object whose `managedFields` name a version that lacks one of its fields or defaults, or gives it another type, " +
		"under conversion None. Server-side apply fails.",
	Gates:       Gates{Check: report.CheckFieldManagers},
	BeforeApply: "Declare those fields in every version, with the same type, or convert them with a webhook.",
	object:      func(_ subject, p *Profile) bool { return len(p.UnfitManagers()) > 0 },
	cause:       func(p *Profile) string { return report.Some(unfitPaths(false)(p), 3) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s managedFields at %s, whose schema does not take %s; server-side apply fails, "+
				"and up to Kubernetes 1.36 any other write erases all managedFields",
				s.have(matched), s.some(matched.Distinct((*Profile).UnfitManagers)), s.some(matched.Distinct(unfitPaths(false)))),
			report.Textf("declare those fields in that version too, or point the entries at the storage version: `%s` prints the repair",
				s.command("verify"))
	},
}, {
	ID: "set-of-objects", Severity: report.Warning, Section: report.BrokenNow,
	Raised:      "An object with a list that its schema makes a set of objects or lists. Server-side apply fails.",
	Gates:       Gates{Preflight: true},
	BeforeApply: "Give those lists the list type atomic or map.",
	object:      func(_ subject, p *Profile) bool { return len(unfitPaths(true)(p)) > 0 },
	cause:       func(p *Profile) string { return report.Some(unfitPaths(true)(p), 3) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s %s, where the schema asks for a set of objects or another type; server-side apply fails",
				s.have(matched), s.some(matched.Distinct(unfitPaths(true)))),
			report.Textf("give such a list the `x-kubernetes-list-type` atomic or map")
	},
}}

// UnfitManagers returns the versions in managedFields that cannot type the objects, where their own version can.
func (p *Profile) UnfitManagers() (versions []string) {
	for _, unfit := range p.Unfit {
		if !p.unfitAsStored(unfit) && !slices.Contains(versions, unfit.Version) {
			versions = append(versions, unfit.Version)
		}
	}
	return versions
}

func (p *Profile) unfitAsStored(unfit schema.Loss) bool {
	return slices.Contains(p.Unfit, schema.Loss{Version: p.Version(), Path: unfit.Path})
}

// unfitPaths lists the places that the stored version itself cannot type, or else the others.
func unfitPaths(asStored bool) func(*Profile) []string {
	return func(p *Profile) (paths []string) {
		for _, unfit := range p.Unfit {
			if p.unfitAsStored(unfit) == asStored {
				paths = append(paths, unfit.Path.String())
			}
		}
		return paths
	}
}
