package render

import (
	"fmt"

	"github.com/etcdscope/etcdscope/internal/report"
)

// MigrationPlan says what a migration's script does to each CRD, and what it leaves.
func (t *Text) MigrationPlan(doc report.MigrationPlan) {
	const column = 11
	t.Source(doc.Source)
	for _, r := range doc.Resources {
		counts := fmt.Sprintf("%s: %d of %s to move to %s", r.Name, r.Stale, report.Count(r.Objects, "object"), r.Target)
		switch {
		case r.LeftOut:
			t.Heading(Bad, "LEFT OUT  "+r.Name)
		case len(r.Does) == 0:
			t.Heading(Good, "NO WRITE  "+r.Name)
		default:
			t.Heading(Strong, "PLANNED  "+counts)
		}
		for _, text := range r.Does {
			t.Hang(Plain.Of("  will"), column, Plain.Of(text))
		}
		for _, text := range r.Allowed {
			t.Hang(Bad.Of("  allowed"), column, Plain.Of(text))
		}
		for _, text := range r.Yours {
			t.Hang(Warn.Of("  yours"), column, Plain.Of(text))
		}
		t.steps(r.Next)
	}
	if doc.Path == "" {
		t.Heading(Bad, "NO PLAN: none is safe · nothing was saved or changed")
		return
	}
	t.Heading(Strong, fmt.Sprintf("saved %s · nothing in the cluster was changed", doc.Path))
	for _, note := range doc.Notes {
		t.Hang(Warn.Of("note: "), len("note: "), Plain.Of(note))
	}
	t.steps(doc.Steps)
}
