package render

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

const (
	diffFieldsShown = 8
	diffKeysShown   = 3
)

// churn names the resources that change all the time. Keys that are not Kubernetes' have no name.
var churn = []string{"", "events", "leases.coordination.k8s.io", "masterleases", "peerserverleases"}

// bookkeeping has the paths that any write or migration changes.
var bookkeeping = []fieldpath.Path{fieldpath.APIVersion, "/metadata/generation", fieldpath.ManagedFields}

// diffView writes a diff's sections. A heading appears with the first line under it.
type diffView struct {
	*Text
	doc     report.Diff
	full    bool
	heading Span
}

// Diff writes what changed by resource and field, with loss first and routine changes folded.
func (t *Text) Diff(doc report.Diff) {
	v := diffView{Text: t, doc: doc}
	v.summary()
	v.verdict()
}

// DiffInFull folds nothing, and lists each object with its values.
func (t *Text) DiffInFull(doc report.Diff, changes iter.Seq[report.Change]) {
	v := diffView{Text: t, doc: doc, full: true}
	v.summary()
	v.heading = Strong.Of("OBJECTS")
	for change := range changes {
		v.line(Plain.Of(fmt.Sprintf("  %-10s %s", change.Change, change.Key)))
		v.paths(Bad, "lost", change.Lost)
		v.paths(Warn, "suspect", change.Suspect)
		v.paths(Warn, "unmapped", change.Unmapped)
		v.paths(Note, "moved", change.Moved)
		if change.LostOwners != nil {
			t.Hang(Warn.Of("    owners"), 13, Plain.Of("lost "+strings.Join(change.LostOwners, ", ")))
		}
		for _, field := range change.Fields {
			v.fieldChange(4, field, "")
		}
		if why := cmp.Or(change.Unread, change.Partial); why != "" {
			t.Hang(Warn.Of("    not read"), 13, Plain.Of(why))
		}
	}
	v.verdict()
}

func (v *diffView) paths(tone Tone, label string, paths []fieldpath.Path) {
	if len(paths) > 0 {
		v.Hang(tone.Of("    "+label), 13, Plain.Of(strings.Join(fieldpath.Strings(paths), ", ")))
	}
}

func (v *diffView) line(spans ...Span) {
	if v.heading.Text != "" {
		v.Heading(v.heading.Tone, v.heading.Text)
		v.heading = Span{}
	}
	v.Line(spans...)
}

func (v *diffView) sources() {
	for i, source := range []report.Source{v.doc.Before, v.doc.After} {
		v.Hang(Faint.Of([]string{"before", "after"}[i]), 8, Strong.Of(strings.Join(SourceFacts(source), " · ")))
		for _, note := range slices.Concat(source.Damage, source.Caveats) {
			v.Hang(Span{}, 8, Warn.Of(note))
		}
	}
}

func (v *diffView) summary() {
	v.sources()
	v.gone(Bad.Of("LOST IN A MIGRATION"), report.FieldLost, func(r report.ResourceDiff) report.Tally { return r.Lost })
	v.gone(Warn.Of("SUSPECT: GONE OR RESET TO A DEFAULT, PERHAPS BY AN EDIT"), report.FieldSuspect, func(r report.ResourceDiff) report.Tally { return r.Suspect })
	v.heading = Warn.Of("CANNOT TELL")
	for _, r := range v.doc.Resources {
		if r.Unread.Count > 0 {
			v.line(Strong.Of("  "+r.Name), Plain.Of("  "+report.Count(r.Unread.Count, "object")))
			v.Hang(Span{}, 4, Plain.Of(r.Unread.Reason))
			v.keys(r, "in", r.Unread)
		}
	}
	v.gone(Warn.Of("UNMAPPED: NOT FOUND AGAIN, PERHAPS CONVERTED"), report.FieldUnmapped, func(r report.ResourceDiff) report.Tally { return r.Unmapped })
	v.heading = Warn.Of("OWNERS THAT managedFields LOST")
	for _, r := range v.doc.Resources {
		if r.LostOwners.Count > 0 {
			v.line(Strong.Of("  "+r.Name), Plain.Of("  "+report.Count(r.LostOwners.Count, "object")+", first: "+r.LostOwners.Reason))
			v.keys(r, "in", r.LostOwners)
		}
	}
	v.heading = Note.Of("MOVED, OR CONVERTED BACK BY THE WEBHOOK")
	for _, r := range v.doc.Resources {
		if r.Moved.Count > 0 {
			v.line(Strong.Of("  " + r.Name))
			v.fields(where(r.Fields, func(f report.FieldDiff) bool { return f.Effect.Accounted() }))
		}
	}
	v.heading = Note.Of("CHANGED ALONG WITH THE STORED VERSION")
	for _, r := range v.doc.Resources {
		if fields := v.ordinary(r, true); fields != nil {
			v.line(Strong.Of("  " + r.Name))
			v.fields(fields)
		}
	}
	v.grants()
	v.edits()
}

