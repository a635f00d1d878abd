package tui

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/etcdscope/etcdscope/internal/analysis/timeline"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

func newTimeline() screen { return newTimelineOf("timeline", nil) }

// newTimelineOf lists the changes, newest first: folded, or each write that keep takes. Seen from the past
// it still has them all, so that one can go forward again.
func newTimelineOf(title string, keep func(report.Moment) bool) screen {
	return newEtcdList(title, func(ctx context.Context, r *reading) (*table, error) {
		return cluster.Read(ctx, r.present(), func(c *cluster.Cluster) (*table, error) {
			doc, err := timeline.Run(ctx, c, timeline.Options{All: keep != nil})
			if err != nil {
				return nil, err
			}
			doc.Changes = newestFirst(doc.Changes, keep)
			if keep != nil {
				return timelineTable(c, doc), nil
			}
			t, all := timelineTable(c, doc), func(report.Moment) bool { return true }
			unfold := action{hint: hint{"a", "unfold"}, whole: true, open: func(int) screen { return newTimelineOf("all", all) }}
			t.actions = append(t.actions, unfold)
			return t, nil
		})
	})
}

// newestFirst reverses the changes that keep takes. With nil it takes all.
func newestFirst(changes report.Moments, keep func(report.Moment) bool) report.Moments {
	var kept []int
	for i := changes.Len - 1; i >= 0; i-- {
		if keep == nil || keep(changes.At(i)) {
			kept = append(kept, i)
		}
	}
	return report.Moments{Len: len(kept), At: func(i int) report.Moment { return changes.At(kept[i]) }}
}

// present is the store at the revision that the interface began with.
func (r *reading) present() cluster.Target {
	if r.stores.present != nil {
		return *r.stores.present
	}
	return r.cluster.Target
}

func timelineTable(c *cluster.Cluster, doc report.Timeline) *table {
	row := doc.Changes.At
	what := func(i int) line {
		l := plain(render.MomentSubject(row(i)))
		if note := render.MomentNote(row(i)); note != "" {
			l = append(l, render.Faint.Of(" ("+note+")"))
		}
		return l
	}
	by := func(i int) line {
		if row(i).Bypassed() {
			return toned(render.Bad, "NOT THE API")
		}
		return plain(row(i).Writer)
	}
	revision := func(i int) int64 { return row(i).Revision }
	copyRecover := func(m *model, i int) {
		if command := timeline.Recover(c, row(i)); command.IsZero() {
			m.notice = toned(render.Warn, "this row has nothing to recover")
		} else {
			m.copy(command.String())
		}
	}
	return &table{
		above: []line{dotted(render.Plain.Of("Newest first, in UTC"), render.Plain.Of(render.HistoryStart(doc.Source)))},
		size:  doc.Changes.Len, empty: "no change is left in the store's history",
		columns: []column{
			revisionColumn("rev", revision),
			{title: "time", rank: revision, cell: func(i int) line { return shortTime(row(i).NotBefore, row(i).NotAfter) }},
			{title: "change", cell: func(i int) line { return line{render.MomentAction(row(i))} }},
			{title: "what", least: 36, cell: what},
			{title: "by", least: 16, cell: by},
		},
		quiet:  func(i int) bool { return row(i).Folded != nil && row(i).Folded.Fold == report.FoldRoutine },
		id:     func(i int) []byte { return fmt.Append(nil, row(i).Revision, row(i).Key) },
		detail: func(i, width int) []line { return momentDetail(row(i), timeline.Recover(c, row(i)), width) },
		actions: []action{
			{hint: hint{"enter", "open"}, open: func(i int) screen { return openChange(row(i)) }},
			{hint: hint{"t", "go there"}, do: func(m *model, i int) { m.travel(revisionToSee(row(i))) }},
			{hint: hint{"p", "present"}, whole: true, do: func(m *model, _ int) { m.travel(0) }},
			{hint: hint{"c", "recover"}, do: copyRecover},
		},
	}
}

// shortTime marks a time that is not exact. The lines below a list have both ends.
func shortTime(notBefore, notAfter time.Time) line {
	switch {
	case notBefore.IsZero():
		return plain("?")
	case notAfter.Sub(notBefore) == time.Second:
		return plain(notBefore.Format(time.TimeOnly))
	}
	return plain(notBefore.Format(time.TimeOnly) + "+")
}

// openChange shows what a write changed, or lists the writes of a line that stands for several objects.
func openChange(m report.Moment) screen {
	switch {
	case m.Folded != nil && m.Folded.Fold != report.FoldRepeat:
		return newTimelineOf(string(m.Folded.Fold), func(write report.Moment) bool { return timeline.InFold(m, write) })
	case m.Change == report.Created && m.Folded == nil && !m.Bypassed():
		return newObject(objectRef{key: m.Key, change: &m}, storedTab)
	}
	return newObject(objectRef{key: m.Key, change: &m}, historyTab)
}

// revisionToSee is the one at which a line's object exists: after a write, and before a deletion.
func revisionToSee(m report.Moment) int64 {
	switch {
	case m.Change == report.Deleted || m.Terminating:
		return m.Revision - 1
	case m.Folded != nil:
		return m.Folded.LastRevision
	}
	return m.Revision
}

func momentDetail(m report.Moment, recoverCommand report.Command, width int) []line {
	facts := render.MomentAction(m).Text + " " + cmp.Or(render.When(m.NotBefore, m.NotAfter), "at a time that no write tells")
	if m.Writer != "" {
		facts += ", by " + m.Writer
	}
	if note := render.BypassNote(m.Author); note != "" {
		facts += "; " + note
	}
	lines := plain(facts).wrap(width, true)
	if !recoverCommand.IsZero() {
		lines = append(lines, toned(accent, recoverCommand.String()).wrap(width, false)...)
	}
	if casualties := render.Casualties(m); casualties != "" {
		return append(lines, plain("with "+casualties).wrap(width, true)...)
	}
	return append(lines, plain(render.MomentSubject(m)).wrap(width, true)...)
}

// travel reads the whole cluster at a revision, or with 0 at the one that the interface began with.
// It stays where it is if that fails.
func (m *model) travel(revision int64) {
	stores := m.stores
	if stores.present != nil {
		stores.Now, stores.present = *stores.present, nil
	}
	if present := stores.Now; revision != 0 {
		stores.present, stores.Now.Revision, stores.Now.Flags = &present, revision, present.Flags.At(revision)
	}
	m.progress.set(0, 0)
	start(m, &m.scanning, func(ctx context.Context) (*reading, error) { return newReading(ctx, stores) }, func(r *reading, err error) {
		if err != nil {
			m.notice = toned(render.Warn, oneLine(err))
			return
		}
		m.stores, m.reading, m.failure = stores, r, nil
		m.show(m.roots[0])
	})
}
