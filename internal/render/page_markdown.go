package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// PageMarkdown writes what HTML does, for a ticket or a pull request.
func PageMarkdown(w io.Writer, page report.Page) error {
	out, v := bufio.NewWriterSize(w, bufferSize), newPageView(page)
	fmt.Fprintf(out, "# %s: %s\n\n%s\n\n", strings.ToUpper(string(v.Result)), Markdown(v.Headline), Markdown(v.Summary))
	markdownFacts(out, v.Facts)
	for _, doubt := range v.Doubts {
		fmt.Fprintf(out, "- **Note:** %s\n", Markdown(doubt))
	}
	if len(v.CRDs) > 1 {
		markdownTable(out, "## At a glance", []string{"Verdict", "Resource", "At the storage version", "Checks not passed"}, v.CRDs, func(crd crdView) []any {
			return []any{verdictWord(crd.Result), crd.Name, barText(crd.Now()), strings.Join(crd.Unpassed, ", ")}
		})
	}
	for _, crd := range v.CRDs {
		markdownCRD(out, crd)
	}
	markdownTable(out, "## Other findings", []string{"Severity", "Rule", "Resource", "Finding", "Next"}, v.Others, func(f report.Finding) []any {
		return []any{string(f.Severity), f.Rule, f.Resource, f.Message, f.Hint}
	})
	fmt.Fprint(out, "\n## How the figures were obtained\n\n")
	for _, step := range v.Method {
		fmt.Fprintf(out, "- %s\n", Markdown(step))
	}
	markdownFacts(out, v.Provenance)
	return out.Flush()
}

func markdownCRD(out io.Writer, crd crdView) {
	fmt.Fprintf(out, "\n## %s: %s\n\n%s\n\n", Markdown(crd.Name), verdictWord(crd.Result), Markdown(crd.About))
	markdownChecklist(out, crd.Checklist)
	markdownTable(out, "### Stored versions", []string{"Store", "At the storage version", "Objects"}, crd.Bars, func(bar versionBar) []any {
		var parts []string
		for _, segment := range bar.Segments {
			parts = append(parts, segment.Text)
		}
		return []any{bar.Label, barText(bar), strings.Join(parts, "; ")}
	})
	markdownTable(out, "### Fields that are gone", []string{"Field", "Objects", "Verdict"}, crd.Losses, fieldCells)
	markdownTable(out, "### Fields that moved", []string{"Field", "Objects", "Verdict"}, crd.Moves, fieldCells)
	markdownTable(out, "### Read-time defaults", []string{"Seen by readers, not stored", "Objects"}, crd.Defaults, func(f report.Field) []any {
		return []any{FieldText(f), fmt.Sprint(f.Count)}
	})
	markdownTable(out, "### Findings", []string{"Severity", "Rule", "Finding", "Next"}, crd.Findings, func(f report.Finding) []any {
		return []any{string(f.Severity), f.Rule, f.Message, f.Hint}
	})
}

func fieldCells(f report.FieldDiff) []any {
	return []any{f.Way(), fmt.Sprint(f.Count), fmt.Sprintf("%s: %s", f.Effect, LossMeaning(f.Effect))}
}

func barText(bar versionBar) string {
	if bar.Objects == 0 {
		return "no objects"
	}
	return fmt.Sprintf("%s %d of %d", Bar(bar.Current, bar.Objects, 10), bar.Current, bar.Objects)
}

func markdownFacts(out io.Writer, facts []fact) {
	for _, f := range facts {
		fmt.Fprintf(out, "- %s: %s\n", f.Label, Markdown(f.Text))
	}
}

// markdownTable writes a row per item under a heading, or nothing if there are none. Every cell is escaped.
func markdownTable[T any](out io.Writer, heading string, titles []string, items []T, cells func(T) []any) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(out, "\n%s\n\n| %s |\n|%s\n", heading, strings.Join(titles, " | "), strings.Repeat("---|", len(titles)))
	for _, item := range items {
		for _, cell := range cells(item) {
			fmt.Fprintf(out, "| %s ", markdownCell(cell))
		}
		fmt.Fprintln(out, "|")
	}
}
