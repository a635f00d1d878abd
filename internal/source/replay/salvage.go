package replay

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/wal"
)

// Remnants returns the database's, and the writes in the log that no replay covers.
func (s *store) Remnants(context.Context) ([]source.Record, error) { return s.remnants, nil }

// salvage takes what it can from the parts of the log that were not replayed. Writes that are newer
// than the newest state are laid over it. own is the member's database, or nil.
func (s *store) salvage(ctx context.Context, own *stretch) (err error) {
	if salvager, ok := s.Database.(source.Salvager); ok {
		if s.remnants, err = salvager.Remnants(ctx); err != nil {
			return err
		}
	}
	var logged []loggedRecord
	for i := range s.Log.Runs {
		records, err := s.salvageRun(ctx, &s.Log.Runs[i])
		if err != nil {
			return err
		}
		logged = append(logged, records...)
	}
	newest := s.newest()
	top := newest.Revision()
	if newest == own {
		if err := s.fillFromEarlier(ctx, logged); err != nil {
			return err
		}
		if logged, err = s.fillHoles(ctx, logged); err != nil {
			return err
		}
	}
	for _, earlier := range s.stretches[:len(s.stretches)-1] {
		if err := s.addRemnantsOf(ctx, earlier); err != nil {
			return err
		}
	}
	if run := newest.run; run != nil && newest.end == run.Last() {
		newest.origin = source.Origin{Place: source.Log, Doubts: source.MaybeNeverStored}
		for _, entry := range run.Pending {
			if newest.apply(entry) != nil {
				break
			}
		}
	}
	for _, r := range logged {
		switch {
		case r.ModRevision > top && r.afterState:
			newest.addSalvaged(r)
		case r.ModRevision > top:
		case r.Origin.Doubts == 0 || !slices.ContainsFunc(s.stretches, func(each *stretch) bool { return each.records(r.ModRevision) }):
			s.remnants = append(s.remnants, r.Record)
		}
	}
	newest.Resort()
	return nil
}

// addRemnantsOf puts the records of a stretch before a gap into the history after it.
func (s *store) addRemnantsOf(ctx context.Context, earlier *stretch) error {
	view, err := earlier.At(ctx, 0)
	if err != nil {
		return err
	}
	return view.History(ctx, source.Query{}, source.Each(func(r source.Record) error {
		r.Origin.Place = earlier.placeOf(r)
		if !r.Deleted && earlier.Modified(r.Key) == r.ModRevision {
			r.Origin.Doubts |= source.MaybeStale
		}
		s.remnants = append(s.remnants, r)
		return nil
	}))
}

// fillFromEarlier gives a damaged database the keys from before a gap whose records would lie in
// its unreadable pages, if neither it nor the log has another word on them.
func (s *store) fillFromEarlier(ctx context.Context, logged []loggedRecord) error {
	if len(s.stretches) < 2 {
		return nil
	}
	newest, earlier := s.newest(), s.stretches[len(s.stretches)-2]
	view, err := earlier.At(ctx, 0)
	if err != nil {
		return err
	}
	lost := map[string]loggedRecord{}
	err = source.Wrap(view).Export(ctx, func(r source.Record, attributes source.Attributes) error {
		if s.database.Lost(r.ModRevision) && newest.Modified(r.Key) == 0 {
			r.Origin = source.Origin{Place: earlier.placeOf(r), Doubts: source.MaybeStale}
			lost[string(r.Key)] = loggedRecord{Record: r, lease: attributes.Lease}
		}
		return nil
	})
	for r := range s.database.Since(0) {
		delete(lost, string(r.Key))
	}
	for _, r := range logged {
		if r.ModRevision > earlier.Revision() {
			delete(lost, string(r.Key))
		}
	}
	for _, r := range lost {
		newest.addSalvaged(r)
	}
	return err
}

// fillHoles gives a damaged database the logged writes that it has lost: for each key whose last
// write is proven, those that are newer than its last record. A key that it has no record of also
// gets the unproven writes that would lie in its unreadable pages. It returns the other writes.
func (s *store) fillHoles(ctx context.Context, logged []loggedRecord) ([]loggedRecord, error) {
	newest := s.newest()
	if info, err := s.database.Info(ctx); err != nil || info.Integrity != source.Damaged {
		return logged, err
	}
	// held has the revision of the last record of each key that is to be mended.
	held, unproven := map[string]int64{}, map[string]bool{}
	for _, r := range logged {
		key := string(r.Key)
		held[key], unproven[key] = 0, r.Origin.Doubts&^source.RevisionGuessed != 0
		if unproven[key] && !s.database.Lost(r.ModRevision) || newest.Modified(r.Key) > s.database.Revision() {
			delete(held, key)
		}
	}
	for r := range s.database.Since(0) {
		if _, wanted := held[string(r.Key)]; wanted && unproven[string(r.Key)] {
			delete(held, string(r.Key))
		} else if wanted {
			held[string(r.Key)] = r.ModRevision
		}
	}
	return slices.DeleteFunc(logged, func(r loggedRecord) bool {
		last, wanted := held[string(r.Key)]
		isLost := wanted && last < r.ModRevision && r.ModRevision <= s.database.Revision()
		if isLost {
			newest.addSalvaged(r)
		}
		return isLost
	}), nil
}

// records tells whether a stretch has the records that were written at a revision.
func (s *stretch) records(revision int64) bool {
	return s.Oldest() < revision && revision <= s.Revision()
}

