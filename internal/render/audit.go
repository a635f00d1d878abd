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
	keysShown   = 5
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

// Depth says how much of a report is shown.
type Depth int

// The depths.
const (
	InBrief  Depth = iota
	InDetail       // each finding has its rule, its hint and some keys
	InFull         // nothing is folded or cut
)

// Audit writes the report for people.
func (t *Text) Audit(doc report.Audit, depth Depth) {
	detail := depth > InBrief
	more := []string{report.Count(doc.Keys, "key")}
	if doc.Namespace != "" {
		more[0] += " in namespace " + doc.Namespace
	}
	if doc.Sealed > 0 {
		more = append(more, fmt.Sprintf("%d encrypted, not opened", doc.Sealed))
	}
	t.Source(doc.Source, more...)
	if doc.Kubernetes != nil {
		t.Hang(Span{}, 0, Faint.Of("Kubernetes "+doc.Kubernetes.String()))
	}
	t.OtherKeys(doc.OtherKeys, false)
	v := auditView{Text: t, doc: doc, detail: detail, full: depth == InFull, resources: map[string]report.Resource{}, column: 20}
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
	doc          report.Audit
	resources    map[string]report.Resource
	detail, full bool
	column       int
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
			if v.detail {
				v.HangText(Span{}, v.column, Note, report.Textf("%s: %s", finding.Rule, finding.Hint))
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
		if i == keysShown && !v.full {
			lines = append(lines, Faint.Of(fmt.Sprintf("and %d more", f.Count-i)))
			break
		}
		lines = append(lines, Faint.Of(key))
	}
	return lines
}

func (v auditView) fields(f report.Finding, r report.Resource) (lines []Span) {
	for i, field := range f.Fields {
		if i == fieldsShown && !v.detail && len(f.Fields) > i+1 {
			return append(lines, Faint.Of("and more fields"))
		}
		text := FieldText(field)
		if v.full {
			text = wholeField(field)
		}
		lines = append(lines, Plain.Of(fmt.Sprintf("%s on %d of %d", text, field.Count, r.Objects)))
	}
	return lines
}

// FieldText writes a field as people read it, with the start of its default if it has one.
func FieldText(field report.Field) string {
	field.Value = []byte(ansi.Truncate(Safe(string(field.Value)), 40, "…"))
	return wholeField(field)
}

func wholeField(field report.Field) string {
	if len(field.Value) == 0 {
		return field.Path.String()
	}
	return field.Path.String() + " = " + string(field.Value)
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

// auditScope keeps a quiet report from being read as a healthy cluster.
const auditScope = "This covers what etcd stores. It does not say that the cluster is healthy."

// summary counts the resources that need nothing, and says what that covers. In full, it names them.
func (v auditView) summary(findings []report.Finding) {
	found := map[string]bool{}
	for _, finding := range findings {
		found[finding.Resource] = true
	}
	var quiet, complete, migrated []string
	custom := 0
	for _, r := range v.doc.Resources {
		if r.Type == report.Custom {
			custom++
		}
		if r.Verify == report.Pass {
			complete = append(complete, r.Name)
		} else if r.Migration == report.Complete {
			migrated = append(migrated, r.Name)
		}
		if !found[r.Name] && r.Unknown == 0 && !v.doc.Source.Damaged() && len(v.doc.Source.Unlisted.About(r.Name)) == 0 {
			quiet = append(quiet, r.Name)
		}
	}
	v.Line()
	count := func(names []string, named bool, format string, args ...any) {
		if text := fmt.Sprintf(format, args...); len(names) > 0 && named {
			v.Hang(Span{}, 0, Plain.Of(text+": "+strings.Join(names, ", ")))
		} else if len(names) > 0 {
			v.Hang(Span{}, 0, Plain.Of(text))
		}
	}
	count(quiet, v.full, "no rule was raised for %d of %s", len(quiet), report.Count(len(v.doc.Resources), "resource"))
	count(complete, v.full, "migration complete for %d of %s (lost fields were not looked for)", len(complete), report.Count(custom, "CRD"))
	count(migrated, true, "objects migrated, but verify does not pass yet, for %s", report.Count(len(migrated), "CRD"))
	for _, sentence := range v.doc.Source.Unlisted.Sentences() {
		v.Hang(Span{}, 0, Warn.Of("not read: "+sentence))
	}
	scope := auditScope
	if v.doc.Source.IsObjects() {
		scope = "This covers the objects alone. It does not say how they are stored, or that the cluster is healthy."
	}
	v.Hang(Span{}, 0, Faint.Of(scope))
}
