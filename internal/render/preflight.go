package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Preflight writes what the new release and each CRD would do, worst first.
func (t *Text) Preflight(doc report.Preflight) {
	var how []string
	if len(doc.CRDs) > 0 || doc.Upgrade == nil {
		how = []string{"kubectl apply"}
		if doc.ServerSide {
			how[0] += " --server-side"
		}
	}
	t.Source(doc.Source, how...)
	if doc.Upgrade != nil {
		t.upgrade(doc)
	}
	for _, result := range []report.Result{report.Fail, report.Unknown, report.Pass} {
		for _, crd := range doc.CRDs {
			if crd.Result == result {
				t.candidate(crd)
			}
		}
	}
	t.Line()
	t.warnings("", doc.Warnings)
	for _, unread := range doc.Unread {
		t.Hang(Warn.Of("not read: "), len("not read: "), Plain.Of(unread))
	}
	t.conclusion(doc.Result, preflightConclusion(doc))
}

// preflightConclusion words the parts that gave the result.
func preflightConclusion(doc report.Preflight) string {
	var parts []string
	if doc.Upgrade != nil && doc.Upgrade.Result == doc.Result {
		parts = append(parts, upgradeConclusion(doc.Upgrade))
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
	return strings.Join(parts, "; ")
}

func (t *Text) candidate(crd report.Candidate) {
	const column = len("  removed-field-manager  ")
	t.Line()
	t.Line(ResultTone(crd.Result).Of(verdictWord(crd.Result)+"  "), Strong.Of(crd.Name))
	t.Line(Faint.Of(fmt.Sprintf("  %s:%d", cmp.Or(crd.File, "standard input"), crd.Line)))
	var facts []string
	if crd.New {
		facts = append(facts, "is new")
	}
	if facts = append(facts, crd.Changes...); len(crd.Findings) > 0 {
		facts = append(facts, "would bring:")
	} else if crd.Result == report.Pass {
		facts = append(facts, "adds no finding on "+report.Count(crd.Objects, "stored object"))
	}
	if len(facts) > 0 {
		t.Hang(Span{}, 2, Plain.Of("it "+strings.Join(facts, "; it ")))
	}
	for _, finding := range crd.Findings {
		tone := SeverityTone(finding.Severity)
		if finding.FailsPreflight {
			tone = Bad
		}
		t.Hang(tone.Of("  "+finding.Rule+" "), column, Plain.Of(candidateMessage(crd, finding)))
		t.someKeys(4, finding.Keys, finding.Count)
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
		return finding.Resource + ": " + finding.Message
	}
	return finding.Message
}
