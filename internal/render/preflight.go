package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Preflight writes what the new release and each CRD would do, worst first.
func (t *Text) Preflight(doc report.Preflight) {
	how := appliers(doc)
	t.Source(doc.Source, how...)
	if doc.Upgrade != nil {
		t.upgrade(doc)
	}
	for _, result := range []report.Result{report.Fail, report.Unknown, report.Pass} {
		for _, crd := range doc.CRDs {
			if crd.Result == result && !isFolded(crd) {
				t.candidate(crd, len(how) > 1)
			}
		}
	}
	if folded := foldedNames(doc); folded != "" {
		t.Line()
		t.Hang(ResultTone(report.Pass).Of(verdictWord(report.Pass)+"  "), len("PASS  "), Plain.Of(folded))
	}
	t.Line()
	t.warnings("", doc.Warnings)
	for _, unread := range doc.Unread {
		t.Hang(Warn.Of("unknown: "), len("unknown: "), Plain.Of(unread))
	}
	t.conclusion(doc.Result, preflightConclusion(doc))
}

// appliers lists the ways of applying that were assumed.
func appliers(doc report.Preflight) (how []string) {
	for _, crd := range doc.CRDs {
		if crd.Applier != nil && !slices.Contains(how, crd.Applier.String()) {
			how = append(how, crd.Applier.String())
		}
	}
	return how
}

// isFolded reports whether there is nothing to say of a CRD but its name.
func isFolded(crd report.Candidate) bool {
	return crd.Untouched && crd.Result == report.Pass && len(crd.Findings)+len(crd.Warnings) == 0
}

func foldedNames(doc report.Preflight) string {
	var names []string
	for _, crd := range where(doc.CRDs, isFolded) {
		names = append(names, crd.Name)
	}
	if names == nil {
		return ""
	}
	return fmt.Sprintf("no change to %s: %s", report.Count(len(names), "CRD"), report.Some(names, 3))
}

// allowedNote is the end of the conclusion, so that a pass does not hide what was accepted.
func allowedNote(doc report.Preflight) string {
	isAllowed := func(f report.Finding) bool { return f.Allowed }
	count := len(where(doc.Findings, isAllowed))
	for _, crd := range doc.CRDs {
		count += len(where(crd.Findings, isAllowed))
	}
	if count == 0 {
		return ""
	}
	return ", with " + report.Count(count, "finding") + " allowed"
}

// preflightConclusion words the parts that gave the result.
func preflightConclusion(doc report.Preflight) string {
	var parts []string
	if doc.Upgrade != nil && doc.Upgrade.Result == doc.Result {
		parts = append(parts, upgradeConclusion(doc))
	}
	alike := len(where(doc.CRDs, func(crd report.Candidate) bool { return crd.Result == doc.Result }))
	switch {
	case alike > 0 || doc.Upgrade == nil && doc.Result != report.Unknown:
		parts = append(parts, fmt.Sprintf(map[report.Result]string{
			report.Pass: "%d of %s can be applied", report.Fail: "%d of %s must not be applied yet", report.Unknown: "cannot tell for %d of %s",
		}[doc.Result], alike, report.Count(len(doc.CRDs), "CRD")))
	case parts == nil:
		return "cannot tell, because a part of the input was not read"
	}
	return strings.Join(parts, "; ") + allowedNote(doc)
}

func (t *Text) candidate(crd report.Candidate, nameApplier bool) {
	const column = len("  removed-field-manager  ")
	t.Line()
	t.Line(ResultTone(crd.Result).Of(verdictWord(crd.Result)+"  "), Strong.Of(crd.Name))
	t.Line(Faint.Of(fmt.Sprintf("  %s:%d", cmp.Or(crd.File, "standard input"), crd.Line)))
	var facts []string
	if nameApplier && crd.Applier != nil {
		facts = append(facts, "goes through "+crd.Applier.String())
	}
	if crd.New {
		facts = append(facts, "is new")
	}
	if facts = append(facts, crd.Changes...); len(crd.Findings) > 0 {
		facts = append(facts, "would bring:")
	} else if crd.Result == report.Pass && crd.Generated > 0 {
		facts = append(facts, fmt.Sprintf("adds no finding on %s and %s", report.Count(crd.Objects, "sample"), report.Count(crd.Generated, "generated object")))
	} else if crd.Result == report.Pass {
		facts = append(facts, "adds no finding on "+report.Count(crd.Objects, "stored object"))
	}
	if len(facts) > 0 {
		t.Hang(Span{}, 2, Plain.Of("it "+strings.Join(facts, "; it ")))
	}
	for _, finding := range crd.Findings {
		tone := SeverityTone(finding.Severity)
		switch {
		case finding.Allowed:
			tone = Faint
		case finding.Assumes != "":
			tone = Warn
		case finding.FailsPreflight:
			tone = Bad
		}
		t.Hang(tone.Of("  "+finding.Rule+" "), column, Plain.Of(candidateMessage(crd, finding)))
		t.someKeys(4, finding.Keys, finding.Count)
		for _, request := range finding.Requests {
			t.Hang(Faint.Of("    - "), len("    - "), Plain.Of(requestWords(request)))
		}
	}
	if crd.Unread != "" {
		t.Hang(Warn.Of("  cannot tell "), column, Plain.Of(crd.Unread))
	}
	t.warnings("  ", crd.Warnings)
	t.steps(crd.Next)
}

// candidateMessage names the resource of a finding where it is not the CRD's own.
func candidateMessage(crd report.Candidate, finding report.Finding) string {
	if finding.Resource != crd.Name {
		finding.Message = finding.Resource + ": " + finding.Message
	}
	return findingMessage(finding)
}

func findingMessage(finding report.Finding) string {
	if finding.Allowed {
		return "(allowed) " + finding.Message
	}
	return finding.Message
}

func requestWords(r report.Request) string {
	words := r.Request + ", for " + path.Base(r.Key)
	if r.Manager != "" {
		words += " and manager " + r.Manager
	}
	if r.Status >= 300 {
		return fmt.Sprintf("%s: HTTP %d: %s", words, r.Status, r.Answer)
	}
	return words + ": " + r.Answer
}

// withRequests is a finding's message for a format that has one place for it.
func withRequests(message string, finding report.Finding) string {
	for _, request := range finding.Requests {
		message += "; " + requestWords(request)
	}
	return message
}