func (v *diffView) grants() {
	v.heading = Warn.Of("NEW POWER")
	for i, grant := range v.doc.NewPower {
		if i == diffFieldsShown && !v.full {
			v.Line(Faint.Of(fmt.Sprintf("  and %d more; -o wide shows all", len(v.doc.NewPower)-i)))
			return
		}
		v.line(Strong.Of("  " + grant.Key))
		v.Hang(Span{}, 4, Plain.Of(strings.Join(grant.Power, "; ")))
	}
}

func (v *diffView) gone(heading Span, effect report.Effect, objects func(report.ResourceDiff) report.Tally) {
	v.heading = heading
	for _, r := range v.doc.Resources {
		if tally := objects(r); tally.Count > 0 {
			v.line(Strong.Of("  " + r.Name))
			v.fields(slices.DeleteFunc(slices.Clone(r.Fields), func(f report.FieldDiff) bool { return f.Effect != effect }))
			v.keys(r, "in", tally)
		}
	}
}

// ordinary returns the changes that no other section shows.
func (v *diffView) ordinary(r report.ResourceDiff, migrated bool) (fields []report.FieldDiff) {
	arrivals := map[fieldpath.Path]int{}
	for _, f := range r.Fields {
		if migrated && f.Effect == report.FieldMoved {
			arrivals[f.To] += f.Count
		}
	}
	for _, f := range r.Fields {
		arrival := f.Effect == report.FieldAdded && arrivals[f.Path] == f.Count
		if !f.Effect.Judged() && !arrival && f.Migrated == migrated && (v.full || !slices.Contains(bookkeeping, f.Path)) {
			fields = append(fields, f)
		}
	}
	return fields
}

func (v *diffView) edits() {
	v.heading = Strong.Of("OTHER CHANGES")
	var rewritten, routine []string
	for _, r := range v.doc.Resources {
		name, fields := cmp.Or(r.Name, "other keys"), v.ordinary(r, false)
		others := r.Added.Count + r.Removed.Count + r.Recreated.Count + r.Edited.Count
		if !v.full && slices.Contains(churn, r.Name) {
			routine = append(routine, fmt.Sprintf("%s (%d)", name, others+r.Rewritten.Count))
			continue
		}
		if r.Rewritten.Count > 0 {
			rewritten = append(rewritten, fmt.Sprintf("%s (%d)", name, r.Rewritten.Count))
		}
		if others == 0 && fields == nil && r.Partial.Count == 0 {
			continue
		}
		v.line(Strong.Of("  " + name))
		v.keys(r, "added", r.Added)
		v.keys(r, "removed", r.Removed)
		v.keys(r, "recreated", r.Recreated)
		v.keys(r, "edited", r.Edited)
		v.fields(fields)
		if r.Partial.Count > 0 {
			v.Hang(Span{}, 4, Warn.Of(fmt.Sprintf("%d not compared in full: %s", r.Partial.Count, r.Partial.Reason)))
		}
	}
	v.Line()
	if rewritten != nil {
		v.Hang(Plain.Of("rewritten:"), 11, Faint.Of(strings.Join(rewritten, ", ")))
	}
	if routine != nil {
		v.Hang(Plain.Of("routine:"), 11, Faint.Of(strings.Join(routine, ", ")))
	}
	v.Hang(Plain.Of("unchanged:"), 11, Faint.Of(report.Count(v.doc.Unchanged, "key")))
}

