// Package parallel does work on every core and keeps its order, so equal input gives equal output.
package parallel

import (
	"context"
	"iter"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/etcdscope/etcdscope/internal/source"
)

// Producer hands over each job in turn. It must stop at the first error of submit.
type Producer[Job any] func(ctx context.Context, submit func(Job) error) error

// Ordered gives the jobs to a worker per core, and their results to consume in the jobs' order.
// The producer waits while a few jobs per worker are unconsumed, which bounds memory. The first
// error ends the work. Jobs may point into a mapped file: each goroutine is guarded, and none
// outlives the call.
func Ordered[Job, Result any](ctx context.Context, produce Producer[Job], newWorker func() func(Job) (Result, error), consume func(Result) error) error {
	type ticket struct {
		job    Job
		result chan Result
	}
	workers := runtime.GOMAXPROCS(0)
	todo, inOrder := make(chan ticket, workers), make(chan ticket, 2*workers)
	group, ctx := errgroup.WithContext(ctx)
	start := func(stage func() error) { group.Go(func() error { return source.Guard(stage) }) }

	// Each job joins two queues: the workers' and the consumer's.
	start(func() error {
		defer close(todo)
		defer close(inOrder)
		return produce(ctx, func(job Job) error {
			next := ticket{job, make(chan Result, 1)}
			for _, queue := range []chan ticket{inOrder, todo} {
				select {
				case queue <- next:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
	})

	// The workers finish in any order.
	for range workers {
		work := newWorker()
		start(func() error {
			for next := range todo {
				result, err := work(next.job)
				if err != nil {
					return err
				}
				next.result <- result
			}
			return nil
		})
	}

	// The consumer waits for the oldest job.
	start(func() error {
		for next := range inOrder {
			select {
			case result := <-next.result:
				if err := consume(result); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return group.Wait()
}

// Batches makes a job of each run of size items.
func Batches[T any](items iter.Seq[T], size int) Producer[[]T] {
	return func(_ context.Context, submit func([]T) error) error {
		batch := make([]T, 0, size)
		for item := range items {
			if batch = append(batch, item); len(batch) == size {
				if err := submit(batch); err != nil {
					return err
				}
				batch = make([]T, 0, size)
			}
		}
		return submit(batch)
	}
}

// Each calls work for every item, on every core and in no order.
func Each[T any](ctx context.Context, items iter.Seq[T], work func(T)) error {
	newWorker := func() func([]T) ([]T, error) {
		return func(batch []T) ([]T, error) {
			for _, item := range batch {
				work(item)
			}
			return batch, nil
		}
	}
	return Ordered(ctx, Batches(items, 1), newWorker, func([]T) error { return nil })
}
