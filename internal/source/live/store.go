// Package live reads a running etcd, version 3.4 or later, or a kine, over gRPC.
package live

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/time/rate"

	"github.com/etcdscope/etcdscope/internal/source"
)

// Store reads from one member at a time, and turns to another when that one fails.
type Store struct {
	// Downloaded, if set, hears how many bytes of a snapshot have come.
	Downloaded func(done, total int64)

	config      Config
	credentials credentials
	limiter     *rate.Limiter // nil without Config.Rate

	current   atomic.Pointer[member]
	switching sync.Mutex
	closed    bool
}

// Dial connects to the first endpoint that is fit to read from, or says why none is.
func Dial(ctx context.Context, config Config) (*Store, error) {
	config, err := config.normalized()
	if err != nil {
		return nil, err
	}
	s := &Store{config: config}
	if s.credentials, err = config.loadCredentials(); err != nil {
		return nil, err
	}
	if config.Rate > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(config.Rate), int(min(config.Rate/10+1, pageBytes)))
	}
	m, err := s.connect(ctx, config.Endpoints)
	if err != nil {
		return nil, err
	}
	s.current.Store(m)
	return s, nil
}

// Close ends the connection.
func (s *Store) Close() error {
	s.switching.Lock()
	defer s.switching.Unlock()
	s.closed = true
	_ = s.current.Load().client.Close() // nothing was written, so nothing can be lost
	return nil
}

// At pins a revision; 0 is the newest.
func (s *Store) At(ctx context.Context, revision int64) (source.View, error) {
	newest, err := s.newest(ctx)
	if err != nil {
		return nil, err
	}
	if revision == 0 {
		return &view{s, newest}, nil
	}
	compacted, err := s.compactRevision(ctx, newest)
	if err != nil {
		return nil, err
	}
	if err := source.RefuseRevision(revision, compacted, newest, source.Etcd); err != nil {
		return nil, err
	}
	return &view{s, revision}, nil
}

func (s *Store) newest(ctx context.Context) (int64, error) {
	response, err := s.get(ctx, &pb.RangeRequest{Key: s.probeKey(), Serializable: s.config.Serializable})
	return response.GetHeader().GetRevision(), err
}

// compactRevision bisects for the oldest revision that can be read; 0 means never compacted. No call
// tells it. A watch from revision 1 would, but makes a server that never compacted read all it holds.
func (s *Store) compactRevision(ctx context.Context, newest int64) (int64, error) {
	gone, kept := int64(0), newest
	for revision := int64(1); gone+1 < kept; revision = gone + (kept-gone)/2 {
		_, err := s.get(ctx, &pb.RangeRequest{Key: s.probeKey(), Revision: revision, Serializable: true})
		switch {
		case errors.Is(err, source.ErrCompacted):
			gone = revision
		case err != nil:
			return 0, err
		default:
			kept = revision
		}
	}
	if gone == 0 {
		return 0, nil
	}
	return kept, nil
}

func (s *Store) get(ctx context.Context, request *pb.RangeRequest) (response *pb.RangeResponse, err error) {
	err = s.do(ctx, func(m *member) error {
		response, err = s.getFrom(ctx, m, request)
		return err
	})
	return response, err
}

func (s *Store) getFrom(ctx context.Context, m *member, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.CommandTimeout)
	defer cancel()
	request.Serializable = request.Serializable && !m.kine
	return m.kv().Range(ctx, request)
}

const attempts = 3

// do runs read on the current member, and again on a new connection if that one dies or stalls.
func (s *Store) do(ctx context.Context, read func(*member) error) error {
	for attempt := 1; ; attempt++ {
		m := s.current.Load()
		err := read(m)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		// Without a quorum, a member may not have reached the revision that another one gave us.
		case attempt == attempts || !transient(err) && !is(err, rpctypes.ErrFutureRev):
			return s.explain(m, err)
		}
		if err := s.replace(ctx, m); err != nil {
			return err
		}
	}
}

func (s *Store) replace(ctx context.Context, failed *member) error {
	s.switching.Lock()
	defer s.switching.Unlock()
	if s.closed {
		return errors.New("the connection to etcd is closed")
	}
	if s.current.Load() != failed {
		return nil
	}
	endpoints := s.config.Endpoints
	next := slices.Index(endpoints, failed.endpoint) + 1
	m, err := s.connect(ctx, slices.Concat(endpoints[next:], endpoints[:next]))
	if err != nil {
		return err
	}
	s.current.Store(m)
	_ = failed.client.Close()
	return nil
}

// pace waits until bytes that were received fit within Config.Rate.
func (s *Store) pace(ctx context.Context, bytes int) error {
	for ; s.limiter != nil && bytes > 0; bytes -= s.limiter.Burst() {
		if err := s.limiter.WaitN(ctx, min(bytes, s.limiter.Burst())); err != nil {
			return err
		}
	}
	return nil
}
