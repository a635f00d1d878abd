// Package migration judges storage migrations and CRD upgrades from audits, and says what to do next.
package migration

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Request is the question that a verification answers.
type Request struct {
	Resources []*cluster.Resource // sorted by name
	All       bool                // every custom resource, in place of Resources
	Group     string              // those of one API group and the groups below it, in place of Resources
	// Retire asks whether one version may leave the CRD. To is where a built-in should be stored.
	// Either may start with its group.
	Retire, To string
	Skip       []string
	// Allowed accepts what checks find, by the names in Allowable. Like Skip, it makes no step safe.
	Allowed report.Allowed
	Before  *cluster.Cluster // may be nil
	// AcceptLoss offers writes that destroy fields. It changes no verdict.
	AcceptLoss bool
	// Webhook, if set, is the HOST:PORT at which to rehearse conversions.
	Webhook string
	// GoLive adds what evidence records of each CRD, and tries a rollback for that.
	GoLive bool

	gone []*cluster.Resource // of Before; see Choose
}

func (r Request) skips(id report.CheckID) bool { return slices.Contains(r.Skip, string(id)) }

func (r Request) allows(id report.CheckID, resource string) bool {
	return r.Allowed.Has(string(id), resource)
}

func skippable() []report.CheckID {
	return append(slices.Clip(report.CheckIDs), report.CheckDeletedObjects, report.CheckLostOwners, report.CheckAdmission, report.CheckHelmRelease)
}

// Allowable returns the names that --allow takes.
func Allowable() (names []string) {
	for _, id := range append(skippable(), report.CheckConversion, report.CheckDeletedCRD, unaccounted) {
		names = append(names, string(id))
	}
	return append(names, audit.LostOnRewrite, audit.PrunedOnRead)
}

func (r Request) checks() []report.CheckID {
	ids := slices.Clone(report.CheckIDs)
	if r.Before != nil {
		ids = append(ids, report.CheckDeletedObjects, report.CheckLostOwners)
	}
	if r.Retire != "" {
		ids = append(ids, report.CheckAdmission, report.CheckHelmRelease)
	}
	if r.Webhook != "" {
		ids = append(ids, report.CheckConversion)
	}
	return ids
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
	if request.Before != nil && len(resources) > 0 {
		if changes, err = compare.Stores(ctx, request.Before, c, compare.Options{Resources: resources, Webhook: request.Webhook, NoPaths: true}); err != nil {
			return report.Verification{}, err
		}
	}
	return Judge(ctx, c, result, changes, request)
}

// Judge verifies from an audit that covers the request's resources and did not skip references,
// unless the request skips that check. changes may be nil; request.Before is the store that they were made from.
func Judge(ctx context.Context, c *cluster.Cluster, result *audit.Result, changes *compare.Result, request Request) (report.Verification, error) {
	if request.Before != nil {
		// This loads its CRDs.
		if _, err := request.Before.Known(ctx); err != nil {
			return report.Verification{}, err
		}
	}
	subjects, err := request.subjects(ctx, c, result)
	if err != nil {
		return report.Verification{}, err
	}
	doc := report.Verification{Header: report.NewHeader("Verification"), Source: result.Source, Retire: request.Retire}
	if changes != nil {
		doc.Before, doc.Warnings = new(changes.Report().Before), slices.Clone(changes.Report().Warnings)
	}
	if err := request.record(ctx, c, subjects); err != nil {
		return report.Verification{}, err
	}
	gone, err := request.goneCRDs(ctx, c)
	if err != nil {
		return report.Verification{}, err
	}
	request.shareOnePlan(subjects)
	gaps, advance := result.Source.Coverage(), c.MeterOf(int64(len(subjects)))
	for _, s := range subjects {
		advance(1)
		list, own, err := s.checklist(ctx, changes)
		if err != nil {
			return report.Verification{}, err
		}
		gaps, doc.Resources = append(gaps, own...), append(doc.Resources, list)
	}
	for _, resource := range gone {
		list, own := request.deletedCRD(resource)
		gaps, doc.Resources = append(gaps, own...), append(doc.Resources, list)
	}
	doc.Coverage.Add(gaps...)
	if request.All {
		err = judgeRest(ctx, c, result, &doc)
	}
	doc.Result = doc.Coverage.Verdict(slices.ContainsFunc(doc.Resources, func(list report.Checklist) bool { return list.Result == report.Fail }))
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
	if len(namespaces) == 0 {
		gap := report.Gap{Cause: report.NotInSource, Why: "this store has no CRD, and does not seem to be where the cluster keeps them"}
		doc.Coverage.Add(gap)
		doc.Warnings = append(doc.Warnings, gap.Why)
	} else {
		doc.Warnings = append(doc.Warnings, "this store has no CRD, so there is nothing to migrate")
	}
	return err
}

func some(items []string) string { return report.Some(items, 3) }

func resourceNames(objects audit.Selection) []string {
	return objects.Distinct(func(p *audit.Profile) []string { return []string{p.Resource.Name} })
}
