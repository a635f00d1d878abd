package members

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// cursor steps through one member's keys. It holds one batch at a time.
type cursor struct {
	*member
	next  func() ([]source.Record, error, bool)
	batch []source.Record
}

var errStopped = errors.New("the comparison has ended")

func batchesOf(ctx context.Context, view source.View, q source.Query) iter.Seq2[[]source.Record, error] {
	return func(yield func([]source.Record, error) bool) {
		err := view.Scan(ctx, q, func(batch []source.Record) error {
			if !yield(batch, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// fill leaves the batch empty only after the last key.
func (c *cursor) fill() (err error) {
	for more := true; len(c.batch) == 0 && more && err == nil; {
		c.batch, err, more = c.next()
	}
	return err
}

// take returns the member's record of a key and steps past it, or nil if it has none.
func (c *cursor) take(key []byte) *source.Record {
	if len(c.batch) == 0 || !bytes.Equal(c.batch[0].Key, key) {
		return nil
	}
	record := &c.batch[0]
	c.batch = c.batch[1:]
	c.doc.Keys++
	return record
}

// merge walks all members side by side, in key order.
func (c *comparison) merge(ctx context.Context) (failed int, _ error) {
	cursors := make([]cursor, len(c.readable))
	for i, m := range c.readable {
		next, stop := iter.Pull2(batchesOf(ctx, m.view, source.Query{Prefix: c.target.Scope()}))
		defer stop()
		cursors[i] = cursor{member: m, next: next}
	}
	var total int64
	if c.target.Progress != nil && len(c.readable) > 0 {
		total, _ = c.readable[0].view.Count(ctx, c.target.Scope()) // the scan reports a member that fails
	}
	records, advance := make([]*source.Record, len(cursors)), c.target.MeterOf(total)
	for {
		var least []byte
		for i := range cursors {
			own := &cursors[i]
			if err := own.fill(); err != nil {
				return own.position, err
			}
			if len(own.batch) > 0 && (least == nil || bytes.Compare(own.batch[0].Key, least) < 0) {
				least = own.batch[0].Key
			}
		}
		if least == nil {
			return 0, nil
		}
		for i := range cursors {
			records[i] = cursors[i].take(least)
		}
		if slices.ContainsFunc(records[1:], func(r *source.Record) bool { return !same(records[0], r) }) {
			c.addDifference(least, records)
		}
		advance(1)
	}
}

func same(a, b *source.Record) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.CreateRevision == b.CreateRevision && a.ModRevision == b.ModRevision && bytes.Equal(a.Value, b.Value)
}

// addDifference takes each readable member's record of a key.
func (c *comparison) addDifference(key []byte, records []*source.Record) {
	var groups [][]int // of members that hold the same
	for i, record := range records {
		at := slices.IndexFunc(groups, func(group []int) bool { return same(records[group[0]], record) })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], i)
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return len(b) - len(a) })
	hasMajority := 2*len(groups[0]) > len(records)

	difference := report.Difference{Key: string(key)}
	for rank, group := range groups {
		held := report.Copy{Missing: true}
		if r := records[group[0]]; r != nil {
			held = report.Copy{CreateRevision: r.CreateRevision, ModRevision: r.ModRevision, Size: len(r.Value)}
		}
		for _, i := range group {
			m := c.readable[i]
			held.Members = append(held.Members, m.doc.Name)
			if m.disputed = m.disputed || !hasMajority; hasMajority && rank > 0 {
				m.doc.OddKeys++
			}
		}
		difference.Copies = append(difference.Copies, held)
	}
	if c.doc.Differing++; c.doc.Differing <= report.MaxDifferences {
		c.doc.Differences = append(c.doc.Differences, difference)
	}
}
