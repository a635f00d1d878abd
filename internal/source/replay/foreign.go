package replay

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/wal"
)

// leaveOutForeign keeps the segments that were written in the cluster of the database, or else of the base.
func (s *store) leaveOutForeign(ctx context.Context) error {
	if known := cmp.Or(s.Database, s.Base); known != nil && len(s.Log.Foreign) > 0 {
		view, err := known.At(ctx, 0)
		if err != nil {
			return err
		}
		if err := s.Log.Prefer(ctx, membersOf(view)); err != nil {
			return err
		}
	}
	if foreign := s.Log.Foreign; len(foreign) > 0 {
		s.caveat("the write-ahead log has segments of another cluster (%d), such as %s, which were left out", len(foreign), foreign[0])
	}
	return nil
}

func membersOf(view source.View) []string {
	if file, ok := view.(index.View); ok {
		return slices.Sorted(maps.Keys(file.Bucket("members")))
	}
	return nil
}

// members is for a directory whose database does not list them.
func (s *store) members() (ids []string) {
	for _, id := range slices.Sorted(maps.Keys(s.Log.Members)) {
		ids = append(ids, strconv.FormatUint(id, 16))
	}
	if inBase := membersOf(s.base); ids == nil && slices.Contains(inBase, strconv.FormatUint(s.Log.MemberID, 16)) {
		return inBase
	}
	return ids
}

// dropIfForeign returns nil, and empties the run, if a log's first part is cut off from a later state and is not its past.
// Clusters that were set up alike have the same ids, so only the keys that have not changed since can tell.
func dropIfForeign(ctx context.Context, whole, later *stretch) (*stretch, error) {
	if whole == nil || later == nil || later.run == nil || whole.run == later.run {
		return whole, nil
	}
	var tally votes
	err := later.Base().Scan(ctx, source.Query{}, source.Each(func(r source.Record) error {
		if r.CreateRevision > whole.Revision() {
			return nil
		}
		switch early, _ := whole.Get(r.Key); {
		case early.CreateRevision != r.CreateRevision:
			tally.against++
		case r.ModRevision > whole.Revision():
		case bytes.Equal(early.Value, r.Value):
			tally.inFavour++
		default:
			tally.against++
		}
		return nil
	}))
	if err != nil || tally.against <= tally.inFavour {
		return whole, err
	}
	const cause = "the start of the write-ahead log is another cluster's, as its keys show, and was left out"
	*whole.run = wal.Run{Break: &wal.Break{Cause: cause, Damaged: true}}
	return nil, nil
}
