package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Preflight writes what each CRD would do, worst first.
func (t *Text) Preflight(doc report.Preflight) {
	how := "kubectl apply"
	if doc.ServerSide {
		how += " --server-side"
	}
	t.Source(doc.Source, how)
	alike := 0
	for _, result := range []report.Result{report.Fail, report.Unknown, report.Pass} {
		for _, crd := range doc.CRDs {
			if crd.Result != result {
				continue
			}
			if t.candidate(crd); result == doc.Result {
				alike++
			}
		}
	}
	t.Line()
	t.warnings("", doc.Warnings)
	for _, unread := range doc.Unread {
		t.Hang(Warn.Of("not read: "), len("not read: "), Plain.Of(unread))
	}
	if doc.Result == report.Unknown && alike == 0 {
		t.conclusion(doc.Result, "cannot tell, because a part of the input was not read")
		return
	}
	t.conclusion(doc.Result, fmt.Sprintf(map[report.Result]string{
		report.Pass: "%d of %s can be applied", report.Fail: "%d of %s must not be applied yet", report.Unknown: "cannot tell for %d of %s",
	}[doc.Result], alike, report.Count(len(doc.CRDs), "CRD")))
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
