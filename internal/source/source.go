// Package source describes a store of keys and values with revisions. The packages below it
// implement it for a live etcd, a bbolt file and a kine database. None of them can write.
package source

import (
	"context"
	"errors"
)

// Store is an opened etcd or file.
type Store interface {
	// At pins a revision; 0 is the newest. One that is compacted or in the future is refused
	// with the range that exists.
	At(ctx context.Context, revision int64) (View, error)
	Close() error
}

// View is a store at one revision. It is safe for concurrent use.
type View interface {
	Revision() int64
	// Info waits for what runs beside the scan, such as the checksum, so call it last.
	Info(ctx context.Context) (Info, error)
	// Scan visits the live keys that match, in byte order, in batches of bounded size.
	Scan(ctx context.Context, q Query, visit Visitor) error
	// Count returns the number of live keys under a prefix.
	Count(ctx context.Context, prefix string) (int64, error)
	// History visits every record that compaction has left, up to this revision, deletions
	// included. Each key's records come oldest first, starting with the one that was current at
	// Info.HistoryFrom. Only Key, Prefix, InDatabase and Since of the query apply.
	History(ctx context.Context, q Query, visit Visitor) error
}

// Visitor receives batches one at a time. It may keep a batch and its bytes until the store is
// closed, and must not change them. Its error ends the walk and is returned.
type Visitor func(batch []Record) error

// Query selects keys. The zero value selects all.
type Query struct {
	Key      string // this key alone
	Prefix   string // empty, or ending in "/"
	From     string // skip keys that sort before this one
	Limit    int    // 0 is no limit
	KeysOnly bool   // values may be left out
	// Whole, if set, names the folders whose values are needed. Of the others, metadata and Helm's releases are enough.
	Whole []string
	// InDatabase makes History leave out what only a log or a base still holds.
	InDatabase bool
	// Since lets History leave out the records before this revision, which spares a live etcd a read of every key.
	Since int64
}

// Record is one revision of one key.
type Record struct {
	Key, Value     []byte
	CreateRevision int64
	ModRevision    int64
	Deleted        bool   // only in History
	Leased         bool   // it has a lease, and so expires
	Origin         Origin // set only by salvage
}

// ErrCompacted means that the view's revision was compacted while it was being read.
// The reader must start again from Store.At.
var ErrCompacted = errors.New("the revision was compacted during the read")

// Get returns the live record of one key.
func Get(ctx context.Context, view View, key string) (record Record, found bool, err error) {
	return First(ctx, view, Query{Key: key})
}

// First returns the first live record that matches.
func First(ctx context.Context, view View, q Query) (record Record, found bool, err error) {
	q.Limit = 1
	err = view.Scan(ctx, q, Each(func(r Record) error {
		record, found = r, true
		return nil
	}))
	return record, found, err
}

// Each makes a Visitor of a function that takes one record.
func Each(visit func(Record) error) Visitor {
	return func(batch []Record) error {
		for _, record := range batch {
			if err := visit(record); err != nil {
				return err
			}
		}
		return nil
	}
}
