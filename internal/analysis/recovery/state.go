package recovery

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	crdschema "github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

// state is the objects that a plan chooses from. It opens one when it is first asked for.
type state struct {
	*cluster.Cluster
	decoder *decode.Decoder
	reveal  bool

	entries []cluster.Entry // in key order
	opened  map[string]*item
	// lost are the deleted keys whose last value is gone too.
	lost []cluster.Entry
	// owned has the entries that name an owner of a kind, until dependents opens them into children.
	owned    map[string]map[string][]cluster.Entry // by kind, then namespace
	children map[types.UID][]*item
	// unreadable entries do not tell their owners.
	unreadable []cluster.Entry
	kinds      map[schema.GroupKind]*cluster.Resource
}

// read loads a state. With deletedFrom, it adds the last values of what was deleted from that revision on.
func (p *planner) read(ctx context.Context, c *cluster.Cluster, deletedFrom int64) (*state, error) {
	s := &state{
		Cluster: c, decoder: c.Decoder(), reveal: p.Reveal, opened: map[string]*item{}, children: map[types.UID][]*item{},
		owned: map[string]map[string][]cluster.Entry{}, kinds: map[schema.GroupKind]*cluster.Resource{},
	}
	if deletedFrom > 0 {
		if err := s.recall(ctx, deletedFrom); err != nil {
			return nil, err
		}
	}
	resources, err := s.All(ctx)
	if err != nil {
		return nil, err
	}
	for _, resource := range resources {
		s.kinds[schema.GroupKind{Group: resource.Group, Kind: resource.Kind}] = resource
		folder := resource.Folder
		if p.wholeNamespace() && len(p.WithNamespaces) == 0 && resource.Namespaced {
			folder = resource.FolderOf(p.Namespace)
		}
		err := s.View.Scan(ctx, source.Query{Prefix: folder}, source.Each(func(record source.Record) error {
			s.entries = append(s.entries, cluster.Entry{Record: record, Resource: resource})
			return nil
		}))
		if err != nil {
			return nil, err
		}
	}
	s.entries = slices.DeleteFunc(s.entries, func(entry cluster.Entry) bool { return entry.Resource == nil || entry.Resource.Internal })
	slices.SortFunc(s.entries, func(a, b cluster.Entry) int { return bytes.Compare(a.Key, b.Key) })
	s.indexOwners()
	return s, nil
}

// recall adds deleted objects, and puts the deleted CRDs among them back in place.
func (s *state) recall(ctx context.Context, from int64) error {
	deletions, err := listing.Deleted(ctx, s.Cluster, nil, "")
	if err != nil {
		return err
	}
	var records []source.Record
	var crds []*crdschema.CRD
	for _, d := range deletions {
		// Salvage does not know when most of its deletions happened.
		if d.Resource == nil || d.Revision < from && d.Found.Place != source.Inferred && d.Found.Doubts&source.RevisionGuessed == 0 {
			continue
		}
		if !d.Recoverable() {
			s.lost = append(s.lost, d.Entry)
			continue
		}
		records = append(records, d.Record)
		if d.Resource.Name == cluster.CRDResource {
			// One that cannot be parsed is reported where it is chosen.
			if crd, err := crdschema.Parse(slices.Clone(s.decoder.Read(d.Key, d.Value).Document())); err == nil {
				crds = append(crds, crd)
			}
		}
	}
	s.Cluster = s.With(crds)
	s.entries, err = s.Locate(ctx, records...)
	return err
}

func (s *state) indexOwners() {
	for _, entry := range s.entries {
		value := s.decoder.Read(entry.Key, entry.Value)
		if value.Err != nil || value.Sealed != "" {
			s.unreadable = append(s.unreadable, entry)
			continue
		}
		for _, owner := range value.Meta.Owners {
			if s.owned[owner.Kind] == nil {
				s.owned[owner.Kind] = map[string][]cluster.Entry{}
			}
			namespace := nameOf(entry).Namespace
			s.owned[owner.Kind][namespace] = append(s.owned[owner.Kind][namespace], entry)
		}
	}
}

func nameOf(entry cluster.Entry) report.ObjectName {
	namespace, name := entry.Resource.Split(entry.Key)
	return report.ObjectName{Resource: entry.Resource.Name, Namespace: string(namespace), Name: string(name)}
}

func newItem(decoder *decode.Decoder, entry cluster.Entry, reveal bool) *item {
	o := object.Open(decoder, entry, reveal)
	return &item{ObjectName: nameOf(entry), entry: entry, object: o, stored: unstructured.Unstructured{Object: o.Stored()}}
}

func (s *state) open(entry cluster.Entry) *item {
	if s.opened[string(entry.Key)] == nil {
		s.opened[string(entry.Key)] = newItem(s.decoder, entry, s.reveal)
	}
	return s.opened[string(entry.Key)]
}

func (s *state) search(key string) (at int, found bool) {
	return slices.BinarySearchFunc(s.entries, []byte(key), func(entry cluster.Entry, key []byte) int { return bytes.Compare(entry.Key, key) })
}

// at returns the object with a key, or nil.
func (s *state) at(key string) *item {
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

// dependents returns the objects that name this one as an owner.
func (s *state) dependents(owner *item) []*item {
	byNamespace, inNamespaces := s.owned[owner.object.Kind], []string{owner.Namespace}
	if owner.Namespace == "" {
		inNamespaces = slices.Collect(maps.Keys(byNamespace))
	}
	for _, namespace := range inNamespaces {
		for _, entry := range byNamespace[namespace] {
			child := s.open(entry)
			for _, reference := range child.stored.GetOwnerReferences() {
				if reference.UID != "" {
					s.children[reference.UID] = append(s.children[reference.UID], child)
				}
			}
		}
		delete(byNamespace, namespace)
	}
	return s.children[owner.stored.GetUID()]
}
