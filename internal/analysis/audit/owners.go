package audit

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// ownerID is an ownerReference, or an object that one may name, as hashes. A large cluster has very many.
type ownerID struct {
	name           uint64 // with the group and the kind
	namespace, uid uint32 // each is 0 for none
}

var seed = maphash.MakeSeed()

func hashOf(text []byte) uint32 {
	if len(text) == 0 {
		return 0
	}
	return max(1, uint32(maphash.Bytes(seed, text)))
}

func (k groupKind) hash(name []byte) uint64 {
	return maphash.Comparable(seed, k) ^ maphash.Bytes(seed, name)
}

func kindOf(reference decode.Owner) groupKind {
	group, _ := cluster.SplitAPIVersion(reference.APIVersion)
	return groupKind{group, reference.Kind}
}

// ownerOf returns an object's i-th reference, with the object's own namespace.
func ownerOf(meta *decode.Meta, i int, namespace []byte) ownerID {
	return ownerID{kindOf(meta.Owners[i]).hash(meta.OwnerIDs[i].Name), hashOf(namespace), hashOf(meta.OwnerIDs[i].UID)}
}

// gatherOwners keeps one reference for a row of siblings, which are neighbours by their keys.
func (w *worker) gatherOwners(namespace []byte, meta *decode.Meta) {
	for i := range meta.Owners {
		if id := ownerOf(meta, i, namespace); !slices.Contains(w.owners[max(0, len(w.owners)-len(meta.Owners)):], id) {
			w.owners = append(w.owners, id)
		}
	}
}

func byName(a, b ownerID) int { return cmp.Compare(a.name, b.name) }

func byPlace(a, b ownerID) int {
	if a.name != b.name {
		return byName(a, b)
	}
	return cmp.Compare(a.namespace, b.namespace)
}

func byUID(a, b ownerID) int { return cmp.Or(byName(a, b), cmp.Compare(a.uid, b.uid)) }

// owners are the stored objects whose kind and name some reference has.
type owners struct {
	inPlaces, inUIDs []ownerID // the same ones, sorted in two ways
	resources        map[groupKind]*cluster.Resource
}

type ownerState int

const (
	ownerFound ownerState = iota
	ownerGone             // as it is in every deletion, until the garbage collector has caught up
	ownerReplaced
	ownerElsewhere
)

func (o *owners) find(reference ownerID) ownerState {
	for _, namespace := range []uint32{reference.namespace, 0} {
		i, found := slices.BinarySearchFunc(o.inPlaces, ownerID{name: reference.name, namespace: namespace}, byPlace)
		switch {
		case !found:
		case o.inPlaces[i].uid == 0 || reference.uid == 0 || o.inPlaces[i].uid == reference.uid:
			return ownerFound
		default:
			return ownerReplaced
		}
	}
	if _, found := slices.BinarySearchFunc(o.inUIDs, reference, byUID); found && reference.uid != 0 {
		return ownerElsewhere
	}
	return ownerGone
}

// checkOwners reads the kinds that are named as owners, and the dependents again only if a reference is at fault.
func (r *Result) checkOwners(ctx context.Context) error {
	references := slices.Concat(r.crossed.owners...)
	r.crossed.owners = nil
	slices.SortFunc(references, byName)
	known, err := r.readOwners(ctx, references)
	if err != nil || !slices.ContainsFunc(references, func(id ownerID) bool { return known.find(id) > ownerGone }) {
		return err
	}
	var dependents []*cluster.Resource
	for _, p := range r.Profiles {
		if p.Listed && len(p.Owners) > 0 && !slices.Contains(dependents, p.Resource) {
			dependents = append(dependents, p.Resource)
		}
	}
	for _, resource := range dependents {
		err := r.eachValue(ctx, resource, func(entry cluster.Entry, value *decode.Value) {
			for _, cause := range r.ownerFaults(known, entry, value) {
				r.note(entry, ownerNotFound, cause)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Result) readOwners(ctx context.Context, references []ownerID) (*owners, error) {
	known, named := &owners{resources: map[groupKind]*cluster.Resource{}}, map[groupKind]bool{}
	for _, p := range r.Profiles {
		for _, reference := range p.Owners {
			named[kindOf(reference)] = named[kindOf(reference)] || p.Listed
		}
	}
	for _, resource := range r.known {
		kind := groupKind{resource.Group, resource.Kind}
		if !named[kind] || resource.Internal || resource.Type == report.Orphaned {
			continue
		}
		known.resources[kind] = resource
		err := cluster.Map(ctx, r.cluster, resource.Folder, func() func([]cluster.Entry) ([]ownerID, error) {
			decoder := r.cluster.Decoder()
			return func(entries []cluster.Entry) (found []ownerID, _ error) {
				for _, entry := range entries {
					namespace, name := resource.Split(entry.Key)
					id := ownerID{name: kind.hash(name), namespace: hashOf(namespace)}
					if _, wanted := slices.BinarySearchFunc(references, id, byName); wanted {
						id.uid = hashOf(decoder.Peek(entry.Key, entry.Value).Meta.UID)
						found = append(found, id)
					}
				}
				return found, nil
			}
		}, func(found []ownerID) error {
			known.inPlaces = append(known.inPlaces, found...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	known.inUIDs = slices.Clone(known.inPlaces)
	slices.SortFunc(known.inPlaces, byPlace)
	slices.SortFunc(known.inUIDs, byUID)
	return known, nil
}

// ownerFaults is empty for an object that has one sound owner: the garbage collector only drops its other references.
func (r *Result) ownerFaults(known *owners, entry cluster.Entry, value *decode.Value) (causes []string) {
	meta := &value.Meta
	if meta.Deleted > 0 {
		return nil
	}
	namespace, _ := entry.Resource.Split(entry.Key)
	for i, reference := range meta.Owners {
		state := known.find(ownerOf(meta, i, namespace))
		if state == ownerFound || known.resources[kindOf(reference)] == nil {
			return nil
		}
		owner := reference.Kind
		if object.SecrecyOf(entry.Resource, value) == object.Public {
			owner += " " + string(meta.OwnerIDs[i].Name)
		}
		switch {
		case state == ownerReplaced:
			causes = append(causes, owner+" has another UID now")
		case state == ownerElsewhere && len(namespace) == 0:
			causes = append(causes, owner+" is in a namespace and its dependent in none, which is therefore never collected")
		case state == ownerElsewhere:
			causes = append(causes, owner+" is in another namespace")
		}
	}
	return causes
}
