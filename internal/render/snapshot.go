package render

import (
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Snapshot says what was saved and, of a rebuilt snapshot, what it lacks and how to restore it.
func (t *Text) Snapshot(doc report.Snapshot) {
	const secret = "it holds every Secret: keep it as you would the cluster's keys"
	r := doc.Rebuilt
	if r == nil {
		t.Line(Plain.Of(fmt.Sprintf("saved %s · %s · checksum ok", doc.Path, Bytes(doc.Bytes))))
		t.Line(Faint.Of(secret))
		return
	}
	t.Source(r.Source)
	t.Heading(Strong, fmt.Sprintf("saved %s · %s · %s · %s", doc.Path, Bytes(doc.Bytes), report.Count(r.Keys, "key"), report.Count(r.Leases, "lease")))
	item := func(tone Tone, label, text string) { t.Hang(tone.Of("  "+label), 12, Plain.Of(text)) }
	for _, damage := range r.Source.Damage {
		item(Bad, "damage", damage)
	}
	if r.Source.Damaged() {
		item(Bad, "damage", "the new file has a good checksum and does not show this damage, so keep this report with it")
	}
	keys := func(tally report.Tally) string {
		shown := tally.Keys[:min(len(tally.Keys), 5)]
		if more := tally.Count - len(shown); more > 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
		}
		return strings.Join(shown, ", ")
	}
	if r.Torn.Count > 0 {
		item(Bad, "missing", "only a part of the value survives: "+keys(r.Torn))
	}
	if r.Doubtful.Count > 0 {
		item(Warn, "doubtful", "may be out of date or deleted: "+keys(r.Doubtful))
	}
	for _, key := range r.Without {
		item(Note, "left out", key)
	}
	for _, note := range append(r.Notes[:len(r.Notes):len(r.Notes)], secret) {
		item(Faint, "note", note)
	}
	t.steps(r.Steps)
}

// SalvageNote says where a salvaged record was found and what is in doubt. It is empty for an ordinary one.
func SalvageNote(s report.Salvage) string {
	notes := s.Doubts
	if s.Origin != "" {
		notes = append([]string{"origin: " + s.Origin}, notes...)
	}
	return strings.Join(notes, "; ")
}
