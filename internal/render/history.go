package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// History writes each revision of an object, oldest first, with its changes under it.
func (t *Text) History(doc report.History) { t.history(doc, false) }

// HistoryInFull cuts no value, and shows the fields that every write changes too.
func (t *Text) HistoryInFull(doc report.History) { t.history(doc, true) }

func (t *Text) history(doc report.History, full bool) {
	t.Hang(Span{}, 0, Strong.Of(strings.Join(append(SourceFacts(doc.Source), HistoryStart(doc.Source)), " · ")))
	t.Line(Strong.Of(doc.Key))
	t.Line()
	last := doc.Revisions[len(doc.Revisions)-1]
	column := len(fmt.Sprint(last.Revision)) + 2
	previous := report.Revision{}
	for _, r := range doc.Revisions {
		r = r.Whole()
		headline := revisionHeadline(r, previous)
		t.Hang(Strong.Of(fmt.Sprint(r.Revision)), column, headline)
		if note := SalvageNote(r.Salvage); note != "" {
			t.Hang(Span{}, column, Warn.Of(note))
		}
		if note := BypassNote(r.Author); note != "" {
			t.Hang(Span{}, column, Bad.Of(note))
		}
		for _, f := range r.Fields {
			if full {
				t.fieldChange(column, f, "")
			} else if !slices.Contains(bookkeeping, f.Path) || len(r.Fields) == 1 && f.Path != "/apiVersion" {
				t.fieldChange(column, f.Short(), "")
			}
		}
		if r.Unread != "" {
			t.Hang(Span{}, column, Warn.Of("not compared: "+r.Unread))
		}
		previous = r
	}
	t.auditLog(doc.AuditLog)
	t.steps(doc.Steps)
	if !doc.Recover.IsZero() {
		t.Line()
		t.Line(Plain.Of("To recover its last value:"))
		t.Line(Plain.Of("  " + doc.Recover.String()))
	}
}

func revisionHeadline(r, previous report.Revision) Span {
	tone, what := Plain, string(r.Change)
	switch r.Change {
	case report.Removed:
		tone, what = Bad, strings.TrimSpace("DELETED "+When(r.NotBefore, r.NotAfter))
	case report.Recreated:
		tone, what = Warn, "CREATED AGAIN"
	case report.Added:
		tone, what = Good, "created"
	case "":
		what = "the oldest value left"
	}
	var writers []string
	for _, w := range r.Writers {
		how := slices.DeleteFunc([]string{w.Operation, w.Subresource, w.Time}, func(s string) bool { return s == "" })
		writers = append(writers, fmt.Sprintf("%s (%s)", cmp.Or(w.Manager, "a client with no name"), strings.Join(how, ", ")))
	}
	if by := By(r.Author, strings.Join(writers, " and ")); by != "" {
		what += " by " + by
	}
	if form := storedForm(r); form != storedForm(previous) && form != "" {
		what += " · " + form
	}
	return tone.Of(what)
}

func storedForm(r report.Revision) string {
	form := r.APIVersion
	if form != "" {
		form += " in " + r.Encoding
	}
	if e := r.Encryption; e != nil {
		form += fmt.Sprintf(" under %s %s %s", e.Provider, e.Key, e.KeyID)
	}
	return strings.TrimSpace(form)
}
