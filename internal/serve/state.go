package serve

import (
	"context"
	"net/http"
	"sync"

	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/analysis/access"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// state is the API at one revision. Only the compaction of a live etcd replaces it.
type state struct {
	cluster  *cluster.Cluster
	source   report.Source
	clock    cluster.Clock
	replaced chan struct{}

	endpoints map[kubeschema.GroupVersionResource]*endpoint
	// versions has the endpoints of each group and version, by name.
	versions map[kubeschema.GroupVersion][]*endpoint
	// unserved names the resources that have objects, but nothing readable that tells their kind.
	unserved  []string
	discovery func() map[string]http.Handler
	openAPI   *openAPI

	loading sync.Mutex
	policy  *access.Policy
}

func openState(ctx context.Context, target cluster.Target) (*state, error) {
	return source.Checked(func() (*state, error) {
		return cluster.Read(ctx, target, func(c *cluster.Cluster) (_ *state, err error) {
			st := &state{cluster: c, replaced: make(chan struct{})}
			// A walk meets the folders that no CRD accounts for.
			if err := c.Scan(ctx, source.Query{}, func(cluster.Entry) error { return nil }); err != nil {
				return nil, err
			}
			if st.clock, err = c.Clock(ctx); err != nil {
				return nil, err
			}
			if err := st.findEndpoints(ctx); err != nil {
				return nil, err
			}
			st.discovery, st.openAPI = sync.OnceValue(st.newDiscovery), newOpenAPI(st)
			st.source, err = c.Source(ctx)
			return st, err
		})
	})
}

// roles loads the policy when it is first needed.
func (st *state) roles(ctx context.Context, reveal bool) (*access.Policy, error) {
	st.loading.Lock()
	defer st.loading.Unlock()
	if st.policy == nil {
		policy, err := access.Load(ctx, st.cluster, reveal)
		if err != nil {
			return nil, err
		}
		st.policy = policy
	}
	return st.policy, nil
}
