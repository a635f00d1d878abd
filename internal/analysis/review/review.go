// Package review audits a cluster and verifies its custom resources, for a report page or an archive.
package review

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/version"
)

// Question says what to review.
type Question struct {
	Audit  audit.Options
	Before *cluster.Cluster // may be nil
	Retire string
}

// Review is one audit, with the verdict that follows from it.
type Review struct {
	Page    report.Page
	Audit   *audit.Result
	Changes *compare.Result // nil without an earlier state
}

// Run audits a cluster, and verifies each custom resource in the audit.
func Run(ctx context.Context, c *cluster.Cluster, q Question) (*Review, error) {
	r := &Review{Page: report.Page{Version: version.String()}}
	var err error
	if r.Audit, err = audit.Run(ctx, c, q.Audit); err != nil {
		return nil, err
	}
	r.Page.Audit = r.Audit.Report()
	if q.Before != nil {
		if err := r.compare(ctx, q.Before, c, q.Audit); err != nil {
			return nil, err
		}
	}
	r.Page.Verification, err = r.judge(ctx, c, q)
	return r, err
}

func (r *Review) judge(ctx context.Context, c *cluster.Cluster, q Question) (doc report.Verification, err error) {
	request := migration.Request{All: len(q.Audit.Resources) == 0, Retire: q.Retire, Before: q.Before}
	for _, resource := range q.Audit.Resources {
		if resource.Type == report.Custom || resource.Type == report.Orphaned {
			request.Resources = append(request.Resources, resource)
		}
	}
	switch {
	case request.All || len(request.Resources) > 0:
		doc, err = migration.Judge(ctx, c, r.Audit, r.Changes, request)
	case q.Retire != "":
		err = fault.Errorf("name a custom resource, or leave out --retire", "none of these resources has a CRD that %s could leave", q.Retire)
	default:
		doc = report.Verification{Header: report.NewHeader("Verification"), Source: r.Audit.Source}
	}
	if len(doc.Resources) == 0 {
		doc.Result = report.Unknown // a record of nothing verified must not read as a pass
	}
	return doc, err
}

// compare finds what changed, and counts the versions that the custom resources were stored at.
func (r *Review) compare(ctx context.Context, before, after *cluster.Cluster, options audit.Options) (err error) {
	if r.Changes, err = compare.Stores(ctx, before, after, compare.Options{Resources: options.Resources}); err != nil {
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
