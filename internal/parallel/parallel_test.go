package parallel_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/etcdscope/etcdscope/internal/parallel"
)

func endless(yield func(int) bool) {
	for n := 0; yield(n); {
		n++
	}
}

func TestResultsKeepTheirOrder(t *testing.T) {
	want := make([]int, 1000)
	for i := range want {
		want[i] = i
	}
	uneven := func() func([]int) ([]int, error) {
		return func(batch []int) ([]int, error) {
			for range batch[0] % 11 {
				runtime.Gosched()
			}
			return batch, nil
		}
	}
	var got []int
	err := parallel.Ordered(t.Context(), parallel.Batches(slices.Values(want), 7), uneven, func(batch []int) error {
		got = append(got, batch...)
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAnErrorInAnyStageEndsTheWork(t *testing.T) {
	failure := errors.New("failure")
	for _, failing := range []string{"produce", "work", "consume"} {
		check := func(stage string, n int) error {
			if stage == failing && n == 100 {
				return failure
			}
			return nil
		}
		produce := func(_ context.Context, submit func(int) error) (err error) {
			for n := 0; err == nil; n++ {
				err = errors.Join(check("produce", n), submit(n))
			}
			return err
		}
		work := func(n int) (int, error) { return n, check("work", n) }
		err := parallel.Ordered(t.Context(), produce, func() func(int) (int, error) { return work }, func(n int) error { return check("consume", n) })
		if !errors.Is(err, failure) {
			t.Errorf("%s: got %v", failing, err)
		}
	}
}

func TestEachStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var calls atomic.Int64
	err := parallel.Each(ctx, endless, func(int) {
		if calls.Add(1) == 50 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
