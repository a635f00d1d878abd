package index

import (
	"bytes"
	"context"
	"iter"
	"sort"

	"github.com/etcdscope/etcdscope/internal/source"
)

// View is what this package's stores return. Its further methods are for laying records over it.
// Find, Keys and Since read the mapping, so call them under source.Guard.
type View interface {
	source.View
	source.Exporter
	// Find returns a key's live record. The attributes are those of a store opened for export.
	Find(key []byte) (_ source.Record, _ source.Attributes, found bool)
	// Keys returns the live keys from one on, in order.
	Keys(from []byte) iter.Seq[[]byte]
	// Since returns every record after a revision that compaction has not reached, by key.
	Since(revision int64) iter.Seq2[source.Record, source.Attributes]
	// Compacted returns the compact revision, or 0.
	Compacted() int64
	// Bucket returns one of the buckets in which etcd keeps its own state, such as "meta".
	Bucket(name string) Bucket
	// Lost tells whether the records of a revision lay in a part of the file that cannot be read.
	Lost(revision int64) bool
}

// Bucket is the keys and values of a small bucket.
type Bucket map[string][]byte

// Bookkeeper is a File that has etcd's own buckets, and knows where it is unreadable.
type Bookkeeper interface {
	Bucket(name string) Bucket
	Lost(revision int64) bool
}

func (v *view) from(key []byte) []uint32 {
	live := v.live()
	return live[sort.Search(len(live), func(i int) bool { return bytes.Compare(v.entries[live[i]].key(v.data), key) >= 0 }):]
}

func (v *view) Find(key []byte) (r source.Record, attributes source.Attributes, found bool) {
	rest := v.from(key)
	if len(rest) == 0 || !bytes.Equal(v.entries[rest[0]].key(v.data), key) {
		return r, attributes, false
	}
	return v.entries[rest[0]].record(v.data), v.attributesOf(rest[0]), true
}

func (v *view) attributesOf(at uint32) source.Attributes {
	if int(at) >= len(v.attributes) {
		return source.Attributes{}
	}
	return v.attributes[at]
}

func (v *view) Since(revision int64) iter.Seq2[source.Record, source.Attributes] {
	return func(yield func(source.Record, source.Attributes) bool) {
		for _, at := range v.order {
			if entry := &v.entries[at]; entry.ModRevision > revision && !yield(entry.record(v.data), v.attributesOf(at)) {
				return
			}
		}
	}
}

func (v *view) Keys(from []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, at := range v.from(from) {
			if !yield(v.entries[at].key(v.data)) {
				return
			}
		}
	}
}

func (v *view) Compacted() int64 {
	compacted, _ := v.file.Revisions()
	return compacted
}

func (v *view) Bucket(name string) Bucket {
	if keeper, ok := v.file.(Bookkeeper); ok {
		return keeper.Bucket(name)
	}
	return nil
}

// Empty returns the store with which a new cluster starts.
func Empty(ctx context.Context) (source.Store, error) { return NewStore(ctx, emptyFile{}, NewLog(0)) }

type emptyFile struct{}

func (emptyFile) Bytes() []byte                        { return nil }
func (emptyFile) Revisions() (compacted, newest int64) { return 0, 1 }
func (emptyFile) Unchanged() error                     { return nil }
func (emptyFile) Close() error                         { return nil }

func (emptyFile) Info(context.Context) (source.Info, error) {
	return source.Info{Integrity: source.Unchecked}, nil
}

func (v *view) Lost(revision int64) bool {
	keeper, ok := v.file.(Bookkeeper)
	return ok && keeper.Lost(revision)
}
