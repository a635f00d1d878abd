package bolt

import (
	"context"
	"fmt"
	"sort"

	"github.com/etcdscope/etcdscope/internal/source/index"
)

// keyReader reads the key bucket into a log, and notes what is missing from it.
type keyReader struct {
	data            []byte
	compacted       int64
	knowsCompaction bool
	export          bool

	log        *index.Log
	newest     int64
	holes      []index.Span // in order
	inHole     bool
	disordered bool
	recovered  int // records that were added from unlinked pages
}

func (k *keyReader) read(ctx context.Context, keys *tree) error {
	k.log = index.NewLog(keys.elements)
	for _, leaf := range keys.leaves {
		if err := ctx.Err(); err != nil {
			return err
		}
		if leaf == nil {
			k.openHole()
			continue
		}
		for i := range leaf.count() {
			e, whole := leaf.element(i)
			record, ok := parseRecord(e)
			switch {
			case whole && len(record.Value) > index.MaxValueBytes:
				return index.ErrValueTooLarge
			case whole && ok:
				k.disordered = k.disordered || record.ModRevision < k.newest
				k.closeHole(record.ModRevision)
				k.add(&record)
			case !k.isBump(e):
				k.openHole()
			}
		}
	}
	return nil
}

// isBump recognises the empty record that `etcdutl snapshot restore --bump-revision` leaves.
func (k *keyReader) isBump(e element) bool {
	revision, _, ok := parseRevision(e.key)
	return ok && len(e.value) == 0 && revision.main <= k.compacted
}

func (k *keyReader) openHole() {
	if !k.inHole {
		k.holes, k.inHole = append(k.holes, index.Span{First: k.newest + 1, Last: index.OpenEnd}), true
	}
}

func (k *keyReader) closeHole(next int64) {
	if k.inHole {
		// The records of one transaction share a revision, so a hole may lie within one.
		hole := &k.holes[len(k.holes)-1]
		hole.First = min(hole.First, next)
		hole.Last, k.inHole = max(hole.First, next-1), false
	}
}

func (k *keyReader) add(r *record) {
	k.newest = max(k.newest, r.ModRevision)
	// The capacity of a slice of the mapping reaches to the mapping's end, so it tells where the slice starts.
	entry := index.Entry{
		KeyAt: int64(cap(k.data) - cap(r.Key)), CreateRevision: r.CreateRevision, ModRevision: r.ModRevision,
		Deleted: r.Deleted, Origin: r.Origin,
	}
	if len(r.Value) > 0 {
		entry.ValueGap, entry.ValueSize = uint32(cap(r.Key)-cap(r.Value)), uint32(len(r.Value))
	}
	k.log.Add(r.Key, entry)
	if r.Lease != 0 {
		k.log.SetLeased()
	}
	if k.export {
		k.log.SetAttributes(r.Attributes)
	}
}

func (k *keyReader) inAnyHole(revision int64) bool { return inAnySpan(k.holes, revision) }

func inAnySpan(sorted []index.Span, revision int64) bool {
	i := sort.Search(len(sorted), func(i int) bool { return sorted[i].Last >= revision })
	return i < len(sorted) && sorted[i].First <= revision
}

// gaps returns the revisions since compaction that have no record. etcd writes one for every revision.
func (k *keyReader) gaps() (gaps []index.Span) {
	if !k.knowsCompaction {
		return nil
	}
	last := max(k.compacted, 1)
	for revision := range k.log.Revisions(last) {
		if revision-1 > last && (k.recovered > 0 || !k.inAnyHole(last+1)) {
			gaps = append(gaps, index.Span{First: last + 1, Last: revision - 1})
		}
		last = revision
	}
	return gaps
}

// describeLoss returns the sentence of damage for the holes and what was recovered, or "".
func (k *keyReader) describeLoss() string {
	const risk = "so keys may be missing, and deleted ones may appear"
	switch {
	case k.recovered > 0 && len(k.holes) > 0:
		return fmt.Sprintf("the pages that lead to %s are unreadable; %d records were recovered from unlinked pages, %s",
			index.Describe(k.holes), k.recovered, risk)
	case k.recovered > 0:
		return fmt.Sprintf("%d records were recovered from unlinked pages, %s", k.recovered, risk)
	case len(k.holes) > 0:
		return index.Unreadable(k.holes)
	}
	return ""
}
