package bolt

import (
	"context"
	"fmt"
	"math"
	"sort"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// span is a range of revisions, ends included.
type span struct{ first, last int64 }

const openEnd = math.MaxInt64

// keyReader reads the key bucket into a log, and notes what is missing from it.
type keyReader struct {
	data      []byte
	compacted int64

	log       *index.Log
	newest    int64
	holes     []span // in order
	inHole    bool
	recovered int
}

func (k *keyReader) read(ctx context.Context, keys *tree) error {
	k.log = index.NewLog(keys.elements)
	for _, leaf := range keys.leaves {
		if err := ctx.Err(); err != nil {
			return err
		}
		if leaf == nil {
			k.lose()
			continue
		}
		for i := range leaf.count() {
			e, _ := leaf.element(i)
			record, ok := parseRecord(e)
			switch {
			case len(record.Value) > index.MaxValueBytes:
				return index.ErrValueTooLarge
			case ok:
				k.add(record)
			case !k.isBump(e):
				k.lose()
			}
		}
	}
	return nil
}

// isBump recognises the empty record that `etcdutl snapshot restore --bump-revision` leaves.
func (k *keyReader) isBump(e element) bool {
	revision, _, ok := parseRevision(e.key)
	return ok && len(e.value) == 0 && revision <= k.compacted
}

func (k *keyReader) lose() {
	if !k.inHole {
		k.holes, k.inHole = append(k.holes, span{k.newest + 1, openEnd}), true
	}
}

func (k *keyReader) add(r source.Record) {
	if k.inHole {
		// The records of one transaction share a revision, so a hole may lie within one.
		hole := &k.holes[len(k.holes)-1]
		hole.first = min(hole.first, r.ModRevision)
		hole.last, k.inHole = max(hole.first, r.ModRevision-1), false
	}
	k.newest = max(k.newest, r.ModRevision)
	// Slices of the mapping reach to its end, so capacities tell where they start.
	entry := index.Entry{
		KeyAt: int64(cap(k.data) - cap(r.Key)), CreateRevision: r.CreateRevision, ModRevision: r.ModRevision, Deleted: r.Deleted,
	}
	if len(r.Value) > 0 {
		entry.ValueGap, entry.ValueSize = uint32(cap(r.Key)-cap(r.Value)), uint32(len(r.Value))
	}
	k.log.Add(r.Key, entry)
}

// salvage fills the holes from leaves that are no longer linked. A record never changes, so any
// copy of it will do.
func (k *keyReader) salvage(unlinked *tree) {
	k.inHole = false
	seen := map[string]bool{}
	unlinked.each(func(e element) {
		r, ok := parseRecord(e)
		if ok && len(r.Value) <= index.MaxValueBytes && k.inAnyHole(r.ModRevision) && !seen[string(e.key)] {
			seen[string(e.key)] = true
			k.add(r)
		}
	})
	k.recovered = len(seen)
}

func (k *keyReader) inAnyHole(revision int64) bool {
	i := sort.Search(len(k.holes), func(i int) bool { return k.holes[i].last >= revision })
	return i < len(k.holes) && k.holes[i].first <= revision
}

// gaps returns the revisions since compaction that have no record, though etcd makes none without.
func (k *keyReader) gaps() (gaps []span) {
	last := max(k.compacted, 1)
	for revision := range k.log.Revisions(last) {
		if revision-1 > last && (k.recovered > 0 || !k.inAnyHole(last+1)) {
			gaps = append(gaps, span{last + 1, revision - 1})
		}
		last = revision
	}
	return gaps
}

func (k *keyReader) describeHoles() string {
	if k.recovered > 0 {
		return fmt.Sprintf("the pages that lead to %s are unreadable; %d records were recovered from unlinked pages, "+
			"so keys may be missing, and deleted ones may appear", describe(k.holes), k.recovered)
	}
	return fmt.Sprintf("the records of %s are unreadable, so keys written then are missing or out of date, "+
		"and keys deleted then may appear", describe(k.holes))
}

func describe(spans []span) string {
	const most = 8
	var parts []string
	for _, s := range spans[:min(len(spans), most)] {
		switch s.last {
		case s.first:
			parts = append(parts, fmt.Sprint(s.first))
		case openEnd:
			parts = append(parts, fmt.Sprint(s.first, " onwards"))
		default:
			parts = append(parts, fmt.Sprint(s.first, " to ", s.last))
		}
	}
	text := strings.Join(parts, ", ")
	if len(spans) > most {
		text += fmt.Sprintf(" and %d more ranges", len(spans)-most)
	}
	if len(spans) == 1 && spans[0].first == spans[0].last {
		return "revision " + text
	}
	return "revisions " + text
}
