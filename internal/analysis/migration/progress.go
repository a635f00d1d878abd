package migration

import (
	"context"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy"
)

// Standing is how far the migrations of some resources have come.
type Standing struct {
	Migrated, Objects int
	// Unsettled names the resources for which waiting may still change the answer.
	Unsettled []string
}

// Progress reads only the request's resources, the CRDs and the migrations. A resource is settled
// once its migration has ended; with none, once no object is stale, for other tools migrate too.
func Progress(ctx context.Context, c *cluster.Cluster, request Request) (standing Standing, err error) {
	if err := request.validate(); err != nil {
		return Standing{}, err
	}
	resources, err := request.resources(ctx, c)
	if err != nil || len(resources) == 0 {
		return Standing{}, err
	}
	result, err := audit.Run(ctx, c, audit.Options{Resources: resources, SkipReferences: true, SkipClock: true})
	if err != nil {
		return Standing{}, err
	}
	for _, resource := range resources {
		s, err := request.subject(ctx, c, result, resource)
		if err != nil {
			return Standing{}, err
		}
		standing.Migrated += s.Select(s.migrated).Count
		standing.Objects += s.total()
		waitedFor := func(p *audit.Profile) bool { return s.stale(p) && (request.Retire == "" || p.Version() == s.retire) }
		if m, exists := result.Migrations.Current(s.Name); exists && remedy.Unfinished(m, resource) || !exists && s.Select(waitedFor).Count > 0 {
			standing.Unsettled = append(standing.Unsettled, s.Name)
		}
	}
	return standing, nil
}
