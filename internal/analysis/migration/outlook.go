package migration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/report"
)

// outlooks answers --retire in brief for each version but the storage version.
func (s *subject) outlooks() (outlooks []report.Outlook) {
	if s.CRD == nil || s.retire != "" {
		return nil
	}
	for _, version := range s.versions() {
		if version != s.target && version != "" {
			o, _ := s.outlook(version)
			outlooks = append(outlooks, o)
		}
	}
	return outlooks
}

// outlook asks the gate about one version, and words what holds it.
func (s *subject) outlook(version string) (report.Outlook, report.Coverage) {
	retiring := *s
	retiring.retire, retiring.request = version, Request{Retire: version}
	judged := retiring.judge(nil, nil)
	if s.request.skips(report.CheckOwnerReferences) {
		judged.coverage.Add(report.Gap{Cause: report.Untried, Why: "ownerReferences were not read"})
	}
	o := report.Outlook{Name: version, Defined: s.Defines(version), Result: judged.result.And(judged.coverage.Result())}
	for _, id := range retiring.request.checks() {
		if check := judged.checks[id]; check.Result == report.Fail {
			o.HeldBy = append(o.HeldBy, s.holder(version, id, check))
		}
	}
	return o, judged.coverage
}

func (s *subject) holder(version string, id report.CheckID, check report.Check) string {
	switch id {
	case report.CheckMigrator:
		return "its migration"
	case report.CheckStoredVersions:
		return "storedVersions"
	case report.CheckObjects:
		return report.Count(check.Count, "stored object")
	case report.CheckFieldManagers:
		return "managedFields of " + report.Count(check.Count, "object")
	case report.CheckOwnerReferences:
		return "ownerReferences of " + report.Count(check.Count, "object")
	case report.CheckHelmRelease:
		return "Helm release " + some(s.releasesAt(version))
	case report.CheckAdmission:
		return "an admission policy or webhook"
	}
	return check.Message
}

// retirements answers --retire for every version, as an audit records it.
func (s *subject) retirements() map[string]report.Answer {
	answers := map[string]report.Answer{}
	for _, version := range append(s.versions(), report.OtherVersion) {
		o, gaps := s.outlook(version)
		answer := report.Answer{Result: o.Result, Reason: gaps.String()}
		if version == s.target {
			answer.Reason = "it is the storage version"
		} else if o.Result == report.Fail {
			answer.Reason = "held by " + strings.Join(o.HeldBy, ", ")
		}
		answers[version] = answer
	}
	delete(answers, "")
	return answers
}

func (s *subject) releasesAt(version string) []string {
	naming := s.audit.Naming(s.Of, func(p *audit.Profile) bool { return slices.Contains(s.releaseVersions(p), version) })
	return naming.Distinct(func(p *audit.Profile) []string { return []string{p.Release.Name} })
}

// warnings returns what matters for a retirement, and is judged by no check.
func (s *subject) warnings() (warnings []string) {
	if s.retire == "" || s.CRD == nil {
		return nil
	}
	if others := s.Select(func(p *audit.Profile) bool { return s.atRemovedVersion(p) && p.Version() != s.retire }); others.Count > 0 {
		warnings = append(warnings, fmt.Sprintf("LIST fails now: the CRD no longer defines %s, which holds %s", some(others.Versions()), report.Count(others.Count, "object")))
	}
	return warnings
}
