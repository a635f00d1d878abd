// Package review puts an audit together with the results of the gates: for a saved audit, a report page or an archive.
package review

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/analysis/upgrade"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/version"
)

// Question says what to review.
type Question struct {
	Audit audit.Options
	// Verify is asked of the audit's custom resources, unless it has a group.
	Verify migration.Request
}

// Review is one audit, with the verdict that follows from it.
type Review struct {
	Page    report.Page
	Audit   *audit.Result
	Changes *compare.Result // nil without an earlier state
}

// Audit is audit.Run with the result of verify for each custom resource.
func Audit(ctx context.Context, c *cluster.Cluster, options audit.Options) (*audit.Result, error) {
	result, err := audit.Run(ctx, c, options)
	if err != nil {
		return nil, err
	}
	return result, migration.Record(ctx, c, result, false)
}

// Document returns an audit's document with the result of verify. One that is to be saved also gets
// the results that fleet may ask of it later.
func Document(ctx context.Context, c *cluster.Cluster, result *audit.Result, saved bool) (report.Audit, error) {
	err := migration.Record(ctx, c, result, saved)
	doc := result.Report()
	if saved && doc.Only == nil && doc.Namespace == "" {
		doc.Upgrades = upgrade.Answers(c, result)
	}
	return doc, err
}

// Run audits a cluster, and verifies each custom resource in the audit.
func Run(ctx context.Context, c *cluster.Cluster, q Question) (*Review, error) {
	r := &Review{Page: report.Page{Version: version.String()}}
	var err error
	if r.Audit, err = Audit(ctx, c, q.Audit); err != nil {
		return nil, err
	}
	r.Page.Audit = r.Audit.Report()
	if q.Verify.Before != nil {
		if err := r.compare(ctx, c, q); err != nil {
			return nil, err
		}
	}
	r.Page.Verification, err = r.judge(ctx, c, q)
	return r, err
}

func (r *Review) judge(ctx context.Context, c *cluster.Cluster, q Question) (doc report.Verification, err error) {
	request := q.Verify
	request.All = len(q.Audit.Resources) == 0
	for _, resource := range q.Audit.Resources {
		if request.Group == "" && (resource.Type == report.Custom || resource.Type == report.Orphaned) {
			request.Resources = append(request.Resources, resource)
		}
	}
	switch {
	case request.All || request.Group != "" || len(request.Resources) > 0:
		doc, err = migration.Judge(ctx, c, r.Audit, r.Changes, request)
	case request.Retire != "":
		err = fault.Errorf("name a custom resource, or leave out --retire", "none of these resources has a CRD that %s could leave", request.Retire)
	default:
		doc = report.Verification{Header: report.NewHeader("Verification"), Source: r.Audit.Source}
	}
	if len(doc.Resources) == 0 {
		doc.Coverage.Add(doc.Source.Coverage()...)
		doc.Coverage.Add(report.Gap{Cause: report.Untried, Why: "there is no custom resource to verify"})
		doc.Result = doc.Coverage.Result()
	}
	return doc, err
}

// compare finds what changed, and counts the versions that the custom resources were stored at.
func (r *Review) compare(ctx context.Context, after *cluster.Cluster, q Question) (err error) {
	before, options := q.Verify.Before, q.Audit
	if r.Changes, err = compare.Stores(ctx, before, after, compare.Options{Resources: options.Resources, Webhook: q.Verify.Webhook}); err != nil {
		return err
	}
	r.Page.Diff = new(r.Changes.Report())
	known, err := before.Known(ctx)
	if err != nil {
		return err
	}
	shared := slices.DeleteFunc(known, func(old *cluster.Resource) bool { return old.Type != report.Custom || r.Audit.Census(old.Name) == nil })
	if len(shared) == 0 {
		return nil
	}
	earlier, err := audit.Run(ctx, before, audit.Options{Resources: shared, Namespace: options.Namespace, SkipReferences: true})
	if err == nil {
		r.Page.Before = earlier.Report().Resources
	}
	return err
}
