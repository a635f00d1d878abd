package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

const differencesShown = 10

// Members writes each member's state, the keys that differ, and the verdict. Only wide shows every key.
func (t *Text) Members(doc report.Members, wide bool) {
	tones := map[report.MemberState]Tone{report.MemberAgrees: Good, report.MemberOdd: Bad, report.MemberDiffers: Bad, report.MemberUnknown: Warn}
	t.Table([]string{"member", ">newest revision", ">keys", "state"}, func(yield func([]Span) bool) {
		for _, m := range doc.Members {
			newest, keys := "-", "-"
			if m.NewestRevision > 0 {
				newest = fmt.Sprint(m.NewestRevision)
			}
			if m.Source != nil {
				keys = fmt.Sprint(m.Keys)
			}
			if !yield([]Span{Plain.Of(m.Name), Plain.Of(newest), Plain.Of(keys), tones[m.State].Of(string(m.State))}) {
				return
			}
		}
	})
	t.memberNotes(doc.Members)
	t.differences(doc, wide)
	t.Line()
	t.gateResult(doc.Result, membersVerdict(doc))
	t.steps(doc.Steps)
}

func (t *Text) memberNotes(members []report.Member) {
	for _, m := range members {
		var notes []string
		if m.Why != "" {
			notes = append(notes, m.Why)
		}
		if m.Source != nil {
			notes = append(notes, m.Source.Damage...)
			// Reading each member's own copy is the point, so that caveat of a live one is left out.
			if m.Source.Type != "etcd" {
				notes = append(notes, m.Source.Caveats...)
			}
		}
		if notes != nil {
			t.Heading(Strong, m.Name)
		}
		for _, note := range notes {
			t.Hang(Span{}, 2, Warn.Of(note))
		}
	}
}

func (t *Text) differences(doc report.Members, wide bool) {
	shown := doc.Differences
	if !wide {
		shown = shown[:min(len(shown), differencesShown)]
	}
	if len(shown) > 0 {
		t.Heading(Bad, "KEYS THAT DIFFER")
	}
	for _, difference := range shown {
		t.Line(Strong.Of("  " + difference.Key))
		var before []string
		for _, held := range difference.Copies {
			what := "missing"
			if !held.Missing {
				what = fmt.Sprintf("created at %d, written at %d, %s", held.CreateRevision, held.ModRevision, report.Count(held.Size, "byte"))
			}
			readsAlike := slices.Contains(before, what)
			if before = append(before, what); readsAlike {
				what = "the same revisions and size, with other bytes"
			}
			t.Hang(Span{}, 4, Plain.Of(strings.Join(held.Members, ", ")+": "+what))
		}
	}
	if more := doc.Differing - len(shown); more > 0 && wide {
		t.Line(Faint.Of(fmt.Sprintf("  and %d more", more)))
	} else if more > 0 {
		t.Line(Faint.Of(fmt.Sprintf("  and %d more; -o wide shows up to %d", more, report.MaxDifferences)))
	}
}

func membersVerdict(doc report.Members) string {
	byState := map[report.MemberState][]string{}
	var newest int64
	for _, m := range doc.Members {
		byState[m.State], newest = append(byState[m.State], m.Name), max(newest, m.NewestRevision)
	}
	switch odd := byState[report.MemberOdd]; {
	case doc.Result == report.Pass && newest > doc.Revision:
		return fmt.Sprintf("the %d members given hold the same keys and values at revision %d; later ones, up to %d, were not compared", len(doc.Members), doc.Revision, newest)
	case doc.Result == report.Pass:
		return fmt.Sprintf("the %d members given hold the same keys and values at revision %d", len(doc.Members), doc.Revision)
	case doc.Result == report.Unknown:
		return fmt.Sprintf("no difference was found, but %s cannot be judged", strings.Join(byState[report.MemberUnknown], ", "))
	case odd != nil:
		return fmt.Sprintf("at revision %d the members differ in %s; the odd one out: %s", doc.Revision, report.Count(doc.Differing, "key"), strings.Join(odd, ", "))
	}
	return fmt.Sprintf("at revision %d the members differ in %s, and no majority agrees", doc.Revision, report.Count(doc.Differing, "key"))
}
