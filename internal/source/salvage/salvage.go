// Package salvage adds to a store's history the records that compaction removed and whose bytes
// survive, in unlinked pages or in the write-ahead log. What is live stays as the store says.
package salvage

import (
	"bytes"
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// Open takes over a store that was opened with Options.Salvage.
func Open(ctx context.Context, exact source.Store) (source.Store, error) {
	s := &store{Store: exact, byKey: map[string]int{}}
	err := source.Guard(func() error {
		salvager, ok := exact.(source.Salvager)
		if !ok {
			return nil
		}
		remnants, err := salvager.Remnants(ctx)
		s.group(remnants)
		return err
	})
	if err != nil {
		_ = exact.Close()
		return nil, err
	}
	return s, nil
}

type store struct {
	source.Store
	keys  [][]source.Record // each key's remnants, oldest first; in key order
	byKey map[string]int    // positions in keys
}

func (s *store) group(remnants []source.Record) {
	slices.SortFunc(remnants, func(a, b source.Record) int {
		if order := bytes.Compare(a.Key, b.Key); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.ModRevision, b.ModRevision), doubtCount(a)-doubtCount(b), int(b.Origin.Place)-int(a.Origin.Place))
	})
	for len(remnants) > 0 {
		n := 1
		for n < len(remnants) && bytes.Equal(remnants[n].Key, remnants[0].Key) {
			n++
		}
		s.byKey[string(remnants[0].Key)] = len(s.keys)
		s.keys, remnants = append(s.keys, withoutCopies(remnants[:n:n])), remnants[n:]
	}
}

func doubtCount(r source.Record) int { return bits.OnesCount8(uint8(r.Origin.Doubts)) }

func (s *store) At(ctx context.Context, revision int64) (source.View, error) {
	exact, err := s.Store.At(ctx, revision)
	if err != nil {
		return nil, err
	}
	return &view{source.Wrap(exact), s}, nil
}

type view struct {
	source.Wrapped
	store *store
}

func (v *view) Info(ctx context.Context) (source.Info, error) {
	info, err := v.View.Info(ctx)
	info.Salvaged = true
	if info.Type == source.Kine {
		info.Caveats = append(info.Caveats, "--salvage does not read SQLite's free pages: see what `sqlite3 COPY .recover` saves")
	}
	return info, err
}

// History puts each key's remnants before its own records. The keys that have none of their own come last.
func (v *view) History(ctx context.Context, q source.Query, visit source.Visitor) error {
	if q.InDatabase || len(v.store.keys) == 0 {
		return v.View.History(ctx, q, visit)
	}
	info, err := v.View.Info(ctx)
	if err != nil {
		return err
	}
	out, done := index.NewBatcher(ctx, visit), make([]bool, len(v.store.keys))
	past := past{info: info, revision: v.Revision(), emit: out.Add}
	return source.Guard(func() error {
		err := v.View.History(ctx, q, source.Each(func(own source.Record) error {
			if at, ok := v.store.byKey[string(own.Key)]; ok && !done[at] {
				done[at] = true
				if err := past.tell(v.store.keys[at], &own); err != nil {
					return err
				}
			}
			return out.Add(own)
		}))
		for at, end := v.store.span(q); at < end && err == nil; at++ {
			if !done[at] {
				err = past.tell(v.store.keys[at], nil)
			}
		}
		if err != nil {
			return err
		}
		return out.Flush()
	})
}

// span returns the part of s.keys that a query's Key and Prefix select.
func (s *store) span(q source.Query) (start, end int) {
	start = sort.Search(len(s.keys), func(i int) bool { return string(s.keys[i][0].Key) >= max(q.Key, q.Prefix) })
	return start, start + sort.Search(len(s.keys)-start, func(i int) bool {
		key := string(s.keys[start+i][0].Key)
		return !strings.HasPrefix(key, q.Prefix) || q.Key != "" && key != q.Key
	})
}
