package bolt

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

var errNothingLeft = fault.WithHint(errors.New("it is damaged, and none of its keys can be read"), useAnother)

// mendHeader returns a header to read by, where the file's own is lost, may be the older of the
// two, or names a list of buckets that is lost.
func (d *database) mendHeader(h header) (header, error) {
	if h.pageSize == 0 {
		if h.pageSize = findPageSize(d.data); h.pageSize == 0 {
			return h, fault.WithHint(errors.New("there is nothing to salvage: no page of etcd's records is left in it"), useAnother)
		}
	}
	both := metas(d.data, h.pageSize)
	if h.root != 0 && both[0].sound() && both[1].sound() {
		if d.pagesOf(h).tree(h.root).each(func(element) {}) {
			return h, nil
		}
		d.rootIsOld = true
		d.damage("the newest list of buckets is lost, so the last writes may be missing")
	}
	d.rootGuessed = true
	pages := newPages(d.data, h.pageSize)
	return header{pageSize: h.pageSize, root: pages.findRoot(), freeList: noFreeList, end: pages.end}, nil
}

// whatIsLeft says what --salvage would find.
func (d *database) whatIsLeft(ctx context.Context, h header) string {
	if h.pageSize == 0 {
		h.pageSize = findPageSize(d.data)
	}
	left := index.Span{First: math.MaxInt64}
	if h.pageSize > 0 {
		_, _ = newPages(d.data, h.pageSize).unlinkedRecords(ctx, func(r revision) bool { // The caller sees if ctx has ended.
			left = index.Span{First: min(left.First, r.main), Last: max(left.Last, r.main)}
			return false
		})
	}
	if left.Last == 0 {
		return "no record is left"
	}
	return "some records from " + index.Describe([]index.Span{left}) + " are left"
}

// lostEveryKey tells whether a key bucket is empty by damage. bbolt moves a bucket that has become
// empty into the list of buckets, and etcd removes no record that compaction has not reached.
func (d *database) lostEveryKey(ctx context.Context, keys *tree) (bool, error) {
	if keys.elements > 0 || keys.lossDepth > 0 {
		return false, nil
	}
	found, err := d.pages.unlinkedRecords(ctx, func(r revision) bool { return r.main > d.compacted || !keys.inline })
	return len(found) > 0, err
}

// salvageKeys adds from unlinked pages whatever the key bucket lacks.
func (d *database) salvageKeys(ctx context.Context, reader *keyReader, keys *tree) error {
	// A tree that leads to pages which were used again says nothing of what is missing.
	if reader.disordered {
		keys, d.pages = lostTree(), newPages(d.data, d.pages.size)
		reader.newest, reader.holes, reader.inHole = 0, nil, false
		reader.openHole()
	}
	if len(reader.holes) == 0 && len(reader.gaps()) == 0 && !d.rootGuessed {
		return nil
	}
	linked := reader.newest
	err := reader.recover(ctx, d.pages, keys, func(r revision) bool {
		sinceCompaction := reader.knowsCompaction && r.main > d.compacted
		return reader.inAnyHole(r.main) || sinceCompaction && r.main <= linked || d.rootGuessed && r.main > max(linked, d.compacted)
	})
	// A list of buckets that is older than the records would misplace them in the log. It can even
	// lead to the newest of them, through pages that were used again.
	if d.rootIsOld || d.rootGuessed && (reader.newest > linked || len(reader.holes) > 0) {
		delete(d.buckets["meta"], consistentIndex)
	}
	return err
}

// recover reads the tree again together with the wanted unlinked records, and marks each record
// after which another may be missing.
func (k *keyReader) recover(ctx context.Context, pages *pages, keys *tree, wanted func(revision) bool) error {
	var names []revision
	eachRecord(keys, func(r *record) { names = append(names, r.name) })
	slices.SortFunc(names, revision.compare)
	found, err := pages.unlinkedRecords(ctx, func(r revision) bool {
		_, linked := slices.BinarySearchFunc(names, r, revision.compare)
		return !linked && wanted(r)
	})
	if err != nil {
		return err
	}
	for i := range found {
		names = append(names, found[i].name)
	}
	slices.SortFunc(names, revision.compare)
	unbroken := startOfLastRun(names)
	// The store is at its compaction at least, so records that end before that are not the last.
	if len(names) > 0 && names[len(names)-1].main < k.compacted {
		unbroken = revision{main: k.compacted + 1}
	}

	k.log, k.recovered = index.NewLog(len(names)), len(found)
	add := func(r *record) {
		// A linked record has outlived compaction, so what is missing before that did not replace it.
		outlived := r.Origin.Place == source.Linked && unbroken.compare(revision{main: k.compacted + 1}) <= 0
		if r.name.compare(unbroken) < 0 && !outlived && !r.Deleted {
			r.Origin.Doubts |= source.MaybeStale
		}
		k.add(r)
	}
	eachRecord(keys, add)
	for i := range found {
		add(&found[i])
	}
	return nil
}

func eachRecord(keys *tree, visit func(*record)) {
	var r record
	keys.each(func(e element) {
		var ok bool
		if r, ok = parseRecord(e); ok {
			visit(&r)
		}
	})
}

// startOfLastRun returns the revision from which none is missing in a sorted list.
func startOfLastRun(names []revision) revision {
	for i := len(names) - 1; i > 0; i-- {
		if !names[i].follows(names[i-1]) {
			return names[i]
		}
	}
	return revision{}
}

// findRemnants keeps the unlinked records from before compaction.
func (d *database) findRemnants(ctx context.Context, knowsCompaction bool) error {
	found, err := d.pages.unlinkedRecords(ctx, func(r revision) bool {
		return r.main <= d.compacted || r.main > d.newest || !knowsCompaction
	})
	newer := 0
	for i := range found {
		if found[i].ModRevision > d.newest {
			newer++
		} else {
			d.remnants = append(d.remnants, found[i].Record)
		}
	}
	if newer > 0 {
		d.info.Caveats = append(d.info.Caveats, fmt.Sprintf("unlinked pages hold records from after revision %d (%d), "+
			"as when etcd wrote while the file was saved; they were left out", d.newest, newer))
	}
	return err
}

func (d *database) Remnants(context.Context) ([]source.Record, error) { return d.remnants, nil }
