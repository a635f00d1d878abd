package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Access writes who may do one thing, a row for each binding of each subject.
func (t *Text) Access(doc report.Access) {
	t.Source(doc.Source)
	t.Heading(Strong, "Who can "+accessQuestion(doc.Question)+"?")
	var rows [][]Span
	for _, grant := range doc.Grants {
		where := cmp.Or(grant.Namespace, "everywhere")
		if grant.Names != nil {
			where += ", only " + report.Some(grant.Names, 3)
		}
		binding, role := "none is needed", ""
		if grant.Binding.Name != "" {
			binding, role = grant.Binding.Name, grant.Role.Kind+" "+grant.Role.Name
			if grant.Wildcard {
				role += " (by *)"
			}
		}
		rows = append(rows, []Span{Plain.Of(grant.Subject.Kind), Strong.Of(grant.Subject.Path()), Plain.Of(where), Plain.Of(role), Faint.Of(binding)})
	}
	t.Table([]string{"kind", "subject", "where", "role", "binding"}, slices.Values(rows))
	if doc.Note != "" {
		t.Line()
		t.Hang(Warn.Of("note: "), len("note: "), Plain.Of(doc.Note))
	}
	if !doc.Complete {
		t.Heading(Warn, "UNKNOWN: others may be allowed too")
	}
	for _, gap := range doc.Source.Coverage().AsShown().About() {
		t.Hang(Span{}, 2, Plain.Of(gap.Why))
	}
	for _, unread := range doc.Unread[:min(len(doc.Unread), report.MaxKeys)] {
		t.Hang(Span{}, 2, Plain.Of(unread.String()+": "+unread.Why))
	}
	if more := len(doc.Unread) - report.MaxKeys; more > 0 {
		t.Line(Plain.Of(fmt.Sprintf("  and %d more, which -o json names", more)))
	}
}

func accessQuestion(q report.AccessQuestion) string {
	what := q.Path + strings.TrimSuffix(q.Resource+"."+q.Group, ".")
	if q.Subresource != "" {
		what += "/" + q.Subresource
	}
	if q.Name != "" {
		what += " " + q.Name
	}
	if q.Namespace != "" {
		what += " in " + q.Namespace
	}
	return q.Verb + " " + what
}
