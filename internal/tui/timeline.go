package tui

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/etcdscope/etcdscope/internal/analysis/timeline"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

func newTimeline() screen { return newTimelineOf("timeline", timeline.Options{}) }

// newTimelineOf lists the changes, newest first. Seen from the past it still has them all, so that
// one can go forward again.
func newTimelineOf(title string, options timeline.Options) screen {
	return newList(title, func(ctx context.Context, r *reading) (*table, error) {
		target := r.cluster.Target
		if r.stores.present != nil {
			target = *r.stores.present
		}
		doc, err := cluster.Read(ctx, target, func(c *cluster.Cluster) (report.Timeline, error) { return timeline.Run(ctx, c, options) })
		if err != nil {
			return nil, err
		}
		slices.Reverse(doc.Changes)
		t := timelineTable(doc)
		if !options.All {
			t.actions = append(t.actions, action{hint: hint{"a", "unfold all"}, whole: true, open: func(int) screen { return newTimelineOf("all", timeline.Options{All: true}) }})
		}
		return t, nil
	})
}

func timelineTable(doc report.Timeline) *table {
	rows := doc.Changes
	what := func(i int) line {
		l := plain(render.MomentSubject(rows[i]))
		if note := render.MomentNote(rows[i]); note != "" {
			l = append(l, render.Faint.Of(" ("+note+")"))
		}
		return l
	}
	return &table{
		above: []line{dotted(render.Plain.Of("Newest first, in UTC"), render.Plain.Of(render.HistoryStart(doc.Source)))},
		size:  len(rows), empty: "no change is left in the store's history",
		columns: []column{
			revisionColumn("revision", func(i int) int64 { return rows[i].Revision }),
			{title: "time", rank: func(i int) int64 { return rows[i].Revision }, cell: func(i int) line { return plain(render.MomentTime(rows[i])) }},
			{title: "change", cell: func(i int) line { return line{render.MomentAction(rows[i])} }},
			{title: "what", least: 36, cell: what},
			{title: "by", least: 12, spare: true, cell: func(i int) line { return plain(rows[i].Writer) }},
		},
		quiet:  func(i int) bool { return rows[i].Folded != nil && rows[i].Folded.Fold == report.FoldRoutine },
		id:     func(i int) []byte { return fmt.Append(nil, rows[i].Revision, rows[i].Key) },
		detail: func(i, width int) []line { return momentDetail(rows[i], width) },
		actions: []action{
			{hint: hint{"enter", "the cluster then"}, do: func(m *model, i int) { m.travel(revisionToSee(rows[i])) }},
			{hint: hint{"p", "the present"}, whole: true, do: func(m *model, _ int) { m.travel(0) }},
		},
	}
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

func momentDetail(m report.Moment, width int) []line {
	when := "At a time that no write tells"
	if !m.NotBefore.IsZero() {
		when = "Not before " + m.NotBefore.Format(time.DateTime)
	}
	if m.Writer != "" {
		when += ", by " + m.Writer
	}
	if casualties := render.Casualties(m); casualties != "" {
		when += ", with " + casualties
	}
	side := "after"
	if revisionToSee(m) < m.Revision {
		side = "before"
	}
	return append(plain(when+".").wrap(width, true),
		toned(accent, fmt.Sprintf("Enter opens the whole cluster just %s it, at revision %d.", side, revisionToSee(m))).wrap(width, true)...)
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
