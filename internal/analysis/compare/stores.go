// Package compare says what changed between two stores, or between the revisions of one object,
// and what became of each value in a change of stored version.
//
// migrated.go finds the values that left one object, and ledger.go notes where equal ones arrived.
// When all objects are read, settle.go decides from all of them which values moved and which are lost.
package compare

import (
	"bytes"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/parallel"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Options narrow a comparison.
type Options struct {
	Resources []*cluster.Resource // of the later cluster; none is all
	Whole     bool                // keep the values of each change, uncut
	NoPaths   bool                // leave out Change.Changed, which grows with the size of each object
	OnlyKeys  bool                // count any two values with other bytes as edited, and do not read them
	// Webhook, if set, is the HOST:PORT at which migrated objects are converted back.
	Webhook string

	Namespace string
	Selector  labels.Selector
	NoStatus  bool // an object whose status alone differs counts as unchanged

	narrowed []string // what a review is limited to, in words
}

// A batch of pairs ends at whichever comes first.
const (
	batchPairs = 512
	batchBytes = 4 << 20
)

// Stores compares two states of a cluster in one pass. It keeps only the keys that differ.
func Stores(ctx context.Context, before, after *cluster.Cluster, options Options) (*Result, error) {
	r, differing := newResult(), newDifferingPairs(before, after, options)
	r.before, r.after, r.options = before, after, options
	r.doc.Narrowed = options.narrowed
	newComparer := func() func([]pair) (*batch, error) {
		w := newWorker(before, after)
		w.readBack = newReadBack(ctx, after, options.Webhook)
		w.whole, w.noStatus, w.noPaths, w.onlyKeys = options.Whole, options.NoStatus, options.NoPaths, options.OnlyKeys
		return func(pairs []pair) (*batch, error) { return w.compareAll(pairs), ctx.Err() }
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
	needed, err := query.Of(options.Namespace, options.Resources...).Changing(ctx, after)
	if err != nil {
		return nil, err
	}
	r.finish(ctx, after, needed)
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
	byLabels            query.Matcher
	readers             [2]*query.Reader
	equal, equalObjects int
	clashes             []string

	pairs []pair
	bytes int
}

func newDifferingPairs(before, after *cluster.Cluster, options Options) *differingPairs {
	d := &differingPairs{before: before, after: after, Options: options}
	d.byLabels.Labels = options.Selector
	d.readers = [2]*query.Reader{query.NewReader(before, false), query.NewReader(after, false)}
	return d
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

// isUnseen reports whether a key is missing on one side only because a source of objects cannot have it.
func (d *differingPairs) isUnseen(next pair) bool {
	lacking := d.after
	if next.before.Key == nil {
		lacking = d.before
	} else if next.after.Key != nil {
		return false
	}
	entry := next.latest()
	return lacking.NoBytes && (entry.Resource == nil || entry.Resource.Internal) || lacking.Withholds(entry)
}

func (d *differingPairs) add(next pair, submit func([]pair) error) error {
	if !d.covers(next) || d.isUnseen(next) {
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
