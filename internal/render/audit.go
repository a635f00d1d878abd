package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/report"
)

const (
	widestLabel = 32
	fieldsShown = 3
)

func sectionTone(section report.Section) Tone {
	switch section {
	case report.BrokenNow, report.RewriteLosesData:
		return Bad
	case report.WorthALook, report.SeenNotStored:
		return Note
	}
	return Warn
}

// Audit writes the report for people. In detail, each finding has its rule, keys and hint.
func (t *Text) Audit(doc report.Audit, detail bool) {
	more := []string{report.Count(doc.Keys, "key")}
	if doc.Namespace != "" {
		more[0] += " in namespace " + doc.Namespace
	}
	if doc.Sealed > 0 {
		more = append(more, fmt.Sprintf("%d encrypted, not opened", doc.Sealed))
	}
	t.Source(doc.Source, more...)
	v := auditView{Text: t, doc: doc, detail: detail, resources: map[string]report.Resource{}, column: 20}
	for _, resource := range doc.Resources {
		v.resources[resource.Name] = resource
	}
	findings := slices.Concat(doc.Findings, doc.States)
	for _, finding := range findings {
		if width := ansi.StringWidth(finding.Resource) + 4; width <= widestLabel {
			v.column = max(v.column, width)
		}
	}
	for _, section := range report.Sections {
		own := where(findings, func(f report.Finding) bool { return f.Section == section })
		if len(own) == 0 {
			continue
		}
		if t.Heading(sectionTone(section), string(section)); section == report.WorthALook && !detail {
			v.byRule(own)
		} else {
			v.byResource(own)
		}
	}
	v.summary(findings)
	if !doc.Next.IsZero() && !detail {
		t.Line(Strong.Of("next: "), Plain.Of(doc.Next.String()))
	}
}

type auditView struct {
	*Text
	doc       report.Audit
	resources map[string]report.Resource
	detail    bool
	column    int
}

// byResource keeps each resource's findings together, in the order of its first.
func (v auditView) byResource(findings []report.Finding) {
	own := map[string][]report.Finding{}
	for _, finding := range findings {
		own[finding.Resource] = append(own[finding.Resource], finding)
	}
	for _, first := range findings {
		label := labelOf(first.Resource)
		for _, finding := range own[first.Resource] {
			for _, line := range v.lines(finding) {
				v.Hang(label, v.column, line)
				label = Span{}
			}
		}
		delete(own, first.Resource)
	}
}

func labelOf(resource string) Span {
	if resource == "" {
		resource = "the store"
	}
	return Plain.Of("  " + resource + "  ")
}

func (v auditView) lines(f report.Finding) (lines []Span) {
	r := v.resources[f.Resource]
	if f.Brief == report.BriefProgress {
		done := r.Version(r.StorageVersion).Objects
		lines = append(lines, Plain.Of(fmt.Sprintf("%s  %d of %d at %s", Bar(done, r.Objects, 20), done, r.Objects, r.StorageVersion)))
	}
	if v.detail || f.Brief == report.BriefMessage {
		lines = append(lines, Plain.Of(f.Message))
	}
	if v.detail || len(lines) == 0 {
		lines = append(lines, v.fields(f, r)...)
	}
	if !v.detail {
		return lines
	}
	for i, key := range f.Keys {
		if i == 5 {
			lines = append(lines, Faint.Of(fmt.Sprintf("and %d more", f.Count-i)))
			break
		}
		lines = append(lines, Faint.Of(key))
	}
	return append(lines, Note.Of(f.Rule+": "+f.Hint.String()))
}

func (v auditView) fields(f report.Finding, r report.Resource) (lines []Span) {
	for i, field := range f.Fields {
		if i == fieldsShown && !v.detail && len(f.Fields) > i+1 {
			return append(lines, Faint.Of("and more fields"))
		}
		lines = append(lines, Plain.Of(fmt.Sprintf("%s on %d of %d", FieldText(field), field.Count, r.Objects)))
	}
	return lines
}

// FieldText writes a field as people read it, with its default if it has one.
func FieldText(field report.Field) string {
	if len(field.Value) == 0 {
		return field.Path.String()
	}
	return field.Path.String() + " = " + ansi.Truncate(Safe(string(field.Value)), 40, "…")
}

// byRule gives a line to each rule, however many resources it names.
func (v auditView) byRule(findings []report.Finding) {
	var rules []string
	for _, finding := range findings {
		if !slices.Contains(rules, finding.Rule) {
			rules = append(rules, finding.Rule)
		}
	}
	for _, rule := range rules {
		var places []string
		for _, finding := range findings {
			switch {
			case finding.Rule != rule:
			case finding.Resource == "":
				places = append(places, finding.Message)
			default:
				places = append(places, fmt.Sprintf("%s (%d)", finding.Resource, finding.Count))
			}
		}
		v.Hang(labelOf(rule), v.column, Plain.Of(report.Some(places, 2)))
	}
}

// summary folds the resources that need nothing into one line.
func (v auditView) summary(findings []report.Finding) {
	quiet, custom, complete := 0, 0, 0
	for _, r := range v.doc.Resources {
		if r.Type == report.Custom {
			custom++
		}
		if r.Migration == report.Complete {
			complete++
		}
		if !slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Resource == r.Name }) {
			quiet++
		}
	}
	var summary []string
	if quiet > 0 && !v.doc.Source.Damaged() {
		summary = append(summary, fmt.Sprintf("no finding for %d of %s", quiet, report.Count(len(v.doc.Resources), "resource")))
	}
	if complete > 0 {
		summary = append(summary, fmt.Sprintf("migration complete for %d of %s", complete, report.Count(custom, "CRD")))
	}
	if len(summary) > 0 || !v.detail {
		v.Line()
	}
	if len(summary) > 0 {
		v.Hang(Span{}, 0, Plain.Of(strings.Join(summary, "; ")))
	}
}
