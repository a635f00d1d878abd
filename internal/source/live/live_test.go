package live

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/grpc"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// paths has a Rate for each way to scan. Any rate makes a scan page, as it must before etcd 3.7.
var paths = map[string]int64{"stream": 0, "pages": 1 << 50}

func TestSuite(t *testing.T) {
	t.Parallel()
	for name, rate := range paths {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, written := etcdtest.Start(t), int64(0)
			sourcetest.Run(t, func(t *testing.T, writes []sourcetest.Write) (source.Store, []int64) {
				revisions := sourcetest.Play(t, server.Client, writes)
				written = server.Revision()
				return dial(t, Config{Endpoints: []string{server.Endpoint}, Rate: rate}), revisions
			})
			if server.Revision() != written {
				t.Errorf("reading moved the revision from %d to %d", written, server.Revision())
			}
		})
	}
}

func dial(t testing.TB, config Config) *Store {
	t.Helper()
	store, err := Dial(t.Context(), config)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func newestView(t testing.TB, config Config) source.View {
	t.Helper()
	view, err := dial(t, config).At(t.Context(), 0)
	testkit.Check(t, err)
	return view
}

// fill puts count values of one size under a prefix, a hundred to a revision, and returns their keys in order.
func fill(t testing.TB, server *etcdtest.Server, prefix string, count, size int) (keys []string) {
	t.Helper()
	var puts []clientv3.Op
	for i := range count {
		keys = append(keys, fmt.Sprintf("%s%06d", prefix, i))
		puts = append(puts, clientv3.OpPut(keys[i], strings.Repeat("x", size)))
		if len(puts) == 100 || (len(puts)+1)*size > 1<<20 || i == count-1 {
			_, err := server.Client.Txn(t.Context()).Then(puts...).Commit()
			testkit.Check(t, err)
			puts = nil
		}
	}
	return keys
}

type walk func(context.Context, source.Query, source.Visitor) error

// keysOf walks a query, and calls before with the number of each batch, counted from 1.
func keysOf(t testing.TB, walk walk, q source.Query, before func(batch int)) (keys []string, err error) {
	batches := 0
	err = walk(t.Context(), q, func(batch []source.Record) error {
		if batches++; before != nil {
			before(batches)
		}
		for _, record := range batch {
			keys = append(keys, string(record.Key))
		}
		return nil
	})
	return keys, err
}

func wantFault(t *testing.T, err error, cause, hint string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") || !strings.Contains(fault.Hint(err), hint) {
		t.Errorf("got %v (hint: %s), want one line with %q and a hint with %q", err, fault.Hint(err), cause, hint)
	}
}

func wantKeys(t *testing.T, walk walk, q source.Query, want []string, before func(batch int)) {
	t.Helper()
	got, err := keysOf(t, walk, q, before)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%+v: got %d keys and %v, want %d keys in order", q, len(got), err, len(want))
	}
}

// afterUnary lets a test see or change each answer of a real server.
func afterUnary(change func(response any) error) etcdtest.Option {
	return func(config *embed.Config) {
		config.GRPCAdditionalServerOptions = append(config.GRPCAdditionalServerOptions, grpc.ChainUnaryInterceptor(
			func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
				response, err := handle(ctx, request)
				if err == nil {
					err = change(response)
				}
				return response, err
			}))
	}
}

// beforeSend does so for each message of a stream.
func beforeSend(change func(ctx context.Context, message any) error) etcdtest.Option {
	return func(config *embed.Config) {
		config.GRPCAdditionalServerOptions = append(config.GRPCAdditionalServerOptions, grpc.ChainStreamInterceptor(
			func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
				changed := &changedStream{ServerStream: stream, change: change}
				err := handle(server, changed)
				// etcd would wrap the refusal, and lose its code.
				if refusal := changed.refusal.Load(); refusal != nil {
					return *refusal
				}
				return err
			}))
	}
}

type changedStream struct {
	grpc.ServerStream
	change  func(context.Context, any) error
	refusal atomic.Pointer[error]
}

func (s *changedStream) SendMsg(message any) error {
	if err := s.change(s.Context(), message); err != nil {
		s.refusal.Store(&err)
		return err
	}
	return s.ServerStream.SendMsg(message)
}
