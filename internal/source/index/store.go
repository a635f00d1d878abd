package index

import (
	"cmp"
	"context"
	"sort"
	"strings"
	"sync"

	"github.com/etcdscope/etcdscope/internal/source"
)

// A batch ends at whichever comes first.
const (
	batchRecords = 512
	batchBytes   = 4 << 20
)

// File is what a log's entries point into.
type File interface {
	Bytes() []byte
	// Revisions returns the compact revision, or 0, and the newest.
	Revisions() (compacted, newest int64)
	Info(ctx context.Context) (source.Info, error)
	// Unchanged returns an error if the bytes are no longer those that were indexed.
	Unchanged() error
	Close() error
}

type store struct {
	file       File
	data       []byte
	entries    []Entry
	attributes []source.Attributes
	order      []uint32 // positions in entries, by key and then revision
	close      func() error
}

// NewStore sorts the log, which it takes over. Closing the store closes the file.
func NewStore(ctx context.Context, file File, log *Log) (source.Store, error) {
	s := &store{file: file, data: file.Bytes(), entries: log.entries, attributes: log.attributes, close: sync.OnceValue(file.Close)}
	err := source.Guard(func() (err error) {
		s.order, err = log.sorted(ctx, s.data)
		return err
	})
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *store) Close() error { return s.close() }

func (s *store) At(ctx context.Context, revision int64) (source.View, error) {
	compacted, newest := s.file.Revisions()
	if revision == 0 {
		revision = newest
	}
	if revision < max(compacted, 1) || revision > newest {
		info, err := (&view{store: s}).Info(ctx)
		return nil, cmp.Or(err, source.RefuseRevision(revision, compacted, newest, info.Type))
	}
	live := sync.OnceValue(func() []uint32 {
		live := make([]uint32, 0, len(s.order))
		for i, at := range s.order {
			if s.entries[at].ModRevision <= revision && !s.goneBy(i, revision) {
				live = append(live, at)
			}
		}
		return live
	})
	return &view{store: s, revision: revision, live: live}, nil
}

// goneBy tells whether the i-th record in order is no longer its key's value at a revision.
func (s *store) goneBy(i int, revision int64) bool {
	entry := &s.entries[s.order[i]]
	return entry.Deleted && entry.ModRevision <= revision ||
		entry.marks&superseded != 0 && s.entries[s.order[i+1]].ModRevision <= revision
}

// span returns the part of a list in key order that the query's Key, Prefix and From select.
func (s *store) span(list []uint32, q source.Query) (start, end int) {
	from := max(q.Key, q.Prefix, q.From)
	start = sort.Search(len(list), func(i int) bool { return string(s.entries[list[i]].key(s.data)) >= from })
	return start, start + sort.Search(len(list)-start, func(i int) bool {
		key := string(s.entries[list[start+i]].key(s.data))
		return !strings.HasPrefix(key, q.Prefix) || q.Key != "" && key != q.Key
	})
}

// read runs a reader of the mapping. A change of the file explains whatever else went wrong.
func (s *store) read(reader func() error) error {
	return source.Guard(func() error {
		err := reader()
		if changed := cmp.Or(s.file.Unchanged(), source.MappingUnchanged(s.data)); changed != nil {
			return changed
		}
		return err
	})
}

func (s *store) emit(ctx context.Context, list []uint32, visit source.Visitor) error {
	for len(list) > 0 && ctx.Err() == nil {
		batch, size := make([]source.Record, 0, min(len(list), batchRecords)), 0
		for len(batch) < cap(batch) && size < batchBytes {
			record := s.entries[list[len(batch)]].record(s.data)
			batch, size = append(batch, record), size+len(record.Value)
		}
		list = list[len(batch):]
		if err := visit(batch); err != nil {
			return err
		}
	}
	return ctx.Err()
}

type view struct {
	*store
	revision int64
	live     func() []uint32
}

func (v *view) Revision() int64 { return v.revision }

func (v *view) Info(ctx context.Context) (info source.Info, err error) {
	err = v.read(func() (err error) {
		info, err = v.file.Info(ctx)
		return err
	})
	info.Revision = v.revision
	info.CompactRevision, _ = v.file.Revisions()
	return info, err
}

func (v *view) Scan(ctx context.Context, q source.Query, visit source.Visitor) error {
	return v.read(func() error {
		start, end := v.span(v.live(), q)
		if q.Limit > 0 && q.Limit < end-start {
			end = start + q.Limit
		}
		return v.emit(ctx, v.live()[start:end], visit)
	})
}

func (v *view) Count(_ context.Context, prefix string) (count int64, err error) {
	err = v.read(func() error {
		start, end := v.span(v.live(), source.Query{Prefix: prefix})
		count = int64(end - start)
		return nil
	})
	return count, err
}

func (v *view) History(ctx context.Context, q source.Query, visit source.Visitor) error {
	return v.read(func() error {
		compacted, _ := v.file.Revisions()
		start, end := v.span(v.order, source.Query{Key: q.Key, Prefix: q.Prefix})
		var kept []uint32
		if q.Since == 0 {
			kept = make([]uint32, 0, end-start)
		}
		for i := start; i < end; i++ {
			// What an unfinished compaction has not yet removed is history with holes in it.
			if written := v.entries[v.order[i]].ModRevision; q.Since <= written && written <= v.revision && !v.goneBy(i, compacted) {
				kept = append(kept, v.order[i])
			}
		}
		return v.emit(ctx, kept, visit)
	})
}
