package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

// pageView is a report.Page in the order and the words that its HTML and Markdown share.
type pageView struct {
	// Tone is the colour of the headline, which is green only for a pass with nothing left open.
	Result, Tone      report.Result
	Headline, Summary string
	Facts             []fact
	Doubts            []string
	CRDs              []crdView // worst first
	Others            []report.Finding
	Method            []string
	Provenance        []fact
}

type fact struct{ Label, Text string }

type crdView struct {
	report.Checklist
	About         string
	Unpassed      []string
	Bars          []versionBar
	Record        []fact
	Losses, Moves []report.FieldDiff
	Defaults      []report.Field
	Findings      []report.Finding
}

// Now returns the bar of the present, which is empty for a resource that the audit does not list.
func (v crdView) Now() versionBar {
	if len(v.Bars) == 0 {
		return versionBar{}
	}
	return v.Bars[len(v.Bars)-1]
}

func newPageView(page report.Page) pageView {
	verification := page.Verification
	v := pageView{Result: verification.Result, Doubts: doubts(page), Method: method(page), Provenance: provenance(page)}
	v.Headline, v.Tone = headline(verification)
	var results []report.Result
	parts, shown := groupByResource(page), map[string]bool{}
	for _, list := range verification.Resources {
		v.CRDs, results = append(v.CRDs, newCRDView(parts, list)), append(results, list.Result)
		shown[list.Name] = true
	}
	worstFirst := []report.Result{report.Fail, report.Unknown, report.Pass}
	slices.SortStableFunc(v.CRDs, func(a, b crdView) int { return slices.Index(worstFirst, a.Result) - slices.Index(worstFirst, b.Result) })
	v.Others = where(page.Audit.Findings, func(f report.Finding) bool { return !shown[f.Resource] })
	v.Summary, v.Facts = verdictSummary(results, verification.Retire), headerFacts(page)
	return v
}

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func headerFacts(page report.Page) []fact {
	describe := func(source report.Source, more ...string) string {
		return strings.Join(append(SourceFacts(source), more...), " · ")
	}
	facts := []fact{{"Store", describe(page.Audit.Source, report.Count(page.Audit.Keys, "key"))}}
	facts = append(facts, fact{"Cluster ID", page.Audit.Source.ClusterID})
	if page.Audit.Kubernetes != nil {
		facts = append(facts, fact{"Kubernetes", page.Audit.Kubernetes.String()})
	} else if page.Evidence != nil {
		facts = append(facts, fact{"Kubernetes", "the store does not show its release"})
	}
	if page.Diff != nil {
		facts = append(facts, fact{"Compared with", describe(page.Diff.Before)})
	}
	if page.Evidence != nil {
		facts = append(facts, fact{"Backup", backup(page)}, fact{"Allowed", cmp.Or(strings.Join(page.Evidence.Allowed, ", "), "nothing")})
	}
	var findings []string
	for _, severity := range []report.Severity{report.Error, report.Warning, report.Info} {
		if count := len(where(page.Audit.Findings, func(f report.Finding) bool { return f.Severity == severity })); count > 0 {
			findings = append(findings, report.Count(count, strings.Replace(string(severity), "info", "note", 1)))
		}
	}
	facts = append(facts, fact{"Findings", cmp.Or(strings.Join(findings, ", "), "no rule was raised")})
	if record := page.Evidence; record != nil {
		facts = append(facts, fact{"Limited to", strings.Join(record.Scope.Resources, ", ")},
			fact{"Recorded", record.Created.Format(time.DateTime + " MST")}, fact{"Note", record.Note})
	}
	return where(facts, func(f fact) bool { return f.Text != "" })
}

// doubts gathers the reasons to read the verdict with care.
func doubts(page report.Page) (all []string) {
	add := func(subject string, source report.Source) {
		for _, damage := range source.Damage {
			all = append(all, subject+" is damaged: "+damage)
		}
		all = append(all, source.Caveats...)
	}
	add("the store", page.Audit.Source)
	if page.Diff != nil {
		add("the earlier store", page.Diff.Before)
	}
	if page.Audit.Namespace != "" {
		all = append(all, fmt.Sprintf("bars and findings cover the namespace %s alone; verdicts and checks cover all", page.Audit.Namespace))
	}
	return append(all, page.Verification.Warnings...)
}

