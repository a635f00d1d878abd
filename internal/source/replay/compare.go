package replay

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/source"
)

// compare checks two stretches against each other. The difference is empty if they agree wherever
// they overlap.
func compare(ctx context.Context, older, newer *stretch) (difference string, overlap bool, err error) {
	first, last := max(older.Oldest(), newer.Oldest()), min(older.Revision(), newer.Revision())
	overlap = first <= last
	if overlap {
		if difference, err = compareRecords(ctx, older, newer, first, last); err != nil {
			return "", false, err
		}
	}
	// The later one in the log cannot be at a lower revision.
	ahead, behind := older.Revision() > newer.Revision(), older.Revision() < newer.Revision()
	if difference == "" && (ahead && older.end <= newer.end || behind && older.end >= newer.end) {
		difference = fmt.Sprintf("the replay is at revision %d after entry %d, against %d after entry %d", older.Revision(), older.end, newer.Revision(), newer.end)
	}
	return difference, overlap, nil
}

func compareRecords(ctx context.Context, older, newer *stretch, first, last int64) (difference string, err error) {
	seed := maphash.MakeSeed()
	// One side's digests are added and the other's taken off, so records that agree cancel out.
	balance := func(add func(key []byte, digest uint64)) error {
		if err := digests(ctx, older, first, last, seed, add); err != nil {
			return err
		}
		return digests(ctx, newer, first, last, seed, func(key []byte, digest uint64) { add(key, -digest) })
	}
	var total uint64
	if err := balance(func(_ []byte, digest uint64) { total += digest }); err != nil || total == 0 {
		return "", err
	}
	byKey := map[string]uint64{}
	err = balance(func(key []byte, digest uint64) {
		if byKey[string(key)] += digest; byKey[string(key)] == 0 {
			delete(byKey, string(key))
		}
	})
	if err != nil || len(byKey) == 0 {
		return "", err
	}
	keys := slices.Sorted(maps.Keys(byKey))
	if len(keys) == 1 {
		return fmt.Sprintf("the key %q differs within revisions %d to %d", keys[0], first, last), nil
	}
	return fmt.Sprintf("%d keys differ within revisions %d to %d, such as %q", len(keys), first, last, keys[0]), nil
}

// digests visits the state at the first revision, and every record after it up to the last.
func digests(ctx context.Context, s *stretch, first, last int64, seed maphash.Seed, visit func(key []byte, digest uint64)) error {
	digest := func(after int64) source.Visitor {
		return source.Each(func(r source.Record) error {
			if r.ModRevision > after {
				parts := [...]uint64{maphash.Bytes(seed, r.Key), maphash.Bytes(seed, r.Value), uint64(r.CreateRevision), uint64(r.ModRevision)}
				visit(r.Key, maphash.Comparable(seed, parts))
			}
			return nil
		})
	}
	start, err := s.At(ctx, first)
	if err != nil {
		return err
	}
	if err := start.Scan(ctx, source.Query{}, digest(0)); err != nil {
		return err
	}
	end, err := s.At(ctx, last)
	if err != nil {
		return err
	}
	return end.History(ctx, source.Query{}, digest(first))
}
