// Package migration judges storage migrations and CRD upgrades from audits, and says what to do next.
package migration

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Request is the question that a verification answers.
type Request struct {
	Resources []*cluster.Resource // sorted by name
	All       bool                // every custom resource, in place of Resources
	// Retire asks whether one version may leave the CRD. To is where a built-in should be stored.
	// Either may start with its group.
	Retire, To string
	Skip       []string
	Before     *cluster.Cluster // may be nil
	// AcceptLoss offers writes that destroy fields. It changes no verdict.
	AcceptLoss bool
	// Webhook, if set, is the HOST:PORT at which to rehearse conversions.
	Webhook string
}

func (r Request) skips(id report.CheckID) bool { return slices.Contains(r.Skip, string(id)) }

func (r Request) checks() []report.CheckID {
	if r.Webhook == "" {
		return report.CheckIDs
	}
	return append(slices.Clip(report.CheckIDs), report.CheckConversion)
}

// Verify reads what the request needs, and judges it.
func Verify(ctx context.Context, c *cluster.Cluster, request Request) (report.Verification, error) {
	if err := request.validate(); err != nil {
		return report.Verification{}, err
	}
	resources, err := request.resources(ctx, c)
	if err != nil {
		return report.Verification{}, err
	}
	// Only the ownerReferences to a custom resource are a reason to read any other.
	custom := slices.ContainsFunc(resources, func(r *cluster.Resource) bool { return r.Type == report.Custom })
	result, err := audit.Run(ctx, c, audit.Options{
		Resources: resources, SkipReferences: !custom || request.skips(report.CheckOwnerReferences), SkipClock: true,
	})
	if err != nil {
		return report.Verification{}, err
	}
	var changes *compare.Result
	if request.Before != nil && !request.skips(report.CheckFields) && len(resources) > 0 {
		if changes, err = compare.Stores(ctx, request.Before, c, compare.Options{Resources: resources}); err != nil {
			return report.Verification{}, err
		}
	}
	return Judge(ctx, c, result, changes, request)
}

// Judge verifies from an audit that covers the request's resources and did not skip references,
// unless the request skips that check. changes may be nil; request.Before is only named in a step.
func Judge(ctx context.Context, c *cluster.Cluster, result *audit.Result, changes *compare.Result, request Request) (report.Verification, error) {
	subjects, err := request.subjects(ctx, c, result)
	if err != nil {
		return report.Verification{}, err
	}
	doc := report.Verification{Header: report.NewHeader("Verification"), Source: result.Source, Retire: request.Retire, Result: report.Pass}
	if changes != nil {
		doc.Before, doc.Warnings = new(changes.Report().Before), slices.Clone(changes.Report().Warnings)
	}
	for _, s := range subjects {
		list, err := s.checklist(ctx, changes)
		if err != nil {
			return report.Verification{}, err
		}
		doc.Result, doc.Resources = doc.Result.And(list.Result), append(doc.Resources, list)
	}
	if result.Source.Distrust() != "" {
		doc.Result = doc.Result.And(report.Unknown)
	}
	if request.All {
		err = judgeRest(ctx, c, result, &doc)
	}
	return doc, err
}

// judgeRest says what --all leaves out. The result is unknown for a store that cannot be the cluster's main one.
func judgeRest(ctx context.Context, c *cluster.Cluster, result *audit.Result, doc *report.Verification) error {
	orphans := result.Select(func(p *audit.Profile) bool { return p.Resource != nil && p.Resource.Type == report.Orphaned })
	if orphans.Count > 0 {
		doc.Warnings = append(doc.Warnings, fmt.Sprintf("not verified: %s of %s, whose CRD is gone", report.Count(orphans.Count, "object"), some(resourceNames(orphans))))
	}
	for _, m := range result.Migrations.All {
		if c.Named(m.Target()) == nil {
			doc.Warnings = append(doc.Warnings, matchesNothing(m))
		}
	}
	if len(doc.Resources) > 0 {
		return nil
	}
	namespaces, err := c.Namespaces(ctx)
	if len(namespaces) == 0 || c.Named(cluster.CRDResource).Elsewhere {
		doc.Result = report.Unknown
		doc.Warnings = append(doc.Warnings, "this store has no CRD, and does not seem to be where the cluster keeps them")
	} else {
		doc.Warnings = append(doc.Warnings, "this store has no CRD, so there is nothing to migrate")
	}
	return err
}

