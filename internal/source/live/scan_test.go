package live

import (
	"context"
	"errors"
	"flag"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestWindowsMissNoKey(t *testing.T) {
	testkit.Check(t, errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "5000")))
	key := rapid.Custom(func(t *rapid.T) string {
		parts := rapid.SampledFrom([]string{"\x00", "/", "/", "/registry/", "0", "a", "b", "z", "\xff"})
		return strings.Join(rapid.SliceOfN(parts, 1, 8).Draw(t, "parts"), "")
	})
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfDistinct(key, rapid.ID).Draw(t, "keys")
		slices.Sort(keys)
		between := func(from, end string) []string {
			return slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return k < from || end != openEnd && k >= end })
		}
		from, end := key.Draw(t, "from"), rapid.OneOf(rapid.Just(openEnd), key).Draw(t, "end")
		var got []string
		for c := newCursor(from, end); !c.done; {
			windowEnd := c.windowEnd()
			window := between(c.from, windowEnd)
			page := window[:min(len(window), rapid.IntRange(1, 4).Draw(t, "limit"))]
			for _, k := range page {
				got = append(got, k)
				c.passed(k)
			}
			if len(page) < len(window) {
				c.narrow(page[0], rapid.Int64Range(0, 1e6).Draw(t, "recounted"))
			} else {
				c.advance(windowEnd)
			}
		}
		if want := between(from, end); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestScanIsLightOnTheServer(t *testing.T) {
	t.Parallel()
	var counted, largest, chunks atomic.Int64
	var old atomic.Bool
	observe := func(response *pb.RangeResponse) { largest.Store(max(largest.Load(), int64(proto.Size(response)))) }
	server := etcdtest.Start(t, afterUnary(func(response any) error {
		if page, ok := response.(*pb.RangeResponse); ok {
			counted.Add(page.Count)
			observe(page)
		}
		return nil
	}), beforeSend(func(_ context.Context, message any) error {
		if old.Load() {
			return status.Error(codes.Unimplemented, "unknown method RangeStream")
		}
		chunks.Add(1)
		observe(message.(*pb.RangeStreamResponse).RangeResponse)
		return nil
	}))
	keys := slices.Concat(fill(t, server, "/registry/pods/", 40_000, 10), fill(t, server, "/registry/secrets/", 200, 100_000))
	plainPaging := int64(len(keys) * len(keys) / maxPageKeys / 2)

	for _, withoutStream := range []bool{false, true} {
		old.Store(withoutStream)
		counted.Store(0)
		wantKeys(t, newestView(t, Config{Endpoints: []string{server.Endpoint}}).Scan, source.Query{}, keys, nil)
		if counted.Load() > plainPaging/5 || largest.Load() > 3*pageBytes || chunks.Load() == 0 {
			t.Errorf("without a stream: %v; counted %d keys where plain paging counts %d; largest answer %d bytes; %d chunks",
				withoutStream, counted.Load(), plainPaging, largest.Load(), chunks.Load())
		}
	}
}

func TestRate(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	keys := fill(t, server, "/registry/pods/", 500, 1000)
	view := newestView(t, Config{Endpoints: []string{server.Endpoint}, Rate: 1_000_000})
	for _, walk := range []walk{view.Scan, view.History} {
		start := time.Now()
		wantKeys(t, walk, source.Query{}, keys, nil)
		// Load can only lengthen this. A tenth of a second's bytes come free.
		if took := time.Since(start); took < 400*time.Millisecond {
			t.Errorf("half a second's bytes took %s", took)
		}
	}
}

// BenchmarkScan reads 20,000 values of 2 kB each way, and in the one unbounded call that etcdctl makes.
func BenchmarkScan(b *testing.B) {
	server := etcdtest.Start(b)
	keys := fill(b, server, "/registry/pods/", 20_000, 2000)
	b.Run("one call", func(b *testing.B) {
		store := dial(b, Config{Endpoints: []string{server.Endpoint}})
		for b.Loop() {
			if all, err := store.get(b.Context(), &pb.RangeRequest{Key: []byte("/"), RangeEnd: []byte("0")}); err != nil || len(all.Kvs) != len(keys) {
				b.Fatal(len(all.GetKvs()), err)
			}
		}
	})
	for name, rate := range paths {
		b.Run(name, func(b *testing.B) {
			view := newestView(b, Config{Endpoints: []string{server.Endpoint}, Rate: rate})
			for b.Loop() {
				if got, err := keysOf(b, view.Scan, source.Query{}, nil); err != nil || len(got) != len(keys) {
					b.Fatal(len(got), err)
				}
			}
		})
	}
}
