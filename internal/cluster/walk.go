package cluster

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/parallel"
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

// Histories returns the records of some keys, each oldest first. It reads history once, since a live etcd
// goes through all of it for every read.
func (c *Cluster) Histories(ctx context.Context, keys sets.Set[string]) (map[string][]Entry, error) {
	histories := map[string][]Entry{}
	return histories, c.HistoryOf(ctx, keys, func(entry Entry) error {
		histories[string(entry.Key)] = append(histories[string(entry.Key)], entry)
		return nil
	})
}

// HistoryOf is Histories for a caller that need not hold the records.
func (c *Cluster) HistoryOf(ctx context.Context, keys sets.Set[string], visit func(Entry) error) error {
	sorted := sets.List(keys)
	// An API server has no history, and would list every resource in the keys' common folder.
	if len(keys) < 2 || c.ThroughAPI {
		for _, key := range sorted {
			if err := c.History(ctx, source.Query{Key: key}, visit); err != nil {
				return err
			}
		}
		return nil
	}
	wanted := func(ctx context.Context, q source.Query, visit source.Visitor) error {
		return c.View.History(ctx, q, func(batch []source.Record) error {
			return visit(slices.DeleteFunc(slices.Clone(batch), func(r source.Record) bool { return !keys.Has(string(r.Key)) }))
		})
	}
	return c.each(ctx, wanted, source.Query{Prefix: commonFolder(sorted[0], sorted[len(sorted)-1])}, visit)
}

func commonFolder(a, b string) string {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return a[:strings.LastIndexByte(a[:same], '/')+1]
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
	type outcome struct {
		result R
		keys   int
	}
	advance, err := c.Meter(ctx, prefix)
	if err != nil {
		return err
	}
	scan := func(ctx context.Context, submit func([]Entry) error) error {
		return c.batches(ctx, c.View.Scan, c.locateSorted, source.Query{Prefix: prefix}, submit)
	}
	newCountingWorker := func() func([]Entry) (outcome, error) {
		work := newWorker()
		return func(entries []Entry) (outcome, error) {
			result, err := work(entries)
			return outcome{result, len(entries)}, err
		}
	}
	return parallel.Ordered(ctx, scan, newCountingWorker, func(o outcome) error {
		advance(o.keys)
		return merge(o.result)
	})
}

// Meter returns a function that reports progress through the keys under a prefix.
func (c *Cluster) Meter(ctx context.Context, prefix string) (advance func(keys int), err error) {
	if c.Progress == nil {
		return func(int) {}, nil
	}
	if prefix == "" {
		prefix = c.Scope()
	}
	total, err := c.View.Count(ctx, prefix)
	return c.MeterOf(total), err
}

// MeterOf is Meter for a number of keys or records, which is 0 if it is not known.
func (t Target) MeterOf(total int64) (advance func(keys int)) {
	var done int64
	return func(keys int) {
		if done += int64(keys); t.Progress != nil {
			t.Progress(done, total)
		}
	}
}
