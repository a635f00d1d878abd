package audit

import (
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

var referenceRules = []Rule{{
	ID: "removed-field-manager", Severity: report.Error, Section: report.BrokenNow,
	Raised: "An object whose `managedFields` name a version that its CRD no longer defines.",
	Gates:  Gates{Verify: report.Fail, Check: report.CheckFieldManagers}, NeedsOldVersion: true,
	object: func(s subject, p *Profile) bool { return len(s.removedManagers(p)) > 0 },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s managedFields at %s, which the CRD no longer defines; server-side apply fails",
				s.have(matched), some(matched.Distinct(s.removedManagers))),
			report.Textf("`%s` prints the repair", s.command("verify"))
	},
}, {
	ID: "unserved-owner", Severity: report.Warning, Section: report.BrokenNow,
	Raised: "An object whose ownerReference names a version that the owner's CRD does not serve.",
	Gates:  Gates{Verify: report.Fail, Check: report.CheckOwnerReferences}, NeedsOldVersion: true,
	references: func(p *Profile) []decode.Owner { return p.Owners },
	explain: func(s subject, matched Selection) (string, report.Text) {
		owners := matched.Distinct(func(p *Profile) []string { return s.audit.unserved(p.Owners) })
		return fmt.Sprintf("%s an owner at a version that is not served (%s); garbage collection skips them", s.have(matched), some(owners)),
			report.Textf("point the ownerReferences at a served version: `%s` prints the repair", s.audit.command("verify", s.audit.firstUnserved(matched.Profiles[0].Owners).Name))
	},
}, {
	ID: "helm-release", Severity: report.Warning, Section: report.BrokenNow,
	Raised:          "A deployed Helm release whose manifest names a version that its CRD does not serve.",
	NeedsOldVersion: true,
	references:      func(p *Profile) []decode.Owner { return p.Release.Objects },
	explain: func(s subject, matched Selection) (string, report.Text) {
		kinds := matched.Distinct(func(p *Profile) []string { return s.audit.unserved(p.Release.Objects) })
		return fmt.Sprintf("the manifest of Helm release %s names a version that is not served (%s); the next upgrade fails",
				distinct(matched, func(p *Profile) string { return p.Release.Name }), some(kinds)),
			report.Textf("upgrade the release to a served version while the old one is served, or repair its manifest with the helm-mapkubeapis plugin")
	},
}}

func (c *Census) removedManagers(p *Profile) []string {
	return slices.DeleteFunc(p.ManagerVersions(), c.Defines)
}

// unserved returns the references, as "apiVersion kind", to a version that a readable CRD does not serve.
func (r *Result) unserved(references []decode.Owner) (names []string) {
	for _, reference := range references {
		if slices.ContainsFunc(r.known, func(resource *cluster.Resource) bool { return namesUnserved(reference, resource) }) {
			names = append(names, reference.APIVersion+" "+reference.Kind)
		}
	}
	return names
}

// firstUnserved returns the resource that the first such reference names.
func (r *Result) firstUnserved(references []decode.Owner) *cluster.Resource {
	for _, reference := range references {
		if i := slices.IndexFunc(r.known, func(resource *cluster.Resource) bool { return namesUnserved(reference, resource) }); i >= 0 {
			return r.known[i]
		}
	}
	return nil
}

func namesUnserved(reference decode.Owner, resource *cluster.Resource) bool {
	group, name := cluster.SplitAPIVersion(reference.APIVersion)
	if reference.Kind != resource.Kind || group != resource.Group {
		return false
	}
	crd, err := resource.CRD()
	return err == nil && (crd.Version(name) == nil || !crd.Version(name).Served)
}
