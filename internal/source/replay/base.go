package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/wal"
)

// replayBase lays the log over the user's base. own is the member's database, or nil.
//
// A snapshot holds no cluster id, and clusters that are set up alike have the same member ids. So a
// base is judged by what it holds.
func (s *store) replayBase(ctx context.Context, own *stretch) (*stretch, error) {
	view, err := s.Base.At(ctx, 0)
	if err != nil {
		return nil, err
	}
	if s.base, _ = view.(index.View); s.base == nil || s.base.Bucket("meta") == nil {
		return nil, fault.Errorf("give a snapshot made by `etcdctl snapshot save`", "the base %s does not say where it stands in etcd's log", s.BaseName)
	}
	var shared votes
	if own != nil {
		if shared, err = sharedRecords(ctx, s.base, own); err != nil {
			return nil, err
		}
	}
	if shared.against > shared.inFavour {
		return nil, s.foreignBase(own, "they hold other records at the same revisions")
	}
	based, err := s.replayFromPlace(ctx, own, shared.inFavour > 0)
	if !s.Log.Restored || s.Log.After(0) == nil {
		return based, err
	}
	// A restore starts a new log, so the snapshot that was restored belongs before its first entry.
	if err == nil && agrees(ctx, based, own) {
		return based, nil
	}
	if first, err := replay(ctx, s.Base, s.Log.After(0), 0); err == nil && agrees(ctx, first, own) {
		first.hasBase = true
		return first, nil
	}
	return based, err
}

func agrees(ctx context.Context, based, own *stretch) bool {
	if own == nil {
		tally := based.fit.votes()
		return tally.inFavour > tally.against
	}
	difference, overlap, err := compare(ctx, based, own)
	return err == nil && overlap && difference == ""
}

// replayFromPlace replays from the entry that the base says it has applied.
func (s *store) replayFromPlace(ctx context.Context, own *stretch, sameCluster bool) (*stretch, error) {
	at := positionOf(s.base)
	if at.contradicts(s.Log) {
		return nil, s.foreignBase(own, fmt.Sprintf("they disagree on the term of entry %d", at.index))
	}
	s.Log.Confirm(at.index, at.term)
	run := s.Log.After(at.index)
	if run == nil || at.index == 0 {
		return nil, s.unreachedBase(own, at)
	}
	// etcd 3.4, which keeps no term, leaves the old members in a database that it restores.
	if !sameCluster && at.term != 0 && !s.knowsMember(run.Entries[at.index+1-run.First:]) {
		return nil, s.foreignBase(own, fmt.Sprintf("it has no member %x", s.Log.MemberID))
	}
	based, err := replay(ctx, s.Base, run, at.index)
	if err != nil {
		return nil, err
	}
	based.hasBase = true
	if tally := based.fit.votes(); !sameCluster && tally.against > tally.inFavour+1 {
		return nil, s.foreignBase(own, "the log's transactions expect revisions that its keys do not have")
	}
	return based, nil
}

// knowsMember tells whether the log's member is in the base, or may have joined since.
func (s *store) knowsMember(since []wal.Entry) bool {
	members := s.base.Bucket("members")
	_, known := members[fmt.Sprintf("%x", s.Log.MemberID)]
	return known || len(members) == 0 || slices.ContainsFunc(since, func(e wal.Entry) bool { return e.Membership })
}

func (s *store) foreignBase(own *stretch, evidence string) error {
	return fault.Errorf("give a snapshot of this cluster; "+s.apart(own),
		"the base %s is from another cluster, or from before this one was restored: %s", s.BaseName, evidence)
}

func (s *store) unreachedBase(own *stretch, at position) error {
	why, advice := "the base is newer than the log, or from another cluster", "give an older snapshot of this cluster"
	var before *wal.Break
	for _, run := range s.Log.Runs {
		if run.First > at.index+1 {
			why, advice = fmt.Sprintf("the log starts at entry %d", run.First), "give a newer snapshot, or the data directory of a member whose log goes further back"
			break
		}
		before = run.Break
	}
	if before != nil {
		why, advice = before.Cause, "give a newer snapshot, or the data directory of another member"
	} else if s.Log.Restored {
		why, advice = "the log began with a restore", "give a snapshot from after the restore"
	}
	return fault.Errorf(advice+"; "+s.apart(own),
		"its write-ahead log does not reach the base %s, which ends at entry %d: %s", s.BaseName, at.index, why)
}

// apart says what can be had without joining the base and the directory.
func (s *store) apart(own *stretch) string {
	held := index.Span{First: max(1, s.base.Compacted()), Last: s.base.Revision()}
	text := "read alone, the base gives " + index.Describe([]index.Span{held})
	if own != nil {
		text += " and the directory " + index.Describe([]index.Span{own.span()})
	}
	return text + ", and --salvage takes what else survives"
}

// votes count the signs that a base is of a member's cluster.
type votes struct{ inFavour, against int }

var errEnough = errors.New("enough records were compared")

// sharedRecords compares records that the member's database has from the time of the base.
func sharedRecords(ctx context.Context, base index.View, own *stretch) (v votes, err error) {
	revision := max(own.Oldest(), min(base.Revision(), own.Revision()))
	view, err := own.At(ctx, revision)
	if err != nil {
		return v, err
	}
	err = view.Scan(ctx, source.Query{}, source.Each(func(r source.Record) error {
		if r.ModRevision > base.Revision() {
			return nil
		}
		switch old, _, found := base.Find(r.Key); {
		case old.ModRevision > revision || !found && base.Revision() > revision:
		case old.ModRevision == r.ModRevision && bytes.Equal(old.Value, r.Value):
			v.inFavour++
		default:
			v.against++
		}
		if v.inFavour+v.against == 1000 {
			return errEnough
		}
		return nil
	}))
	if errors.Is(err, errEnough) {
		err = nil
	}
	return v, err
}

// fit watches the transactions that expect a key to have a revision from the time of the base.
// With the right base nearly every such key has it, at the latest on the API server's second try.
type fit struct {
	base int64
	keys map[string]bool // whether one such expectation was met
}

func (f *fit) note(c *pb.Compare, actual int64) {
	if expected := c.GetModRevision(); c.Result == pb.Compare_EQUAL && expected > 0 && actual <= f.base && !f.keys[string(c.Key)] {
		f.keys[string(c.Key)] = expected == actual
	}
}

func (f *fit) votes() (v votes) {
	for _, met := range f.keys {
		if met {
			v.inFavour++
		} else {
			v.against++
		}
	}
	return v
}
