// Package replay reads a member's data directory as a store: its database, and the committed entries
// of its write-ahead log. With an older backup, or a log that is whole, it reaches back past compaction.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/wal"
)

// Member is the parts of a data directory. Database and Base are opened with Options.Export.
type Member struct {
	Location string
	Log      *wal.Log
	// Database is nil if it cannot be read, and DatabaseErr then says why.
	Database    source.Store
	DatabaseErr error
	Locked      bool // by a running etcd, so nothing is wrong with the database

	Base     source.Store // an older backup, or nil
	BaseName string
	Salvage  bool
}

// Close closes the parts that are there.
func (m Member) Close() (err error) {
	if m.Log != nil {
		err = m.Log.Close()
	}
	for _, part := range []source.Store{m.Database, m.Base} {
		if part != nil {
			err = errors.Join(err, part.Close())
		}
	}
	return err
}

// Open replays the log. It takes over the member's parts, and closes them if it fails. Errors speak
// of the directory as "it", for the caller to put a name in front.
func Open(ctx context.Context, member Member) (source.Store, error) {
	s := &store{Member: member}
	if err := source.Guard(func() error { return s.assemble(ctx) }); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// assemble replays from each place that the log goes on from, and joins the results.
func (s *store) assemble(ctx context.Context) (err error) {
	var own, based, whole *stretch
	if err := s.leaveOutForeign(ctx); err != nil {
		return err
	}
	if s.Database != nil {
		if own, err = s.replayDatabase(ctx); err != nil {
			return err
		}
	}
	if s.Base != nil {
		if based, err = s.replayBase(ctx, own); err != nil {
			return err
		}
	}
	if whole, err = s.replayWhole(ctx, own); err != nil {
		return err
	}
	if whole, err = dropIfForeign(ctx, whole, cmp.Or(own, based)); err != nil {
		return err
	}
	if own == nil && based == nil && whole == nil {
		return s.salvageLogAlone(ctx)
	}
	for _, next := range []*stretch{whole, based, own} {
		if next == nil {
			continue
		}
		s.starts = append(s.starts, next.start)
		if err := s.join(ctx, next, next == own); err != nil {
			return err
		}
	}
	slices.SortStableFunc(s.stretches, func(a, b *stretch) int { return cmp.Compare(a.end, b.end) })
	// A database that has lost its place in the log is placed by its revision.
	if s.stretches[0] == own && own.end == 0 && own.Revision() > s.newest().Revision() {
		s.stretches = append(s.stretches[1:], own)
	}
	if own != nil && own.run == nil && own.end < s.newest().end && len(s.damages) == 0 {
		s.damage("the database ends at entry %d, which the write-ahead log does not go on from, so the state was rebuilt from the log", own.end)
	}
	if s.judge(); s.Salvage {
		return s.salvage(ctx, own)
	}
	return nil
}

// replayWhole returns nil unless the log goes back to an empty store.
func (s *store) replayWhole(ctx context.Context, own *stretch) (*stretch, error) {
	run := s.Log.After(0)
	if run == nil || s.Log.Restored {
		return nil, nil
	}
	whole, err := replayEmpty(ctx, run)
	if err == nil && own == nil && whole.fit.isAstray() { // A database was put under a new log by hand.
		return nil, nil
	}
	return whole, err
}

func replayEmpty(ctx context.Context, run *wal.Run) (*stretch, error) {
	empty, err := index.Empty(ctx)
	if err != nil {
		return nil, err
	}
	return replay(ctx, empty, run, 0)
}

// salvageLogAlone is for a directory in which no state is known at all.
func (s *store) salvageLogAlone(ctx context.Context) error {
	if !s.Salvage {
		return s.refuseWithoutDatabase()
	}
	empty, err := replayEmpty(ctx, nil)
	if err != nil {
		return err
	}
	s.stretches = []*stretch{empty}
	s.damage("only keys that were written within the write-ahead log are here, since member/snap/db cannot be read: %v", s.DatabaseErr)
	for _, run := range s.Log.Runs {
		if run.Break != nil {
			s.damage("%s", run.Break.Cause)
		}
	}
	if s.Log.DoubtfulEnd != "" {
		s.caveat("%s", s.Log.DoubtfulEnd)
	}
	return s.salvage(ctx, nil)
}

func (s *store) replayDatabase(ctx context.Context) (*stretch, error) {
	view, err := s.Database.At(ctx, 0)
	if err != nil {
		return nil, err
	}
	if s.database, _ = view.(index.View); s.database == nil {
		return nil, errors.New("its member/snap/db is not etcd's database")
	}
	at := positionOf(s.database)
	s.Log.Confirm(at.index, at.term)
	run := s.Log.After(at.index)
	switch {
	case at.contradicts(s.Log):
		run, s.disputed = nil, true
		s.damage("the database and the write-ahead log are not of one member: they disagree on the term of entry %d, so the log was not laid over the database", at.index)
	case at.index == 0 && (s.database.Revision() > 1 || s.Log.Restored):
		run = nil
		s.damage("the database does not say where it stands in the write-ahead log, so the last writes may be missing")
	}
	if snapshot := s.Log.LastSnapshot(); at.index < snapshot && !s.disputed {
		s.cannotStart = fmt.Sprintf("its database ends at entry %d, before its last raft snapshot at entry %d", at.index, snapshot)
	}
	own, err := replay(ctx, s.Database, run, at.index)
	if err == nil {
		own.hasDatabase = true
	}
	return own, err
}

func (s *store) refuseWithoutDatabase() error {
	why := "its write-ahead log does not go back to the first entry"
	if s.Log.Restored {
		why = "its write-ahead log starts from a restored snapshot"
	} else if s.Log.After(0) != nil {
		why = "its write-ahead log does not start from an empty store"
	}
	if i := slices.IndexFunc(s.Log.Runs, isDamaged); i >= 0 {
		why += ", and " + s.Log.Runs[i].Break.Cause
	}
	hint := "give an older snapshot of this cluster as --base, to rebuild the state from the log; or take what survives with --salvage"
	if errors.Is(s.DatabaseErr, fs.ErrNotExist) {
		return fault.Errorf(hint, "it is a data directory without member/snap/db, and %s", why)
	}
	if s.Locked {
		hint = "give an older snapshot as --base, to read the log alone; or " + fault.Hint(s.DatabaseErr)
	}
	return fault.Errorf(hint, "member/snap/db: %w; %s", s.DatabaseErr, why)
}

func isDamaged(run wal.Run) bool { return run.Break != nil && run.Break.Damaged }

// join adds a stretch that starts later in the log. Where it overlaps the last one and they agree,
// they become one.
func (s *store) join(ctx context.Context, next *stretch, isOwn bool) error {
	if len(s.stretches) == 0 {
		s.stretches = append(s.stretches, next)
		return nil
	}
	last := s.stretches[len(s.stretches)-1]
	difference, overlap, err := compare(ctx, last, next)
	switch {
	case err != nil:
		return err
	case difference == "" && overlap:
		return last.graft(ctx, next)
	case difference == "":
	case !isOwn:
		s.disputed = true
		s.damage("the base differs from a replay of the whole log: %s", difference)
	default:
		return s.joinDiffering(ctx, last, next, difference)
	}
	s.stretches = append(s.stretches, next)
	return nil
}

// joinDiffering adds the database after a replay that it differs from. A sound one is what the member
// served. A damaged one only stands in where the replay may have stopped far short of it.
func (s *store) joinDiffering(ctx context.Context, replayed, own *stretch, difference string) error {
	info, err := s.database.Info(ctx)
	if err != nil {
		return err
	}
	const rebuilt = "the database differs from a replay of its log, so the state was rebuilt from the log: %s"
	tookWholeLog := replayed.run != nil && replayed.stop == nil && s.Log.DoubtfulEnd == "" && !replayed.fit.isAstray()
	switch {
	case info.Integrity != source.Damaged:
		s.disputed = true
	case replayed.end >= own.end && replayed.Revision() >= own.Base().Revision():
		s.damage(rebuilt, difference)
		return nil
	case tookWholeLog:
		s.damage(rebuilt+"; the log ends at revision %d, and member/snap/db, read alone, has records up to %d", difference, replayed.Revision(), own.Revision())
		return nil
	case own.Revision() > replayed.Revision():
		own.hidden = index.Span{First: replayed.Oldest(), Last: replayed.Revision()}
	}
	s.damage("the database differs from a replay of its log: %s; the database is shown from revision %d on", difference, max(own.Oldest(), own.hidden.Last+1))
	s.stretches = append(s.stretches, own)
	return nil
}

func (s *stretch) graft(ctx context.Context, next *stretch) error {
	if next.end <= s.end {
		return nil
	}
	s.end, s.run, s.stop, s.hasDatabase = next.end, next.run, next.stop, next.hasDatabase
	s.compacted, s.alarms, s.hasBase = next.compacted, next.alarms, s.hasBase || next.hasBase
	return s.Graft(ctx, next.Layer)
}

// judge notes what keeps the newest state from being the member's last, and what is wrong before it.
func (s *store) judge() {
	newest := s.newest()
	switch {
	case s.Locked:
		s.caveat(source.DatabaseUnread)
	case s.Database == nil:
		s.damage("the state was rebuilt from the write-ahead log, since member/snap/db cannot be read: %v", s.DatabaseErr)
	}
	lost := s.lostEnd()
	switch {
	case lost == nil:
		s.judgeEnd()
	case s.Salvage:
		newest.lostAfter = newest.Revision()
		s.damage("%s; after revision %d there is only what could be salvaged", lost.Cause, newest.Revision())
	default:
		s.damage("%s; writes after revision %d are missing, and --salvage takes those that survive", lost.Cause, newest.Revision())
	}
	for _, each := range s.stretches {
		if each.run == nil && each.stop != nil && each.stop != lost {
			s.caveat("%s; %s can be read", each.stop.Cause, s.spans())
		}
	}
	for _, run := range s.Log.Runs {
		switch {
		case run.Break == nil || run.Break == lost:
		case run.Break.Damaged && s.Base != nil:
			s.damage("%s; %s can be read", run.Break.Cause, s.spans())
		case run.Break.Damaged || len(s.stretches) > 1:
			s.caveat("%s; %s can be read", run.Break.Cause, s.spans())
		}
	}
}

// lostEnd returns why the log, or what it once held, goes on past the newest state. It is nil if it does not.
func (s *store) lostEnd() *wal.Break {
	newest := s.newest()
	if newest.stop != nil && (newest.stop.Damaged || s.database == nil) {
		return newest.stop
	}
	if newest.end == 0 && newest.Revision() > 1 { // The database has lost its place, which is told as damage.
		return nil
	}
	var before *wal.Break
	for _, run := range s.Log.Runs {
		if run.First > newest.end+1 {
			if before == nil {
				before = &wal.Break{Cause: fmt.Sprintf("the write-ahead log starts at entry %d, and the database ends at entry %d", run.First, newest.end)}
			}
			return before
		}
		before = run.Break
	}
	if before != nil && (before.Damaged || newest.stop == before) {
		return before
	}
	return nil
}

func (s *store) judgeEnd() {
	if len(s.Log.Runs) == 0 {
		return
	}
	newest, last := s.newest(), &s.Log.Runs[len(s.Log.Runs)-1]
	if last.Break == nil && last.Last()+uint64(len(last.Pending)) < newest.end {
		s.caveat("the write-ahead log ends before the database does, as if it was copied first or lost its last segment: the last writes may be missing")
	} else if s.Log.DoubtfulEnd != "" {
		s.caveat("%s: writes after revision %d may be missing", s.Log.DoubtfulEnd, newest.Revision())
	}
	if newest.run != last || s.Salvage {
		return
	}
	writes := 0
	var r pb.InternalRaftRequest
	for _, entry := range last.Pending {
		if parseRequest(entry, &r) == nil && (r.LeaseRevoke != nil || anyOp(writeOf(&r), isWrite)) {
			writes++
		}
	}
	if writes > 0 {
		s.caveat("the write-ahead log ends with writes that it does not show as committed (%d): etcd may have kept them, and only --salvage shows them", writes)
	}
}

func (s *store) damage(format string, args ...any) {
	s.damages = append(s.damages, fmt.Sprintf(format, args...))
}

func (s *store) caveat(format string, args ...any) {
	s.caveats = append(s.caveats, fmt.Sprintf(format, args...))
}
