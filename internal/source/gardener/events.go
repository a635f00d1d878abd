package gardener

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"io"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// The limits of one unpacked delta. By default, Gardener ends one at 10 MiB.
const (
	maxDeltaBytes = 1 << 30
	maxEventBytes = 32 << 20
	maxEvents     = 500_000
	maxKeyBytes   = 64 << 20
)

var (
	errTooLarge = fault.Errorf("give the full snapshot alone",
		"it is over a limit for a delta: %d GiB unpacked, %d events, %d MiB for one event, or %d MiB of keys",
		maxDeltaBytes>>30, maxEvents, maxEventBytes>>20, maxKeyBytes>>20)
	errNoEvents = errors.New("does not hold etcd's events")
)

// event is a write of a delta, without its value.
type event struct {
	index.Entry
	source.Attributes
	key       string
	valueHash uint64
}

// read returns a delta's events, and gives each key and value to keep, which says where it has put them.
// Its errors go on from the words "the delta NAME".
func (f File) read(open Opener, keep func(key, value []byte) (at int64)) ([]event, error) {
	packed, err := open(f.Name)
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	plain, err := f.Unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("cannot be unpacked (%w)", err)
	}
	content := &beforeHash{delta: bufio.NewReaderSize(&limit.Reader{Reader: plain, Max: maxDeltaBytes, Err: errTooLarge}, 64<<10)}
	hash := sha256.New()
	events, err := decodeEvents(io.TeeReader(content, hash), keep)
	if errors.Is(err, errTooLarge) {
		return nil, errTooLarge
	}
	// Broken packing or a wrong hash is the better reason for events that cannot be read.
	switch _, unpacking := io.Copy(hash, content); {
	case errors.Is(unpacking, errTooLarge):
		return nil, errTooLarge
	case unpacking != nil:
		return nil, fmt.Errorf("cannot be unpacked (%w)", unpacking)
	case !bytes.Equal(hash.Sum(nil), content.stated):
		return nil, errors.New("does not match its hash")
	case err != nil:
		return nil, errNoEvents // the decoder's own words may quote what is stored
	}
	return events, nil
}

// beforeHash reads a delta up to the hash at its end.
type beforeHash struct {
	delta  *bufio.Reader
	stated []byte
	err    error
}

func (b *beforeHash) Read(into []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	ahead, err := b.delta.Peek(min(len(into)+sha256.Size, b.delta.Size()))
	n := copy(into, ahead[:max(0, len(ahead)-sha256.Size)])
	b.stated, b.err = ahead[n:], err
	_, _ = b.delta.Discard(n) // it was peeked at
	return n, err
}

func decodeEvents(text io.Reader, keep func(key, value []byte) int64) (events []event, _ error) {
	input := &limit.Reader{Reader: text, Max: maxEventBytes, Err: errTooLarge}
	decoder, keyBytes := json.NewDecoder(input), 0
	if start, err := decoder.Token(); start != json.Delim('[') {
		return nil, errors.Join(err, errNoEvents)
	}
	for ; decoder.More(); input.Count = 0 {
		var element struct {
			EtcdEvent struct {
				Type mvccpb.Event_EventType
				KV   *mvccpb.KeyValue
			}
		}
		if err := decoder.Decode(&element); err != nil {
			return nil, err
		}
		kv, kind := element.EtcdEvent.KV, element.EtcdEvent.Type
		isPut := kind == mvccpb.Event_PUT && kv.GetCreateRevision() > 0
		if len(kv.GetKey()) == 0 || !isPut && kind != mvccpb.Event_DELETE {
			return nil, errNoEvents
		}
		if keyBytes += len(kv.Key); keyBytes > maxKeyBytes || len(events) == maxEvents {
			return nil, errTooLarge
		}
		events = append(events, event{
			Entry: index.Entry{
				KeyAt: keep(kv.Key, kv.Value), KeySize: uint32(len(kv.Key)), ValueSize: uint32(len(kv.Value)),
				CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision, Deleted: !isPut,
			},
			Attributes: source.Attributes{Version: kv.Version, Lease: kv.Lease},
			key:        string(kv.Key), valueHash: maphash.Bytes(seed, kv.Value),
		})
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, errNoEvents)
	}
	return events, nil
}

// follows checks that events hold every revision after one, up to the last that the file's name states.
func (f File) follows(events []event, after int64) error {
	var previous int64
	for _, e := range events {
		if e.ModRevision < previous {
			return errNoEvents
		}
		if reached := max(after, previous); e.ModRevision-1 > reached {
			return fmt.Errorf("comes after a gap: no delta holds %s", index.Describe([]index.Span{{First: reached + 1, Last: e.ModRevision - 1}}))
		}
		previous = e.ModRevision
	}
	if previous != f.last {
		return fmt.Errorf("ends at revision %d, against its name", previous)
	}
	return nil
}
