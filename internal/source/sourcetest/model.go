package sourcetest

import (
	"bytes"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source"
)

// model answers what a store should, from the script alone.
type model struct {
	records   []source.Record // oldest first, compacted ones included
	compacted int64
}

func newModel(writes []Write, revisions []int64) model {
	var m model
	created := map[string]int64{}
	for i, w := range writes {
		switch {
		case w.Compact:
			m.compacted = revisions[i]
			continue
		case w.Delete:
			delete(created, w.Key)
		case created[w.Key] == 0:
			created[w.Key] = revisions[i]
		}
		m.records = append(m.records, source.Record{
			Key: []byte(w.Key), Value: w.Value, CreateRevision: created[w.Key], ModRevision: revisions[i], Deleted: w.Delete,
		})
	}
	return m
}

func (m model) scan(revision int64, q source.Query) []source.Record {
	newest := map[string]source.Record{}
	for _, r := range m.records {
		if r.ModRevision <= revision {
			newest[string(r.Key)] = r
		}
	}
	var live []source.Record
	for key, r := range newest {
		if !r.Deleted && matches(q, key) && key >= q.From {
			live = append(live, r)
		}
	}
	sortByKey(live)
	if q.Limit > 0 {
		return live[:min(q.Limit, len(live))]
	}
	return live
}

func (m model) history(revision int64, q source.Query) []source.Record {
	kept := m.scan(m.compacted, q)
	for _, r := range m.records {
		if r.ModRevision > m.compacted && r.ModRevision <= revision && matches(q, string(r.Key)) {
			kept = append(kept, r)
		}
	}
	sortByKey(kept)
	return kept
}

func matches(q source.Query, key string) bool {
	return (q.Key == "" || key == q.Key) && strings.HasPrefix(key, q.Prefix)
}

// sortByKey keeps the order of each key's records.
func sortByKey(records []source.Record) {
	slices.SortStableFunc(records, func(a, b source.Record) int { return bytes.Compare(a.Key, b.Key) })
}
