// Package compare says what changed between two stores, or between the revisions of one object,
// and whether a change of stored version lost a field.
package compare

import (
	"bytes"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/parallel"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Options narrow a comparison.
type Options struct {
	Resources []*cluster.Resource // of the later cluster; none is all
	Whole     bool                // keep the values of each change, uncut

	Namespace string
	Selector  labels.Selector
	NoStatus  bool // an object whose status alone differs counts as unchanged
	Objects   bool // keep both states of each object

	narrowed []string // what a review is limited to, in words
}

// A batch of pairs ends at whichever comes first.
const (
	batchPairs = 512
	batchBytes = 4 << 20
)

// Stores compares two states of a cluster in one pass. It keeps only the keys that differ.
func Stores(ctx context.Context, before, after *cluster.Cluster, options Options) (*Result, error) {
	r, differing := newResult(), &differingPairs{before: before, after: after, Options: options, decoders: [2]*decode.Decoder{before.Decoder(), after.Decoder()}}
	r.doc.Narrowed = options.narrowed
	newComparer := func() func([]pair) (*batch, error) {
		w := newWorker(before, after)
		w.whole, w.noStatus, w.keepObjects = options.Whole, options.NoStatus, options.Objects
		return func(pairs []pair) (*batch, error) { return w.compareAll(pairs), nil }
	}
	err := parallel.Ordered(ctx, differing.produce, newComparer, func(b *batch) error {
		r.add(b)
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.doc.Unchanged, r.shared = r.doc.Unchanged+differing.equal, r.shared+differing.equalObjects
	if r.doc.Before, err = before.Source(ctx); err != nil {
		return nil, err
	}
	if r.doc.After, err = after.Source(ctx); err != nil {
		return nil, err
	}
	if r.sameEtcd, err = sameEtcd(ctx, before, after); err != nil {
		return nil, err
	}
	r.clashes = differing.clashes
	r.finish(options.Resources)
	lost := slices.IndexFunc(r.doc.Resources, func(d report.ResourceDiff) bool { return d.Lost.Count > 0 })
	// No flag names the sample's earlier state.
	if lost >= 0 && !slices.Equal(before.Flags, after.Flags) {
		r.doc.ShowLost = before.Flags.Etcdscope("get", r.doc.Resources[lost].Lost.Keys[0])
	}
	return r, nil
}

func sameEtcd(ctx context.Context, before, after *cluster.Cluster) (bool, error) {
	one, err := before.View.Info(ctx)
	if err != nil {
		return false, err
	}
	other, err := after.View.Info(ctx)
	return one.SameEtcd(other), err
}

// differingPairs finds the keys whose bytes differ, and counts the others.
type differingPairs struct {
	Options
	before, after       *cluster.Cluster
	decoders            [2]*decode.Decoder
	equal, equalObjects int
	clashes             []string

	pairs []pair
	bytes int
}

func (d *differingPairs) produce(ctx context.Context, submit func([]pair) error) error {
	for _, s := range spans(d.before, d.after, d.Resources) {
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
	if !d.covers(d.decoders, next) {
		return nil
	}
	if next.before.Key != nil && next.after.Key != nil && bytes.Equal(next.before.Value, next.after.Value) {
		d.equal++
		if next.after.Resource != nil && !next.after.Resource.Internal {
			d.equalObjects++
		}
		return nil
	}
	if len(d.clashes) < report.MaxKeys && bytes.Equal(next.before.Key, next.after.Key) && next.before.ModRevision == next.after.ModRevision {
		d.clashes = append(d.clashes, string(next.after.Key))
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
