package audit

import (
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/parallel"
)

// scan fills in the profiles and the index.
func (r *Result) scan(ctx context.Context) (*pass, error) {
	namespaces, err := r.cluster.Namespaces(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.decodeCRDs(ctx); err != nil {
		return nil, err
	}
	shared := &pass{cluster: r.cluster, options: r.options, namespaces: namespaces, profiles: map[profileID]*Profile{}}
	if r.options.UpgradeTo != 0 {
		shared.upgradedDefaults = r.cluster.DefaultsAfterUpgrade(r.options.UpgradeTo)
	}
	folders := []string{""}
	if r.options.SkipReferences && len(r.options.Resources) > 0 {
		folders = nil
		for _, resource := range r.options.Resources {
			folders = append(folders, resource.Folder)
		}
		slices.Sort(folders)
	}
	for _, folder := range folders {
		if err := r.scanFolder(ctx, shared, folder); err != nil {
			return nil, err
		}
	}
	return shared, nil
}

func (r *Result) scanFolder(ctx context.Context, shared *pass, folder string) error {
	from := r.cluster
	if len(r.options.Resources) > 0 {
		from = from.Needing(r.options.Resources)
	}
	return cluster.Map(ctx, from, folder, func() func([]cluster.Entry) (batch, error) {
		w := shared.newWorker()
		return func(entries []cluster.Entry) (batch, error) { return w.profileAll(ctx, entries) }
	}, func(b batch) error {
		r.merge(b, shared.notes != nil)
		return nil
	})
}

// readClock asks for the store's time if a rule will judge an age.
func (r *Result) readClock(ctx context.Context) (err error) {
	hasAge := func(p *Profile) bool { return p.Deleted > 0 || strings.HasPrefix(p.Release.Status, "pending-") }
	if !r.options.SkipClock && slices.ContainsFunc(r.Profiles, hasAge) {
		r.clock, err = r.cluster.Clock(ctx)
	}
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
	exact    []*Paths  // nil, or one for each entry
	owners   []ownerID // those that listed objects name
}

// merge runs in key order on one goroutine, so equal stores give equal results.
// again is set for objects that the index has already.
func (r *Result) merge(b batch, again bool) {
	if !again {
		r.crossed.gather(b)
	}
	for i, p := range b.profiles {
		entry := &b.entries[i]
		if p.Objects == 0 {
			r.Profiles = append(r.Profiles, p)
		}
		p.add(entry.Key, len(entry.Value))
		if p.Resource == nil && p.Listed {
			r.otherKeys.Add(entry.Key)
		}
		switch {
		case !r.options.Objects || !p.Listed:
		case again:
			r.Objects.setProfile(string(entry.Key), p)
		default:
			var exact *Paths
			if b.exact != nil {
				exact = b.exact[i]
			}
			r.Objects.add(entry.Record, p, exact)
		}
	}
}

// pass is what the workers of one scan share.
type pass struct {
	cluster    *cluster.Cluster
	options    Options
	namespaces sets.Set[string]
	// upgradedDefaults take the place of the cluster's own, before an upgrade.
	upgradedDefaults *builtin.Defaults
	// notes is nil in the first scan. A second gives them to their objects, by key.
	notes map[string][]Note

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
