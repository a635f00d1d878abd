package audit

import (
	"cmp"
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Gate fails on a finding of this severity or worse; with none, on nothing. A damaged store makes
// the result unknown. With a severity, so does anything else that was not read.
func Gate(doc report.Audit, failOn report.Severity) report.Result {
	result := report.Pass
	if doc.Source.Damaged() {
		result = report.Unknown
	}
	if failOn == "" {
		return result
	}
	if doc.Source.Salvaged {
		result = report.Unknown
	}
	for _, finding := range doc.Findings {
		if finding.Severity.Rank() >= failOn.Rank() {
			result = result.And(cmp.Or(RuleNamed(finding.Rule).Gates.Audit, report.Fail))
		} else if RuleNamed(finding.Rule).Section == report.CannotTell {
			result = result.And(report.Unknown)
		}
	}
	if slices.ContainsFunc(doc.Resources, func(r report.Resource) bool { return r.Unknown > 0 || r.CRDError != "" || r.Elsewhere }) {
		result = result.And(report.Unknown)
	}
	return result
}

// foretellVerify gives each custom resource the result that verify would, by the rules' own Gates.
// Like verify, it looks at every namespace.
func (r *Result) foretellVerify() {
	for _, rule := range Rules() {
		if rule.Gates.Verify == "" {
			continue
		}
		for _, c := range r.Resources {
			if c.Type == report.Custom && rule.holds(subject{c, r}, r.naming[c.Of]) {
				c.Holds = append(c.Holds, rule)
			}
		}
	}
	unsure := r.Source.Distrust() != "" || len(r.Migrations.Unread) > 0 || r.options.SkipReferences
	for _, c := range r.Resources {
		if c.Type != report.Custom {
			continue
		}
		if c.Verify = report.Pass; unsure || c.Migration == report.MigrationUnknown {
			c.Verify = report.Unknown
		}
		if c.CRD != nil && !c.trimmed() {
			c.Verify = report.Fail
		}
		for _, rule := range c.Holds {
			c.Verify = c.Verify.And(rule.Gates.Verify)
		}
	}
}

func (rule Rule) holds(s subject, referrers []*Profile) bool {
	switch {
	case rule.store != nil:
		return rule.store(s.audit)
	case rule.resource != nil:
		return rule.resource(s)
	case rule.references != nil:
		unserved := func(version string) bool { return s.CRD != nil && !s.Serves(version) }
		return slices.ContainsFunc(referrers, func(p *Profile) bool { return slices.ContainsFunc(VersionsOf(s.Of, rule.references(p)), unserved) })
	}
	return slices.ContainsFunc(s.profiles, func(p *Profile) bool { return rule.matches(s, p) })
}
