package audit

import (
	"cmp"
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Gate fails on a finding of this severity or worse; with none, on nothing. A damaged store makes
// the result unknown. With a severity, so does anything else that was not read.
func (r *Result) Gate(failOn report.Severity) report.Result {
	result := report.Pass
	if r.Source.Damaged() {
		result = report.Unknown
	}
	if failOn == "" {
		return result
	}
	for _, finding := range r.Findings {
		if finding.Severity.Rank() >= failOn.Rank() {
			result = result.And(cmp.Or(RuleNamed(finding.Rule).Gates.Audit, report.Fail))
		}
	}
	if slices.ContainsFunc(r.Resources, func(c *Census) bool { return c.Unknown > 0 || c.CRDError != "" || c.Of.Elsewhere }) {
		result = result.And(report.Unknown)
	}
	return result
}
