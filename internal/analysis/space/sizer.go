package space

import (
	"hash/maphash"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

// The rows for what has no resource, namespace or field. No real name is in brackets.
const (
	otherKeys     = "(other keys)"
	clusterScoped = "(cluster-scoped)"
	framing       = "(framing)"
	unread        = "(sealed or undecodable)"
	noManager     = "(no manager)"
	deletions     = "(deletions)"
)

// part is what a worker makes of a batch of live values.
type part struct {
	rows  []report.UsageRow
	total report.UsageRow
	// live has a fingerprint of each record, where rows are fields or managers.
	live []uint64
	// gaps has the objects that a selector could not judge.
	gaps report.Coverage
}

// sizer measures values. Each goroutine needs its own.
type sizer struct {
	Options
	decoder *decode.Decoder
	reader  *query.Reader
	matcher query.Matcher
}

func newSizer(c *cluster.Cluster, o Options) *sizer {
	return &sizer{o, c.Decoder(), query.NewReader(c, false), query.Matcher{Selection: o.Selection}}
}

func (s *sizer) sizeLive(entries []cluster.Entry) (p part, _ error) {
	if s.By == ByObject {
		p.rows = make([]report.UsageRow, 0, len(entries))
	}
	fields := fieldRows{byPath: map[string]int{}}
	var name []byte
	for i := range entries {
		entry := &entries[i]
		if judged := s.matcher.Judge(s.reader, *entry); judged.Verdict != query.Match {
			if judged.Verdict == query.Unread {
				p.gaps.AddObjects(judged.Gap, 1, string(entry.Key))
			}
			continue
		}
		value := s.decoder.Peek(entry.Key, entry.Value)
		own := liveUsage(entry, value)
		add(&p.total, &own)
		if s.By == ByField {
			sizeFields(entry, value, fields.add)
		}
		if s.By == ByField || s.By == ByManager {
			p.live = append(p.live, fingerprint(entry))
			continue
		}
		if name = s.appendName(name[:0], entry); len(p.rows) == 0 || p.rows[len(p.rows)-1].Name != string(name) {
			p.rows = append(p.rows, report.UsageRow{Name: string(name)})
		}
		add(&p.rows[len(p.rows)-1], &own)
	}
	p.rows = append(p.rows, fields.rows...)
	return p, nil
}

func liveUsage(entry *cluster.Entry, value *decode.Value) report.UsageRow {
	return report.UsageRow{
		Objects: 1, LiveBytes: int64(len(entry.Value)),
		ManagedFieldsBytes: int64(value.Meta.ManagedFieldsBytes), LastAppliedBytes: int64(value.Meta.LastAppliedBytes),
	}
}

// fieldRows adds up live bytes by path. Neighbouring objects have much the same fields in the same
// order, so the row that came next the last time is tried before the map.
type fieldRows struct {
	rows   []report.UsageRow
	next   []int
	last   int
	byPath map[string]int
}

func (f *fieldRows) add(path string, bytes int) {
	if f.last < len(f.next) && f.rows[f.next[f.last]].Name == path {
		f.last = f.next[f.last]
	} else {
		i, ok := f.byPath[path]
		if !ok {
			i, f.byPath[path] = len(f.rows), len(f.rows)
			f.rows, f.next = append(f.rows, report.UsageRow{Name: path}), append(f.next, 0)
		}
		f.next[f.last], f.last = i, i
	}
	f.rows[f.last].Objects++
	f.rows[f.last].LiveBytes += int64(bytes)
}

// sizeFields accounts for every byte of a value.
func sizeFields(entry *cluster.Entry, value *decode.Value, visit func(path string, bytes int)) {
	rest := len(entry.Value)
	switch {
	case entry.Resource == nil:
		visit(otherKeys, rest)
	case value.Sealed != "" || value.Err != nil:
		visit(unread, rest)
	default:
		value.FieldSizes(func(path fieldpath.Path, bytes int) {
			rest -= bytes
			visit(path.Pointer(), bytes)
		})
		visit(framing, rest)
	}
}

// appendName appends the name of the row that a whole value belongs to.
func (o *Options) appendName(name []byte, entry *cluster.Entry) []byte {
	switch {
	case o.By == ByObject:
		return append(name, entry.Key...)
	case entry.Resource == nil:
		return append(name, otherKeys...)
	case o.By == ByResource:
		return append(name, entry.Resource.Name...)
	}
	if namespace, _ := entry.Resource.Split(entry.Key); len(namespace) > 0 {
		return append(name, namespace...)
	}
	return append(name, clusterScoped...)
}

var seed = maphash.MakeSeed()

// fingerprint stands for a record in eight bytes. One revision can write many keys.
func fingerprint(entry *cluster.Entry) uint64 {
	return maphash.Bytes(seed, entry.Key) + uint64(entry.ModRevision)
}

func add(sum, row *report.UsageRow) {
	sum.Objects += row.Objects
	sum.LiveBytes += row.LiveBytes
	sum.HistoryBytes += row.HistoryBytes
	sum.Writes += row.Writes
	sum.ManagedFieldsBytes += row.ManagedFieldsBytes
	sum.LastAppliedBytes += row.LastAppliedBytes
}
