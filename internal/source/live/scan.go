package live

import (
	"context"
	"errors"
	"math"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/etcdscope/etcdscope/internal/source"
)

func (v *view) Scan(ctx context.Context, q source.Query, visit source.Visitor) error {
	return prefetch(ctx, visit, func(ctx context.Context, emit source.Visitor) error {
		return v.store.scan(ctx, v.revision, q, emit)
	})
}

// bounds returns the range of a query's Key or Prefix. For one key the end is empty.
func (s *Store) bounds(q source.Query) (from, end string) {
	switch {
	case q.Key != "":
		return q.Key, ""
	case q.Prefix != "":
		return q.Prefix, clientv3.GetPrefixRangeEnd(q.Prefix)
	case s.current.Load().kine:
		return kineFirstKey, kineEnd
	}
	return "\x00", openEnd
}

// scanner is the state of one scan, which outlives the member that it began on.
type scanner struct {
	cursor
	store    *Store
	revision int64
	keysOnly bool
	limited  bool
	wanted   int64 // how many keys the query's limit still allows
	emit     source.Visitor
	observe  func(*mvccpb.KeyValue) // if set, sees each record before it is emitted
}

func (s *Store) scan(ctx context.Context, revision int64, q source.Query, emit source.Visitor) error {
	if q.Key != "" {
		if !matches(q, q.Key) || q.Key < q.From {
			return nil
		}
		response, err := s.get(ctx, &pb.RangeRequest{Key: []byte(q.Key), Revision: revision, Serializable: s.config.Serializable})
		if err != nil || len(response.Kvs) == 0 {
			return err
		}
		return errors.Join(emit([]source.Record{record(response.Kvs[0])}), s.pace(ctx, len(response.Kvs[0].Value)))
	}
	from, end := s.bounds(q)
	scan := scanner{cursor: newCursor(max(from, q.From), end), store: s, revision: revision, keysOnly: q.KeysOnly, wanted: math.MaxInt64, emit: emit}
	// Kine gets one window for all: SQL's collation may order a made-up end otherwise than bytes do.
	scan.inside = s.current.Load().kine
	if q.Limit > 0 {
		scan.limited, scan.wanted = true, int64(q.Limit)
	}
	return scan.run(ctx)
}

func (s *scanner) run(ctx context.Context) error {
	for !s.done && s.wanted > 0 {
		if err := s.store.do(ctx, func(m *member) error { return s.step(ctx, m) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) step(ctx context.Context, m *member) error {
	request := &pb.RangeRequest{
		Key: []byte(s.from), RangeEnd: []byte(s.windowEnd()), Revision: s.revision,
		// Kine's own rows are known by their values.
		KeysOnly: s.keysOnly && !m.kine, Serializable: s.store.config.Serializable && !m.kine,
	}
	if s.canStream(m) && s.limit > firstPageKeys && s.inside {
		return s.stream(ctx, m, request)
	}
	return s.page(ctx, m, request)
}

// canStream is false under a rate or a limit, because a stream runs ahead of its reader.
func (s *scanner) canStream(m *member) bool {
	return !m.cannotStream.Load() && s.store.limiter == nil && !s.limited
}

func (s *scanner) page(ctx context.Context, m *member, request *pb.RangeRequest) error {
	request.Limit = min(s.limit, s.wanted)
	response, err := s.store.getFrom(ctx, m, request)
	if err != nil {
		return err
	}
	bytes, err := s.deliver(m, response.Kvs)
	if err != nil {
		return err
	}
	keys := int64(len(response.Kvs))
	switch {
	case !response.More:
		s.advance(string(request.RangeEnd))
	case keys == 0:
		return errors.New("it sent an empty page and promised more")
	default:
		target := int64(pageBytes)
		if s.store.limiter != nil {
			target = int64(s.store.limiter.Burst())
		}
		s.resize(keys, int64(bytes), target)
		recounted := response.Count - keys
		if s.canStream(m) || m.kine {
			recounted = 0
		}
		s.narrow(string(response.Kvs[0].Key), recounted)
	}
	return s.store.pace(ctx, bytes)
}

// stream reads the rest of the window in one call, which etcd 3.7 serves in chunks and without counting.
func (s *scanner) stream(ctx context.Context, m *member, request *pb.RangeRequest) error {
	began, whole := s.from, false
	err := receive(ctx, s.store, func(ctx context.Context) (receiver[*pb.RangeStreamResponse], error) {
		return m.kv().RangeStream(ctx, request)
	}, func(chunk *pb.RangeStreamResponse) error {
		whole = chunk.GetRangeResponse().GetHeader() != nil && !chunk.RangeResponse.More
		_, err := s.deliver(m, chunk.GetRangeResponse().GetKvs())
		return err
	})
	switch code := status.Code(err); {
	case err == nil && whole:
		s.advance(string(request.RangeEnd))
	// A learner refuses streams with FailedPrecondition.
	case err == nil, code == codes.Unimplemented, code == codes.FailedPrecondition:
		m.cannotStream.Store(true)
	case transient(err) && s.from != began && ctx.Err() == nil:
		// The attempt made progress, so it does not count against the next one.
	default:
		return err
	}
	return nil
}

func (s *scanner) deliver(m *member, kvs []*mvccpb.KeyValue) (bytes int, err error) {
	batch := make([]source.Record, 0, len(kvs))
	for _, kv := range kvs {
		name, internal := string(kv.Key), false
		if m.kine {
			name, internal = kineRow(kv)
		}
		if name < s.from {
			return 0, errors.New("it does not list keys in byte order")
		}
		s.passed(name)
		bytes += len(kv.Key) + len(kv.Value)
		if internal {
			continue
		}
		if batch = append(batch, record(kv)); s.observe != nil {
			s.observe(kv)
		}
	}
	s.wanted -= int64(len(batch))
	return bytes, s.emit(batch)
}

func record(kv *mvccpb.KeyValue) source.Record {
	return source.Record{Key: kv.Key, Value: kv.Value, CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision, Leased: kv.Lease != 0}
}
