package gardener

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sort"
	"sync"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/layer"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// Opener opens one of the files that were given to Choose.
type Opener func(name string) (io.ReadCloser, error)

// Apply lays the deltas over the full snapshot, which it takes over and which was opened with
// Options.Export. It stops at the first gap, bad delta or contradiction, and names that as damage.
func (b *Backup) Apply(ctx context.Context, full source.Store, open Opener) (_ source.Store, err error) {
	defer func() {
		if err != nil {
			_ = full.Close()
		}
	}()
	top, err := layer.New(ctx, full)
	if err != nil {
		return nil, err
	}
	file, err := scratch.File()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	copied := &spool{out: bufio.NewWriterSize(scratch.NewWriter(ctx, file), 1<<20), revision: top.Revision()}
	var applied int
	var damage string
	deltas, older := b.Deltas, []File(nil)
	err = source.Guard(func() (err error) {
		if copied.known, err = newTimeline(ctx, top.Base()); err != nil {
			return err
		}
		deltas, older = b.split(copied.known, open)
		applied, damage, err = copied.addAll(ctx, deltas, open)
		return err
	})
	if err != nil {
		return nil, err
	}
	data, err := index.Map(file, max(copied.size, 1))
	if err != nil {
		return nil, err
	}
	s := &store{Layer: top, full: full, unmap: sync.OnceValue(func() error { return index.Unmap(data) })}
	if err := source.Guard(func() error { copied.addTo(top, data); return nil }); err != nil {
		return nil, errors.Join(err, s.unmap())
	}
	return source.Amend(s, func(info *source.Info) {
		info.Caveats = append(info.Caveats, fmt.Sprintf("this is %s with %d of the %d deltas after it; the checksum and the sizes are those of the full snapshot",
			path.Base(b.Full.Name), applied, len(b.Deltas)))
		info.WatchedFrom = top.Base().Revision()
		if len(older) > 0 {
			info.Damage = append(info.Damage, fmt.Sprintf("deltas that are older than the file before them (%d), such as %s, were not applied: "+
				"they may be from before a restore", len(older), path.Base(older[0].Name)))
		}
		if damage != "" {
			info.Damage = append(info.Damage,
				fmt.Sprintf("%s, so the backup reaches revision %d, and not %d", damage, top.Revision(), deltas[len(deltas)-1].last))
		}
	}), nil
}

// split sets apart the deltas that were written before the file that they would follow. A restore makes
// etcd give out the same revisions again, and leaves the deltas of the history that it ended.
func (b *Backup) split(known *timeline, open Opener) (deltas, older []File) {
	notBefore := b.Full.created
	// A full snapshot that was compacted from deltas is newer than those that were written meanwhile.
	for _, earlier := range b.Earlier {
		if len(b.Deltas) > 0 && b.Deltas[0].created < notBefore {
			if events, err := earlier.read(open, func(_, _ []byte) int64 { return 0 }); err == nil && known.leadsToBase(events) {
				notBefore = min(notBefore, earlier.created)
			}
		}
	}
	var before File
	for _, delta := range b.Deltas {
		// One that overlaps the one before is judged by its content.
		if delta.created < notBefore || delta.created < before.created && delta.first > before.last {
			older = append(older, delta)
		} else {
			deltas, before = append(deltas, delta), delta
		}
	}
	return deltas, older
}

type store struct {
	*layer.Layer
	full  source.Store
	unmap func() error
}

func (s *store) Close() error { return errors.Join(s.Layer.Close(), s.unmap()) }

func (s *store) Remnants(ctx context.Context) ([]source.Record, error) {
	if salvager, ok := s.full.(source.Salvager); ok {
		return salvager.Remnants(ctx)
	}
	return nil, nil
}

// spool copies the events' keys and values into a private file, so that they need no memory.
type spool struct {
	out        *bufio.Writer
	size       int64
	revision   int64
	known      *timeline
	entries    []index.Entry
	attributes []source.Attributes
}

func (s *spool) addAll(ctx context.Context, deltas []File, open Opener) (applied int, damage string, err error) {
	for _, delta := range deltas {
		if err := ctx.Err(); err != nil {
			return 0, "", err
		}
		events, err := delta.read(open, s.keep)
		if err == nil {
			err = delta.follows(events, s.revision)
		}
		if err == nil {
			if from := s.known.disputed(events); from > 0 {
				s.dropFrom(from)
				err = errors.New("contradicts another delta of the same revisions")
			} else {
				err = s.known.add(events, s.revision)
			}
		}
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable || errors.Is(err, errTooLarge) {
			return 0, "", fmt.Errorf("%s: %w", path.Base(delta.Name), err)
		} else if err != nil {
			damage = fmt.Sprintf("the delta %s %v", path.Base(delta.Name), err)
			break
		}
		s.add(events)
		applied, s.revision = applied+1, max(s.revision, delta.last)
	}
	return applied, damage, s.out.Flush()
}

// keep copies a key and its value. They count only once their event is added.
func (s *spool) keep(key, value []byte) (at int64) {
	at, s.size = s.size, s.size+int64(len(key)+len(value))
	_, _ = s.out.Write(key) // Flush repeats the error.
	_, _ = s.out.Write(value)
	return at
}

func (s *spool) add(events []event) {
	for _, e := range events {
		// A full snapshot may hold later revisions than its name says.
		if e.ModRevision > s.revision {
			s.entries, s.attributes = append(s.entries, e.Entry), append(s.attributes, e.Attributes)
		}
	}
}

func (s *spool) dropFrom(revision int64) {
	kept := sort.Search(len(s.entries), func(i int) bool { return s.entries[i].ModRevision >= revision })
	s.entries, s.attributes = s.entries[:kept], s.attributes[:kept]
}

func (s *spool) addTo(top *layer.Layer, data []byte) {
	for i, e := range s.entries {
		valueAt := e.KeyAt + int64(e.KeySize)
		end := valueAt + int64(e.ValueSize)
		top.Add(source.Record{
			Key: data[e.KeyAt:valueAt:valueAt], Value: data[valueAt:end:end],
			CreateRevision: e.CreateRevision, ModRevision: e.ModRevision, Deleted: e.Deleted,
		}, s.attributes[i])
	}
}
