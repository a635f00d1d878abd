package audit

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/version"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

var versionRules = []Rule{{
	ID: "removed-version", Severity: report.Error, Section: report.BrokenNow,
	Raised: "An object stored at a version that its CRD no longer defines.",
	Gates:  Gates{Verify: report.Fail, Check: report.CheckObjects}, NeedsOldVersion: true,
	object: func(s subject, p *Profile) bool { return s.atRemovedVersion(p) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s stored as %s, which the CRD no longer defines; LIST fails", s.are(matched), s.some(matched.Versions())),
			report.Textf("put the version back in the CRD, then migrate: `%s` gives the steps", s.command("verify"))
	},
}, {
	ID: "unlisted-version", Severity: report.Error, Section: report.KeepOldVersion,
	Raised: "An object at a defined version that `storedVersions` lacks, so nothing stops its removal. It is not raised while the migration that trimmed the list runs.",
	Gates:  Gates{Verify: report.Fail, Check: report.CheckObjects},
	object: func(s subject, p *Profile) bool {
		return s.Unlisted(p) && !s.trimmedByRunningMigration()
	},
	explain: func(s subject, matched Selection) (string, report.Text) {
		message := fmt.Sprintf("%s stored as %s, though storedVersions says %v", s.are(matched), s.some(matched.Versions()), s.StoredVersions)
		if why := s.WhyUnlisted(); why != "" {
			message += "; " + why
		}
		return message, report.Textf("keep the version in the CRD until they are migrated: `%s` gives the steps", s.command("verify"))
	},
}, {
	ID: "stale-version", Severity: report.Warning, Section: report.KeepOldVersion, Brief: report.BriefProgress,
	Raised: "An object at a defined version other than the storage version.",
	Gates:  Gates{Verify: report.Fail, Check: report.CheckObjects},
	object: func(s subject, p *Profile) bool { return s.Stale(p) && s.Defines(p.Version()) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s stored as %s; the storage version is %s", s.are(matched), s.some(matched.Versions()), s.StorageVersion),
			report.Textf("migrate them before the version leaves the CRD: `%s` gives the steps", s.command("verify"))
	},
}, {
	ID: "untrimmed-versions", Severity: report.Warning, Section: report.NotTrimmed,
	Raised:   "Every object is at the storage version, and `storedVersions` lists others.",
	Gates:    Gates{Verify: report.Fail, Check: report.CheckStoredVersions},
	resource: func(s subject) bool { return s.Migration == report.Untrimmed },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return fmt.Sprintf("every object is at %s, but storedVersions says %v", s.StorageVersion, s.StoredVersions),
			report.Textf("it is safe to trim storedVersions: `%s` prints the patch", s.command("verify"))
	},
}, {
	ID: "removed-api", Severity: report.Warning, Section: report.WorthALook,
	Raised: "A built-in, other than a CRD, stored at a version that Kubernetes has stopped serving.",
	object: func(s subject, p *Profile) bool {
		_, removed := catalog.Removal(p.APIVersion, p.Kind)
		// kube-apiserver writes every CRD as v1beta1 to this day.
		return removed && !p.Unread() && s.Type == report.Builtin && s.Name != cluster.CRDResource
	},
	explain: func(s subject, matched Selection) (string, report.Text) {
		hint := report.Textf("Kubernetes has no later version of this kind, so they stay in etcd unread")
		versions := s.distinct(matched, func(p *Profile) string {
			removal, _ := catalog.Removal(p.APIVersion, p.Kind)
			if removal.Replacement != "" {
				_, to := cluster.SplitAPIVersion(removal.Replacement)
				hint = report.Textf("rewrite them while the API server still decodes that version: `%s` gives the steps", s.command("verify", "--to", to))
			}
			return fmt.Sprintf("%s (removed in %s)", p.APIVersion, removal.Release)
		})
		return fmt.Sprintf("%s stored as %s", s.are(matched), versions), hint
	},
}, {
	ID: "mixed-versions", Severity: report.Info, Section: report.WorthALook,
	Raised: "A built-in stored at more than one version. It names the objects at the older ones.",
	object: func(s subject, p *Profile) bool { return s.behindSiblings(p) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s stored as %s, the others as %s", s.are(matched), s.some(matched.Versions()), s.newestVersion()),
			report.Textf("`%s` gives the steps to bring them to one", s.command("verify", "--to", s.newestVersion()))
	},
}}

func (c *Census) behindSiblings(p *Profile) bool {
	return c.Type == report.Builtin && len(c.Versions) > 1 && !p.Unread() && p.Version() != c.newestVersion()
}

func (c *Census) newestVersion() string {
	return slices.MaxFunc(c.Versions, func(a, b report.Version) int { return version.CompareKubeAwareVersionStrings(a.Name, b.Name) }).Name
}
