// Package preflight says what the next release's CRDs would do to what is stored.
//
// apply.go finds what each CRD would be afterwards. Then two witnesses are heard. audit's rules (audits.go) are
// quick, and explain what they know. The sandbox (trial.go) gets clients' everyday requests (probes.go) under
// today's CRD and under the next, and any difference for the worse is a harm, whether or not a rule knows it.
// That takes milliseconds, so it is done for one object of each class that the change cannot tell apart (classes.go).
// A source of objects does not show how they are stored, so all this is done for each way that is possible (shown.go).
package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// candidate is one proposed CRD. current is nil if it is new or unreadable, next if it cannot be used or Helm drops it.
type candidate struct {
	report.Candidate
	current, next *schema.CRD
	gaps          report.Coverage
	// unrehearsed is set where the verdict needs a webhook that was not heard.
	unrehearsed *schema.CRD
}

// Run judges each proposed CRD. The findings that are allowed fail nothing.
func Run(ctx context.Context, c *cluster.Cluster, proposal Proposal, allowed report.Allowed) (doc report.Preflight, err error) {
	a := &applying{Proposal: &proposal, cluster: c}
	candidates, err := a.applyAll(ctx)
	if err != nil {
		return doc, err
	}
	slices.SortFunc(candidates, func(a, b *candidate) int { return cmp.Compare(a.Name, b.Name) })
	judge := judgeObjects
	if c.NoBytes {
		judge = judgeShown
	}
	if err := judge(ctx, c, candidates, proposal.Webhook); err != nil {
		return doc, err
	}
	doc = report.Preflight{Header: report.NewHeader("Preflight"), ServerSide: proposal.Applier.Tool == ServerSide}
	doc.Warnings, doc.Coverage, doc.Unread = proposal.Notes, a.gaps, a.gaps.Sentences()
	doc.Result = doc.Coverage.Result()
	if doc.Source, err = c.Source(ctx); err != nil {
		return doc, err
	}
	info, err := c.View.Info(ctx)
	if err != nil {
		return doc, err
	}
	migrations, err := c.Migrations(ctx)
	if err != nil {
		return doc, err
	}
	var gaps report.Coverage
	for _, d := range candidates {
		if m, exists := migrations.Current(d.Name); exists && m.Underway() && d.movesStorage() {
			doc.Warnings = append(doc.Warnings, fmt.Sprintf("migration %s of %s has not ended, and this apply moves its storage to %s. "+
				"Until the apply it goes on writing %s, so this answer may not hold then: let it end, and run preflight again",
				m.Name, d.Name, d.next.StorageVersion, d.current.StorageVersion))
		}
		if info.NoSpace {
			d.raise(audit.RuleNamed(audit.NoSpace), "the NOSPACE alarm is raised, so etcd would refuse the apply",
				"no write that adds data succeeds until the alarm is disarmed")
		}
		d.conclude(doc.Source, allowed)
		if d.Next, err = d.steps(c, doc.Source, proposal, allowed); err != nil {
			return doc, err
		}
		gaps = append(gaps, d.gaps...)
		doc.Result, doc.CRDs = doc.Result.And(d.Result), append(doc.CRDs, d.Candidate)
	}
	doc.Coverage.Add(gaps...)
	// Only now is it known which other resources have a finding.
	return doc, allowed.Unambiguous(doc.Resources())
}

func (d *candidate) conclude(source report.Source, allowed report.Allowed) {
	allowed.Mark(d.Findings, d.Name)
	allowedRefusal := func(f report.Finding) bool { return f.Allowed && (f.Rule == crdRefused.ID || f.Rule == heldField.ID) }
	if d.next == nil && slices.ContainsFunc(d.Findings, allowedRefusal) {
		d.cannotTell(report.Untried, "no request can be tried under a CRD that is refused in this way")
	}
	d.addDoubts()
	d.gaps.Add(d.gapsIn(source)...)
	d.gaps = d.gaps.AsShown() // each way of storing the objects was judged
	d.Unread, d.Changes = d.gaps.String(), d.changes()
	d.Result = d.gaps.Verdict(slices.ContainsFunc(d.Findings, report.Finding.StopsPreflight))
}

func (d *candidate) cannotTell(cause report.Cause, why string) {
	d.gaps.Add(report.Gap{Cause: cause, Resource: d.Name, Why: why})
}

func (d *candidate) raise(rule audit.Rule, message string, hint report.Format) {
	d.Findings = append(d.Findings, rule.Finding(d.Name, message, report.Textf(hint)))
}

// judgeObjects adds what the usable candidates would do to stored objects.
func judgeObjects(ctx context.Context, c *cluster.Cluster, candidates []*candidate, webhook string) error {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(d *candidate) bool { return d.next == nil })
	var crds []*schema.CRD
	for _, d := range candidates {
		if d.Untouched = untouched(d.current, d.next); !d.Untouched {
			crds = append(crds, d.next)
		}
	}
	changed := c.With(crds)
	before, after, err := auditBoth(ctx, c, changed, candidates)
	if err != nil {
		return err
	}
	for _, d := range candidates {
		census := d.addAudits(before, after)
		if census == nil {
			continue
		}
		if err := d.addTrial(ctx, c, census, webhook); err != nil {
			return err
		}
		d.warnOfHiddenFields(census)
	}
	return nil
}

func some(items []string) string { return report.Some(items, 3) }
