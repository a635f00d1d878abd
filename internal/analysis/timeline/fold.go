package timeline

import (
	"github.com/etcdscope/etcdscope/internal/cluster"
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

// folder gathers writes into lines.
type folder struct {
	lines []report.Moment
	all   bool
	named bool // resources were asked for, so their writes are neither routine nor part of something else

	routine  map[string]int     // the line of each routine resource
	cascades map[owner]*cascade // those under way
	last     int                // the last line that is not routine
}

// owner is a namespace or a CRD.
type owner struct{ resource, name string }

// cascade runs from the write that marks an owner for deletion to the one that deletes it.
type cascade struct {
	start report.Moment
	line  int // -1 until one of its writes is shown
}

func newFolder(all, named bool) *folder {
	return &folder{lines: []report.Moment{}, all: all, named: named, routine: map[string]int{}, cascades: map[owner]*cascade{}, last: -1}
}

// cascadeOf follows every write, shown or not, and returns the cascade that it is part of, or nil.
func (f *folder) cascadeOf(w cluster.Write, m report.Moment) *cascade {
	if f.all || f.named || w.Resource == nil {
		return nil
	}
	self := owner{m.Resource, m.Name}
	if (m.Resource == namespaces || m.Resource == cluster.CRDResource) && m.Terminating {
		f.cascades[self] = &cascade{start: m, line: -1}
	}
	if w.Created {
		delete(f.cascades, self)
		return nil
	}
	if own := f.cascades[self]; own != nil {
		if w.Deleted {
			delete(f.cascades, self)
		}
		return own
	}
	if inNamespace := f.cascades[owner{namespaces, m.Namespace}]; inNamespace != nil {
		return inNamespace
	}
	return f.cascades[owner{cluster.CRDResource, m.Resource}]
}

func (f *folder) add(w cluster.Write, m report.Moment, cause *cascade) {
	switch {
	case f.all:
		f.lines = append(f.lines, m)
	case cause != nil:
		f.addToCascade(m, cause)
	case !f.named && (isRoutine(m.Resource) || w.Resource != nil && w.Resource.Internal || isCompactionKey(m.Key)):
		if _, begun := f.routine[m.Resource]; !begun {
			f.routine[m.Resource] = f.begin(m, report.FoldRoutine)
		}
		f.extend(f.routine[m.Resource], m)
	case f.last >= 0 && repeats(f.lines[f.last], m):
		if line := &f.lines[f.last]; line.Folded == nil {
			line.Folded = &report.Folded{Fold: report.FoldRepeat, Writes: 1}
		}
		f.extend(f.last, m)
	default:
		f.lines, f.last = append(f.lines, m), len(f.lines)
	}
}

func repeats(line, m report.Moment) bool {
	plain := func(m report.Moment) bool { return m.Change == report.Updated && !m.Terminating && m.Origin == "" }
	return plain(line) && plain(m) && line.Key == m.Key && line.Writer == m.Writer
}

func (f *folder) begin(m report.Moment, fold report.Fold) (line int) {
	m.Folded = &report.Folded{Fold: fold}
	if fold == report.FoldRoutine {
		m.Writer, m.Operation, m.Subresource = "", "", ""
	}
	f.lines = append(f.lines, m)
	return len(f.lines) - 1
}

func (f *folder) extend(line int, m report.Moment) {
	first := &f.lines[line]
	first.NotAfter, first.Folded.LastRevision = m.NotAfter, m.Revision
	first.Folded.Writes++
}

func (f *folder) addToCascade(m report.Moment, c *cascade) {
	if c.line < 0 {
		c.line = f.begin(c.start, report.FoldCascade)
		f.lines[c.line].Folded.Deleted, f.last = map[string]int{}, c.line
	}
	f.extend(c.line, m)
	switch line := &f.lines[c.line]; {
	case m.Change != report.Deleted:
	case m.Key == line.Key:
		line.Change, line.Terminating = report.Deleted, false
	default:
		line.Folded.Deleted[m.Resource]++
	}
}
