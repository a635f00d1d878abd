// Package compare says what changed between two stores, or between the revisions of one object,
// and whether a change of stored version lost a field.
package compare

import (
	"bytes"
	"context"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/parallel"
)

// Options narrow a comparison.
type Options struct {
	Resources []*cluster.Resource // of the later cluster; none is all
	Whole     bool                // keep the values of each change, uncut
}

// A batch of pairs ends at whichever comes first.
const (
	batchPairs = 512
	batchBytes = 4 << 20
)

// Stores compares two states of a cluster in one pass. It keeps only the keys that differ.
func Stores(ctx context.Context, before, after *cluster.Cluster, options Options) (*Result, error) {
	r, differing := newResult(), &differingPairs{before: before, after: after, resources: options.Resources}
	newComparer := func() func([]pair) (*batch, error) {
		w := newWorker(before, after)
		w.whole = options.Whole
		return func(pairs []pair) (*batch, error) { return w.compareAll(pairs), nil }
	}
	err := parallel.Ordered(ctx, differing.produce, newComparer, func(b *batch) error {
		r.add(b)
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.doc.Unchanged, r.shared = differing.equal, r.shared+differing.equalObjects
	if r.doc.Before, err = before.Source(ctx); err != nil {
		return nil, err
	}
	if r.doc.After, err = after.Source(ctx); err != nil {
		return nil, err
	}
	r.finish(options.Resources)
	return r, nil
}

// differingPairs finds the keys whose bytes differ, and counts the others.
type differingPairs struct {
	before, after       *cluster.Cluster
	resources           []*cluster.Resource
	equal, equalObjects int

	pairs []pair
	bytes int
}

func (d *differingPairs) produce(ctx context.Context, submit func([]pair) error) error {
	for _, s := range spans(d.before, d.after, d.resources) {
		advance, err := d.after.Meter(ctx, s.after)
		if err != nil {
			return err
		}
		read := 0
		err = s.join(ctx, d.before, d.after, func(next pair) error {
			if next.after.Key != nil {
				if read++; read%batchPairs == 0 {
					advance(batchPairs)
				}
			}
			return d.add(next, submit)
		})
		if err != nil {
			return err
		}
	}
	return submit(d.pairs)
}

func (d *differingPairs) add(next pair, submit func([]pair) error) error {
	if next.before.Key != nil && next.after.Key != nil && bytes.Equal(next.before.Value, next.after.Value) {
		d.equal++
		if next.after.Resource != nil && !next.after.Resource.Internal {
			d.equalObjects++
		}
		return nil
	}
	if d.pairs == nil {
		d.pairs = make([]pair, 0, batchPairs)
	}
	d.pairs, d.bytes = append(d.pairs, next), d.bytes+len(next.before.Value)+len(next.after.Value)
	if len(d.pairs) < batchPairs && d.bytes < batchBytes {
		return nil
	}
	full := d.pairs
	d.pairs, d.bytes = nil, 0
	return submit(full)
}
