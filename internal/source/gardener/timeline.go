package gardener

import (
	"context"
	"fmt"
	"hash/maphash"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// timeline checks that deltas continue one history. Its methods read the full snapshot, so call them under source.Guard.
type timeline struct {
	base index.View
	// partial is set if the full snapshot is damaged, and so may lack a key.
	partial bool
	lives   map[string]life // of the keys that deltas have written
	// digests has a hash of the events of each revision so far.
	digests map[int64]uint64
}

// life is a key's create revision and version. It is zero for a key that does not exist.
type life struct{ created, version int64 }

func newTimeline(ctx context.Context, base index.View) (*timeline, error) {
	info, err := base.Info(ctx)
	return &timeline{base, info.Integrity == source.Damaged, map[string]life{}, map[int64]uint64{}}, err
}

var seed = maphash.MakeSeed()

func digests(events []event) map[int64]uint64 {
	type write struct {
		key     string
		value   uint64
		deleted bool
	}
	sums := map[int64]uint64{}
	for _, e := range events {
		sums[e.ModRevision] += maphash.Comparable(seed, write{e.key, e.valueHash, e.Deleted})
	}
	return sums
}

// disputed returns the first revision of which events and an earlier delta tell different things, or 0.
func (t *timeline) disputed(events []event) (first int64) {
	for revision, sum := range digests(events) {
		if known, told := t.digests[revision]; told && known != sum && (first == 0 || revision < first) {
			first = revision
		}
	}
	return first
}

// add takes the events after a revision, and refuses one that etcd cannot have made of the state before it.
func (t *timeline) add(events []event, after int64) error {
	for _, e := range events {
		if e.ModRevision <= t.base.Revision() && t.deniedByBase(e) || e.ModRevision > after && !t.apply(e) {
			return fmt.Errorf("contradicts the files before it at revision %d", e.ModRevision)
		}
	}
	for revision, sum := range digests(events) {
		if revision > after {
			t.digests[revision] = sum
		}
	}
	return nil
}

func (t *timeline) apply(e event) (possible bool) {
	before, known := t.lives[e.key]
	if !known {
		record, attributes, found := t.base.Find([]byte(e.key))
		before, known = life{record.CreateRevision, attributes.Version}, found || !t.partial
	}
	if e.Deleted {
		t.lives[e.key] = life{}
		return !known || before.created != 0
	}
	t.lives[e.key] = life{e.CreateRevision, e.Version}
	if e.CreateRevision == e.ModRevision {
		return before.created == 0
	}
	return !known || e.CreateRevision == before.created && (e.Version <= 1 || e.Version == before.version+1)
}

// deniedByBase reports whether the full snapshot shows that an event from before it never happened.
func (t *timeline) deniedByBase(e event) bool {
	record, _, found := t.base.Find([]byte(e.key))
	return found && !t.partial &&
		(record.ModRevision < e.ModRevision || record.ModRevision == e.ModRevision && maphash.Bytes(seed, record.Value) != e.valueHash)
}

// leadsToBase reports whether the full snapshot has a write of these events, and denies none.
func (t *timeline) leadsToBase(events []event) (confirmed bool) {
	for _, e := range events {
		if t.deniedByBase(e) {
			return false
		}
		record, _, found := t.base.Find([]byte(e.key))
		confirmed = confirmed || found && record.ModRevision == e.ModRevision
	}
	return confirmed
}
