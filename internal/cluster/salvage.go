package cluster

import (
	"context"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// SalvageOf describes a record's origin for a document.
func SalvageOf(origin source.Origin) report.Salvage {
	return report.Salvage{Origin: origin.Place.String(), Doubts: origin.Doubts.Words()}
}

// SourceOf describes a view of the target, for a command that takes keys as they are and needs no prefixes.
func (t Target) SourceOf(ctx context.Context, view source.View) (report.Source, error) {
	return (&Cluster{Target: t, View: view}).Source(ctx)
}
