package render

import (
	"fmt"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Recovery says what a plan brings back and what it does not, with a few names for each.
func (t *Text) Recovery(doc report.Recovery) { t.recovery(doc, 5) }

// RecoveryInFull is Recovery with every name.
func (t *Text) RecoveryInFull(doc report.Recovery) {
	t.recovery(doc, len(doc.Restored)+len(doc.LeftOut)+len(doc.Warnings))
}

// grouped gathers names under headings, which keep their order.
type grouped struct {
	order []string
	names map[string][]string
}

func (g *grouped) add(heading, name string) {
	if g.names == nil {
		g.names = map[string][]string{}
	}
	if g.names[heading] == nil {
		g.order = append(g.order, heading)
	}
	g.names[heading] = append(g.names[heading], name)
}

const recoveryColumn = 15

func (t *Text) recovery(doc report.Recovery, most int) {
	t.Source(doc.Source)
	for _, damage := range doc.Source.Damage {
		t.Hang(Bad.Of("damage: "), len("damage: "), Plain.Of(damage))
	}
	for _, note := range doc.Notes {
		t.Hang(Warn.Of("note: "), len("note: "), Plain.Of(note))
	}
	scope := doc.Scope
	if doc.ToNamespace != "" {
		scope += ", copied to namespace " + doc.ToNamespace
	}
	t.Heading(Good, fmt.Sprintf("COMES BACK  %s: %s", scope, report.Count(len(doc.Restored), "object")))
	var restored, warnings grouped
	for _, o := range doc.Restored {
		restored.add(o.Resource, o.Path())
	}
	for _, resource := range restored.order {
		names := restored.names[resource]
		t.Hang(Plain.Of(fmt.Sprintf("%5d ", len(names))), 6, Plain.Of(resource+": "+report.Some(names, most)))
	}
	t.omitted(doc.LeftOut, most)
	if len(doc.Volumes) > 0 {
		t.Heading(Strong, "VOLUMES")
	}
	for _, v := range doc.Volumes {
		label := Good.Of("  kept")
		if v.AtRisk {
			label = Bad.Of("  check")
		}
		t.Hang(label, recoveryColumn, Plain.Of(fmt.Sprintf("%s, volume %s: %s", v.Claim.Path(), v.Volume, v.Outlook)))
	}
	if len(doc.Warnings) > 0 {
		t.Heading(Warn, "BEFORE YOU RUN IT")
	}
	for _, warning := range doc.Warnings {
		warnings.add(warning.Message, warning.String())
	}
	for _, message := range warnings.order {
		t.Hang(Warn.Of("  !"), 4, Plain.Of(report.Some(warnings.names[message], most)+": "+message))
	}
	t.Heading(Strong, fmt.Sprintf("saved %s · nothing in the cluster was changed", doc.Path))
	if doc.Result != report.Pass {
		t.Line(Bad.Of("INCOMPLETE: objects may be missing from this plan"))
	}
	t.steps(doc.Steps)
}

func (t *Text) omitted(objects []report.OmittedObject, most int) {
	if len(objects) > 0 {
		t.Heading(Strong, "LEFT OUT  "+report.Count(len(objects), "object"))
	}
	byReason := map[report.OmitReason]*grouped{}
	for _, o := range objects {
		if byReason[o.Reason] == nil {
			byReason[o.Reason] = &grouped{}
		}
		byReason[o.Reason].add(o.Why, o.String())
	}
	tones := map[report.OmitReason]Tone{report.OmittedUnreadable: Bad, report.OmittedHidden: Bad, report.OmittedUnsafe: Warn, report.OmittedDeleted: Warn}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		for _, why := range byReason[reason].order {
			names := byReason[reason].names[why]
			shown := report.Some(names, most)
			if len(names) > most && (reason == report.OmittedRegenerated || reason == report.OmittedPresent) {
				shown = report.Count(len(names), "object")
			}
			t.Hang(tones[reason].Of("  "+string(reason)), recoveryColumn, Plain.Of(shown+": "+why))
		}
	}
}
