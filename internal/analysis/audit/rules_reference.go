package audit

import (
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

var referenceRules = []Rule{{
	ID: "removed-field-manager", Severity: report.Error, Section: report.BrokenNow,
	Raised: "An object whose `managedFields` name a version that its CRD no longer defines.",
	Gates:  Gates{Check: report.CheckFieldManagers}, NeedsOldVersion: true,
	object: func(s subject, p *Profile) bool { return s.CRD != nil && len(s.removedManagers(p)) > 0 },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s managedFields at %s, which the CRD no longer defines; server-side apply fails",
				s.have(matched), s.some(matched.Distinct(s.removedManagers))),
			report.Textf("`%s` prints the repair", s.command("verify"))
	},
}, {
	ID: "unserved-owner", Severity: report.Warning, Section: report.BrokenNow,
	Raised: "An object whose ownerReference names a version that the owner's CRD, or Kubernetes, does not serve.",
	Gates:  Gates{Preflight: true, Check: report.CheckOwnerReferences}, NeedsOldVersion: true,
	references: func(p *Profile) []decode.Owner { return p.Owners },
	object:     func(s subject, p *Profile) bool { return len(s.audit.unservedBuiltins(p.Owners)) > 0 },
	explain: func(s subject, matched Selection) (string, report.Text) {
		owners := matched.Distinct(func(p *Profile) []string {
			return append(s.audit.unserved(p.Owners), s.audit.unservedBuiltins(p.Owners)...)
		})
		return fmt.Sprintf("%s an owner at a version that is not served (%s); garbage collection skips them", s.have(matched), s.some(owners)),
			report.Textf("point the ownerReferences at a served version: `%s` prints the repair", s.audit.ownerRepair(matched.Profiles[0].Owners))
	},
}}

func (r *Result) ownerRepair(owners []decode.Owner) report.Command {
	if i := slices.IndexFunc(owners, r.isUnserved); i >= 0 {
		return r.command("verify", r.resourceOf(owners[i]).Name)
	}
	return r.cluster.Flags.Without("kubernetes").Etcdscope("preflight").With("--kubernetes", r.described().To.String())
}

func (c *Census) removedManagers(p *Profile) []string {
	return slices.DeleteFunc(p.ManagerVersions(), c.Defines)
}
