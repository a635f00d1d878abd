package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/policy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

var (
	policyDenies = audit.Rule{ID: "policy-denies", Severity: report.Error,
		Raised:      "`preflight` only: a stored ValidatingAdmissionPolicy would deny the apply.",
		BeforeApply: "Find out why the cluster has that policy. Apply a release that it allows, or change the policy first."}
	admissionLapses = audit.Rule{ID: "admission-names-version", Severity: report.Error,
		Raised:      "`preflight` only: an admission policy, its `paramKind` or a webhook's rule names only a version that goes.",
		BeforeApply: "Make those policies and webhooks name a version that stays, and check that their expressions fit its fields."}
)

// admission is the cluster's admission control, as far as it is stored.
type admission struct {
	stored *policy.Set
	// unasked counts the CRDs that each webhook or mutating policy would see.
	unasked map[string]int
}

func readAdmission(ctx context.Context, c *cluster.Cluster) (*admission, error) {
	stored, err := policy.Read(ctx, c)
	return &admission{stored, map[string]int{}}, err
}

// judge puts the request that writes a CRD before the stored policies.
func (a *admission) judge(ctx context.Context, d *candidate, by schema.Applier) error {
	verdict, err := a.stored.JudgeCRD(ctx, d.current, d.next, by.Manager)
	if err != nil {
		return err
	}
	if len(verdict.Denials) > 0 {
		d.raise(policyDenies, strings.Join(verdict.Denials, "; "), "the apply would leave today's CRD in place")
	}
	for _, gap := range verdict.Coverage {
		d.cannotTell(gap.Cause, report.Coverage{gap}.String())
	}
	d.Warnings = append(d.Warnings, verdict.Warnings...)
	for _, name := range verdict.Unasked {
		a.unasked[name]++
	}
	return nil
}

func (a *admission) unaskedNotes() (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(a.unasked)) {
		notes = append(notes, fmt.Sprintf("%s would be asked about %s, and was not: it may refuse or change the apply",
			name, report.Count(a.unasked[name], "CRD")))
	}
	return notes
}

// addLapses reports the policies and webhooks that need a version which the CRD drops or stops serving.
func (d *candidate) addLapses(stored *policy.Set) {
	if len(d.versionsWhere(func(now, next *schema.Version) bool { return next == nil || now.Served && !next.Served })) == 0 {
		return
	}
	if lapses := stored.Lapses(d.current, policy.VersionsOf(d.current), policy.VersionsOf(d.next)); len(lapses) > 0 {
		d.raise(admissionLapses, strings.Join(lapses, "; "), "a rule that matches nothing lets every request pass, and nothing reports that")
	}
	for _, gap := range stored.Coverage {
		d.cannotTell(gap.Cause, report.Coverage{gap}.String())
	}
}
