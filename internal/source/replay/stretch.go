package replay

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/wal"
)

// stretch is a row of revisions that are known exactly: a database, and the entries that follow it.
type stretch struct {
	*machine
	start   start
	end     uint64     // the last index that was replayed
	run     *wal.Run   // nil if the log does not go on from the database
	stop    *wal.Break // why the replay ended before the log did
	hasBase bool       // it starts from the user's base
	// hasDatabase is set if some of its records come from the member's database.
	hasDatabase bool
	// lostAfter is the last exact revision, if writes were lost between that and salvaged ones.
	lostAfter int64
	// hidden is revisions that are not read from it: a bump skipped them, or another stretch has them exactly.
	hidden index.Span
}

// start is a place in the log at which the state is known.
type start struct {
	view  index.View
	index uint64
	run   *wal.Run
}

// position is where a database stands in the log. etcd 3.4 keeps no term.
type position struct{ index, term uint64 }

func positionOf(database index.View) position {
	meta := database.Bucket("meta")
	return position{number(meta["consistent_index"]), number(meta["term"])}
}

// number reads one of etcd's counters, and returns 0 for one that is missing.
func number(value []byte) uint64 {
	if len(value) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}

// contradicts tells whether the log has another entry in this place.
func (p position) contradicts(log *wal.Log) bool {
	term := log.Term(p.index)
	return p.term != 0 && term != 0 && term != p.term
}

// replay applies the entries of a run after start to a database. The run may be nil.
func replay(ctx context.Context, database source.Store, run *wal.Run, applied uint64) (*stretch, error) {
	return replayBumped(ctx, database, run, applied, 0)
}

// replayBumped first raises the revision and calls all before it compacted, as a restore can.
func replayBumped(ctx context.Context, database source.Store, run *wal.Run, applied uint64, bump int64) (*stretch, error) {
	m, err := newMachine(ctx, database)
	if err != nil {
		return nil, err
	}
	if bump > 0 {
		m.Skip(bump)
		m.compacted, m.fit = m.Revision(), newFit(m.Revision())
	}
	s := &stretch{machine: m, start: start{m.Base(), applied, run}, end: applied, run: run}
	if bump > 0 {
		s.hidden = index.Span{First: m.Base().Revision() + 1, Last: m.Revision() - 1}
	}
	if run == nil {
		return s, nil
	}
	s.stop = run.Break
	for _, entry := range run.Entries[applied+1-run.First:] {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := m.apply(entry); err != nil {
			s.stop = &wal.Break{Damaged: true, Cause: fmt.Sprintf("entry %d of the write-ahead log cannot be replayed: %v", s.end+1, err)}
			break
		}
		s.end++
	}
	return s, nil
}

func (s *stretch) hides(revision int64) bool {
	return s.hidden.First <= revision && revision <= s.hidden.Last
}

func (s *stretch) span() index.Span { return index.Span{First: s.Oldest(), Last: s.Revision()} }

// placeOf says where one of its records was found, for showing it among salvaged ones.
func (s *stretch) placeOf(r source.Record) source.Place {
	switch {
	case r.Origin.Place != source.Linked:
		return r.Origin.Place
	case r.ModRevision > s.Base().Revision():
		return source.Log
	case s.hasBase:
		return source.Base
	}
	return source.Linked
}
