package timeline

import (
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

// leastBurst is the number of objects from which one writer's lines are folded.
const leastBurst = 5

// burst is one writer's lines with no sure pause between them. Others may write meanwhile, as controllers do after a sync.
type burst struct {
	lines []int32
	end   time.Time // zero if it is not known
}

type writer struct{ manager, user, as, origin string }

// foldBursts never folds a deletion, or a write that went around the API server.
func (l *lineWriter) foldBursts() {
	var bursts []*burst
	open := map[writer]*burst{}
	for i := range l.lines {
		m := l.moment(i)
		single := m.Folded == nil || m.Folded.Fold == report.FoldRepeat
		if !single || m.Change == report.Deleted || m.Terminating || m.Bypassed() || m.Doubts != nil || m.Writer+m.User == "" {
			continue
		}
		who := writer{m.Writer, m.User, m.As, m.Origin}
		if b := open[who]; b == nil || !b.end.IsZero() && m.NotBefore.Sub(b.end) >= pause {
			open[who] = &burst{}
			bursts = append(bursts, open[who])
		}
		open[who].lines, open[who].end = append(open[who].lines, int32(i)), m.NotAfter
	}
	folded, lastBurst := make([]bool, len(l.lines)), make([]*burst, l.Objects)
	for _, b := range bursts {
		if l.fold(b, lastBurst) {
			for _, i := range b.lines[1:] {
				folded[i] = true
			}
		}
	}
	kept := l.lines[:0]
	for i, line := range l.lines {
		if !folded[i] {
			kept = append(kept, line)
		}
	}
	l.lines = kept
}

// fold makes a burst's first line stand for all, if they are enough. lastBurst has, for each object, the last that wrote it.
func (l *lineWriter) fold(b *burst, lastBurst []*burst) bool {
	if len(b.lines) < leastBurst {
		return false
	}
	sum, objects := newFold(report.FoldBurst), 0
	sum.Written = map[string]int{}
	for _, i := range b.lines {
		m := l.moment(int(i))
		if object := l.Writes[l.lines[i].first].Object; lastBurst[object] != b {
			lastBurst[object] = b
			sum.Written[m.Resource]++
			objects++
		}
		own := report.Folded{Writes: 1, LastRevision: m.Revision}
		if m.Folded != nil {
			own = *m.Folded
		}
		sum.Writes, sum.LastRevision = sum.Writes+own.Writes, own.LastRevision
		sum.uncertain = sum.uncertain || m.Uncertain
	}
	if objects >= leastBurst {
		l.lines[b.lines[0]].fold = sum
	}
	return objects >= leastBurst
}
