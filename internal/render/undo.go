package render

import (
	"fmt"
	"math"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Undo says what a plan takes back and what it leaves, with a few names for each.
func (t *Text) Undo(doc report.Undo) { t.undo(doc, 5) }

// UndoInFull is Undo with every name.
func (t *Text) UndoInFull(doc report.Undo) { t.undo(doc, math.MaxInt) }

func (t *Text) undo(doc report.Undo, most int) {
	t.Source(doc.Source)
	t.Hang(Faint.Of("good state: "), len("good state: "), Plain.Of(strings.Join(SourceFacts(doc.Before), " · ")))
	for _, note := range doc.Notes {
		t.Hang(Warn.Of("note: "), len("note: "), Plain.Of(note))
	}
	var changed, left grouped
	for _, o := range doc.Changed {
		changed.add(report.Some(o.Fields, most), o.String())
	}
	t.Heading(Good, "SET BACK  "+report.Count(len(doc.Changed), "object"))
	for _, fields := range changed.order {
		t.Hang(Span{}, 2, Plain.Of(report.Some(changed.names[fields], most)))
		t.Hang(Span{}, 4, Faint.Of(fields))
	}
	for _, change := range doc.Left {
		left.add(change.Why, strings.TrimSpace(change.String()+" "+change.Field))
	}
	if len(doc.Left) > 0 {
		t.Heading(Warn, "LEFT AS IT IS")
	}
	for _, why := range left.order {
		t.Hang(Warn.Of("  !"), 4, Plain.Of(report.Some(left.names[why], most)+": "+why))
	}
	t.objectNames("CREATED SINCE  %s, deleted only if you ask", doc.Created, most)
	t.objectNames("DELETED SINCE  %s, which this plan does not bring back", doc.Deleted, most)
	t.Heading(Strong, fmt.Sprintf("saved %s · nothing in the cluster was changed", doc.Path))
	if doc.Result != report.Pass {
		t.Line(Bad.Of("INCOMPLETE: changes may be missing from this plan"))
	}
	t.steps(doc.Steps)
}

func (t *Text) objectNames(heading string, objects []report.ObjectName, most int) {
	var names []string
	for _, o := range objects {
		names = append(names, o.String())
	}
	if names != nil {
		t.Heading(Warn, fmt.Sprintf(heading, report.Count(len(names), "object")))
		t.Hang(Span{}, 2, Plain.Of(report.Some(names, most)))
	}
}
