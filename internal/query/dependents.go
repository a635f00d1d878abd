package query

import (
	"bytes"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
)

// Dependents finds, among some entries, those whose ownerReferences name an object by its UID.
type Dependents struct {
	// Unread has the keys of the entries that do not tell their owners.
	Unread [][]byte

	kinds   sets.Set[string]         // of the owners
	byOwner map[Identity][]dependent // with no namespace
}

type dependent struct{ key, namespace []byte }

// Identity is what an ownerReference names.
type Identity struct {
	Kind, Namespace string
	UID             types.UID
}

// IdentityOf returns an object's identity.
func IdentityOf(o *object.Object) Identity {
	own := unstructured.Unstructured{Object: o.Stored()}
	return Identity{o.Kind, own.GetNamespace(), own.GetUID()}
}

// NewDependents reads the metadata of entries that have a resource.
func NewDependents(reader *Reader, entries []cluster.Entry) *Dependents {
	d := &Dependents{kinds: sets.New[string](), byOwner: map[Identity][]dependent{}}
	for _, entry := range entries {
		d.Add(reader, entry)
	}
	return d
}

// Add reads the metadata of one more. It does not hold the value.
func (d *Dependents) Add(reader *Reader, entry cluster.Entry) {
	value := reader.decoder.Read(entry.Key, entry.Value)
	if value.Err != nil || value.Sealed != "" {
		d.Unread = append(d.Unread, entry.Key)
		return
	}
	namespace, _ := entry.Resource.Split(entry.Key)
	for at, reference := range value.Meta.Owners {
		if owner := (Identity{Kind: reference.Kind, UID: types.UID(value.Meta.OwnerIDs[at].UID)}); owner.UID != "" {
			d.byOwner[owner] = append(d.byOwner[owner], dependent{entry.Key, namespace})
			d.kinds.Insert(owner.Kind)
		}
	}
}

// Of returns the keys of an object's dependents. Like the garbage collector, it looks only in the owner's namespace, if that has one.
func (d *Dependents) Of(owner Identity) (keys []string) {
	for _, each := range d.byOwner[Identity{Kind: owner.Kind, UID: owner.UID}] {
		if owner.Namespace == "" || owner.Namespace == string(each.namespace) {
			keys = append(keys, string(each.key))
		}
	}
	return keys
}

// Owners returns an object's ownerReferences.
func Owners(o *object.Object) []metav1.OwnerReference {
	return (&unstructured.Unstructured{Object: o.Stored()}).GetOwnerReferences()
}

// Below searches a selection for an object's dependents. A Node has its Pods too.
func Below(ctx context.Context, c *cluster.Cluster, s Selection, owner *object.Object) (Found, error) {
	own := unstructured.Unstructured{Object: owner.Stored()}
	found, err := Found{}, error(nil)
	if owner.Resource == c.Named("nodes") {
		pods := Of("", c.Named("pods"))
		pods.Fields = fields.OneTermEqualSelector("spec.nodeName", own.GetName())
		if found, err = Search(ctx, c, pods); err != nil {
			return nil, err
		}
	}
	var candidates []cluster.Entry
	uid := []byte(own.GetUID())
	_, err = Visit(ctx, c, s, func(r *Reader) func(Item) bool {
		return func(item Item) bool {
			value := r.decoder.Peek(item.Key, item.Value)
			return item.Resource != nil && (value.Sealed != "" || value.Err != nil || bytes.Contains(value.Plain, uid))
		}
	}, func(item Item, mayBeOwned bool) {
		if mayBeOwned {
			candidates = append(candidates, item.Entry)
		}
	})
	reader := NewReader(c, false)
	for _, entry := range candidates {
		if o := reader.Open(entry); o.Err != nil || o.Hidden() && o.Missing != "" {
			found[o.Key] = Unread
		}
	}
	for _, key := range NewDependents(reader, candidates).Of(IdentityOf(owner)) {
		found[key] = Match
	}
	return found, err
}
