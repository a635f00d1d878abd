package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdscope/etcdscope/internal/source"
)

// History reads the keys as they were at the compact revision, then replays a watch from there.
func (v *view) History(ctx context.Context, q source.Query, visit source.Visitor) error {
	s, since := v.store, q.Since
	q = source.Query{Key: q.Key, Prefix: q.Prefix}
	return prefetch(ctx, visit, func(ctx context.Context, emit source.Visitor) error {
		compacted, err := s.compactRevision(ctx, v.revision)
		if err == nil && compacted > 0 && since <= compacted {
			err = s.scan(ctx, compacted, q, emit)
		}
		// Revision 1 is etcd's empty store.
		if err != nil || v.revision == max(compacted, 1) || since > v.revision {
			return err
		}
		r := replay{store: s, query: q, emit: emit, next: max(compacted+1, since), last: v.revision}
		return s.do(ctx, func(m *member) error { return r.run(ctx, m) })
	})
}

func matches(q source.Query, key string) bool {
	return (q.Key == "" || key == q.Key) && strings.HasPrefix(key, q.Prefix)
}

// replay follows a watch, which never ends by itself, until one of three things proves that no
// event up to the last revision is still to come:
//
//   - An event at or beyond that revision has arrived.
//   - The server reports that progress, and is new enough to report only what it has sent.
//   - An older server ends a response before it is full.
//
// Silence proves nothing, and ends in a timeout.
type replay struct {
	store *Store
	query source.Query
	emit  source.Visitor
	last  int64

	// Where to resume on another member. One revision can have many events.
	next      int64
	delivered int

	// The state of the current watch.
	seen, revisionsInResponse int
}

// watchBatchRevisions is how many revisions fill a response of etcd 3.4 and 3.5.
const watchBatchRevisions = 1000

func (r *replay) run(ctx context.Context, m *member) error {
	status, err := r.store.status(ctx, m)
	if err != nil {
		return err
	}
	// Servers that refuse their status are 3.6 or later.
	honest := m.kine || status == nil || reportsTrueProgress(status.Version)
	watched := r.query
	if !honest {
		// Each revision changed some key, so the widest watch is the surest to meet the last one.
		watched = source.Query{}
		if readable := r.store.config.Prefix; strings.HasPrefix(cmp.Or(r.query.Key, r.query.Prefix), readable) {
			watched.Prefix = readable
		}
	}
	from, end := r.store.bounds(watched)
	create := &pb.WatchCreateRequest{Key: []byte(from), RangeEnd: []byte(end), StartRevision: r.next, Fragment: true, ProgressNotify: m.kine}
	r.seen, r.revisionsInResponse = 0, 0

	var stream pb.Watch_WatchClient
	reached := false
	err = receive(ctx, r.store, func(ctx context.Context) (_ receiver[*pb.WatchResponse], err error) {
		if stream, err = m.watch().Watch(ctx); err == nil {
			// Recv tells why a Send failed.
			_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}})
		}
		return stream, err
	}, func(response *pb.WatchResponse) (err error) {
		switch {
		case response.CompactRevision != 0:
			return rpctypes.ErrCompacted
		case response.Canceled:
			return fmt.Errorf("the watch was cancelled: %s", response.CancelReason)
		case response.Created && honest:
			go askForProgress(stream)
		case !response.Created:
			if reached, err = r.handle(m, response, honest); reached {
				return errEnough
			}
		}
		return err
	})
	if err == nil && !reached {
		return errors.New("the watch ended early")
	}
	return err
}

func (r *replay) handle(m *member, response *pb.WatchResponse, honest bool) (reached bool, err error) {
	var batch []source.Record
	for _, event := range response.Events {
		kv := event.GetKv()
		if reached = kv.GetModRevision() > r.last; reached {
			break
		}
		if !r.advance(kv.GetModRevision()) || !matches(r.query, string(kv.Key)) {
			continue
		}
		if _, internal := kineRow(kv); m.kine && internal {
			continue
		}
		if event.Type == mvccpb.Event_DELETE {
			batch = append(batch, source.Record{Key: kv.Key, ModRevision: kv.ModRevision, Deleted: true})
		} else {
			batch = append(batch, record(kv))
		}
	}
	if err := r.emit(batch); err != nil || reached || response.Fragment {
		return reached && err == nil, err
	}
	caughtUp := honest
	if len(response.Events) > 0 {
		caughtUp = !honest && r.revisionsInResponse < watchBatchRevisions
		reached = r.next == r.last
	}
	r.revisionsInResponse = 0
	return reached || caughtUp && response.GetHeader().GetRevision() >= r.last, nil
}

// advance counts an event, and reports whether it is new: a resumed watch repeats some.
func (r *replay) advance(revision int64) bool {
	if revision != r.next {
		r.next, r.delivered, r.seen = revision, 0, 0
	}
	if r.seen++; r.seen == 1 {
		r.revisionsInResponse++
	}
	fresh := r.seen > r.delivered
	r.delivered = max(r.delivered, r.seen)
	return fresh
}

// askForProgress repeats itself because a server that has not caught up drops the request.
func askForProgress(stream pb.Watch_WatchClient) {
	request := &pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}
	for stream.Send(request) == nil {
		time.Sleep(25 * time.Millisecond)
	}
}

// reportsTrueProgress is false for the releases whose progress reports can overtake events.
func reportsTrueProgress(version string) bool {
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return false
	}
	return major > 3 || major == 3 && (minor > 5 || minor == 5 && patch >= 13 || minor == 4 && patch >= 31)
}
