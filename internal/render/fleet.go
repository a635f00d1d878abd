package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// fleetView writes a fleet. Unless it is whole, long lists are cut.
type fleetView struct {
	*Text
	whole bool
}

// Fleet writes the answers that were asked for, then clusters, migrations and findings, each worst first.
func (t *Text) Fleet(doc report.Fleet, whole bool) {
	v := fleetView{t, whole}
	t.Hang(Span{}, 0, Strong.Of(fleetSummary(doc)))
	if len(doc.Skipped) > 0 {
		t.Hang(Faint.Of("skipped: "), len("skipped: "), Faint.Of(v.some(doc.Skipped)))
	}
	for _, question := range doc.Questions {
		v.question(question)
	}
	v.doubts(doc)
	v.clusters(doc)
	v.migrations(doc)
	v.findings(doc)
}

func fleetSummary(doc report.Fleet) string {
	parts := []string{report.Count(len(doc.Clusters), "cluster")}
	add := func(text string, applies func(report.FleetCluster) bool) {
		if count := len(where(doc.Clusters, applies)); count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", text))
		}
	}
	add("could not be read", func(c report.FleetCluster) bool { return c.Error != "" })
	add("read in part", func(c report.FleetCluster) bool { return c.Partial != "" })
	add("with no checksum, which etcdutl refuses", func(c report.FleetCluster) bool {
		return c.Source.Type == "snapshot" && c.Source.Integrity == "unchecked"
	})
	add("with errors", func(c report.FleetCluster) bool { return c.Count(report.Error) > 0 })
	add("with warnings", func(c report.FleetCluster) bool { return c.Count(report.Warning) > 0 })
	return strings.Join(parts, " · ")
}

func (v fleetView) some(names []string) string {
	if v.whole {
		return strings.Join(names, ", ")
	}
	return report.Some(names, 5)
}

// first returns as many rows as are shown, and a function that counts the others afterwards.
func first[T any](v fleetView, rows []T) (shown []T, rest func()) {
	const most = 20
	if v.whole || len(rows) <= most {
		return rows, func() {}
	}
	return rows[:most], func() { v.Line(Faint.Of(fmt.Sprintf("  and %d more; -o wide lists all", len(rows)-most))) }
}

func questionTitle(question report.FleetQuestion) string {
	count := func(result report.Result) int {
		return len(where(question.Answers, func(a report.FleetAnswer) bool { return a.Result == result }))
	}
	title := fmt.Sprintf("Kubernetes %s: %d ready, %d not ready", question.Kubernetes, count(report.Pass), count(report.Fail))
	if question.Retire != "" {
		title = fmt.Sprintf("%s: needed on %d, not needed on %d", question.Retire, count(report.Fail), count(report.Pass))
	}
	if unknown := count(report.Unknown); unknown > 0 {
		title += fmt.Sprintf(", %d unknown", unknown)
	}
	return title
}

func unpassed(question report.FleetQuestion) []report.FleetAnswer {
	return where(question.Answers, func(a report.FleetAnswer) bool { return a.Result != report.Pass })
}

func (v fleetView) question(question report.FleetQuestion) {
	v.Heading(ResultTone(question.Result), questionTitle(question))
	answers, rest := first(v, unpassed(question))
	for _, answer := range answers {
		v.Hang(ResultTone(answer.Result).Of("  "+string(answer.Result)), 11, Plain.Of(answer.Cluster+": "+answer.Reason))
	}
	rest()
}

func doubtful(doc report.Fleet) []*report.FleetCluster {
	return where(doc.WorstFirst, func(c *report.FleetCluster) bool { return c.Error != "" || c.Partial != "" })
}

func (v fleetView) doubts(doc report.Fleet) {
	clusters, rest := first(v, doubtful(doc))
	if len(clusters) > 0 {
		v.Heading(Warn, string(report.CannotTell))
	}
	for _, c := range clusters {
		v.Hang(Span{}, 2, Plain.Of(c.Name+": "+cmp.Or(c.Error, c.Partial)))
		if c.Hint != "" {
			v.Hang(Span{}, 4, Faint.Of("hint: "+c.Hint))
		}
	}
	rest()
}

// releaseOf is a cluster's release of Kubernetes, without how it was told.
func releaseOf(c *report.FleetCluster) string {
	if c.Kubernetes == nil {
		return "?"
	}
	return strings.Join(slices.Compact([]string{c.Kubernetes.From, c.Kubernetes.To}), "–")
}

func (v fleetView) clusters(doc report.Fleet) {
	clusters, rest := first(v, where(doc.WorstFirst, func(c *report.FleetCluster) bool { return c.Error == "" }))
	if len(clusters) == 0 {
		return
	}
	v.Line()
	v.Table([]string{"cluster", "release", ">revision", ">errors", ">warnings", ">notes"}, func(yield func([]Span) bool) {
		for _, c := range clusters {
			row := []Span{Plain.Of(c.Name), Plain.Of(releaseOf(c)), Plain.Of(fmt.Sprint(c.Source.Revision))}
			for _, severity := range []report.Severity{report.Error, report.Warning, report.Info} {
				cell := Faint.Of("0")
				if count := c.Count(severity); count > 0 {
					cell = SeverityTone(severity).Of(fmt.Sprint(count))
				}
				row = append(row, cell)
			}
			if !yield(row) {
				return
			}
		}
	})
	rest()
}

func (v fleetView) migrations(doc report.Fleet) {
	resources, rest := first(v, doc.Resources)
	if len(resources) > 0 {
		v.Heading(Strong, "MIGRATIONS THAT ARE NOT COMPLETE EVERYWHERE")
	}
	for _, resource := range resources {
		v.Line(Strong.Of("  " + resource.Name))
		for _, state := range resource.States {
			v.Hang(ResultTone(state.Result).Of("    "+state.State), 16, Plain.Of(v.some(state.Clusters)))
		}
	}
	rest()
}

func (v fleetView) findings(doc report.Fleet) {
	findings, rest := first(v, doc.Findings)
	if len(findings) > 0 {
		v.Heading(Strong, "FINDINGS")
	}
	for _, f := range findings {
		what := strings.TrimSpace(f.Rule + " " + f.Resource)
		v.Hang(SeverityTone(f.Severity).Of("  "+string(f.Severity)), 11, Plain.Of(what+" on "+v.some(f.Clusters)))
		if v.whole {
			v.Hang(Span{}, 11, Faint.Of(f.Clusters[0]+": "+f.Message))
		}
	}
	rest()
}
