package tui

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// summary is a resource with its findings, worst first, and what else explains its migration state.
type summary struct {
	*audit.Census
	findings, states []report.Finding
}

func byResource(findings []report.Finding) map[string][]report.Finding {
	own := map[string][]report.Finding{}
	for _, finding := range findings {
		own[finding.Resource] = append(own[finding.Resource], finding)
	}
	return own
}

func newOverview() screen { return newList("resources", overview) }

func overview(_ context.Context, r *reading) (*table, error) {
	findings, states := byResource(r.audit.Findings), byResource(r.audit.States)
	var rows []summary
	for _, census := range r.audit.Resources {
		rows = append(rows, summary{census, findings[census.Name], states[census.Name]})
	}
	slices.SortStableFunc(rows, worstFirst)
	storedAs := func(i, width int) line {
		const words, shortestBar, longestBar = 18, 5, 14
		return append(versionBar(rows[i].Resource, min(max(width-words, shortestBar), longestBar)), render.Plain.Of(" "+render.StoredAs(rows[i].Resource)))
	}
	columns := []column{
		{title: "resource", least: 25, cell: func(i int) line { return plain(rows[i].Name) }},
		{title: "state", rank: func(i int) int64 { return int64(i) }, cell: func(i int) line { return line{rows[i].state()} }},
		{title: "stored as", least: 21, sized: storedAs, cell: func(i int) line { return storedAs(i, math.MaxInt) }},
		countColumn("count", func(i int) int64 { return int64(rows[i].Objects) }),
		bytesColumn("size", func(i int) int64 { return rows[i].Bytes }),
		{title: "findings", least: 28, spare: true, cell: func(i int) line { return ruleNames(rows[i].findings) }},
	}
	return &table{
		above:   slices.Concat([]line{totals(r.audit)}, sourceNotes(r.audit.Source), messages(findings[""])),
		columns: columns, size: len(rows),
		quiet:  func(i int) bool { return rows[i].quiet() },
		id:     func(i int) []byte { return []byte(rows[i].Name) },
		detail: func(i, width int) []line { return rows[i].detail(width) },
		actions: []action{
			{hint: hint{"enter", "objects"}, open: func(i int) screen { return newResource(rows[i].Name) }},
			{hint: hint{"v", "migration"}, open: func(i int) screen { return migrationOf(rows[i].Of) }},
			{hint: hint{"y", "CRD"}, open: func(i int) screen { return definitionOf(r, rows[i].Of) }},
			{hint: hint{"c", "copy key"}, copy: func(i int) string { return rows[i].Of.Folder }},
		},
	}, nil
}

func worstFirst(a, b summary) int {
	return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(a.stateRank(), b.stateRank()))
}

// weight is the rank of the worst finding or state.
func (s summary) weight() (rank int) {
	for _, finding := range slices.Concat(s.findings, s.states) {
		rank = max(rank, finding.Severity.Rank())
	}
	return rank
}

func (s summary) stateRank() int {
	if s.Migration == "" {
		return len(report.MigrationStates)
	}
	return slices.Index(report.MigrationStates, s.Migration)
}

func (s summary) quiet() bool { return s.weight() == 0 }

// state is that of an unfinished migration, or else the severity of the worst finding.
func (s summary) state() render.Span {
	switch {
	case s.Migration != "" && (s.Migration != report.Complete || s.quiet()):
		return render.State(s.Resource)
	case s.quiet():
		return render.Plain.Of("-")
	}
	return severity(s.findings[0].Severity)
}

func (s summary) detail(width int) (lines []line) {
	for _, state := range s.states {
		lines = append(lines, hang(toned(render.SeverityTone(state.Severity), state.Rule+" "), plain(state.Message), width)...)
	}
	for _, finding := range s.findings {
		lines = append(lines, hang(line{severity(finding.Severity)}.fit(8), plain(finding.Message), width)...)
	}
	if lines == nil {
		return []line{toned(render.Faint, "no rule was raised for "+s.Name)}
	}
	return lines
}

func severity(s report.Severity) render.Span { return render.SeverityTone(s).Of(string(s)) }

func ruleNames(findings []report.Finding) (l line) {
	for i, finding := range findings {
		if i == 3 {
			return append(l, render.Faint.Of(fmt.Sprintf("+%d", len(findings)-i)))
		}
		l = append(l, ruleTone(finding.Severity).Of(finding.Rule+" "))
	}
	return l
}

// ruleTone is quieter than the tone of the severity itself.
func ruleTone(s report.Severity) render.Tone {
	return map[report.Severity]render.Tone{report.Error: removed, report.Warning: caution, report.Info: accent}[s]
}

func totals(result *audit.Result) line {
	facts := []render.Span{
		render.Plain.Of(humanize.Comma(int64(result.Objects.Len())) + " keys"),
		render.Plain.Of(report.Count(len(result.Resources), "resource")),
	}
	counts, sealed := map[report.Severity]int{}, result.Select(func(p *audit.Profile) bool { return p.Sealed != "" }).Count
	for _, finding := range result.Findings {
		counts[finding.Severity]++
	}
	for _, s := range []report.Severity{report.Error, report.Warning} {
		if counts[s] > 0 {
			facts = append(facts, render.SeverityTone(s).Of(report.Count(counts[s], string(s))))
		}
	}
	if sealed > 0 {
		facts = append(facts, literal.Of(fmt.Sprintf("%d sealed", sealed)))
	}
	return dotted(facts...)
}

func sourceNotes(source report.Source) (lines []line) {
	for _, caveat := range source.Caveats {
		lines = append(lines, line{render.Warn.Of("note: "), render.Plain.Of(caveat)})
	}
	return append(lines, unlistedNotes(source.Unlisted)...)
}

func unlistedNotes(unlisted report.Coverage) (lines []line) {
	for _, sentence := range unlisted.Sentences() {
		lines = append(lines, line{render.Warn.Of("not read: "), render.Plain.Of(sentence)})
	}
	return lines
}

func messages(findings []report.Finding) (lines []line) {
	for _, finding := range findings {
		lines = append(lines, line{severity(finding.Severity), render.Plain.Of(": " + finding.Message)})
	}
	return lines
}
