// Package layer lays later records over a store, such as those that a log holds over a backup.
package layer

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sort"
	"sync"

	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// Layer is a store with the records of its base, and those that were added. It keeps their bytes
// without copying.
type Layer struct {
	base     source.Store
	top      index.View // the base's newest revision
	revision int64

	keys   map[string]*key
	tree   *btree.BTree[*key] // keys in order; Kubernetes asks for no range, so it is made on demand
	sorted func() []*key
	leases []lease
}

// key is one that was added or asked for.
type key struct {
	name     []byte
	base     version // as the base left it
	versions []version
}

// version is a record without its key. It is a deletion, or no record, if created is 0.
type version struct {
	value             []byte
	created, modified int64
	attributes        source.Attributes
	origin            source.Origin
}

func (v *version) exists() bool { return v.created != 0 }

func (k *key) record(v *version) source.Record {
	return source.Record{
		Key: k.name, Value: v.value, CreateRevision: v.created, ModRevision: v.modified,
		Deleted: !v.exists(), Leased: v.attributes.Lease != 0, Origin: v.origin,
	}
}

// upTo returns the versions that were added up to a revision.
func (k *key) upTo(revision int64) []version {
	return k.versions[:sort.Search(len(k.versions), func(i int) bool { return k.versions[i].modified > revision })]
}

func (k *key) newest() *version {
	if len(k.versions) == 0 {
		return &k.base
	}
	return &k.versions[len(k.versions)-1]
}

func compareKeys(a, b *key) int { return bytes.Compare(a.name, b.name) }

// New returns a layer over a file that was opened with Options.Export. Closing it closes the base.
func New(ctx context.Context, base source.Store) (*Layer, error) {
	view, err := base.At(ctx, 0)
	if err != nil {
		return nil, err
	}
	top, ok := view.(index.View)
	if !ok {
		return nil, errors.New("records can only be laid over a database file")
	}
	l := &Layer{base: base, top: top, revision: top.Revision(), keys: map[string]*key{}}
	l.Resort()
	return l, nil
}

// Resort must follow records that are added after a call of At. Earlier views may then not be used.
func (l *Layer) Resort() { l.sorted = sync.OnceValue(l.sort) }

func (l *Layer) sort() (keys []*key) {
	for _, k := range l.keys {
		if len(k.versions) > 0 {
			keys = append(keys, k)
		}
	}
	slices.SortFunc(keys, compareKeys)
	return keys
}

// Graft adds what another layer holds after this one's newest revision, which it must reach back
// to. Its base must stay open. Views from before the call may no longer be used.
func (l *Layer) Graft(ctx context.Context, newer *Layer) error {
	after := l.revision
	if err := l.graftLeases(ctx, newer); err != nil {
		return err
	}
	for r, attributes := range newer.top.Since(after) {
		l.Add(r, attributes)
	}
	for _, k := range newer.keys {
		for _, v := range k.versions[len(k.upTo(after)):] {
			l.Add(k.record(&v), v.attributes)
		}
	}
	l.revision = max(l.revision, newer.revision)
	l.Resort()
	return nil
}

// graftLeases ends the leases that the newer base lacks, since no record tells of their end.
func (l *Layer) graftLeases(ctx context.Context, newer *Layer) error {
	own, ownErr := (&view{l, l.top, l.revision}).Leases(ctx)
	inBase, err := newer.top.Leases(ctx)
	info, infoErr := newer.top.Info(ctx)
	// A damaged base may have lost a lease that keys still have.
	if len(info.Damage) == 0 {
		for _, old := range own {
			l.leases = append(l.leases, lease{Lease: old, revision: max(l.revision, newer.top.Revision()), revoked: true})
		}
	}
	for _, granted := range inBase {
		l.Grant(granted)
	}
	l.leases = append(l.leases, newer.leases...)
	return errors.Join(ownErr, err, infoErr)
}

// Base returns the base at its newest revision.
func (l *Layer) Base() index.View { return l.top }

// Revision returns the newest revision.
func (l *Layer) Revision() int64 { return l.revision }

// Skip lets revisions pass without a record.
func (l *Layer) Skip(revisions int64) { l.revision += revisions }

// Close closes the base.
func (l *Layer) Close() error { return l.base.Close() }

func (l *Layer) key(name []byte) *key {
	k := l.keys[string(name)]
	if k == nil {
		k = &key{name: name}
		if r, attributes, found := l.top.Find(name); found {
			k.base = version{r.Value, r.CreateRevision, r.ModRevision, attributes, r.Origin}
		}
		if l.keys[string(name)] = k; l.tree != nil {
			l.tree.ReplaceOrInsert(k)
		}
	}
	return k
}

// Get returns a key's newest record, which is Deleted and has no revisions if the key does not exist.
// Like Add and Keys it reads mapped files, so call it under source.Guard.
func (l *Layer) Get(name []byte) (source.Record, source.Attributes) {
	k := l.key(name)
	if v := k.newest(); v.exists() {
		return k.record(v), v.attributes
	}
	return source.Record{Key: k.name, Deleted: true}, source.Attributes{}
}

// Modified returns the revision of a key's newest record, which may be a deletion, or 0.
func (l *Layer) Modified(name []byte) int64 { return l.key(name).newest().modified }

// Wrote tells whether a record of a key was added at a revision.
func (l *Layer) Wrote(name []byte, revision int64) bool {
	versions := l.key(name).upTo(revision)
	return len(versions) > 0 && versions[len(versions)-1].modified == revision
}

// Add adds a record that is newer than the base, and no older than those of its key.
func (l *Layer) Add(r source.Record, attributes source.Attributes) {
	v := version{modified: r.ModRevision, origin: r.Origin}
	if !r.Deleted {
		v = version{r.Value, r.CreateRevision, r.ModRevision, attributes, r.Origin}
	}
	k := l.key(r.Key)
	k.versions, l.revision = append(k.versions, v), max(l.revision, r.ModRevision)
}

// Keys returns the live keys from one up to another, which is left out, in order. An empty end is none.
func (l *Layer) Keys(from, end []byte) (names [][]byte) {
	if l.tree == nil {
		l.tree = btree.New(32, func(a, b *key) bool { return compareKeys(a, b) < 0 })
		for _, k := range l.keys {
			l.tree.ReplaceOrInsert(k)
		}
	}
	within := func(name []byte) bool { return len(end) == 0 || bytes.Compare(name, end) < 0 }
	for name := range l.top.Keys(from) {
		if !within(name) {
			break
		}
		l.key(name)
	}
	l.tree.AscendGreaterOrEqual(&key{name: from}, func(k *key) bool {
		if within(k.name) && k.newest().exists() {
			names = append(names, k.name)
		}
		return within(k.name)
	})
	return names
}

// lease is a grant or a revocation, and the store's revision after it.
type lease struct {
	source.Lease
	revision int64
	revoked  bool
}

// Grant notes a new lease.
func (l *Layer) Grant(granted source.Lease) {
	l.leases = append(l.leases, lease{Lease: granted, revision: l.revision})
}

// Revoke notes the end of a lease, once the deletions of its keys are added.
func (l *Layer) Revoke(id int64) {
	l.leases = append(l.leases, lease{Lease: source.Lease{ID: id}, revision: l.revision, revoked: true})
}
