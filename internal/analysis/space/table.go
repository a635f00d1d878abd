package space

import (
	"slices"
	"sort"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// table holds the rows. Those of live objects arrive in key order, so they need no map.
type table struct {
	Options
	total   report.UsageRow
	named   map[string]*report.UsageRow
	objects [][]report.UsageRow
	live    []uint64
	copies  kineCopies
	// selected has the keys whose last value so far matched the selector. A deletion has no labels of its own.
	selected map[string]bool
	gaps     report.Coverage

	// ahead starts at the object found last. History is mostly in key order too.
	ahead []report.UsageRow
}

func newTable(o Options) *table {
	return &table{Options: o, total: report.UsageRow{Name: "total"}, named: map[string]*report.UsageRow{}, copies: kineCopies{}, selected: map[string]bool{}}
}

func (t *table) rows(yield func(*report.UsageRow) bool) {
	for _, run := range t.objects {
		for i := range run {
			if !yield(&run[i]) {
				return
			}
		}
	}
	for _, row := range t.named {
		if !yield(row) {
			return
		}
	}
}

// row finds or makes the row with a name.
func (t *table) row(name []byte) *report.UsageRow {
	if row := t.object(name); row != nil {
		return row
	}
	row := t.named[string(name)]
	if row == nil {
		row = &report.UsageRow{Name: string(name)}
		t.named[row.Name] = row
	}
	return row
}

func (t *table) object(key []byte) *report.UsageRow {
	for i := range min(len(t.ahead), 2) {
		if t.ahead[i].Name == string(key) {
			t.ahead = t.ahead[i:]
			return &t.ahead[0]
		}
	}
	after := sort.Search(len(t.objects), func(i int) bool { return t.objects[i][0].Name > string(key) })
	if after == 0 {
		return nil
	}
	run := t.objects[after-1]
	t.ahead = run[sort.Search(len(run), func(i int) bool { return run[i].Name >= string(key) }):]
	if len(t.ahead) == 0 || t.ahead[0].Name != string(key) {
		return nil
	}
	return &t.ahead[0]
}

func (t *table) addLive(p part) error {
	add(&t.total, &p.total)
	for _, gap := range p.gaps {
		t.gaps.AddObjects(gap, gap.Count, gap.Keys...)
	}
	t.live = append(t.live, p.live...)
	if t.By == ByObject && len(p.rows) > 0 {
		t.objects = append(t.objects, p.rows)
		return nil
	}
	for i := range p.rows {
		add(t.row([]byte(p.rows[i].Name)), &p.rows[i])
	}
	return nil
}

// among returns a test for the given fingerprints, which needs no search while they come in the given order.
func among(fingerprints []uint64) func(uint64) bool {
	sorted := slices.Clone(fingerprints)
	slices.Sort(sorted)
	return func(fingerprint uint64) bool {
		if len(fingerprints) > 0 && fingerprints[0] == fingerprint {
			fingerprints = fingerprints[1:]
			return true
		}
		_, found := slices.BinarySearch(sorted, fingerprint)
		return found
	}
}

func (t *table) selects(s *sizer, entry *cluster.Entry) bool {
	if t.IsZero() {
		return t.Covers(*entry)
	}
	if !entry.Deleted {
		t.selected[string(entry.Key)] = s.matcher.Judge(s.reader, *entry).Verdict == query.Match
	}
	return t.selected[string(entry.Key)]
}

// historyCounter returns the visitor of History, which runs after the live pass. History includes
// the live records, so each row's live bytes are subtracted first. By field it skips live records
// instead, or every live value would be decoded again. By manager it adds them, since a writer shows only beside the record before.
func (t *table) historyCounter(s *sizer, info source.Info) func(cluster.Entry) error {
	t.total.HistoryBytes = -t.total.LiveBytes
	if t.By != ByField {
		for row := range t.rows {
			row.HistoryBytes = -row.LiveBytes
		}
	}
	isLive := among(t.live)
	writers := writers{decoder: s.decoder, compacted: info.CompactRevision, scaled: map[uint64]scaledRecord{}}
	var name []byte
	return func(entry cluster.Entry) error {
		if !t.selects(s, &entry) {
			return nil
		}
		own := report.UsageRow{HistoryBytes: int64(len(entry.Value))}
		if entry.ModRevision > info.CompactRevision {
			own.Writes = 1
		}
		if info.Type == source.Kine {
			own.HistoryBytes += t.addCopies(&entry)
		}
		add(&t.total, &own)
		switch {
		case t.By == ByManager:
			row := t.row([]byte(writers.of(&entry)))
			if !entry.Deleted && isLive(fingerprint(&entry)) {
				add(row, new(liveUsage(&entry, s.decoder.Peek(entry.Key, entry.Value))))
				own.HistoryBytes -= int64(len(entry.Value))
			}
			add(row, &own)
		case t.By != ByField:
			name = t.appendName(name[:0], &entry)
			add(t.row(name), &own)
		case !entry.Deleted && !isLive(fingerprint(&entry)):
			sizeFields(&entry, s.decoder.Peek(entry.Key, entry.Value), func(path string, bytes int) {
				t.row([]byte(path)).HistoryBytes += int64(bytes)
			})
		}
		return nil
	}
}
