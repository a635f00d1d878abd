package live

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestHistoryKnowsItsEnd(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"3.4.16", "3.7.0"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server := etcdtest.Start(t, afterUnary(func(response any) error {
				if status, ok := response.(*pb.StatusResponse); ok {
					status.Version = version
				}
				return nil
			}))
			keys := slices.Repeat([]string{"/registry/leases/a"}, 2*watchBatchRevisions+1)
			for _, key := range append(slices.Clone(keys), "/other") {
				_, err := server.Client.Put(t.Context(), key, "x")
				testkit.Check(t, err)
			}
			for _, prefix := range []string{"", "/registry/"} {
				view := newestView(t, Config{Endpoints: []string{server.Endpoint}, Prefix: prefix})
				wantKeys(t, view.History, source.Query{Key: keys[0]}, keys, nil)
				wantKeys(t, view.History, source.Query{Prefix: "/registry/pods/"}, nil, nil)
				wantKeys(t, view.History, source.Query{Key: "/other"}, []string{"/other"}, nil)
			}
		})
	}
}

func TestOldServersSilenceIsNotTakenForTheEnd(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t, afterUnary(func(response any) error {
		if status, ok := response.(*pb.StatusResponse); ok {
			status.Version = "3.5.12"
		}
		return nil
	}))
	fill(t, server, "/other/", 1, 1)
	view := newestView(t, Config{Endpoints: []string{server.Endpoint}, Prefix: "/registry/", CommandTimeout: shortDeadline})
	_, err := keysOf(t, view.History, source.Query{Prefix: "/registry/"}, nil)
	wantFault(t, err, "no answer", "--file")
}

func TestHistoryResumesInsideARevision(t *testing.T) {
	t.Parallel()
	var fragments atomic.Int64
	server := etcdtest.Start(t, beforeSend(func(ctx context.Context, message any) error {
		if message.(*pb.WatchResponse).Fragment && fragments.Add(1) == 2 {
			<-ctx.Done()
		}
		return ctx.Err()
	}))
	// Ten values share each revision, and fifteen fill a fragment.
	keys := fill(t, server, "/registry/secrets/", 60, 100_000)
	view := newestView(t, Config{Endpoints: []string{server.Endpoint}, CommandTimeout: shortDeadline})
	wantKeys(t, view.History, source.Query{}, keys, nil)
	if fragments.Load() < 3 {
		t.Errorf("only %d fragments were sent", fragments.Load())
	}
}

func TestReportsTrueProgress(t *testing.T) {
	for version, want := range map[string]bool{"3.4.30": false, "3.4.31": true, "3.5.12": false, "3.5.13-k3s1": true, "3.6.0-rc.1": true, "4.0.0": true, "3.3.40": false, "": false} {
		if got := reportsTrueProgress(version); got != want {
			t.Errorf("%q: got %v", version, got)
		}
	}
}
