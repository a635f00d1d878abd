package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// upgrade writes what the new release would make of the store, worst first.
func (t *Text) upgrade(doc report.Preflight) {
	t.Hang(Span{}, 0, Plain.Of(upgradeFacts(doc.Upgrade)))
	var rules []string
	for _, f := range doc.Findings {
		if !slices.Contains(rules, f.Rule) {
			rules = append(rules, f.Rule)
			t.ruleFindings(where(doc.Findings, func(other report.Finding) bool { return other.Rule == f.Rule }))
		}
	}
	t.steps(doc.Next)
}

// ruleFindings writes the findings of one rule. Those that break nothing are only named.
func (t *Text) ruleFindings(findings []report.Finding) {
	first := findings[0]
	t.Line()
	heading := []Span{SeverityTone(first.Severity).Of(string(first.Severity) + "  "), Strong.Of(first.Rule)}
	if first.Severity != report.Error && slices.ContainsFunc(findings, report.Finding.StopsPreflight) {
		heading = append(heading, Bad.Of("  stops the upgrade"))
	}
	t.Line(heading...)
	var places []string
	for _, f := range findings {
		if f.Section == report.WorthALook && !f.Allowed {
			places = append(places, fmt.Sprintf("%s (%d)", f.Resource, f.Count))
		} else {
			t.Hang(Plain.Of("  "+f.Resource+": "), 4, Plain.Of(findingMessage(f)))
		}
	}
	if places != nil {
		t.Hang(Span{}, 2, Plain.Of(strings.Join(places, ", ")))
		t.Hang(Span{}, 2, Faint.Of("these do not stop the upgrade; -o markdown explains each"))
	}
}

func upgradeFacts(upgrade *report.Upgrade) string {
	return fmt.Sprintf("to Kubernetes %s; the release now is %s", upgrade.To, upgrade.From)
}

func upgradeConclusion(doc report.Preflight) string {
	upgrade := doc.Upgrade
	undecodable := slices.ContainsFunc(doc.Findings, func(f report.Finding) bool { return f.Severity == report.Error && !f.Allowed })
	switch {
	case upgrade.Result == report.Fail && !undecodable:
		return fmt.Sprintf("under Kubernetes %s, objects would lose a field or an owner, or a Helm release its upgrades", upgrade.To)
	case upgrade.Result == report.Pass && allowedNote(doc) != "":
		return "nothing else stops the upgrade to Kubernetes " + upgrade.To
	}
	return fmt.Sprintf(map[report.Result]string{
		report.Pass:    "Kubernetes %s can decode every object that it reads",
		report.Fail:    "Kubernetes %s cannot decode all that is stored, and may not start",
		report.Unknown: "cannot tell whether Kubernetes %s can decode all that is stored",
	}[upgrade.Result], upgrade.To)
}

// PreflightMarkdown writes the gate's result for a change ticket.
func PreflightMarkdown(w io.Writer, doc report.Preflight) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "# %s: %s\n\n", strings.ToUpper(string(doc.Result)), Markdown(preflightConclusion(doc)))
	markdownSource(out, "Source", doc.Source)
	if doc.Upgrade != nil {
		fmt.Fprintf(out, "- Upgrade: %s\n", Markdown(upgradeFacts(doc.Upgrade)))
	}
	markdownItems(out, "Not read: ", doc.Unread)
	markdownItems(out, "Note: ", doc.Warnings)
	if folded := foldedNames(doc); folded != "" {
		markdownItems(out, "There is ", []string{folded})
	}
	markdownFindings(out, doc.Findings)
	markdownSteps(out, doc.Next)
	for _, crd := range slices.DeleteFunc(slices.Clone(doc.CRDs), isFolded) {
		fmt.Fprintf(out, "\n## %s: %s\n\n", Markdown(crd.Name), crd.Result)
		fmt.Fprintf(out, "- %s\n", report.Count(crd.Objects, "stored object"))
		markdownItems(out, "It ", crd.Changes)
		markdownItems(out, "Not read: ", slices.DeleteFunc([]string{crd.Unread}, func(unread string) bool { return unread == "" }))
		markdownItems(out, "Note: ", crd.Warnings)
		markdownFindings(out, crd.Findings)
		markdownSteps(out, crd.Next)
	}
	return out.Flush()
}

func markdownItems(out io.Writer, label string, items []string) {
	for _, item := range items {
		fmt.Fprintf(out, "- %s%s\n", label, Markdown(item))
	}
}

func markdownFindings(out io.Writer, findings []report.Finding) {
	if len(findings) > 0 {
		fmt.Fprint(out, "\n| Severity | Rule | Resource | Finding | What to do |\n|---|---|---|---|---|\n")
	}
	for _, f := range findings {
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s |\n", f.Severity, f.Rule, Markdown(f.Resource), Markdown(withRequests(findingMessage(f), f)), markdownCell(f.Hint))
	}
}
