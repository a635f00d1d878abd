package audit

import (
	"cmp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Rule is one judgement. It is stated here once, and every report and gate takes it from here.
// To add one, put it in a file of its family, and name a new family in sortedRules.
type Rule struct {
	ID       string
	Severity report.Severity
	Section  report.Section
	Brief    report.Brief
	Raised   string // what it is raised for, as the rule reference words it
	Gates    Gates

	// BeforeApply is the step that preflight gives when a new CRD would bring this finding.
	BeforeApply string
	// NeedsOldVersion is set where that step is to retire, first, the version that the CRD drops.
	NeedsOldVersion bool
	// JudgesSealed is set for a rule that goes by the key or the envelope, and so needs no look into the value.
	JudgesSealed bool
	// NeedsValidate is set for a rule that is only raised with Options.Validate.
	NeedsValidate bool
	// NeedsCrossChecks is the same for Options.CrossChecks.
	NeedsCrossChecks bool
	// NeedsBytes is set for a rule that needs etcd itself. A source of objects never raises it.
	NeedsBytes bool

	// A rule has one test: of an object, of the paths in it that are at fault, of the versions
	// that it refers to, of a resource, or of the store.
	object     func(subject, *Profile) bool
	fields     func(*Profile) []report.Default
	references func(*Profile) []decode.Owner
	resource   func(subject) bool
	store      func(*Result) bool

	explain func(subject, Selection) (message string, hint report.Text)
	// cause, if set, says what is wrong with one object.
	cause func(*Profile) string
}

// Gates says what a finding does to each gate.
type Gates struct {
	// Unread is set for a rule about what could not be read. That is a gap in the coverage of each gate.
	Unread bool
	// Preflight is set if a CRD that brings the finding must not be applied. An error always counts so.
	Preflight bool
	// NotInPreflight is set where the CRD alone does not tell, so preflight does not raise it.
	NotInPreflight bool
	// Check is the one that the finding fails, in verify and in evidence.
	// A rule on references counts against the resource that they name.
	Check report.CheckID
}

// Rules returns every rule of an audit, worst first.
func Rules() []Rule { return slices.Clip(sortedRules()) }

var sortedRules = sync.OnceValue(func() []Rule {
	rules := slices.Concat(
		valueRules,
		versionRules,
		builtinRules,
		referenceRules,
		applyRules,
		helmRules,
		webhookRules,
		extensionRules,
		migrationRules,
		schemaRules,
		encryptionRules,
		namespaceRules,
		leftoverRules,
		conflictRules,
		upkeepRules,
		sizeRules,
	)
	slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) })
	return rules
})

// RuleNamed returns the rule with this id, or the zero Rule.
func RuleNamed(id string) Rule {
	for _, rule := range Rules() {
		if rule.ID == id {
			return rule
		}
	}
	return Rule{}
}

// NamesObjects is false for a rule on a resource as a whole, or on the store.
func (rule Rule) NamesObjects() bool { return rule.resource == nil && rule.store == nil }

// FailsPreflight reports whether a CRD that brings this rule's finding must not be applied.
func (rule Rule) FailsPreflight() bool {
	return !rule.Gates.NotInPreflight && (rule.Gates.Preflight || rule.Severity == report.Error)
}

// Finding returns a finding of this rule on a resource as a whole.
func (rule Rule) Finding(resource, message string, hint report.Text) report.Finding {
	return report.Finding{
		Rule: rule.ID, Severity: rule.Severity, Resource: resource, Count: 1, Message: message, Hint: hint,
		Section: rule.Section, Brief: rule.Brief, FailsPreflight: rule.FailsPreflight(),
	}
}

// Findings returns the rules that these objects break, worst first, each with what it found in them.
func (p *Profile) Findings() (findings []report.Finding) {
	for _, rule := range Rules() {
		if !slices.Contains(p.Rules, rule.ID) {
			continue
		}
		finding := rule.Finding(p.Resource.Name, "", nil)
		if rule.cause != nil {
			finding.Message = rule.cause(p)
		} else if rule.fields != nil {
			finding.Fields = countFields(Selection{Profiles: []*Profile{p}}, rule.fields)
		}
		findings = append(findings, finding)
	}
	return findings
}

// subject is the resource being judged, within its audit. For a rule on the store, Census is nil.
type subject struct {
	*Census
	audit *Result
}

func (r *Result) judge() {
	r.Findings = []report.Finding{}
	for _, rule := range Rules() {
		if rule.store != nil {
			if r.canJudge(rule) && rule.store(r) {
				r.Findings = append(r.Findings, rule.finding(subject{audit: r}, Selection{Count: 1}))
			}
			continue
		}
		for _, census := range r.Resources {
			matched := rule.apply(subject{census, r})
			if matched.Count > 0 {
				r.Findings = append(r.Findings, rule.finding(subject{census, r}, matched))
			}
			for _, p := range matched.Profiles {
				p.Rules = append(p.Rules, rule.ID)
			}
		}
	}
	for _, p := range r.Profiles {
		slices.Sort(p.Rules)
	}
	if r.options.Whole {
		r.nameEveryKey()
	}
}

func (r *Result) canJudge(rule Rule) bool { return !rule.NeedsBytes || !r.cluster.NoBytes }

func (r *Result) nameEveryKey() {
	type id struct{ rule, resource string }
	keys := map[id][]string{}
	for item := range r.Objects.Items() {
		for _, rule := range item.Profile.Rules {
			finding := id{rule, item.Profile.Resource.Name}
			keys[finding] = append(keys[finding], string(item.Key))
		}
	}
	for i, finding := range r.Findings {
		r.Findings[i].Keys = keys[id{finding.Rule, finding.Resource}]
	}
}

// apply returns the listed objects that break the rule. A resource that does so as a whole counts as one.
func (rule Rule) apply(s subject) Selection {
	switch {
	case !s.audit.canJudge(rule):
	case rule.resource == nil:
		return s.Select(func(p *Profile) bool { return p.Listed && rule.matches(s, p) })
	case rule.resource(s):
		return Selection{Count: 1}
	}
	return Selection{}
}

func (rule Rule) matches(s subject, p *Profile) bool {
	switch {
	case rule.fields != nil:
		return len(rule.fields(p)) > 0
	case rule.references != nil:
		return len(s.audit.unserved(rule.references(p))) > 0 || rule.object != nil && rule.object(s, p)
	}
	return rule.object(s, p)
}

func (rule Rule) finding(s subject, matched Selection) report.Finding {
	message, hint := rule.explain(s, matched)
	finding := rule.Finding("", message, hint)
	finding.Count, finding.Keys = matched.Count, matched.Keys
	if s.Census != nil {
		finding.Resource = s.Name
	}
	if rule.fields != nil {
		finding.Fields = countFields(matched, rule.fields)
	}
	if !s.audit.options.Whole {
		finding.Fields = finding.Fields[:min(len(finding.Fields), report.MaxKeys)]
	}
	return finding
}

// countFields groups objects by field, the commonest first and those under status last.
func countFields(matched Selection, of func(*Profile) []report.Default) []report.Field {
	type field struct {
		path  fieldpath.Path
		value string
	}
	counts := map[field]int{}
	for _, p := range matched.Profiles {
		own := map[field]bool{}
		for _, d := range of(p) {
			own[field{d.Path.AnyItem(), string(d.Value)}] = true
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

func statusRank(path fieldpath.Path) int {
	if path.Within(fieldpath.Status) {
		return 1
	}
	return 0
}
