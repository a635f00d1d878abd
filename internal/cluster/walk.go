package cluster

import (
	"bytes"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/etcdscope/etcdscope/internal/source"
)

// Scan visits the live entries that match, in key order, on one goroutine.
func (c *Cluster) Scan(ctx context.Context, q source.Query, visit func(Entry) error) error {
	return c.each(ctx, c.View.Scan, q, visit)
}

// History visits each record that compaction has left, as source.View.History does.
func (c *Cluster) History(ctx context.Context, q source.Query, visit func(Entry) error) error {
	return c.each(ctx, c.View.History, q, visit)
}

type (
	reader  func(context.Context, source.Query, source.Visitor) error
	locator func(context.Context, ...source.Record) ([]Entry, error)
)

// locateSorted is Locate for records in key order. If the last is in the first one's folder, so
// are all, which saves a miss of the processor's cache for each.
func (c *Cluster) locateSorted(ctx context.Context, records ...source.Record) ([]Entry, error) {
	first, err := c.Locate(ctx, records[:min(1, len(records))]...)
	if err != nil || len(first) == 0 || first[0].Resource == nil || !bytes.HasPrefix(records[len(records)-1].Key, []byte(first[0].Resource.Folder)) {
		return c.Locate(ctx, records...)
	}
	entries := make([]Entry, len(records))
	for i, record := range records {
		entries[i] = Entry{record, first[0].Resource}
	}
	return entries, nil
}

func (c *Cluster) each(ctx context.Context, read reader, q source.Query, visit func(Entry) error) error {
	return c.batches(ctx, read, c.Locate, q, func(entries []Entry) error {
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) batches(ctx context.Context, read reader, locate locator, q source.Query, visit func([]Entry) error) error {
	// The CRDs are loaded first, so that Locate does not read the store from inside a read.
	if _, err := c.Locate(ctx); err != nil {
		return err
	}
	if q.Prefix == "" {
		q.Prefix = c.Scope()
	}
	return read(ctx, q, func(batch []source.Record) error {
		entries, err := locate(ctx, batch...)
		if err != nil {
			return err
		}
		return visit(entries)
	})
}

// Map hands the live entries under a prefix ("" is all) to a worker per core, and gives the
// workers' results to merge in key order, on one goroutine.
func Map[R any](ctx context.Context, c *Cluster, prefix string, newWorker func() func([]Entry) (R, error), merge func(R) error) error {
	type job struct {
		entries []Entry
		result  chan R
	}
	advance, err := c.meter(ctx, prefix)
	if err != nil {
		return err
	}
	workers := runtime.GOMAXPROCS(0)
	todo, inOrder := make(chan job, workers), make(chan job, 2*workers)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(guarded(func() error {
		defer close(todo)
		defer close(inOrder)
		return c.batches(ctx, c.View.Scan, c.locateSorted, source.Query{Prefix: prefix}, func(entries []Entry) error {
			next := job{entries, make(chan R, 1)}
			for _, queue := range []chan job{inOrder, todo} {
				select {
				case queue <- next:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
	}))
	for range workers {
		work := newWorker()
		group.Go(guarded(func() error {
			for next := range todo {
				result, err := work(next.entries)
				if err != nil {
					return err
				}
				next.result <- result
			}
			return nil
		}))
	}
	group.Go(guarded(func() error {
		for next := range inOrder {
			select {
			case result := <-next.result:
				if err := merge(result); err != nil {
					return err
				}
				advance(len(next.entries))
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}))
	return group.Wait()
}

// meter returns a function that reports progress through the keys under a prefix.
func (c *Cluster) meter(ctx context.Context, prefix string) (advance func(keys int), err error) {
	if c.Progress == nil {
		return func(int) {}, nil
	}
	if prefix == "" {
		prefix = c.Scope()
	}
	total, err := c.View.Count(ctx, prefix)
	var done int64
	return func(keys int) {
		done += int64(keys)
		c.Progress(done, total)
	}, err
}

func guarded(run func() error) func() error {
	return func() error { return source.Guard(run) }
}
