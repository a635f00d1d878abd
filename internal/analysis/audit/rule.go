package audit

import (
	"cmp"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Rule is one judgement, stated once for every view of it.
type Rule struct {
	ID       string
	Severity report.Severity
	Raised   string // what it is raised for, as the rule reference words it

	// A rule has one test: of an object, of the paths in it that are at fault, of the CRD versions
	// that it refers to, of a resource, or of the store.
	object     func(subject, *Profile) bool
	fields     func(*Profile) []report.Default
	references func(*Profile) []decode.Owner
	resource   func(subject) bool
	store      func(*Result) bool

	explain func(subject, Selection) (message, hint string)
}

// NamesObjects is false for a rule on a resource as a whole, or on the store.
func (rule Rule) NamesObjects() bool { return rule.resource == nil && rule.store == nil }

// subject is the resource being judged, within its audit. For a rule on the store, Census is nil.
type subject struct {
	*Census
	audit *Result
}

// quoted is the resource's name as one word of a shell command.
func (s subject) quoted() string { return shellescape.Quote(s.Name) }

// Rules returns every rule of an audit, worst first.
func Rules() []Rule {
	rules := slices.Concat(valueRules, versionRules, referenceRules, migrationRules, schemaRules, encryptionRules, leftoverRules, sizeRules)
	slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) })
	return rules
}

func (r *Result) judge() {
	r.Findings = []report.Finding{}
	for _, rule := range Rules() {
		if rule.store != nil {
			if rule.store(r) {
				r.Findings = append(r.Findings, rule.finding(subject{audit: r}, Selection{Count: 1}))
			}
			continue
		}
		for _, census := range r.Resources {
			if finding, raised := rule.apply(subject{census, r}); raised {
				r.Findings = append(r.Findings, finding)
			}
		}
	}
	for _, p := range r.Profiles {
		slices.Sort(p.Rules)
	}
}

func (rule Rule) apply(s subject) (report.Finding, bool) {
	if rule.resource != nil {
		if !rule.resource(s) {
			return report.Finding{}, false
		}
		return rule.finding(s, Selection{Count: 1}), true
	}
	matched := s.Select(func(p *Profile) bool { return p.Listed && rule.matches(s, p) })
	if matched.Count == 0 {
		return report.Finding{}, false
	}
	for _, p := range matched.Profiles {
		p.Rules = append(p.Rules, rule.ID)
	}
	return rule.finding(s, matched), true
}

func (rule Rule) matches(s subject, p *Profile) bool {
	switch {
	case rule.fields != nil:
		return len(rule.fields(p)) > 0
	case rule.references != nil:
		return len(s.audit.unserved(rule.references(p))) > 0
	}
	return rule.object(s, p)
}

func (rule Rule) finding(s subject, matched Selection) report.Finding {
	finding := report.Finding{Rule: rule.ID, Severity: rule.Severity, Count: matched.Count, Keys: matched.Keys}
	if s.Census != nil {
		finding.Resource = s.Name
	}
	if rule.fields != nil {
		finding.Fields = countFields(matched, rule.fields)
		finding.Fields = finding.Fields[:min(len(finding.Fields), report.MaxKeys)]
	}
	finding.Message, finding.Hint = rule.explain(s, matched)
	return finding
}

// countFields groups objects by field, the commonest first and those under status last.
func countFields(matched Selection, of func(*Profile) []report.Default) []report.Field {
	type field struct{ path, value string }
	counts := map[field]int{}
	for _, p := range matched.Profiles {
		own := map[field]bool{}
		for _, d := range of(p) {
			own[field{report.AnyItem(d.Path), string(d.Value)}] = true
		}
		for f := range own {
			counts[f] += p.Objects
		}
	}
	var fields []report.Field
	for f, count := range counts {
		fields = append(fields, report.Field{Path: f.path, Count: count})
		if f.value != "" {
			fields[len(fields)-1].Value = jsontext.Value(f.value)
		}
	}
	slices.SortFunc(fields, func(a, b report.Field) int {
		return cmp.Or(cmp.Compare(statusRank(a.Path), statusRank(b.Path)), cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.Path, b.Path), slices.Compare(a.Value, b.Value))
	})
	return fields
}

func statusRank(pointer string) int {
	if report.UnderStatus(pointer) {
		return 1
	}
	return 0
}
