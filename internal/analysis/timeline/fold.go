package timeline

import (
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

const namespaces = "namespaces"

// isRoutine tells whether a cluster writes a resource all the time.
func isRoutine(resource string) bool {
	switch resource {
	case "leases.coordination.k8s.io", "masterleases", "peerserverleases", "events":
		return true
	}
	return false
}

// isCompactionKey recognises where API servers agree on the next compaction. kine adds a suffix.
func isCompactionKey(key string) bool {
	return key == "compact_rev_key" || key == "compact_rev_key_apiserver"
}

// InFold reports whether a write is one of those that a folded line stands for.
func InFold(line, write report.Moment) bool {
	fold := line.Folded.Fold
	switch {
	case write.Revision < line.Revision || write.Revision > line.Folded.LastRevision:
		return false
	case fold == report.FoldRoutine:
		return write.Resource == line.Resource
	case fold == report.FoldBurst:
		return write.Writer == line.Writer && write.User == line.User && line.Folded.Written[write.Resource] > 0
	case fold == report.FoldCascade && line.Resource == namespaces:
		return write.Key == line.Key || write.Namespace == line.Name
	}
	return write.Key == line.Key || fold == report.FoldCascade && write.Resource == line.Name
}

// line is all that is kept of a report.Moment. It is a write of the history, or the first of several.
type line struct {
	first int32
	fold  *fold // nil for one write
}

type fold struct {
	report.Folded
	uncertain bool // the author of one in a burst is
	ended     bool // a cascade has deleted its owner
}

func newFold(kind report.Fold) *fold { return &fold{Folded: report.Folded{Fold: kind}} }

// lineWriter gathers writes into lines.
type lineWriter struct {
	history
	lines []line
	all   bool
	named bool // resources were asked for, so their writes are neither routine nor part of something else
	byOne bool // one writer was asked for, and a cascade has many

	routine  map[string]int // the line of each routine resource
	cascades map[*query.Deletion]*cascade
	last     int // the last line that is not routine
}

// cascade runs from the write that marks an owner for deletion to the one that deletes it.
type cascade struct {
	start int
	line  int // -1 until one of its writes is shown
}

func newLineWriter(o Options, h history) *lineWriter {
	return &lineWriter{
		history: h, all: o.All || o.Privileged, named: len(o.Resources) > 0, byOne: o.By != "",
		lines: make([]line, 0, len(h.Writes)), routine: map[string]int{}, cascades: map[*query.Deletion]*cascade{}, last: -1,
	}
}

// moments returns the lines as they are now.
func (l *lineWriter) moments() report.Moments { return report.Moments{Len: len(l.lines), At: l.moment} }

func (l *lineWriter) moment(i int) report.Moment {
	line := l.lines[i]
	m := l.describe(int(line.first))
	if line.fold == nil {
		return m
	}
	m.Folded = &line.fold.Folded
	_, m.NotAfter = l.Bounds(m.Folded.LastRevision)
	m.Uncertain = m.Uncertain || line.fold.uncertain
	if line.fold.ended {
		m.Change, m.Terminating = report.Deleted, false
	}
	if m.Folded.Fold == report.FoldRoutine {
		m.Writer, m.Operation, m.Subresource, m.Author = "", "", "", report.Author{}
	}
	return m
}

// cascadeOf hears of every write, shown or not, with the deletion that it is a part of. It returns nil if that is not folded.
func (l *lineWriter) cascadeOf(deletion *query.Deletion, write int) *cascade {
	if l.all || l.named || l.byOne || deletion == nil {
		return nil
	}
	if l.cascades[deletion] == nil {
		l.cascades[deletion] = &cascade{start: write, line: -1}
	}
	return l.cascades[deletion]
}

// add takes a write and its description.
func (l *lineWriter) add(write int, m report.Moment, cause *cascade) {
	switch w := &l.Writes[write]; {
	case l.all, m.Bypassed() && (cause == nil || l.Writes[cause.start].Revision != m.Revision):
		l.begin(write, nil)
		l.last = -1
	case cause != nil:
		l.addToCascade(write, m, cause)
	case !l.named && (isRoutine(m.Resource) || w.Resource != nil && w.Resource.Internal || isCompactionKey(m.Key)):
		if _, begun := l.routine[m.Resource]; !begun {
			l.routine[m.Resource] = l.begin(write, newFold(report.FoldRoutine))
		}
		l.extend(l.routine[m.Resource], write)
	case l.last >= 0 && l.Writes[l.lines[l.last].first].Object == w.Object && repeats(l.moment(l.last), m):
		if line := &l.lines[l.last]; line.fold == nil {
			line.fold = newFold(report.FoldRepeat)
			line.fold.Writes = 1
		}
		l.extend(l.last, write)
	default:
		l.last = l.begin(write, nil)
	}
}

// repeats takes two writes of one key.
func repeats(line, m report.Moment) bool {
	plain := func(m report.Moment) bool { return m.Change == report.Updated && !m.Terminating && m.Origin == "" }
	return plain(line) && plain(m) && line.Writer == m.Writer &&
		line.User == m.User && line.As == m.As && line.Uncertain == m.Uncertain
}

func (l *lineWriter) begin(write int, f *fold) (at int) {
	l.lines = append(l.lines, line{first: int32(write), fold: f})
	return len(l.lines) - 1
}

func (l *lineWriter) extend(at, write int) {
	line := &l.lines[at]
	line.fold.LastRevision = l.Writes[write].Revision
	line.fold.Writes++
}

func (l *lineWriter) addToCascade(write int, m report.Moment, c *cascade) {
	if c.line < 0 {
		c.line = l.begin(c.start, newFold(report.FoldCascade))
		l.lines[c.line].fold.Deleted, l.last = map[string]int{}, c.line
	}
	l.extend(c.line, write)
	switch line := &l.lines[c.line]; {
	case m.Change != report.Deleted:
	case m.Key == l.Writes[c.start].Key:
		line.fold.ended = true
	default:
		line.fold.Deleted[m.Resource]++
	}
}
