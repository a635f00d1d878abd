package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
)

// explainStates words the migration states that are not sound and have no finding: an unknown one,
// or one whose cause lies outside the namespace that was asked for.
func (r *Result) explainStates() {
	for _, c := range r.Resources {
		state := Rule{ID: string(c.Migration), Severity: report.Warning}
		message := fmt.Sprintf("it is %s, because of objects outside this namespace", c.Migration)
		listed := func(match func(*Profile) bool) bool {
			return slices.ContainsFunc(c.profiles, func(p *Profile) bool { return p.Listed && match(p) })
		}
		switch {
		case c.AsShown && c.CRD != nil && (c.trimmed() || c.FailsAt != "") && c.Unknown == 0:
			continue // the source's caveat says it once for all
		case c.Migration == report.MigrationUnknown:
			state.Section, message = report.CannotTell, r.whyUnknown(c)
		case c.Migration == report.Broken && !listed(c.atRemovedVersion):
			state.Section, state.Severity = report.BrokenNow, report.Error
		case c.Migration == report.Incomplete && !listed(c.Stale):
			state.Section = report.KeepOldVersion
		default:
			continue
		}
		hint := report.Textf("keep every version in the CRD until `%s` passes", r.command("verify", c.Name))
		if c.AsShown {
			hint = report.Textf("keep every version in the CRD: `%s` gives the way to be sure", r.command("verify", c.Name))
		}
		r.States = append(r.States, state.Finding(c.Name, message, hint))
	}
}

func (r *Result) whyUnknown(c *Census) string {
	switch {
	case c.CRDError != "":
		return "its CRD cannot be read: " + c.CRDError
	case c.Unknown > 0:
		return fmt.Sprintf("%d of %s could not be read", c.Unknown, report.Count(c.Objects, "object"))
	case c.AsShown:
		return fmt.Sprintf("storedVersions is %v, and only etcd shows which of them its objects are stored at", c.StoredVersions)
	case r.Coverage.Has(report.Damaged):
		return "objects may have been lost to the damage"
	}
	return "not all of its objects could be read"
}

// next is the command for the most urgent finding: verify where a migration is at stake, and
// otherwise the finding in detail.
func (r *Result) next() report.Command {
	findings := slices.Concat(r.Findings, r.States)
	if len(findings) == 0 {
		return report.Command{}
	}
	first := slices.MinFunc(findings, func(a, b report.Finding) int {
		return cmp.Compare(slices.Index(report.Sections, a.Section), slices.Index(report.Sections, b.Section))
	})
	switch c, rule := r.Census(first.Resource), RuleNamed(first.Rule); {
	case c == nil:
		return r.command("audit").With("-o", "wide")
	case c.Migration != "" && (c.Migration != report.Complete || (rule.Gates.Check != "" || rule.Gates.Unread) && rule.references == nil):
		return r.command("verify", c.Name)
	}
	return r.command("audit", first.Resource)
}
