// Package compare says what changed between two stores, or between the revisions of one object,
// and whether a change of stored version lost a field.
package compare

import (
	"bytes"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Options narrow a comparison.
type Options struct {
	Resources []*cluster.Resource // of the later cluster; none is all
}

// A batch of pairs ends at whichever comes first.
const (
	batchPairs = 512
	batchBytes = 4 << 20
)

// Stores compares two states of a cluster in one pass. It keeps only the keys that differ.
func Stores(ctx context.Context, before, after *cluster.Cluster, options Options) (*Result, error) {
	r := newResult()
	p := pipeline{result: r, idle: make(chan *worker, runtime.GOMAXPROCS(0))}
	for range cap(p.idle) {
		p.idle <- newWorker(before, after)
	}
	var err error
	for _, s := range spans(before, after, options.Resources) {
		if err == nil {
			err = source.Guard(func() error { return p.run(ctx, s, before, after) })
		}
	}
	// The workers read the stores' memory, so none may outlive this call.
	if failure := p.group.Wait(); failure != nil {
		return nil, failure
	}
	if err != nil {
		return nil, err
	}
	p.merge(0)
	if r.doc.Before, err = before.Source(ctx); err != nil {
		return nil, err
	}
	if r.doc.After, err = after.Source(ctx); err != nil {
		return nil, err
	}
	r.finish(options.Resources)
	return r, nil
}

// pipeline hands the pairs that differ to a worker per core, and their results on in key order.
type pipeline struct {
	result  *Result
	group   errgroup.Group
	idle    chan *worker
	running []chan *batch

	pairs []pair
	bytes int
}

func (p *pipeline) run(ctx context.Context, s span, before, after *cluster.Cluster) (err error) {
	var done, total int64
	if after.Progress != nil {
		if total, err = after.View.Count(ctx, max(s.after, after.Scope())); err != nil {
			return err
		}
	}
	defer p.submit()
	return s.join(ctx, before, after, func(next pair) error {
		if next.after.Key != nil && after.Progress != nil {
			if done++; done%batchPairs == 0 {
				after.Progress(done, total)
			}
		}
		p.add(next)
		return nil
	})
}

func (p *pipeline) add(next pair) {
	if next.before.Key != nil && next.after.Key != nil && bytes.Equal(next.before.Value, next.after.Value) {
		p.result.doc.Unchanged++
		if next.after.Resource != nil && !next.after.Resource.Internal {
			p.result.shared++
		}
		return
	}
	if p.pairs == nil {
		p.pairs = make([]pair, 0, batchPairs)
	}
	p.pairs, p.bytes = append(p.pairs, next), p.bytes+len(next.before.Value)+len(next.after.Value)
	if len(p.pairs) == batchPairs || p.bytes >= batchBytes {
		p.submit()
	}
}

func (p *pipeline) submit() {
	pairs, done := p.pairs, make(chan *batch, 1)
	p.pairs, p.bytes, p.running = nil, 0, append(p.running, done)
	p.group.Go(func() error {
		w := <-p.idle
		defer func() { p.idle <- w }()
		defer close(done)
		return source.Guard(func() error {
			done <- w.compareAll(pairs)
			return nil
		})
	})
	p.merge(2 * cap(p.idle))
}

// merge waits for the oldest batches, until only some are left running.
func (p *pipeline) merge(leave int) {
	for ; len(p.running) > leave; p.running = p.running[1:] {
		if b, ok := <-p.running[0]; ok {
			p.result.add(b)
		}
	}
}
