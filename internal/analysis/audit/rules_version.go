package audit

import (
	"fmt"

	"github.com/etcdscope/etcdscope/internal/report"
)

// ListFails is the one rule that finds a stored version without etcd.
const ListFails = "list-fails"

var versionRules = []Rule{{
	ID: "removed-version", Severity: report.Error, Section: report.BrokenNow, NeedsBytes: true,
	Raised: "An object stored at a version that its CRD no longer defines.",
	Gates:  Gates{Check: report.CheckObjects}, NeedsOldVersion: true,
	object: func(s subject, p *Profile) bool { return s.atRemovedVersion(p) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s stored as %s, which the CRD no longer defines; LIST fails", s.are(matched), s.some(matched.Versions())),
			report.Textf("put the version back in the CRD, then migrate: `%s` gives the steps", s.command("verify"))
	},
}, {
	ID: ListFails, Severity: report.Error, Section: report.BrokenNow,
	Raised:   "With `--context`: a LIST fails, and its error names a stored version that the API server cannot convert.",
	Gates:    Gates{Check: report.CheckObjects},
	resource: func(s subject) bool { return s.FailsAt != "" },
	explain: func(s subject, _ Selection) (string, report.Text) {
		version := s.FailsAt
		message := "LIST fails on an object that is stored as " + version
		if s.Defines(version) {
			return message + ", which the webhook does not convert", report.Textf("repair the conversion webhook, and keep the version in the CRD")
		}
		return message + ", which the CRD no longer defines",
			report.Textf("put the version back in the CRD, then migrate: `%s` gives the steps", s.command("verify"))
	},
}, {
	ID: "unlisted-version", Severity: report.Error, Section: report.KeepOldVersion, NeedsBytes: true,
	Raised: "An object at a defined version that `storedVersions` lacks, so nothing stops its removal. It is not raised while the migration that trimmed the list runs.",
	Gates:  Gates{Check: report.CheckObjects},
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
	ID: "stale-version", Severity: report.Warning, Section: report.KeepOldVersion, Brief: report.BriefProgress, NeedsBytes: true,
	Raised: "An object at a defined version other than the storage version.",
	Gates:  Gates{Check: report.CheckObjects},
	object: func(s subject, p *Profile) bool { return s.Stale(p) && s.Defines(p.Version()) },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s stored as %s; the storage version is %s", s.are(matched), s.some(matched.Versions()), s.StorageVersion),
			report.Textf("migrate them before the version leaves the CRD: `%s` gives the steps", s.command("verify"))
	},
}, {
	ID: "untrimmed-versions", Severity: report.Warning, Section: report.NotTrimmed, NeedsBytes: true,
	Raised:   "Every object is at the storage version, and `storedVersions` lists others.",
	Gates:    Gates{Check: report.CheckStoredVersions},
	resource: func(s subject) bool { return s.Migration == report.Untrimmed },
	explain: func(s subject, _ Selection) (string, report.Text) {
		return fmt.Sprintf("every object is at %s, but storedVersions says %v", s.StorageVersion, s.StoredVersions),
			report.Textf("it is safe to trim storedVersions: `%s` prints the patch", s.command("verify"))
	},
}}

// storedAsInError returns the version that a failed LIST of the resource names, or "".
func (r *Result) storedAsInError(resource string) string {
	for _, unlisted := range r.unlisted {
		if unlisted.Resource == resource && unlisted.StoredAs != "" {
			return unlisted.StoredAs
		}
	}
	return ""
}