// byResource has a page's parts under the name of their resource, so that no CRD searches them all.
type byResource struct {
	now, before map[string][]report.Resource
	changes     map[string][]report.ResourceDiff
	findings    map[string][]report.Finding
}

func groupByResource(page report.Page) byResource {
	name := func(r report.Resource) string { return r.Name }
	parts := byResource{
		now: groupBy(page.Audit.Resources, name), before: groupBy(page.Before, name),
		findings: groupBy(page.Audit.Findings, func(f report.Finding) string { return f.Resource }),
	}
	if page.Diff != nil {
		parts.changes = groupBy(page.Diff.Resources, func(r report.ResourceDiff) string { return r.Name })
	}
	return parts
}

func groupBy[T any](items []T, name func(T) string) map[string][]T {
	groups := map[string][]T{}
	for _, item := range items {
		groups[name(item)] = append(groups[name(item)], item)
	}
	return groups
}

func newCRDView(parts byResource, list report.Checklist) crdView {
	v := crdView{Checklist: list, Record: goLiveFacts(list)}
	for _, check := range list.Checks {
		if check.Result == report.Fail || check.Result == report.Unknown {
			v.Unpassed = append(v.Unpassed, string(check.ID))
		}
	}
	for _, now := range parts.now[list.Name] {
		v.Bars = versionBars(parts.before[list.Name], now)
		v.About = "its CRD is gone or cannot be read"
		if now.StorageVersion != "" {
			v.About = fmt.Sprintf("%s · storage version %s · storedVersions [%s]", now.Kind, now.StorageVersion, strings.Join(now.StoredVersions, ", "))
		}
	}
	for _, changes := range parts.changes[list.Name] {
		for _, effect := range []report.Effect{report.FieldLost, report.FieldSuspect, report.FieldUnmapped} {
			v.Losses = append(v.Losses, where(changes.Fields, func(f report.FieldDiff) bool { return f.Effect == effect })...)
		}
		v.Moves = where(changes.Fields, func(f report.FieldDiff) bool { return f.Effect.Accounted() })
	}
	v.Findings = parts.findings[list.Name]
	for _, finding := range v.Findings {
		if finding.Section == report.SeenNotStored {
			v.Defaults = finding.Fields
		}
	}
	return v
}

// LossMeaning says what became of a field that left a migrated object.
func LossMeaning(effect report.Effect) string {
	return map[report.Effect]string{
		report.FieldLost:      "gone, and no edit or conversion explains it",
		report.FieldSuspect:   "gone or reset to a default, perhaps by an edit",
		report.FieldUnmapped:  "not found again; a webhook may have converted it",
		report.FieldMoved:     "the same value is there now",
		report.FieldConverted: "the webhook converts it back to what it was",
	}[effect]
}

func method(page report.Page) []string {
	if page.Audit.Source.IsObjects() {
		return []string{"The figures come from objects as an API server shows them. Only etcd shows how they are stored, so no migration is proven."}
	}
	steps := []string{
		fmt.Sprintf("The figures come from the bytes in etcd at revision %d. No API server was asked, and nothing was sampled.", page.Audit.Source.Revision),
		"The verdict is about storage migrations. " + auditScope,
		"An object's version is the apiVersion in its stored bytes. status.storedVersions and a migration's status are claims, and were checked against it.",
		"Read-time defaults were computed from each CRD's schema. A webhook was called only where a check says so.",
		"What was damaged, or encrypted and not opened, counts as unknown and never as passed.",
	}
	if page.Diff == nil {
		return append(steps, "No earlier store was given, so lost fields were not looked for.")
	}
	return append(steps, "Each object that kept its UID and changed its stored version was compared field by field with the earlier store. Only paths are shown.")
}

func provenance(page report.Page) (facts []fact) {
	add := func(label string, source report.Source) {
		facts = append(facts, fact{label, source.Type + " " + source.Location}, fact{label + "'s SHA-256", source.SHA256}, fact{label + "'s cluster ID", source.ClusterID})
	}
	add("Store", page.Audit.Source)
	if page.Diff != nil {
		add("Earlier store", page.Diff.Before)
	}
	if page.Evidence != nil {
		for _, omission := range page.Evidence.Omitted {
			facts = append(facts, fact{"Left out", omission.Key + ": " + omission.Reason})
		}
	}
	return where(append(facts, fact{"Made by", "etcdscope " + page.Version}), func(f fact) bool { return f.Text != "" })
}
