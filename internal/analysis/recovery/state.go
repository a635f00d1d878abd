package recovery

import (
	"bytes"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// state is the objects that a plan chooses from. It makes an item of one when that is first asked for.
type state struct {
	*cluster.Cluster
	*opener

	// entries are in key order. Those that are unlikely to be asked for have no value, since a live etcd's are in memory.
	entries []cluster.Entry
	// fetch reads such a value. Its first error is in err, which spoils the plan.
	fetch func(key string) []byte
	err   error

	opened map[string]*item
	// lost are the deleted keys whose last value is gone too.
	lost      []cluster.Entry
	owned     *query.Dependents
	kinds     map[schema.GroupKind]*cluster.Resource
	resources []*cluster.Resource
}

// read loads a state. With a span, it adds the last values of what may have been deleted in that.
func (p *planner) read(ctx context.Context, c *cluster.Cluster, span *deletionSpan) (*state, error) {
	s := &state{Cluster: c, opener: newOpener(c, p.Reveal), opened: map[string]*item{}, kinds: map[schema.GroupKind]*cluster.Resource{}}
	s.fetch = func(key string) []byte {
		if s.err != nil {
			return nil
		}
		var record source.Record
		record, _, s.err = source.Get(ctx, s.View, key)
		return record.Value
	}
	if span != nil {
		if err := s.recall(ctx, span); err != nil {
			return nil, err
		}
	}
	resources, err := s.All(ctx)
	if err != nil {
		return nil, err
	}
	s.entries = slices.DeleteFunc(s.entries, func(entry cluster.Entry) bool { return entry.Resource == nil || entry.Resource.Internal })
	s.resources, s.owned = resources, query.NewDependents(s.Reader, s.entries)
	for _, resource := range resources {
		s.kinds[schema.GroupKind{Group: resource.Group, Kind: resource.Kind}] = resource
		if resource.Internal {
			continue
		}
		folder := resource.Folder
		if p.wholeNamespace() && len(p.WithNamespaces) == 0 && resource.Namespaced {
			folder = resource.FolderOf(p.Namespace)
		}
		err := s.View.Scan(ctx, source.Query{Prefix: folder}, source.Each(func(record source.Record) error {
			entry := cluster.Entry{Record: record, Resource: resource}
			s.owned.Add(s.Reader, entry)
			if !c.ThroughAPI && !p.likelyOpens(entry) {
				entry.Value = nil
			}
			s.entries = append(s.entries, entry)
			return nil
		}))
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(s.entries, func(a, b cluster.Entry) int { return bytes.Compare(a.Key, b.Key) })
	return s, nil
}

func (p *planner) likelyOpens(entry cluster.Entry) bool {
	namespace, _ := entry.Resource.Split(entry.Key)
	return slices.Contains(p.wholeNamespaces(), string(namespace)) || p.ofGroup(entry) || entry.Resource.Name == volumes ||
		len(p.WithNamespaces) > 0 && slices.Contains(pointing, entry.Resource.Name)
}

// recall adds deleted objects, and puts the deleted CRDs among them back in place.
func (s *state) recall(ctx context.Context, span *deletionSpan) error {
	deletions, err := query.Deleted(ctx, s.Cluster, "")
	if err != nil {
		return err
	}
	var records []source.Record
	var entries []cluster.Entry
	for _, d := range deletions {
		if d.Resource == nil || !span.mayHold(d) {
			continue
		}
		if !d.Recoverable() {
			s.lost = append(s.lost, d.Entry)
			continue
		}
		records, entries = append(records, d.Record), append(entries, d.Entry)
	}
	s.Cluster = s.WithDeletedCRDs(entries)
	s.entries, err = s.Locate(ctx, records...)
	return err
}

func nameOf(entry cluster.Entry) report.ObjectName {
	namespace, name := entry.Resource.Split(entry.Key)
	return report.ObjectName{Resource: entry.Resource.Name, Namespace: string(namespace), Name: string(name)}
}

func (s *state) open(entry cluster.Entry) *item {
	if s.opened[string(entry.Key)] == nil {
		if entry.Value == nil && !entry.Deleted {
			entry.Value = s.fetch(string(entry.Key))
		}
		s.opened[string(entry.Key)] = s.item(entry)
	}
	return s.opened[string(entry.Key)]
}

func (s *state) search(key string) (at int, found bool) {
	return slices.BinarySearchFunc(s.entries, []byte(key), func(entry cluster.Entry, key []byte) int { return bytes.Compare(entry.Key, key) })
}

// at returns the object with a key, or nil.
func (s *state) at(key string) *item {
	if it := s.opened[key]; it != nil && it.entry.Value != nil {
		return it
	}
	if i, found := s.search(key); found {
		return s.open(s.entries[i])
	}
	return nil
}

// find returns an object of a known resource, or nil.
func (s *state) find(resource, namespace, name string) *item {
	return s.at(s.Named(resource).Key(namespace, name))
}

// under returns the entries whose keys start with a prefix.
func (s *state) under(prefix string) []cluster.Entry {
	from, _ := s.search(prefix)
	to := from
	for to < len(s.entries) && bytes.HasPrefix(s.entries[to].Key, []byte(prefix)) {
		to++
	}
	return s.entries[from:to]
}

// inside returns the entries of a CRD's resource, or of a Namespace.
func (s *state) inside(container *item) (entries []cluster.Entry) {
	for _, resource := range s.resources {
		if container.Resource == namespaces {
			entries = append(entries, s.under(resource.FolderOf(container.Name))...)
		} else if resource.Name == container.Name {
			return s.under(resource.Folder)
		}
	}
	return entries
}

// dependents returns the objects that name this one as an owner.
func (s *state) dependents(owner *item) (items []*item) {
	for _, key := range s.owned.Of(owner.metadata().Identity) {
		items = append(items, s.at(key))
	}
	return items
}
