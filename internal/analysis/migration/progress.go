package migration

import (
	"context"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy"
)

// Progress is how far the migrations of some resources have come.
type Progress struct {
	Migrated, Objects int
	// Aims has each resource's target version, with its migration and that one's state. When it changes, so do the checks.
	Aims []string
	// Unsettled names the resources for which waiting may still change the answer.
	Unsettled []string
}

// Poll reads only the request's resources, the CRDs and the migrations. A resource is settled
// once its migration has ended; with none, once no object is stale, for other tools migrate too.
func Poll(ctx context.Context, c *cluster.Cluster, request Request) (progress Progress, err error) {
	if err := request.validate(); err != nil {
		return Progress{}, err
	}
	resources, err := request.resources(ctx, c)
	if err != nil || len(resources) == 0 {
		return Progress{}, err
	}
	result, err := audit.Run(ctx, c, audit.Options{Resources: resources, SkipReferences: true, SkipClock: true})
	if err != nil {
		return Progress{}, err
	}
	return ProgressIn(ctx, c, result, request)
}

// ProgressIn is Poll on an audit that is at hand.
func ProgressIn(ctx context.Context, c *cluster.Cluster, result *audit.Result, request Request) (progress Progress, err error) {
	resources, err := request.resources(ctx, c)
	if err != nil {
		return Progress{}, err
	}
	for _, resource := range resources {
		s, err := request.subject(ctx, c, result, resource)
		if err != nil {
			return Progress{}, err
		}
		progress.Migrated += s.Select(s.migrated).Count
		progress.Objects += s.total()
		waitedFor := func(p *audit.Profile) bool { return s.stale(p) && (request.Retire == "" || p.Version() == s.retire) }
		m, exists := result.Migrations.Current(s.Name)
		progress.Aims = append(progress.Aims, s.target+" "+m.Name+" "+string(m.State))
		if exists && remedy.Unfinished(m, resource) || !exists && s.Select(waitedFor).Count > 0 {
			progress.Unsettled = append(progress.Unsettled, s.Name)
		}
	}
	return progress, nil
}
