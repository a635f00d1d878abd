package audit

import (
	"slices"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Gate is audit's --fail-on: it fails on a finding of this severity or worse. Without a severity it is no gate.
// What it could not read is then a part of its answer, and only damage leaves that answer in doubt.
func Gate(doc report.Audit, failOn report.Severity) report.Result {
	if failOn == "" {
		return doc.Coverage.Of(report.Damaged).Result()
	}
	return doc.Coverage.Verdict(slices.ContainsFunc(doc.Findings, func(f report.Finding) bool {
		return f.Severity.Rank() >= failOn.Rank() && f.Rule != SourceDamaged
	}))
}

// listedGaps returns the coverage of the audit's own resources and namespace.
func (r *Result) listedGaps() report.Coverage {
	gaps := r.Source.Coverage()
	for _, c := range r.Resources {
		gaps = append(gaps, query.Coverage(report.Source{}, c.Of)...)
		gaps = append(gaps, c.CRDGap()...)
	}
	gaps = append(gaps, r.Select(func(p *Profile) bool { return p.Listed }).Gaps()...)
	for _, finding := range r.Findings {
		if RuleNamed(finding.Rule).Section == report.CannotTell {
			gap := report.Gap{Cause: report.Unreadable, Resource: finding.Resource, Why: "could be read only in part (" + finding.Rule + ")"}
			gaps.AddObjects(gap, finding.Count, finding.Keys...)
		}
	}
	return gaps
}

// CRDGap is empty unless the resource's CRD cannot be read.
func (c *Census) CRDGap() report.Coverage {
	if c.CRDError == "" {
		return nil
	}
	return report.Coverage{{Cause: report.Unreadable, Resource: c.Name, Why: "the CRD cannot be read: " + c.CRDError}}
}

// Broken returns the rules that fail one of verify's checks of a resource. Like verify, it looks at every namespace.
func (r *Result) Broken(c *Census) (rules []Rule) {
	for _, rule := range Rules() {
		if rule.Gates.Check != "" && r.canJudge(rule) && rule.holds(subject{c, r}, r.naming[c.Of]) {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (rule Rule) holds(s subject, referrers []*Profile) bool {
	switch {
	case rule.resource != nil:
		return rule.resource(s)
	case rule.references != nil:
		unserved := func(version string) bool { return s.CRD != nil && !s.Serves(version) }
		return slices.ContainsFunc(referrers, func(p *Profile) bool { return slices.ContainsFunc(VersionsOf(s.Of, rule.references(p)), unserved) })
	}
	return slices.ContainsFunc(s.profiles, func(p *Profile) bool { return rule.matches(s, p) })
}

// As returns the audit as if another release ran on the store. Only the findings that depend on the release change.
func (r *Result) As(release catalog.Release) *Result {
	byRelease := []string{MissingType, RemovedAPI, HelmRelease}
	other := *r
	other.options.UpgradeTo, other.judged = release, catalog.Only(release)
	other.Findings = slices.DeleteFunc(slices.Clone(r.Findings), func(f report.Finding) bool { return slices.Contains(byRelease, f.Rule) })
	for _, census := range r.Resources {
		if census.Type != report.Builtin {
			continue
		}
		for _, id := range byRelease {
			rule, s := RuleNamed(id), subject{census, &other}
			if matched := rule.apply(s); matched.Count > 0 {
				other.Findings = append(other.Findings, rule.finding(s, matched))
			}
		}
	}
	return &other
}
