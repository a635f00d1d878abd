package audit

import (
	"fmt"
	"strings"
	"time"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

// HelmRelease is the id of a rule that the upgrade gate picks out.
const HelmRelease = "helm-release"

var helmRules = []Rule{{
	ID: HelmRelease, Severity: report.Warning, Section: report.BrokenNow,
	Raised: "A Helm release whose manifest names a version that its CRD, or Kubernetes, does not serve.",
	Gates:  Gates{Preflight: true}, NeedsOldVersion: true,
	references: func(p *Profile) []decode.Owner { return p.Release.Objects },
	object:     func(s subject, p *Profile) bool { return len(s.audit.unservedBuiltins(p.Release.Objects)) > 0 },
	explain: func(s subject, matched Selection) (string, report.Text) {
		kinds := matched.Distinct(func(p *Profile) []string {
			return append(s.audit.unserved(p.Release.Objects), s.audit.unservedBuiltins(p.Release.Objects)...)
		})
		return fmt.Sprintf("the manifest of Helm release %s names a version that is not served (%s); the next upgrade fails", s.distinct(matched, releaseName), s.some(kinds)),
			report.Textf("upgrade the release to a served version while the old one is served, or repair its manifest with the helm-mapkubeapis plugin")
	},
}, {
	ID: "helm-pending", Severity: report.Warning, Section: report.BrokenNow,
	Raised: "A Helm release whose last revision has been pending for over an hour, by the store's clock.",
	object: func(s subject, p *Profile) bool {
		release := &p.Release
		return release.Last && strings.HasPrefix(release.Status, "pending-") && release.Created > 0 && s.audit.clock.Since(release.Created) > time.Hour
	},
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("Helm release %s has been pending for over an hour; each upgrade fails with \"another operation is in progress\"", s.distinct(matched, releaseName)),
			report.Textf("if no helm still runs, `helm rollback` to the last deployed revision ends it; a first install has none, and needs `helm uninstall`, which deletes what it made")
	},
}, {
	ID: "helm-unreadable", Severity: report.Warning, Section: report.CannotTell,
	Raised: "A Helm release whose manifest cannot be read in full.",
	object: func(_ subject, p *Profile) bool { return p.Release.Problem != "" },
	cause:  func(p *Profile) string { return p.Release.Problem },
	explain: func(s subject, matched Selection) (string, report.Text) {
		problems := s.distinct(matched, func(p *Profile) string { return releaseName(p) + ": " + p.Release.Problem })
		return fmt.Sprintf("%s cannot be read, and may fail the next upgrade (%s)", report.Count(matched.Count, "Helm release"), problems),
			report.Textf("see whether Helm can read its manifest; `%s` or a backup may hold a sound copy", s.audit.command("history", matched.Keys[0]))
	},
}}

func releaseName(p *Profile) string {
	if p.Release.Status == helmDeployed {
		return p.Release.Name
	}
	return fmt.Sprintf("%s (revision %d, %s)", p.Release.Name, p.Release.Revision, p.Release.Status)
}
