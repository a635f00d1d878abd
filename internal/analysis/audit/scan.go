package audit

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/parallel"
)

// scan fills in the profiles and the index.
func (r *Result) scan(ctx context.Context) error {
	namespaces, err := r.cluster.Namespaces(ctx)
	if err != nil {
		return err
	}
	if err := r.decodeCRDs(ctx); err != nil {
		return err
	}
	shared := &pass{cluster: r.cluster, options: r.options, namespaces: namespaces, profiles: map[profileID]*Profile{}}
	folders := []string{""}
	if r.options.SkipReferences && len(r.options.Resources) > 0 {
		folders = nil
		for _, resource := range r.options.Resources {
			folders = append(folders, resource.Folder)
		}
		slices.Sort(folders)
	}
	for _, folder := range folders {
		err := cluster.Map(ctx, r.cluster, folder, func() func([]cluster.Entry) (batch, error) {
			w := shared.newWorker()
			return func(entries []cluster.Entry) (batch, error) { return w.profileAll(ctx, entries) }
		}, r.merge)
		if err != nil {
			return err
		}
	}
	if folders[0] != "" && !r.options.SkipClock && slices.ContainsFunc(r.Profiles, func(p *Profile) bool { return p.Deleted > 0 && !r.stuck(p) }) {
		// A scan of a few folders does not tell the store's time.
		r.clock, err = r.cluster.Clock(ctx)
	}
	return err
}

// readLeases sets the clock after a scan of a few folders, without reading the whole store.
func (r *Result) readLeases(ctx context.Context) error {
	if r.leasesRead || !r.options.SkipReferences {
		return nil
	}
	clock, err := r.cluster.LeaseClock(ctx)
	r.clock.Merge(clock)
	r.leasesRead = true
	return err
}

// decodeCRDs uses every core. A large CRD takes tens of milliseconds, and the walk would hand
// hundreds of them to one worker.
func (r *Result) decodeCRDs(ctx context.Context) error {
	resources, err := r.cluster.Known(ctx)
	if err != nil {
		return err
	}
	return parallel.Each(ctx, slices.Values(resources), func(resource *cluster.Resource) {
		if r.options.covers(resource) {
			_, _ = resource.CRD() // the resource keeps the outcome, for the census
		}
	})
}

type batch struct {
	entries  []cluster.Entry
	profiles []*Profile
	exact    []*Paths // nil, or one for each entry
	clock    cluster.Clock
}

// merge runs in key order on one goroutine, so equal stores give equal results.
func (r *Result) merge(b batch) error {
	r.clock.Merge(b.clock)
	for i, p := range b.profiles {
		entry := &b.entries[i]
		if p.Objects == 0 {
			r.Profiles = append(r.Profiles, p)
		}
		p.add(entry.Key, len(entry.Value))
		if r.options.Objects && p.Listed {
			var exact *Paths
			if b.exact != nil {
				exact = b.exact[i]
			}
			r.Objects.add(entry.Record, p, exact)
		}
	}
	return nil
}

// pass is what the workers of one scan share.
type pass struct {
	cluster    *cluster.Cluster
	options    Options
	namespaces sets.Set[string]

	mu       sync.Mutex
	profiles map[profileID]*Profile
}

type profileID struct {
	resource  *cluster.Resource
	signature string
}

func (s *pass) intern(draft *Profile, signature string) *Profile {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := profileID{draft.Resource, signature}
	if s.profiles[id] == nil {
		s.profiles[id] = draft.detach()
	}
	return s.profiles[id]
}
