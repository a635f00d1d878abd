package cluster

import (
	"context"

	"github.com/etcdscope/etcdscope/internal/source"
)

// Serves goes by the APIService that kube-apiserver keeps for each version that it has switched on.
func (c *Cluster) Serves(ctx context.Context, group, version string) (bool, error) {
	_, found, err := source.Get(ctx, c.View, c.Named("apiservices.apiregistration.k8s.io").Key("", version+"."+group))
	return found, err
}
