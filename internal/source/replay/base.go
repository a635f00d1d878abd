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
	if restored := s.replayRestored(ctx, own); restored != nil {
		restored.hasBase = true
		return restored, nil
	}
	return based, err
}

// replayRestored returns nil unless the base is the snapshot that the log began with.
func (s *store) replayRestored(ctx context.Context, own *stretch) *stretch {
	run := s.Log.After(0)
	plain, err := replay(ctx, s.Base, run, 0)
	if err != nil {
		return nil
	}
	if agrees(ctx, plain, own) {
		return plain
	}
	// The log does not hold a restore's bump. The first write that expects a new revision shows it,
	// and if there is none, the database does.
	bump := plain.fit.firstExcess
	if bump == 0 && own != nil {
		bump = own.Revision() - plain.Revision()
	}
	if bump <= 0 {
		return nil
	}
	bumped, err := replayBumped(ctx, s.Base, run, 0, bump)
	if err != nil || !agrees(ctx, bumped, own) {
		return nil
	}
	// Any older snapshot fits some bump, so without a database no key may speak against this one.
	if own == nil && countVotes(bumped.fit.old).against > 0 {
		return nil
	}
	return bumped
}

func agrees(ctx context.Context, based, own *stretch) bool {
	if own == nil {
		tally := countVotes(based.fit.old)
		return tally.inFavour > tally.against && !based.fit.isAstray()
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
	if run == nil && at.index > 0 && s.Salvage && s.firstRunAfter(at) != nil {
		return s.keepApart(ctx, own, at, sameCluster)
	}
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
	if tally := countVotes(based.fit.old); !sameCluster && tally.against > tally.inFavour+1 {
		return nil, s.foreignBase(own, "the log's transactions expect revisions that its keys do not have")
	}
	if based.fit.isAstray() && !agrees(ctx, based, own) {
		return nil, fault.Errorf("give a sound snapshot of this cluster, from after any restore; "+s.apart(own)+salvageWithoutBase,
			"its write-ahead log does not go on from the base %s: the log's transactions expect other revisions than a replay gives", s.BaseName)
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
	return fault.Errorf("give a snapshot of this cluster; "+s.apart(own)+salvageWithoutBase,
		"the base %s is from another cluster, or from before this one was restored: %s", s.BaseName, evidence)
}

// firstRunAfter returns the first run that starts too late to go on from a place, or nil.
func (s *store) firstRunAfter(at position) *wal.Run {
	if i := slices.IndexFunc(s.Log.Runs, func(run wal.Run) bool { return run.First > at.index+1 }); i >= 0 {
		return &s.Log.Runs[i]
	}
	return nil
}

// keepApart makes a stretch of a base that is older than the log, for salvage to go on from.
func (s *store) keepApart(ctx context.Context, own *stretch, at position, sameCluster bool) (*stretch, error) {
	if tally := expectationsOf(s.base, s.firstRunAfter(at)); !sameCluster && tally.against > tally.inFavour+1 {
		return nil, s.foreignBase(own, "the log's transactions expect revisions that its keys do not have")
	}
	based, err := replay(ctx, s.Base, nil, at.index)
	if err != nil {
		return nil, err
	}
	why, _ := s.whyUnreached(at)
	based.hasBase, based.stop = true, &wal.Break{Cause: fmt.Sprintf("the write-ahead log does not reach the base %s: %s", s.BaseName, why)}
	return based, nil
}

// expectationsOf counts the keys that a run expects at a revision from the time of the base, by
// whether the base has them so.
func expectationsOf(base index.View, run *wal.Run) votes {
	met := map[string]bool{}
	var r pb.InternalRaftRequest
	for _, entry := range run.Entries {
		if parseRequest(entry, &r) != nil || r.Txn == nil {
			continue
		}
		if kind, expected := conditionOf(r.Txn); kind == onMod && 0 < expected && expected <= base.Revision() {
			key := r.Txn.Compare[0].Key
			old, _, _ := base.Find(key)
			met[string(key)] = met[string(key)] || old.ModRevision == expected
		}
	}
	return countVotes(met)
}

func (s *store) unreachedBase(own *stretch, at position) error {
	why, advice := s.whyUnreached(at)
	salvage := salvageWithoutBase
	if at.index > 0 && s.firstRunAfter(at) != nil {
		salvage = ", and --salvage adds to the base what else survives"
	}
	return fault.Errorf(advice+"; "+s.apart(own)+salvage,
		"its write-ahead log does not reach the base %s, which ends at entry %d: %s", s.BaseName, at.index, why)
}

func (s *store) whyUnreached(at position) (why, advice string) {
	why, advice = "the base is newer than the log, or from another cluster", "give an older snapshot of this cluster"
	var before *wal.Break
	for _, run := range s.Log.Runs {
		if run.First > at.index+1 {
			why, advice = "the log starts at "+describeStart(run), "give a newer snapshot, or the data directory of a member whose log goes further back"
			break
		}
		before = run.Break
	}
	if before != nil {
		why, advice = before.Cause, "give a newer snapshot, or the data directory of another member"
	} else if s.Log.Restored {
		why, advice = "the log began with a restore of another snapshot", "give the snapshot that was restored, or a later one"
	}
	return why, advice
}

// describeStart also gives a run's first revision, as far as the revisions that its writes expect tell it.
func describeStart(run wal.Run) string {
	const enough = 1000
	var r pb.InternalRaftRequest
	least := int64(0)
	for i, entry := range run.Entries[:min(len(run.Entries), enough)] {
		if parseRequest(entry, &r) == nil && len(r.Txn.GetCompare()) > 0 {
			least = max(least, r.Txn.Compare[0].GetModRevision()-int64(i)) // An entry takes one revision at most.
		}
	}
	if least == 0 {
		return fmt.Sprint("entry ", run.First)
	}
	return fmt.Sprintf("entry %d, which is revision %d or later", run.First, least)
}

// apart says what can be had without joining the base and the directory.
func (s *store) apart(own *stretch) string {
	held := index.Span{First: max(1, s.base.Compacted()), Last: s.base.Revision()}
	text := "read alone, the base gives " + index.Describe([]index.Span{held})
	if own != nil {
		text += " and the directory " + index.Describe([]index.Span{own.span()})
	}
	return text
}

const salvageWithoutBase = ", and --salvage in place of --base takes what else survives"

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
