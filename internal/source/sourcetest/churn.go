package sourcetest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// Churn sends seeded requests of every kind to a real etcd, and records through etcd's own watch
// what came of them. Many are meant to be refused.
type Churn struct {
	Client   *clientv3.Client // may be changed between calls
	Revision int64            // the newest that was recorded
	// NoOldReads keeps revisions out of reads. Before etcd 3.7, one that fails in a transaction fails
	// only on the member that was asked, and the members then differ.
	NoOldReads bool

	t      testing.TB
	dice   *rand.Rand
	leases []clientv3.LeaseID // revoked ones too
	seen   map[string]int64   // as an API server's cache has them
	events []*clientv3.Event
}

// NewChurn starts with an etcd that is empty.
func NewChurn(t testing.TB, client *clientv3.Client, seed uint64) *Churn {
	return &Churn{Client: client, Revision: 1, t: t, dice: rand.New(rand.NewPCG(seed, 0)), leases: []clientv3.LeaseID{404}, seen: map[string]int64{}}
}

// Run sends a number of requests.
func (c *Churn) Run(requests int) {
	for range requests {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
		// The watch tells what happened, so no answer matters.
		switch roll := c.dice.IntN(100); {
		case roll < 5:
			if lease, err := c.Client.Grant(ctx, 3600); err == nil {
				c.leases = append(c.leases, lease.ID)
			}
		case roll < 8:
			_, _ = c.Client.Revoke(ctx, c.lease())
		case roll < 10:
			c.Record()
			_, _ = c.Client.Compact(ctx, c.Revision+2-c.dice.Int64N(12))
		case roll < 35:
			c.likeKubernetes(ctx)
		default:
			_, _ = c.Client.Do(ctx, c.op(2))
		}
		cancel()
	}
	c.Record()
}

func (c *Churn) key() string { return fmt.Sprintf("/churn/%c/%d", 'a'+c.dice.IntN(3), c.dice.IntN(10)) }

func (c *Churn) value() string {
	return strings.Repeat(fmt.Sprint(c.dice.IntN(3)), c.dice.IntN(3)*c.dice.IntN(300))
}

func (c *Churn) lease() clientv3.LeaseID {
	return c.leases[max(0, len(c.leases)-1-c.dice.IntN(5))]
}

func (c *Churn) likeKubernetes(ctx context.Context) {
	key, expected := c.key(), int64(0)
	if got, err := c.Client.Get(ctx, key); err == nil && len(got.Kvs) > 0 {
		expected = got.Kvs[0].ModRevision - int64(c.dice.IntN(5)/4)
	}
	_, _ = c.Client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", expected)).
		Then(clientv3.OpPut(key, c.value())).Else(clientv3.OpGet(key)).Commit()
}

func (c *Churn) op(depth int) clientv3.Op {
	switch roll := c.dice.IntN(100); {
	case roll < 30 && depth > 0:
		return clientv3.OpTxn(some(c, c.compare), some(c, func() clientv3.Op { return c.op(depth - 1) }), some(c, func() clientv3.Op { return c.op(depth - 1) }))
	case roll < 50:
		return clientv3.OpPut(c.key(), c.value())
	case roll < 70:
		return clientv3.OpPut(c.key(), c.value(), clientv3.WithLease(c.lease()))
	case roll < 75:
		return clientv3.OpPut(c.key(), "", clientv3.WithIgnoreValue(), clientv3.WithLease(c.lease()))
	case roll < 80:
		return clientv3.OpPut(c.key(), c.value(), clientv3.WithIgnoreLease())
	case roll < 88:
		return clientv3.OpDelete(c.key())
	case roll < 91:
		return clientv3.OpDelete(c.key(), clientv3.WithRange(c.key()))
	case roll < 92:
		return clientv3.OpDelete(c.key(), clientv3.WithFromKey())
	case c.NoOldReads:
		return clientv3.OpGet(c.key())
	}
	return clientv3.OpGet(c.key(), clientv3.WithRev(max(0, c.Revision+30-c.dice.Int64N(60))))
}

func some[T any](c *Churn, one func() T) (list []T) {
	for range c.dice.IntN(3) {
		list = append(list, one())
	}
	return list
}

func (c *Churn) compare() clientv3.Cmp {
	key, result := c.key(), []string{"=", "!=", "<", ">"}[c.dice.IntN(4)]
	revision := c.dice.Int64N(2) * c.dice.Int64N(c.Revision+1)
	compare := []clientv3.Cmp{
		clientv3.Compare(clientv3.Value(key), result, c.value()),
		clientv3.Compare(clientv3.Version(key), result, c.dice.IntN(4)),
		clientv3.Compare(clientv3.CreateRevision(key), result, revision),
		clientv3.Compare(clientv3.ModRevision(key), result, revision),
		clientv3.Compare(clientv3.LeaseValue(key), result, c.lease()),
	}[c.dice.IntN(5)]
	if c.dice.IntN(5) == 0 {
		return compare.WithRange(c.key())
	}
	return compare
}