func (s *subject) checklist(ctx context.Context, changes *compare.Result) (report.Checklist, error) {
	webhook := s.WebhookFaults
	var err error
	if s.migrator, err = remedy.FindMigrator(ctx, s.cluster, s.audit.Migrations); err != nil {
		return report.Checklist{}, err
	}
	rehearsal, err := s.rehearseIfAsked(ctx)
	if err != nil {
		return report.Checklist{}, err
	}
	objects := s.objects(s.retire)
	checks := map[report.CheckID]report.Check{
		report.CheckMigrator:        s.migration(objects.Result, webhook),
		report.CheckStoredVersions:  s.storedVersions(s.retire),
		report.CheckObjects:         objects,
		report.CheckFieldManagers:   s.fieldManagers(s.retire),
		report.CheckOwnerReferences: s.ownerReferences(s.retire),
		report.CheckFields:          s.fields(changes),
		report.CheckConversion:      s.conversion(rehearsal),
	}
	// A rule can fail a check for a reason that the check itself does not look for.
	for _, rule := range s.Holds {
		if id := rule.Gates.Check; s.retire == "" && checks[id].Result == report.Pass {
			checks[id] = verdict(rule.Gates.Verify, "audit raises the rule %s", rule.ID)
		}
	}
	list := report.Checklist{
		Name: s.Name, Result: s.bestResult(), Target: s.target, Objects: s.total(), Migrated: s.Select(s.migrated).Count, Unknown: s.unread().Count,
		Warnings: s.warnings(), Versions: s.outlooks(),
	}
	for _, rule := range []string{audit.OldKey, audit.Plaintext} {
		if finding, found := s.audit.Finding(rule, s.Name); found {
			list.OldKey, list.Warnings = list.OldKey+finding.Count, append(list.Warnings, fmt.Sprintf("%s; %s", finding.Message, finding.Hint))
		}
	}
	for _, id := range s.request.checks() {
		check := checks[id]
		if s.request.skips(id) {
			check = verdict(report.Skipped, "skipped with --skip")
		}
		check.ID = id
		list.Result, list.Checks = list.Result.And(check.Result), append(list.Checks, check)
	}
	if !slices.ContainsFunc(list.Checks, func(c report.Check) bool { return c.Result != report.Skipped }) {
		return report.Checklist{}, fault.Errorf("leave out a --skip", "no check is left that applies to %s", s.Name)
	}
	next := &plan{subject: s, Plan: remedy.Plan{Cluster: s.cluster, Loss: remedy.LossNotAsked, Migrator: s.migrator}, checks: checks, webhook: webhook, rehearsal: rehearsal}
	if s.request.AcceptLoss {
		next.Loss = remedy.LossAccepted
	}
	if changes != nil && !s.request.skips(report.CheckFields) {
		next.dropped = changes.Of(s.Name).Lost.Count+changes.Of(s.Name).Suspect.Count > 0
	}
	list.Next, err = next.make(ctx, list.Result)
	return list, err
}

// bestResult is the best result that the resource can have, whichever checks are skipped.
func (s *subject) bestResult() report.Result {
	switch {
	case s.retiresTarget():
		return report.Fail
	case s.whyUnseen() != "" || s.Type == report.Orphaned || s.CRDError != "":
		return report.Unknown
	}
	return report.Pass
}

func some(items []string) string { return report.Some(items, 3) }

func resourceNames(objects audit.Selection) []string {
	return objects.Distinct(func(p *audit.Profile) []string { return []string{p.Resource.Name} })
}
