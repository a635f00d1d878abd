package live

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// A member's death must fall mid-scan, so the store is larger than what a stream buffers.
func fillBeyondBuffers(t *testing.T, server *etcdtest.Server) []string {
	return fill(t, server, "/registry/pods/", 2000, 10_000)
}

func TestMemberDiesMidScanAndThenTheQuorum(t *testing.T) {
	t.Parallel()
	for name, rate := range paths {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			members := etcdtest.Cluster(t, 3)
			keys := fillBeyondBuffers(t, members[0])
			config := Config{Endpoints: []string{members[0].Endpoint, members[1].Endpoint, members[2].Endpoint}, Rate: rate, DialTimeout: 30 * time.Second}
			store := dial(t, config)
			view, err := store.At(t.Context(), 0)
			testkit.Check(t, err)
			first := store.current.Load().endpoint
			var survivors []*etcdtest.Server
			wantKeys(t, view.Scan, source.Query{}, keys, func(batch int) {
				if batch != 3 {
					return
				}
				_, err := members[0].Client.Delete(t.Context(), keys[len(keys)-1])
				testkit.Check(t, err)
				for _, member := range members {
					if member.Endpoint == first {
						member.Stop()
					} else {
						survivors = append(survivors, member)
					}
				}
			})
			if store.current.Load().endpoint == first {
				t.Error("the scan ended on the dead member")
			}

			survivors[0].Stop()
			config.DialTimeout = shortDeadline
			_, err = Dial(t.Context(), config)
			wantFault(t, err, survivors[1].Endpoint+" answers, but its cluster has no quorum", "--consistency=s")

			config.Serializable = true
			alone, err := dial(t, config).At(t.Context(), view.Revision())
			testkit.Check(t, err)
			wantKeys(t, alone.Scan, source.Query{}, keys, nil)
			if info, err := alone.Info(t.Context()); err != nil || !strings.Contains(strings.Join(info.Caveats, ""), "may be stale") {
				t.Errorf("got %+v, %v; want a caveat", info, err)
			}
		})
	}
}

func otherCluster(config *embed.Config) { config.InitialClusterToken = "another" }

func TestScanNeverEndsShort(t *testing.T) {
	t.Parallel()
	for name, rate := range paths {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, stranger := etcdtest.Start(t), etcdtest.Start(t, otherCluster)
			fillBeyondBuffers(t, server)
			config := Config{Endpoints: []string{server.Endpoint}, Rate: rate}

			view := newestView(t, config)
			_, err := keysOf(t, view.Scan, source.Query{}, func(batch int) {
				if batch == 3 {
					fill(t, server, "/later/", 1, 1)
					_, err := server.Client.Compact(t.Context(), server.Revision())
					testkit.Check(t, err)
				}
			})
			_, historyErr := keysOf(t, view.History, source.Query{}, nil)
			if !errors.Is(err, source.ErrCompacted) || !errors.Is(historyErr, source.ErrCompacted) {
				t.Errorf("after compaction Scan returned %v, and History %v", err, historyErr)
			}

			store := dial(t, config)
			store.config.Endpoints = append(store.config.Endpoints, stranger.Endpoint)
			view, err = store.At(t.Context(), 0)
			testkit.Check(t, err)
			_, err = keysOf(t, view.Scan, source.Query{}, func(batch int) {
				if batch == 3 {
					server.Stop()
				}
			})
			wantFault(t, err, "belongs to another cluster; cannot connect to "+server.Endpoint, "one cluster")
		})
	}
}

// shortDeadline is one that a test waits out. An answer that does come meets it on a loaded machine too.
const shortDeadline = 3 * time.Second

func TestStalledServer(t *testing.T) {
	t.Parallel()
	var stalled atomic.Bool
	server := etcdtest.Start(t, beforeSend(func(ctx context.Context, _ any) error {
		if stalled.Load() {
			<-ctx.Done()
		}
		return ctx.Err()
	}), afterUnary(func(response any) error {
		if page, ok := response.(*pb.RangeResponse); ok && len(page.Kvs) > firstPageKeys && stalled.Load() {
			time.Sleep(2 * shortDeadline)
		}
		return nil
	}))
	fill(t, server, "/registry/pods/", 200, 10)
	stalled.Store(true)
	// The walks mostly wait, so all run at once.
	var walking sync.WaitGroup
	for _, rate := range paths {
		for _, history := range []bool{false, true} {
			view := newestView(t, Config{Endpoints: []string{server.Endpoint}, Rate: rate, CommandTimeout: shortDeadline})
			walking.Go(func() {
				_, err := keysOf(t, map[bool]walk{false: view.Scan, true: view.History}[history], source.Query{}, nil)
				wantFault(t, err, server.Endpoint+" gave no answer within "+shortDeadline.String(), "--command-timeout")
			})
		}
	}
	walking.Wait()
}

func TestDeadlineCoversOneAnswerOnly(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t, beforeSend(func(context.Context, any) error { time.Sleep(shortDeadline / 5); return nil }))
	keys := fill(t, server, "/registry/pods/", 1000, 10)
	store := dial(t, Config{Endpoints: []string{server.Endpoint}, CommandTimeout: shortDeadline})
	view, err := store.At(t.Context(), 0)
	testkit.Check(t, err)
	first := store.current.Load()
	wantKeys(t, view.Scan, source.Query{}, keys, func(batch int) {
		if batch == 2 {
			time.Sleep(shortDeadline + time.Second)
		}
	})
	if store.current.Load() != first {
		t.Error("a slow server and a slow visitor made the scan reconnect")
	}
}

func TestInfo(t *testing.T) {
	t.Parallel()
	var refuse atomic.Bool
	server := etcdtest.Start(t, afterUnary(func(response any) error {
		if _, ok := response.(*pb.StatusResponse); ok && refuse.Load() {
			return rpctypes.ErrGRPCPermissionDenied
		}
		return nil
	}))
	fill(t, server, "/registry/pods/", 700, 10)
	_, err := server.Client.Compact(t.Context(), 6)
	testkit.Check(t, err)
	view := newestView(t, Config{Endpoints: []string{server.Endpoint}})

	info, err := view.Info(t.Context())
	if err != nil || info.Type != source.Etcd || info.Location != server.Endpoint || info.Revision != 8 || info.CompactRevision != 6 ||
		info.ClusterID != server.Etcd.Server.Cluster().ID().String() || info.Integrity != source.Unchecked ||
		info.FileBytes == 0 || info.QuotaBytes != 2<<30 || info.NoSpace || info.Caveats != nil {
		t.Errorf("healthy: %+v, %v", info, err)
	}

	for _, alarm := range []pb.AlarmType{pb.AlarmType_NOSPACE, pb.AlarmType_CORRUPT} {
		_, err := server.Etcd.Server.Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: alarm})
		testkit.Check(t, err)
	}
	if info, err := view.Info(t.Context()); err != nil || !info.NoSpace || info.Integrity != source.Damaged || len(info.Damage) != 1 {
		t.Errorf("with alarms: %+v, %v", info, err)
	}

	refuse.Store(true)
	if info, err := view.Info(t.Context()); err != nil || !strings.Contains(strings.Join(info.Caveats, ""), "Alarms") {
		t.Errorf("without a status: %+v, %v", info, err)
	}
}
