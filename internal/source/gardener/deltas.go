package gardener

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/layer"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

// maxDeltaBytes bounds one unpacked delta. By default, Gardener ends one at 10 MiB.
const maxDeltaBytes = 1 << 30

// Opener opens one of the files that were given to Choose.
type Opener func(name string) (io.ReadCloser, error)

// Apply lays the deltas over the full snapshot, which it takes over and which was opened with
// Options.Export. It stops at the first gap or bad delta, and names that as damage.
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
	applied, damage, err := copied.addAll(ctx, b.Deltas, open)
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
		if damage != "" {
			info.Damage = append(info.Damage, fmt.Sprintf("%s, so the backup reaches revision %d, and not %d", damage, top.Revision(), b.Deltas[len(b.Deltas)-1].last))
		}
	}), nil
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
	entries    []index.Entry
	attributes []source.Attributes
}

func (s *spool) addAll(ctx context.Context, deltas []File, open Opener) (applied int, damage string, err error) {
	for _, delta := range deltas {
		if err := ctx.Err(); err != nil {
			return 0, "", err
		}
		events, err := delta.read(open)
		if err == nil {
			err = delta.follows(events, s.revision)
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

func (s *spool) add(events []event) {
	for _, e := range events {
		// A full snapshot may hold later revisions than its name says.
		if kv := e.EtcdEvent.KV; kv.ModRevision > s.revision {
			s.entries = append(s.entries, index.Entry{
				KeyAt: s.size, KeySize: uint32(len(kv.Key)), ValueSize: uint32(len(kv.Value)),
				CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision, Deleted: e.EtcdEvent.Type == mvccpb.Event_DELETE,
			})
			s.attributes = append(s.attributes, source.Attributes{Version: kv.Version, Lease: kv.Lease})
			s.size += int64(len(kv.Key) + len(kv.Value))
			_, _ = s.out.Write(kv.Key) // Flush repeats the error.
			_, _ = s.out.Write(kv.Value)
		}
	}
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

// event is an element of the JSON list in a delta.
type event struct {
	EtcdEvent struct {
		Type mvccpb.Event_EventType
		KV   *mvccpb.KeyValue
	}
}

var errTooLarge = fault.WithHint(fmt.Errorf("it unpacks to over %d GiB, which is the limit for a delta", maxDeltaBytes>>30),
	"give the full snapshot alone")

// read returns a delta's events. Its errors go on from the words "the delta NAME".
func (f File) read(open Opener) (events []event, err error) {
	packed, err := open(f.Name)
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	var data []byte
	plain, err := f.Unpack(packed)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(plain, maxDeltaBytes+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot be unpacked (%w)", err)
	case len(data) > maxDeltaBytes:
		return nil, errTooLarge
	}
	end := max(0, len(data)-sha256.Size)
	if sum := sha256.Sum256(data[:end]); !bytes.Equal(sum[:], data[end:]) {
		return nil, errors.New("does not match its hash")
	}
	// The decoder's own words may quote what is stored.
	if json.Unmarshal(data[:end], &events) != nil {
		return nil, errNoEvents
	}
	return events, nil
}

var errNoEvents = errors.New("does not hold etcd's events")

// follows checks that events hold every revision after one, up to the last that the file's name states.
func (f File) follows(events []event, after int64) error {
	var previous int64
	for _, e := range events {
		kv, kind := e.EtcdEvent.KV, e.EtcdEvent.Type
		isPut := kind == mvccpb.Event_PUT && kv.GetCreateRevision() > 0
		if len(kv.GetKey()) == 0 || kv.ModRevision < previous || !isPut && kind != mvccpb.Event_DELETE {
			return errNoEvents
		}
		if reached := max(after, previous); kv.ModRevision-1 > reached {
			return fmt.Errorf("comes after a gap: no delta holds %s", index.Describe([]index.Span{{First: reached + 1, Last: kv.ModRevision - 1}}))
		}
		previous = kv.ModRevision
	}
	if previous != f.last {
		return fmt.Errorf("ends at revision %d, against its name", previous)
	}
	return nil
}
