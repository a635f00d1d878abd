package render

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/report"
)

type section struct {
	title string
	tone  Tone
	rules []string
}

// sections order the findings by what to do first. Any other rule is folded under the last but one.
var sections = []section{
	{"BROKEN NOW", Bad, []string{"source-damaged", "removed-version", "undecodable", "removed-field-manager", "unserved-owner", "helm-release", brokenElsewhere}},
	{"DO NOT MIGRATE YET: A REWRITE LOSES DATA", Bad, []string{"lost-on-rewrite"}},
	{"DO NOT REMOVE THE OLD VERSION", Warn, []string{"unlisted-version", "stale-version", "migration-failed", "migration-contradicted", "migration-running", incompleteElsewhere}},
	{"CANNOT TELL", Warn, []string{unknownState}},
	{"MIGRATED, NOT TRIMMED", Warn, []string{"untrimmed-versions"}},
	{"STORED, NOT SEEN BY READERS", Warn, []string{"pruned-on-read"}},
	{"WORTH A LOOK", Note, nil},
	{"SEEN BY READERS, NOT STORED", Note, []string{"read-time-default"}},
}

const (
	// unknownState stands for the migration state "unknown", which is no rule but must be seen.
	unknownState = "unknown"
	// These stand for a state whose cause lies outside the namespace that was asked for.
	brokenElsewhere, incompleteElsewhere = "broken", "incomplete"
	widestLabel                          = 32
	fieldsShown                          = 3
)

// Audit writes the report for people. In detail, each finding has its rule, keys and hint.
// sourceFlags make the command that it suggests read the same store.
func (t *Text) Audit(doc report.Audit, detail bool, sourceFlags []string) {
	more := []string{report.Count(doc.Keys, "key")}
	if doc.Namespace != "" {
		more[0] += " in namespace " + doc.Namespace
	}
	if sealed := total(doc.Findings, "sealed"); sealed > 0 {
		more = append(more, fmt.Sprintf("%d encrypted, not opened", sealed))
	}
	t.Source(doc.Source, more...)
	v := auditView{Text: t, doc: doc, detail: detail, resources: map[string]report.Resource{}, column: 20}
	for _, resource := range doc.Resources {
		v.resources[resource.Name] = resource
	}
	findings := slices.Concat(doc.Findings, unexplainedStates(doc))
	for _, finding := range findings {
		if width := ansi.StringWidth(finding.Resource) + 4; width <= widestLabel {
			v.column = max(v.column, width)
		}
	}
	var next []report.Finding
	for _, s := range sections {
		own := slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool { return !s.holds(f.Rule) })
		if len(own) > 0 {
			t.Heading(s.tone, s.title)
			next = append(next, v.section(s, own))
		}
	}
	v.healthy(findings)
	if len(next) > 0 && !detail {
		t.Line(Strong.Of("next: "), Plain.Of(shellescape.QuoteCommand(append(v.nextCommand(next[0]), sourceFlags...))))
	}
}

// nextCommand is verify where a migration is at stake, and otherwise the finding in detail.
func (v auditView) nextCommand(worst report.Finding) []string {
	switch state := v.resources[worst.Resource].Migration; {
	case worst.Resource == "" || strings.HasPrefix(worst.Resource, "-"):
		return []string{"etcdscope", "audit", "-o", "wide"}
	case state != "" && (state != report.Complete || worst.Rule == "removed-field-manager"):
		return []string{"etcdscope", "verify", worst.Resource}
	}
	return []string{"etcdscope", "audit", worst.Resource}
}

func (s section) holds(rule string) bool {
	if s.rules == nil {
		return !slices.ContainsFunc(sections, func(other section) bool { return slices.Contains(other.rules, rule) })
	}
	return slices.Contains(s.rules, rule)
}

func total(findings []report.Finding, rule string) (count int) {
	for _, finding := range findings {
		if finding.Rule == rule {
			count += finding.Count
		}
	}
	return count
}

// unexplainedStates words the migration states that no finding accounts for.
func unexplainedStates(doc report.Audit) (findings []report.Finding) {
	for _, r := range doc.Resources {
		state := report.Finding{Rule: string(r.Migration), Resource: r.Name, Hint: "keep every version in the CRD until `etcdscope verify` passes"}
		cause := map[report.Migration]string{report.Broken: "removed-version", report.Incomplete: "stale-version"}[r.Migration]
		switch {
		case r.Migration == report.MigrationUnknown:
			state.Message = WhyUnknown(r, doc.Source)
		case cause != "" && !slices.ContainsFunc(doc.Findings, func(f report.Finding) bool { return f.Resource == r.Name && f.Rule == cause }):
			state.Message = fmt.Sprintf("it is %s, by objects outside this namespace", r.Migration)
		default:
			continue
		}
		findings = append(findings, state)
	}
	return findings
}

// WhyUnknown says why a resource's migration state is unknown.
func WhyUnknown(r report.Resource, source report.Source) string {
	switch {
	case r.CRDError != "":
		return "its CRD cannot be read: " + r.CRDError
	case r.Unknown > 0:
		return fmt.Sprintf("%d of %s could not be read", r.Unknown, report.Count(r.Objects, "object"))
	case source.Damaged():
		return "objects may have been lost to the damage"
	}
	return "not all of its objects could be read"
}

type auditView struct {
	*Text
	doc       report.Audit
	resources map[string]report.Resource
	detail    bool
	column    int
}

// section writes findings by resource, and returns the first.
func (v auditView) section(s section, findings []report.Finding) report.Finding {
	if s.rules == nil && !v.detail {
		v.byRule(findings)
		return findings[0]
	}
	slices.SortStableFunc(findings, func(a, b report.Finding) int { return slices.Index(s.rules, a.Rule) - slices.Index(s.rules, b.Rule) })
	var done []string
	for _, first := range findings {
		if slices.Contains(done, first.Resource) {
			continue
		}
		done = append(done, first.Resource)
		label := labelOf(first.Resource)
		for _, finding := range findings {
			if finding.Resource == first.Resource {
				for _, line := range v.lines(finding) {
					v.Hang(label, v.column, line)
					label = Span{}
				}
			}
		}
	}
	return findings[0]
}

func labelOf(resource string) Span {
	if resource == "" {
		resource = "the store"
	}
	return Plain.Of("  " + resource + "  ")
}

func (v auditView) lines(f report.Finding) (lines []Span) {
	r := v.resources[f.Resource]
	if f.Rule == "stale-version" {
		done := r.Version(r.StorageVersion).Objects
		lines = append(lines, Plain.Of(fmt.Sprintf("%s  %d of %d at %s", Bar(done, r.Objects, 20), done, r.Objects, r.StorageVersion)))
	}
	if v.detail || f.Rule != "stale-version" && f.Rule != "read-time-default" && f.Rule != "pruned-on-read" {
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
	return append(lines, Note.Of(f.Rule+": "+f.Hint))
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
		return report.Dotted(field.Path)
	}
	return report.Dotted(field.Path) + " = " + ansi.Truncate(Safe(string(field.Value)), 40, "…")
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

// healthy folds the resources that need nothing into one line.
func (v auditView) healthy(findings []report.Finding) {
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