// RunLikeKubernetes sends only what an API server does: creates, updates and deletions that expect
// a revision, some of them stale, and leases that end. No value is sent twice.
func (c *Churn) RunLikeKubernetes(requests int) {
	ctx := c.t.Context()
	for range requests {
		key, roll := c.key(), c.dice.IntN(100)
		got, err := c.Client.Get(ctx, key)
		testkit.Check(c.t, err)
		var expected int64
		if len(got.Kvs) > 0 && roll%10 != 0 {
			expected = got.Kvs[0].ModRevision
		}
		if expected == 0 && roll%10 != 0 || roll%10 != 1 {
			c.seen[key] = expected
		}
		op := clientv3.OpPut(key, fmt.Sprintf("%0200d", c.dice.Uint64()))
		switch {
		case roll < 3:
			_, _ = c.Client.Revoke(ctx, c.lease())
		case roll < 8:
			if lease, err := c.Client.Grant(ctx, 3600); err == nil {
				c.leases = append(c.leases, lease.ID)
			}
		case roll < 30 && c.seen[key] > 0:
			op = clientv3.OpDelete(key)
		case strings.HasPrefix(key, "/churn/c/"):
			op = clientv3.OpPut(key, string(op.ValueBytes()), clientv3.WithLease(c.lease()))
		}
		_, _ = c.Client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", c.seen[key])).Then(op).Else(clientv3.OpGet(key)).Commit()
	}
	c.Record()
}

// Records returns all that the watch has seen, oldest first.
func (c *Churn) Records() (records []source.Record) {
	for _, event := range c.events {
		records = append(records, recordOf(event))
	}
	return records
}

// NoSpace raises or ends the NOSPACE alarm.
func (c *Churn) NoSpace(raised bool) {
	request := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: 1, Alarm: pb.AlarmType_NOSPACE}
	if raised {
		request.Action = pb.AlarmRequest_ACTIVATE
	}
	_, err := pb.NewMaintenanceClient(c.Client.ActiveConnection()).Alarm(c.t.Context(), request)
	testkit.Check(c.t, err)
}

// Record watches until it has seen the newest revision.
func (c *Churn) Record() {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	now, err := c.Client.Get(ctx, "any")
	for err != nil && ctx.Err() == nil { // An election fails the reads that are under way.
		now, err = c.Client.Get(ctx, "any")
	}
	testkit.Check(c.t, err)
	if now.Header.Revision == c.Revision {
		return
	}
	for response := range c.Client.Watch(ctx, "\x00", clientv3.WithFromKey(), clientv3.WithRev(c.Revision+1)) {
		testkit.Check(c.t, response.Err())
		for _, event := range response.Events {
			c.events, c.Revision = append(c.events, event), event.Kv.ModRevision
		}
		if c.Revision >= now.Header.Revision {
			return
		}
	}
	c.t.Fatalf("the watch ended at revision %d of %d", c.Revision, now.Header.Revision)
}

// Check holds a store to the watch: the state at both ends of a range of revisions and at some
// between, with versions and leases, and every record in the range.
func (c *Churn) Check(t testing.TB, store source.Store, first, last int64) {
	t.Helper()
	revisions := []int64{first, last}
	for range 12 {
		revisions = append(revisions, first+c.dice.Int64N(last-first+1))
	}
	for _, revision := range revisions {
		view, err := store.At(t.Context(), revision)
		testkit.Check(t, err)
		c.checkState(t, view)
	}
	view, err := store.At(t.Context(), last)
	testkit.Check(t, err)
	var got, want []source.Record
	testkit.Check(t, view.History(t.Context(), source.Query{}, source.Each(func(r source.Record) error {
		if r.ModRevision > first {
			got = append(got, r)
		}
		return nil
	})))
	for _, event := range c.events {
		if revision := event.Kv.ModRevision; first < revision && revision <= last {
			want = append(want, recordOf(event))
		}
	}
	sortByKey(got)
	sortByKey(want)
	if diff := cmp.Diff(describe(want), describe(got)); diff != "" {
		t.Fatalf("the history of revisions %d to %d (-etcd +ours):\n%s", first, last, diff)
	}
}

func recordOf(event *clientv3.Event) source.Record {
	kv := event.Kv
	return source.Record{
		Key: kv.Key, Value: kv.Value, CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision,
		Deleted: event.Type == mvccpb.DELETE, Leased: kv.Lease != 0,
	}
}

func (c *Churn) checkState(t testing.TB, view source.View) {
	t.Helper()
	line := func(r source.Record, attributes source.Attributes) string {
		return fmt.Sprintf("%s %+v %v", describe([]source.Record{r})[0], attributes, r.Leased)
	}
	want := map[string]string{}
	for _, event := range c.events {
		switch kv := event.Kv; {
		case kv.ModRevision > view.Revision():
		case event.Type == mvccpb.DELETE:
			delete(want, string(kv.Key))
		default:
			want[string(kv.Key)] = line(recordOf(event), source.Attributes{Version: kv.Version, Lease: kv.Lease})
		}
	}
	var got []string
	testkit.Check(t, view.(source.Exporter).Export(t.Context(), func(r source.Record, attributes source.Attributes) error {
		got = append(got, line(r, attributes))
		return nil
	}))
	if diff := cmp.Diff(slices.Sorted(maps.Values(want)), got); diff != "" {
		t.Fatalf("the state at revision %d (-etcd +ours):\n%s", view.Revision(), diff)
	}
	if count, err := view.Count(t.Context(), ""); err != nil || count != int64(len(want)) {
		t.Fatalf("at revision %d, Count = %d, %v; want %d", view.Revision(), count, err, len(want))
	}
}
