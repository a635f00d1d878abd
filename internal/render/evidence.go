package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

const evidenceColumn = len("  signature  ")

// EvidenceArchive says what was written, and the verdict in it.
func (t *Text) EvidenceArchive(doc report.EvidenceArchive) {
	t.Line(Strong.Of(fmt.Sprintf("wrote %s · %s · %s", doc.Path, Bytes(doc.Bytes), report.Count(doc.Evidence.Objects, "key"))))
	t.Line(Plain.Of("sha256 " + doc.SHA256))
	if doc.Key != "" {
		t.Line(Plain.Of("signed by " + doc.Key))
	} else {
		t.Line(Warn.Of("not signed"), Plain.Of(": nobody vouches for it; --sign KEY would"))
	}
	t.record(doc.Evidence)
}

// EvidenceCheck says whether an archive can be believed, and only then what it records.
func (t *Text) EvidenceCheck(doc report.EvidenceCheck) {
	switch {
	case doc.Evidence == nil:
		t.Line(Strong.Of(doc.Path+": "), Bad.Of("DO NOT TRUST"))
	case doc.Signature.State == report.SignatureTrusted:
		t.Line(Strong.Of(doc.Path+": "), Good.Of("intact, and signed by an allowed signer"))
	default:
		t.Line(Strong.Of(doc.Path+": "), Warn.Of("intact, but nobody vouches for it"))
	}
	if doc.Refused != "" {
		t.fact("refused", Bad.Of(doc.Refused))
		return
	}
	if len(doc.Faults) == 0 {
		t.fact("files", Plain.Of(fmt.Sprintf("all %d match the manifests", doc.Files)))
	}
	for _, fault := range doc.Faults {
		t.fact(string(fault.State), Bad.Of(strings.TrimSuffix(fault.Path+": "+fault.Detail, ": ")))
	}
	t.fact("signature", signatureText(doc.Signature))
	if doc.Evidence == nil {
		t.Line()
		t.Line(Plain.Of("its verdict is not shown and no store is checked, since it may be forged"))
		return
	}
	t.record(*doc.Evidence)
	if doc.Store == nil {
		t.Heading(Faint, "no store was compared with it; --file or --endpoints names one")
		return
	}
	t.storeCheck(*doc.Store, doc.Evidence.Source.Revision)
}

func (t *Text) fact(label string, text Span) { t.Hang(Faint.Of("  "+label+" "), evidenceColumn, text) }

func signatureText(s report.Signature) Span {
	const anyone = "anyone could have written the files and their manifests"
	switch s.State {
	case report.SignatureTrusted:
		return Plain.Of(fmt.Sprintf("by %s, with the key %s", strings.Join(s.Principals, ", "), s.Key))
	case report.SignatureUnvouched:
		return Plain.Of(fmt.Sprintf("by the key %s, which could be anyone's; --allowed-signers FILE says whose keys count", s.Key))
	case report.SignatureNone:
		return Plain.Of("none, so " + anyone)
	case report.SignatureMissing:
		return Bad.Of("missing, so " + anyone)
	case report.SignatureForeign:
		return Bad.Of(fmt.Sprintf("foreign: it is by the key %s, and %s", s.Key, s.Detail))
	}
	return Bad.Of("bad: " + s.Detail)
}

func (t *Text) record(record report.Evidence) {
	var results []report.Result
	for _, verdict := range record.Verdicts {
		results = append(results, verdict.Result)
	}
	t.Heading(ResultTone(record.Result), "RECORDED VERDICT: "+strings.ToUpper(string(record.Result)))
	t.Hang(Span{}, 2, Plain.Of(verdictSummary(results, record.Retire)))
	for _, verdict := range record.Verdicts {
		if verdict.Result != report.Pass {
			t.fact(string(verdict.Result), Plain.Of(verdict.Name+": "+strings.Join(verdict.Checks, ", ")))
		}
	}
	for _, allowed := range record.Allowed {
		t.fact("allowed", Warn.Of(allowed))
	}
	t.Line()
	t.fact("made", Plain.Of(record.Created.Format(time.RFC3339)+" by etcdscope "+record.Version))
	t.sourceFact("from", record.Source)
	if record.Before != nil {
		t.sourceFact("before", *record.Before)
	} else {
		t.fact("before", Plain.Of("none was given, so lost fields were not looked for"))
	}
	if len(record.Scope.Resources) > 0 {
		t.fact("only", Plain.Of(strings.Join(record.Scope.Resources, ", ")))
	}
	if record.Note != "" {
		t.fact("note", Plain.Of(record.Note))
	}
	for _, omission := range record.Omitted {
		t.fact("left out", Plain.Of(omission.Key+": "+omission.Reason))
	}
}

func (t *Text) sourceFact(label string, source report.Source) {
	t.fact(label, Plain.Of(strings.Join(SourceFacts(source), " · ")))
	for _, doubt := range slices.Concat(source.Damage, source.Caveats) {
		t.fact("", Warn.Of(doubt))
	}
}

func (t *Text) storeCheck(check report.StoreCheck, recordedRevision int64) {
	title := map[report.Result]string{report.Pass: "THE STORE MATCHES", report.Fail: "THE STORE DIFFERS", report.Unknown: "THE STORE IS DAMAGED: CANNOT TELL"}
	t.Heading(ResultTone(check.Result), title[check.Result])
	t.sourceFact("store", check.Source)
	same := report.Count(check.Same, "key")
	if check.Unhashed > 0 {
		same += fmt.Sprintf(", %d of them by revision and size alone", check.Unhashed)
	}
	t.fact("same", Plain.Of(same))
	t.differing("changed", check.Changed)
	t.differing("missing", check.Missing)
	t.differing("added", check.Added)
	if s := check.Source; check.Result == report.Fail && s.HistoryFrom() <= recordedRevision && recordedRevision < s.Revision {
		t.Line()
		t.Line(Strong.Of("next: "), Plain.Of(fmt.Sprintf("the store has moved on; --revision %d reads it as it was", recordedRevision)))
	}
}

func (t *Text) differing(label string, keys report.Tally) {
	if keys.Count == 0 {
		return
	}
	t.fact(label, Bad.Of(report.Count(keys.Count, "key")))
	for _, key := range keys.Keys {
		t.fact("", Plain.Of(key))
	}
	if more := keys.Count - len(keys.Keys); more > 0 {
		t.fact("", Faint.Of(fmt.Sprintf("and %d more", more)))
	}
}

// verdictSummary says in a sentence what the results of some resources come to.
func verdictSummary(results []report.Result, retire string) string {
	if len(results) == 0 {
		return "No CRD is in scope, so no migration was verified."
	}
	counts := map[report.Result]int{}
	for _, result := range results {
		counts[result]++
	}
	summary := "The checks pass for"
	if retire != "" {
		summary = "Nothing that was checked needs " + retire + " in"
	}
	summary += fmt.Sprintf(" %d of %s", counts[report.Pass], report.Count(len(results), "CRD"))
	if counts[report.Fail] > 0 {
		summary += fmt.Sprintf("; %d failed", counts[report.Fail])
	}
	if counts[report.Unknown] > 0 {
		summary += fmt.Sprintf("; for %d the store cannot tell", counts[report.Unknown])
	}
	return summary + "."
}
