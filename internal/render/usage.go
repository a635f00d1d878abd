package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

// UsageJSON writes the document with a row a line, since there may be a million.
func UsageJSON(w io.Writer, doc report.Usage) error {
	rows := doc.Rows
	doc.Rows = nil
	return JSONWith(w, doc, "rows", slices.Values(rows))
}

// Usage writes the file against its quota, the largest rows, and what would give space back.
func (t *Text) Usage(doc report.Usage) {
	facts := SourceFacts(doc.Source)
	if doc.Resource != "" {
		facts = append(facts, doc.Resource)
	}
	if doc.Namespace != "" {
		facts = append(facts, "namespace "+doc.Namespace)
	}
	if doc.Selector != "" {
		facts = append(facts, "labels "+doc.Selector)
	}
	t.Hang(Span{}, 0, Strong.Of(strings.Join(facts, " · ")))
	t.Line()
	t.usageFile(doc)
	t.Line()
	t.usageRows(doc)
	t.usageRemedies(doc)
}

func percent(part, whole int64) string {
	if part > 0 && part*100 < whole {
		return "<1%"
	}
	return fmt.Sprintf("%d%%", part*100/max(whole, 1))
}

func (t *Text) usageFile(doc report.Usage) {
	share := func(label string, part, whole int64, remark Span) {
		t.Hang(Plain.Of(fmt.Sprintf("%-8s %8s %s ", label, Bytes(part), Bar(part, max(whole, 1), 20))), 39, remark)
	}
	if doc.QuotaBytes > 0 {
		remark := Plain.Of(fmt.Sprintf("%s of the %s quota", percent(doc.FileBytes, doc.QuotaBytes), Bytes(doc.QuotaBytes)))
		if doc.QuotaAssumed {
			remark.Text += " (assumed)"
		}
		if doc.FileBytes*5 >= doc.QuotaBytes*4 {
			remark.Tone = Bad
		}
		share("file", doc.FileBytes, doc.QuotaBytes, remark)
	} else if doc.FileBytes > 0 {
		t.Line(Plain.Of(fmt.Sprintf("%-8s %8s", "file", Bytes(doc.FileBytes))))
	}
	total := doc.Total
	whole := max(doc.FileBytes, total.LiveBytes+total.HistoryBytes+doc.FreeBytes)
	share("live", total.LiveBytes, whole, Plain.Of(fmt.Sprintf("%s managedFields, %s last-applied",
		percent(total.ManagedFieldsBytes, total.LiveBytes), percent(total.LastAppliedBytes, total.LiveBytes))))
	since := "ever"
	if doc.Source.CompactRevision > 0 {
		since = fmt.Sprintf("since revision %d", doc.Source.CompactRevision)
	}
	share("history", total.HistoryBytes, whole, Plain.Of(report.Count(total.Writes, "write")+" "+since))
	share("free", doc.FreeBytes, whole, Plain.Of("pages that new writes use first"))
	rest := "keys, indexes and unfilled pages"
	if doc.Resource != "" || doc.Namespace != "" || doc.Selector != "" {
		rest = "all else in the store"
	}
	share("rest", whole-total.LiveBytes-total.HistoryBytes-doc.FreeBytes, whole, Plain.Of(rest))
	if doc.NoSpace {
		t.Hang(Bad.Of("NOSPACE: "), 9, Plain.Of("etcd refuses writes until space is made and `etcdctl alarm disarm` is run"))
	}
}

// usageRows puts the name last, so that a long one need not be cut.
func (t *Text) usageRows(doc report.Usage) {
	if len(doc.Rows) == 0 {
		t.Line(Plain.Of("Nothing is stored there."))
		return
	}
	titles := []string{"", ">live", ">history", ">writes", ">objects", ">meta", doc.By}
	hidden := map[string][]string{"object": {">objects"}, "field": {">writes", ">meta"}}[doc.By]
	shown := slices.DeleteFunc(slices.Clone(titles), func(title string) bool { return slices.Contains(hidden, title) })
	widest := 0
	for _, row := range doc.Rows {
		widest = max(widest, ansi.StringWidth(row.Name))
	}
	barWidth := min(max(t.Width-widest-46, 6), 20)
	t.Table(shown, func(yield func([]Span) bool) {
		for _, row := range doc.Rows {
			if strings.HasPrefix(row.Name, "/") && doc.By == "field" {
				row.Name = fieldpath.Path(row.Name).String()
			}
			var cells []Span
			for i, cell := range []string{
				Bar(row.Weight(doc.Sort), max(doc.Rows[0].Weight(doc.Sort), 1), barWidth), Bytes(row.LiveBytes), Bytes(row.HistoryBytes),
				fmt.Sprint(row.Writes), fmt.Sprint(row.Objects), percent(row.ManagedFieldsBytes+row.LastAppliedBytes, row.LiveBytes), row.Name,
			} {
				if !slices.Contains(hidden, titles[i]) {
					cells = append(cells, Plain.Of(cell))
				}
			}
			if !yield(cells) {
				return
			}
		}
	})
	if doc.Omitted > 0 {
		t.Line(Faint.Of(fmt.Sprintf("and %s; --top 0 shows all", report.Count(doc.Omitted, "more row"))))
	}
	if doc.By != "field" {
		t.Line(Faint.Of("META is the share of managedFields and last-applied annotations."))
	}
	if doc.By == "manager" {
		t.Line(Faint.Of("Each value counts for its last writer, as managedFields name it."))
		t.Line(Faint.Of("\"A or B\" means that both wrote the object within one second."))
	}
}

func (t *Text) usageRemedies(doc report.Usage) {
	t.Heading(Strong, "WHAT GIVES SPACE BACK")
	remedy := func(name, format string, args ...any) {
		t.Hang(Plain.Of("  "+name), 19, Plain.Of(fmt.Sprintf(format, args...)))
	}
	shrink := "defragmentation"
	if doc.Source.Type == "kine" {
		shrink = "VACUUM"
	}
	remedy("compaction", "frees %s inside the file; what was deleted is then gone for good", Bytes(doc.CompactableBytes))
	remedy(shrink, "shrinks the file by about %s, or %s after a compaction", Bytes(doc.FreeBytes), Bytes(doc.FreeBytes+doc.CompactableBytes))
	if len(doc.Rows) > 0 && doc.By != "field" && doc.By != "manager" {
		remedy("deletion", "of %s would add %s to that", doc.Rows[0].Name, Bytes(doc.Rows[0].LiveBytes))
	}
}