func (s *stretch) addSalvaged(r loggedRecord) {
	old, was := s.Get(r.Key)
	if old.Deleted && r.Deleted {
		return
	}
	if last := s.Modified(r.Key); r.ModRevision <= last {
		r.ModRevision = last + 1
		r.Origin.Doubts |= source.RevisionGuessed
	}
	if !old.Deleted && r.CreateRevision < r.ModRevision {
		r.CreateRevision = old.CreateRevision
	}
	s.Add(r.Record, source.Attributes{Version: was.Version + 1, Lease: r.lease})
}

type loggedRecord struct {
	source.Record
	attempt    int32
	lease      int64
	afterState bool // it may be newer than every database
}

// salvageRun returns the writes of a run that come before the first replay in it.
func (s *store) salvageRun(ctx context.Context, run *wal.Run) ([]loggedRecord, error) {
	entries, low, high := run.Entries, int64(1), int64(unbounded)
	var anchor *start
	for _, each := range s.starts {
		switch {
		case each.run == run && (anchor == nil || each.index < anchor.index):
			anchor = &each
		case each.run == run || each.index == 0:
		case each.index >= run.Last():
			high = min(high, each.view.Revision())
		case each.index < run.First:
			low = max(low, each.view.Revision())
		}
	}
	if anchor != nil {
		entries, high = entries[:anchor.index+1-run.First], anchor.view.Revision()
	}
	a := newAttempts()
	if err := a.gather(ctx, entries, false); err != nil {
		return nil, err
	}
	if anchor == nil {
		if err := a.gather(ctx, run.Pending, true); err != nil {
			return nil, err
		}
	} else if len(anchor.view.Bucket("alarm")) > 0 && !anyAlarm(a.alarms, pb.AlarmType_NOSPACE) {
		a.alarmed = len(a.list)
	}
	if len(a.trails) == 0 {
		return nil, nil
	}
	a.bound(low, high, anchor != nil)
	if anchor != nil {
		a.probe(anchor.view)
	}
	trails := slices.SortedFunc(maps.Values(a.trails), func(a, b *trail) int { return cmp.Compare(a.changes[0].attempt, b.changes[0].attempt) })
	for round := range rounds {
		a.count()
		if round == 1 {
			a.match(s.knownRecords)
		}
		for _, t := range trails {
			a.follow(t)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	var records []loggedRecord
	for _, t := range trails {
		records = a.appendRecords(records, t, high == unbounded)
		if last := len(records) - 1; last >= 0 && !records[last].Deleted && (anchor == nil && run.Break != nil || a.isBlindAfter(records[last].attempt)) {
			records[last].Origin.Doubts |= source.MaybeStale
		}
	}
	return records, nil
}

// isBlindAfter tells whether a later request may have changed any key, as `etcdctl del --prefix` does.
func (a *attempts) isBlindAfter(attempt int32) bool {
	return len(a.blind) > 0 && a.blind[len(a.blind)-1] > attempt
}

// probe ends each trail with the revision that its key has in the database that follows.
func (a *attempts) probe(database index.View) {
	for _, t := range a.trails {
		if r, _, found := database.Find(t.key); found {
			t.changes = append(t.changes, change{attempt: a.last(), condition: onMod, expected: r.ModRevision})
		}
	}
}

func (s *store) knownRecords(yield func(source.Record) bool) {
	for _, r := range s.remnants {
		if !yield(r) {
			return
		}
	}
	for _, each := range s.starts {
		for r := range each.view.Since(0) {
			if !yield(r) {
				return
			}
		}
	}
}

// match pins each put whose value is logged once, and is in a record with a revision.
func (a *attempts) match(known func(func(source.Record) bool)) {
	type identity struct {
		trail *trail
		value uint64
	}
	seed, puts := maphash.MakeSeed(), map[identity]*change{}
	for _, t := range a.trails {
		for i := range t.changes {
			if c := &t.changes[i]; !c.deletes && c.attempt != a.last() {
				id := identity{t, maphash.Bytes(seed, c.value)}
				if _, twice := puts[id]; twice {
					c = nil
				}
				puts[id] = c
			}
		}
	}
	for r := range known {
		t := a.trails[string(r.Key)]
		if t == nil || r.Deleted {
			continue
		}
		t.created = min(cmp.Or(t.created, unbounded), r.CreateRevision)
		if c := puts[identity{t, maphash.Bytes(seed, r.Value)}]; c != nil && c.condition != opaque {
			a.pin(c.attempt, r.ModRevision)
		}
	}
}

func (a *attempts) appendRecords(records []loggedRecord, t *trail, afterState bool) []loggedRecord {
	created := t.created
	for _, c := range t.changes {
		at := a.list[c.attempt]
		if c.outcome == refused || at.outcome == refused {
			continue
		}
		r := source.Record{Key: t.key, Value: c.value, ModRevision: min(at.low, at.high) + 1, Deleted: c.deletes, Origin: source.Origin{Place: source.Log}}
		if c.outcome == unproven {
			r.Origin.Doubts |= source.MaybeNeverStored
		}
		if at.low != at.high {
			r.Origin.Doubts |= source.RevisionGuessed
		}
		if r.ModRevision = max(r.ModRevision, 2); c.deletes {
			created = 0
		} else {
			switch {
			case c.expected == 0 && c.condition != always || created == 0 && c.condition != onMod:
				created = r.ModRevision
			case created == 0 || created > r.ModRevision:
				created = max(1, min(c.expected, r.ModRevision)) // The key is at least this old.
			}
			r.CreateRevision = min(created, r.ModRevision)
		}
		records = append(records, loggedRecord{r, c.attempt, c.lease, afterState})
	}
	return records
}
