// Package index turns the records of a mapped file into a source.Store. It keeps where each record
// is, never its bytes.
package index

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
)

// MaxValueBytes bounds one value. The API server takes 3 MiB, and etcd advises 10 MiB at most.
const MaxValueBytes = 64 << 20

// ErrValueTooLarge refuses a store with a value past MaxValueBytes.
var ErrValueTooLarge = fault.WithHint(fmt.Errorf("it holds a value of over %d MiB, which is the limit", MaxValueBytes>>20),
	"Kubernetes writes no such value: check that this is the store of a cluster")

// Entry places one record in the file.
type Entry struct {
	KeyAt                       int64
	CreateRevision, ModRevision int64
	KeySize                     uint32
	ValueGap, ValueSize         uint32 // the value starts ValueGap bytes after the key does
	Deleted                     bool
	Origin                      source.Origin

	marks marks // one byte, since one more would make each entry eight larger
}

type marks uint8

const (
	superseded marks = 1 << iota // the next entry in key order is of the same key
	leased
)

func (e *Entry) key(data []byte) []byte {
	end := e.KeyAt + int64(e.KeySize)
	return data[e.KeyAt:end:end]
}

func (e *Entry) record(data []byte) source.Record {
	start := e.KeyAt + int64(e.ValueGap)
	end := start + int64(e.ValueSize)
	return source.Record{
		Key: e.key(data), Value: data[start:end:end],
		CreateRevision: e.CreateRevision, ModRevision: e.ModRevision, Deleted: e.Deleted, Origin: e.Origin,
		Leased: e.marks&leased != 0,
	}
}

// Log collects a store's records, in any order.
type Log struct {
	entries    []Entry
	attributes []source.Attributes // of each entry, or none
	// Each key's folder is noted while the key is in the processor's cache. Sorting then works on
	// one folder at a time, where comparing keys all over the file would miss the cache each time.
	groupOf []uint32
	groups  map[string]uint32
}

// NewLog returns a log with room for a number of records.
func NewLog(records int) *Log {
	return &Log{entries: make([]Entry, 0, records), groupOf: make([]uint32, 0, records), groups: map[string]uint32{}}
}

// Add notes a record of key, which is not empty.
func (l *Log) Add(key []byte, entry Entry) {
	entry.KeySize = uint32(len(key))
	l.entries = append(l.entries, entry)
	l.groupOf = append(l.groupOf, l.group(key[:bytes.LastIndexByte(key, '/')+1]))
}

// SetLeased says that the entry that was added last has a lease.
func (l *Log) SetLeased() { l.entries[len(l.entries)-1].marks |= leased }

// Revisions returns the revisions above a given one that have a record, in order.
func (l *Log) Revisions(above int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		entries := l.entries
		byRevision := func(a, b Entry) int { return cmp.Compare(a.ModRevision, b.ModRevision) }
		if !slices.IsSortedFunc(entries, byRevision) {
			entries = slices.SortedFunc(slices.Values(entries), byRevision)
		}
		for i := range entries {
			if entries[i].ModRevision > above && !yield(entries[i].ModRevision) {
				return
			}
		}
	}
}

func (l *Log) group(label []byte) uint32 {
	id, known := l.groups[string(label)]
	if !known {
		id = uint32(len(l.groups))
		l.groups[string(label)] = id
	}
	return id
}
