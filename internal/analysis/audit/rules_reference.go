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
	Gates:  Gates{Verify: report.Fail, Check: report.CheckFieldManagers}, NeedsOldVersion: true,
	object: func(s subject, p *Profile) bool { return s.CRD != nil && len(s.removedManagers(p)) > 0 },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s managedFields at %s, which the CRD no longer defines; server-side apply fails",
				s.have(matched), s.some(matched.Distinct(s.removedManagers))),
			report.Textf("`%s` prints the repair", s.command("verify"))
	},
}, {
	ID: "unserved-owner", Severity: report.Warning, Section: report.BrokenNow,
	Raised: "An object whose ownerReference names a version that the owner's CRD does not serve.",
	Gates:  Gates{Preflight: true, Verify: report.Fail, Check: report.CheckOwnerReferences}, NeedsOldVersion: true,
	references: func(p *Profile) []decode.Owner { return p.Owners },
	explain: func(s subject, matched Selection) (string, report.Text) {
		first := matched.Profiles[0].Owners[slices.IndexFunc(matched.Profiles[0].Owners, s.audit.isUnserved)]
		owners := matched.Distinct(func(p *Profile) []string { return s.audit.unserved(p.Owners) })
		return fmt.Sprintf("%s an owner at a version that is not served (%s); garbage collection skips them", s.have(matched), s.some(owners)),
			report.Textf("point the ownerReferences at a served version: `%s` prints the repair", s.audit.command("verify", s.audit.resourceOf(first).Name))
	},
}}

func (c *Census) removedManagers(p *Profile) []string {
	return slices.DeleteFunc(p.ManagerVersions(), c.Defines)
}
