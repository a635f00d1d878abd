package salvage

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/etcdscope/etcdscope/internal/source"
)

func isGuess(r source.Record) bool { return r.Origin.Doubts&source.RevisionGuessed != 0 }

// withoutCopies returns one key's remnants with each write once. Of those at one revision, the
// least doubtful comes first.
func withoutCopies(remnants []source.Record) []source.Record {
	// A write whose revision the log does not tell is known by its bytes.
	if slices.ContainsFunc(remnants, isGuess) {
		seed, exact := maphash.MakeSeed(), map[uint64]bool{}
		for _, r := range remnants {
			if !isGuess(r) && !r.Deleted {
				exact[maphash.Bytes(seed, r.Value)] = true
			}
		}
		// The last one stays: a value that was written again must not end up before another.
		last := remnants[len(remnants)-1]
		remnants = append(slices.DeleteFunc(remnants[:len(remnants)-1], func(r source.Record) bool {
			return isGuess(r) && !r.Deleted && exact[maphash.Bytes(seed, r.Value)]
		}), last)
	}
	kept := remnants[:1]
	for _, r := range remnants[1:] {
		switch before := &kept[len(kept)-1]; {
		case r.ModRevision == before.ModRevision && !isGuess(r) && !isGuess(*before):
		case r.Deleted && before.Deleted && !isGuess(r) && !isGuess(*before):
			*before = r // A whole life of the key is lost, so the value before is not its last.
		case !isSameWrite(r, *before):
			kept = append(kept, r)
		case !isGuess(r):
			*before = r
		}
	}
	return kept
}

// isSameWrite tells whether two records of a key, with none between them, are copies of one write.
func isSameWrite(a, b source.Record) bool {
	return (isGuess(a) || isGuess(b)) && a.Deleted == b.Deleted && bytes.Equal(a.Value, b.Value)
}

// past makes a history of remnants, in which every key that is gone ends with a deletion.
type past struct {
	info     source.Info
	revision int64
	emit     func(source.Record) error
}

// tell emits a key's remnants from before its oldest own record, which is nil if it has none.
func (p past) tell(remnants []source.Record, own *source.Record) error {
	for len(remnants) > 0 {
		last := remnants[len(remnants)-1]
		if last.ModRevision <= p.revision && (own == nil || last.ModRevision < own.ModRevision && !isSameWrite(last, *own)) {
			break
		}
		remnants = remnants[:len(remnants)-1]
	}
	for i, r := range remnants {
		next := own
		if i+1 < len(remnants) {
			next = &remnants[i+1]
		}
		deletion, inferred := p.lostDeletion(r, next)
		// Pages survive by chance, so the last one found need not hold the key's last value.
		isLastValue := inferred || next != nil && next.Deleted && next.ModRevision > r.ModRevision+1
		if isLastValue && !r.Deleted && r.Origin.Place == source.UnlinkedPage {
			r.Origin.Doubts |= source.MaybeStale
		}
		if err := p.emit(r); err != nil {
			return err
		}
		if inferred {
			if err := p.emit(deletion); err != nil {
				return err
			}
		}
	}
	return nil
}

// lostDeletion returns the deletion that must lie between a remnant and the key's next record, at
// the last revision that it can have had.
func (p past) lostDeletion(r source.Record, next *source.Record) (_ source.Record, inferred bool) {
	deletion := source.Record{Key: r.Key, Deleted: true, Origin: source.Origin{Place: source.Inferred, Doubts: source.RevisionGuessed}}
	switch {
	case r.Deleted:
		return deletion, false
	case next != nil:
		deletion.ModRevision = next.CreateRevision - 1
		return deletion, !next.Deleted && deletion.ModRevision > r.ModRevision
	}
	deletion.ModRevision = min(cmp.Or(p.info.OldestRevision, p.info.CompactRevision), p.revision)
	if deletion.ModRevision <= r.ModRevision {
		deletion.ModRevision = p.revision
	}
	if p.info.Integrity == source.Damaged {
		deletion.Origin.Doubts |= source.MaybeLive
	}
	return deletion, true
}