func (v *diffView) keys(r report.ResourceDiff, label string, tally report.Tally) {
	if tally.Count == 0 {
		return
	}
	var names []string
	for _, key := range tally.Keys[:min(tally.Count, diffKeysShown)] {
		names = append(names, strings.TrimPrefix(key, r.Folder))
	}
	text := strings.Join(names, ", ")
	if tally.Count > diffKeysShown {
		text += fmt.Sprintf(" and %d more", tally.Count-diffKeysShown)
		if v.full {
			text += ", all listed below"
		}
	}
	v.Hang(Faint.Of("    "+label+" "), 5+len(label), Plain.Of(text))
}

func (v *diffView) fields(fields []report.FieldDiff) {
	slices.SortStableFunc(fields, func(a, b report.FieldDiff) int { return b.Count - a.Count })
	for i, f := range fields {
		if i == diffFieldsShown && !v.full {
			v.Line(Faint.Of(fmt.Sprintf("    and %s; -o wide shows all", report.Count(len(fields)-i, "more field"))))
			return
		}
		remark := ""
		if f.Count > 1 {
			remark = fmt.Sprintf(" in %d objects", f.Count)
		}
		v.fieldChange(4, f.FieldChange, remark)
	}
}

// fieldChange writes a path with its old and new value. A remark makes the values an example.
func (t *Text) fieldChange(indent int, f report.FieldChange, remark string) {
	mark, values := Note.Of("~ "), f.Old+" → "+f.New
	switch {
	case f.Effect == report.FieldReordered:
		values = "reordered"
	case f.Effect == report.FieldAdded:
		mark, values = Good.Of("+ "), f.New
	case f.Effect.Accounted():
		mark, values = Note.Of("> "), f.Old
	case f.Order && f.Old+f.New == "":
		mark, values = Bad.Of("~ "), ""
	case f.Order, f.Effect.Judged() && f.Old != "" && f.New != "":
		mark = Bad.Of("~ ")
	case f.Effect != report.FieldChanged:
		mark, values = Bad.Of("- "), f.Old
	case f.Old == "":
		values = ""
	}
	text := f.Way() + remark
	switch {
	case remark != "" && f.Old+f.New != "":
		text += ", first: " + values
	case values != "":
		text += ": " + values
	}
	mark.Text = strings.Repeat(" ", indent) + mark.Text
	t.Hang(mark, indent+2, Plain.Of(text))
}

func (v *diffView) verdict() {
	var lost, unmapped int
	for _, r := range v.doc.Resources {
		lost, unmapped = lost+r.Lost.Count, unmapped+r.Unmapped.Count
	}
	text := "no field was lost in a change of stored version"
	switch {
	case v.doc.Diverged:
		text = fmt.Sprintf("both stores are at revision %d, and no edit can make them differ there", v.doc.After.Revision)
		if v.doc.Before.Revision != v.doc.After.Revision {
			text = "the stores hold other bytes under one revision of " + report.Some(v.doc.Clashes, 3) + ", which no edit can do"
		}
		text += ". Unless one was restored from a backup, a member is corrupt: give every member to the `members` command, which names the odd one out"
	case lost > 0:
		text = report.Count(lost, "object") + " lost a field. Keep BEFORE, which may hold the only copy"
	case v.doc.Result == report.Unknown:
		text = "a loss cannot be ruled out: " + v.doc.Coverage.String()
		if unmapped > 0 {
			text += ". With --webhook, a conversion webhook can prove a split or a change of units"
		}
	case v.doc.Before.IsObjects() || v.doc.After.IsObjects():
		text = "all objects were compared. Only etcd shows which changes came from a migration, so look at each field that is gone"
	}
	v.Line()
	if v.doc.Narrowed != nil {
		v.Hang(Warn.Of("NARROWED: "), len("NARROWED: "), Plain.Of(strings.Join(v.doc.Narrowed, ", ")+". This is no verdict on the whole store."))
		if v.doc.Result == report.Pass {
			return
		}
	}
	v.gateResult(v.doc.Result, text)
	if !v.doc.ShowLost.IsZero() {
		v.steps([]report.Step{{Why: "See what the first of them held.", Command: v.doc.ShowLost}})
	}
	if v.doc.Result == report.Pass {
		v.Hang(Span{}, len("PASS: "), Faint.Of("That is all it checks. It does not judge edits or deletions, or say that the cluster is healthy."))
	}
}

func (t *Text) gateResult(result report.Result, text string) {
	label := strings.ToUpper(string(result)) + ": "
	t.Hang(ResultTone(result).Of(label), len(label), Plain.Of(text))
}
