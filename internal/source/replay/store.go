package replay

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/layer"
)

// store is a data directory. It has several stretches only if the log cannot join them.
type store struct {
	Member
	database, base   index.View // each at its newest revision, or nil
	stretches        []*stretch // oldest first
	starts           []start
	remnants         []source.Record
	damages, caveats []string
	disputed         bool // two parts that are each sound disagree
	cannotStart      string
	closing          sync.Once
}

// Is tells whether a store came from Open.
func Is(opened source.Store) bool {
	_, ok := opened.(*store)
	return ok
}

func (s *store) newest() *stretch { return s.stretches[len(s.stretches)-1] }

func (s *store) spans() string {
	var spans []index.Span
	for _, each := range s.stretches {
		spans = append(spans, each.span())
	}
	return index.Describe(spans)
}

func (s *store) Close() (err error) {
	s.closing.Do(func() { err = s.Member.Close() })
	return err
}

func (s *store) At(ctx context.Context, revision int64) (source.View, error) {
	if revision == 0 {
		revision = s.newest().Revision()
	}
	for _, each := range slices.Backward(s.stretches) {
		if each.Oldest() <= revision && revision <= each.Revision() && !each.hides(revision) {
			var inner source.View
			err := source.Guard(func() (err error) {
				inner, err = each.At(ctx, revision)
				return err
			})
			if err != nil {
				return nil, err
			}
			return &view{View: inner.(layer.View), store: s, stretch: each}, nil
		}
	}
	return nil, s.refuse(revision)
}

// refuse names the break in the log that hides a revision, if there is one.
func (s *store) refuse(revision int64) error {
	for _, each := range slices.Backward(s.stretches) {
		if each.hides(revision) {
			return fault.Errorf(fmt.Sprintf("choose one up to %d or from %d; for the time before the restore, read the data directory that it replaced", each.hidden.First-1, each.hidden.Last+1),
				"revision %d is not in this store: a restore bumped the revision past it", revision)
		}
		stop := each.stop
		if each == s.newest() {
			stop = s.lostEnd()
		}
		if revision > each.Revision() && stop != nil {
			return s.unreachable(revision, stop.Cause)
		}
		if revision > each.Revision() {
			break
		}
	}
	oldest := s.stretches[0].Oldest()
	if revision > oldest {
		oldest = s.newest().Oldest()
	}
	if revision > s.newest().Revision() && s.Log.DoubtfulEnd != "" {
		return s.unreachable(revision, s.Log.DoubtfulEnd)
	}
	return source.RefuseRevision(revision, oldest, s.newest().Revision(), source.DataDirectory)
}

func (s *store) unreachable(revision int64, cause string) error {
	return fault.Errorf("this source holds "+s.spans()+"; for others, read the data directory of another member, or take what survives with --salvage",
		"revision %d cannot be reached: %s", revision, cause)
}

type view struct {
	layer.View
	store   *store
	stretch *stretch
}

func (v *view) Info(ctx context.Context) (info source.Info, err error) {
	s := v.store
	if s.database != nil {
		if info, err = s.database.Info(ctx); err != nil {
			return info, err
		}
	}
	info.Type, info.Location, info.Revision = source.DataDirectory, s.Location, v.Revision()
	if info.Salvaged = s.Salvage; s.Log.MemberID != 0 {
		info.MemberID = strconv.FormatUint(s.Log.MemberID, 16)
	}
	if info.CannotStart = s.cannotStart; len(info.Members) == 0 {
		info.Members = s.members()
	}
	info.CompactRevision, info.NoSpace = s.newest().compacted, s.newest().raised(pb.AlarmType_NOSPACE)
	if oldest := v.stretch.Oldest(); oldest < info.CompactRevision {
		info.OldestRevision = oldest
	}
	info.Caveats = append(slices.DeleteFunc(info.Caveats, func(caveat string) bool { return caveat == source.LogUnread }), s.caveats...)
	info.Damage = append(info.Damage, s.damages...)
	corrupt := s.newest().raised(pb.AlarmType_CORRUPT)
	if len(info.Damage) == 0 && corrupt {
		info.Damage = []string{"etcd had raised the CORRUPT alarm"}
	}
	info.Replayed = !s.Salvage && !s.disputed && !corrupt && !v.stretch.hasDatabase
	if i := slices.Index(s.stretches, v.stretch); i > 0 && !s.stretches[i-1].hasDatabase {
		info.BeforeGap = min(s.stretches[i-1].Revision(), v.stretch.Oldest()-1)
	}
	if v.stretch.hasBase {
		base, err := s.base.Info(ctx)
		if err != nil {
			return info, err
		}
		for _, damage := range base.Damage {
			info.Damage, info.Replayed = append(info.Damage, "in the base, "+damage), false
		}
	}
	if info.Integrity = source.Unchecked; len(info.Damage) > 0 {
		info.Integrity = source.Damaged
	}
	return info, nil
}

// isAfterLoss tells whether the view is of salvaged writes over a state that lacks the ones between.
func (v *view) isAfterLoss() bool {
	return 0 < v.stretch.lostAfter && v.stretch.lostAfter < v.Revision()
}

func (v *view) markStale(r source.Record) source.Record {
	if r.ModRevision <= v.stretch.lostAfter {
		r.Origin.Place = v.stretch.placeOf(r)
		r.Origin.Doubts |= source.MaybeStale
	}
	return r
}

func (v *view) Scan(ctx context.Context, q source.Query, visit source.Visitor) error {
	if !v.isAfterLoss() {
		return v.View.Scan(ctx, q, visit)
	}
	return source.Guard(func() error {
		batcher := index.NewBatcher(ctx, visit)
		if err := v.View.Scan(ctx, q, source.Each(func(r source.Record) error { return batcher.Add(v.markStale(r)) })); err != nil {
			return err
		}
		return batcher.Flush()
	})
}

func (v *view) Export(ctx context.Context, visit func(source.Record, source.Attributes) error) error {
	if !v.isAfterLoss() {
		return v.View.Export(ctx, visit)
	}
	return v.View.Export(ctx, func(r source.Record, attributes source.Attributes) error { return visit(v.markStale(r), attributes) })
}

func (v *view) History(ctx context.Context, q source.Query, visit source.Visitor) error {
	compacted := v.store.newest().compacted
	if !q.InDatabase || compacted <= v.stretch.Oldest() {
		return v.View.History(ctx, q, visit)
	}
	// Of each key's records up to the compaction, only the last is left, unless it is a deletion.
	batcher, held := index.NewBatcher(ctx, visit), source.Record{Deleted: true}
	release := func() error {
		last := held
		if held.Deleted = true; last.Deleted {
			return nil
		}
		return batcher.Add(last)
	}
	return source.Guard(func() error {
		err := v.View.History(ctx, q, source.Each(func(r source.Record) error {
			if r.ModRevision > compacted || !bytes.Equal(r.Key, held.Key) {
				if err := release(); err != nil {
					return err
				}
			}
			if r.ModRevision > compacted {
				return batcher.Add(r)
			}
			held = r
			return nil
		}))
		if err != nil {
			return err
		}
		if err := release(); err != nil {
			return err
		}
		return batcher.Flush()
	})
}
