// Package spool makes a store of records that come one by one, in any order. They go to a temporary file,
// so memory grows with their number and not with their size.
package spool

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// Item is one record. From is the caller's own note of where it was found.
type Item struct {
	Key, Value []byte
	Revision   int64
	From       uint32
}

// Spool gathers items. The zero value is empty.
type Spool struct {
	// Choose picks one of two items with the same key, in the order in which they came. Without it the first stays.
	Choose func(first, second Item) (takeSecond bool, err error)

	file   *os.File
	writer *bufio.Writer
	size   int64
	places []place
}

type place struct {
	at, revision             int64
	keySize, valueSize, from uint32
}

func (p place) in(data []byte) Item {
	key := data[p.at:][:p.keySize]
	return Item{Key: key, Value: data[p.at+int64(p.keySize):][:p.valueSize], Revision: p.revision, From: p.from}
}

// Add copies an item.
func (s *Spool) Add(ctx context.Context, item Item) (err error) {
	if len(item.Value) > index.MaxValueBytes {
		return index.ErrValueTooLarge
	}
	if s.file == nil {
		if s.file, err = scratch.File(); err != nil {
			return err
		}
		s.writer = bufio.NewWriterSize(scratch.NewWriter(ctx, s.file), 64<<10)
	}
	s.places = append(s.places, place{s.size, max(item.Revision, 1), uint32(len(item.Key)), uint32(len(item.Value)), item.From})
	s.size += int64(len(item.Key) + len(item.Value))
	_, _ = s.writer.Write(item.Key) // the next write repeats its error
	_, err = s.writer.Write(item.Value)
	return err
}

// Close drops the items. A store that was made of them stays open.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // it has no name
	}
	s.file, s.places = nil, nil
}

// Store ends the spool. The store has one revision, which is that of its newest item.
func (s *Spool) Store(ctx context.Context, info source.Info) (_ source.Store, err error) {
	defer s.Close()
	file := &mapped{info: info, revision: 1}
	if s.file != nil {
		if err := s.writer.Flush(); err != nil {
			return nil, err
		}
		if file.data, err = index.Map(s.file, s.size); err != nil {
			return nil, err
		}
	}
	places, err := s.distinct(file.data)
	if err != nil {
		return nil, cmp.Or(file.Close(), err)
	}
	log := index.NewLog(len(places))
	for _, p := range places {
		log.Add(p.in(file.data).Key, index.Entry{KeyAt: p.at, ModRevision: p.revision, ValueGap: p.keySize, ValueSize: p.valueSize})
		file.revision = max(file.revision, p.revision)
	}
	return index.NewStore(ctx, file, log)
}

func (s *Spool) distinct(data []byte) ([]place, error) {
	slices.SortFunc(s.places, func(a, b place) int {
		return cmp.Or(bytes.Compare(a.in(data).Key, b.in(data).Key), cmp.Compare(a.at, b.at))
	})
	kept := s.places[:0]
	for _, p := range s.places {
		last := len(kept) - 1
		if last < 0 || !bytes.Equal(kept[last].in(data).Key, p.in(data).Key) {
			kept = append(kept, p)
		} else if s.Choose != nil {
			takeSecond, err := s.Choose(kept[last].in(data), p.in(data))
			if err != nil {
				return nil, err
			}
			if takeSecond {
				kept[last] = p
			}
		}
	}
	return kept, nil
}

// mapped is the spool's file. Nothing else can write to it.
type mapped struct {
	data     []byte
	info     source.Info
	revision int64
}

func (m *mapped) Bytes() []byte                             { return m.data }
func (m *mapped) Revisions() (compacted, newest int64)      { return 0, m.revision }
func (m *mapped) Info(context.Context) (source.Info, error) { return m.info, nil }
func (m *mapped) Unchanged() error                          { return nil }

func (m *mapped) Close() error {
	if m.data == nil {
		return nil
	}
	return index.Unmap(m.data)
}
