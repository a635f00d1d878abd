package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

const (
	verdictColumn = len("  UNKNOWN  ")
	checkColumn   = verdictColumn + len("owner-references  ")
	keysPerCheck  = 3
)

// Verification writes a checklist per resource, worst first. In brief, resources that pass share one line.
func (t *Text) Verification(doc report.Verification, brief bool) {
	t.Source(doc.Source)
	if doc.Before != nil {
		t.Hang(Faint.Of("before: "), len("before: "), Faint.Of(strings.Join(SourceFacts(*doc.Before), " · ")))
	}
	t.warnings("", doc.Warnings)
	var passed []string
	for _, result := range []report.Result{report.Fail, report.Unknown, report.Pass} {
		for _, list := range doc.Resources {
			switch {
			case list.Result != result:
			case brief && result == report.Pass && len(list.Next)+len(list.Warnings) == 0 && !slices.ContainsFunc(list.Checks, isAllowed):
				passed = append(passed, list.Name)
			default:
				t.checklist(list)
			}
		}
	}
	t.Line()
	if len(passed) > 0 {
		t.Hang(Good.Of("passed: "), len("passed: "), Plain.Of(strings.Join(passed, ", ")))
	}
	t.conclusion(doc.Result, conclusion(doc))
}

func (t *Text) conclusion(result report.Result, text string) {
	label := strings.ToUpper(string(result)) + ": "
	t.Hang(ResultTone(result).Of(label), len(label), Plain.Of(text))
}

func (t *Text) warnings(indent string, warnings []string) {
	for _, warning := range warnings {
		t.Hang(Warn.Of(indent+"note: "), len(indent+"note: "), Plain.Of(warning))
	}
}

func (t *Text) checklist(list report.Checklist) {
	t.Line()
	title := []Span{Strong.Of(list.Name)}
	if list.Target != "" && list.Objects > 0 && !list.AsShown {
		title = append(title, Plain.Of(fmt.Sprintf("  %s  %d of %d at %s", Bar(list.Migrated, list.Objects, 16), list.Migrated, list.Objects, list.Target)))
	}
	if list.Unknown > 0 {
		title = append(title, Warn.Of(fmt.Sprintf("  %d unread", list.Unknown)))
	}
	t.Line(title...)
	for _, check := range list.Checks {
		tone := Plain
		if check.Result == report.Skipped {
			tone = Faint
		}
		t.Hang(ResultTone(check.Result).Of(fmt.Sprintf("%-*s%s", verdictColumn, "  "+verdictWord(check.Result), check.ID)), checkColumn, tone.Of(CheckText(check)))
		t.someKeys(verdictColumn+2, check.Keys, check.Count)
	}
	for _, version := range list.Versions {
		t.Hang(Span{}, 2, Plain.Of(outlook(version)))
	}
	t.warnings("  ", list.Warnings)
	t.steps(list.Next)
}

func isAllowed(check report.Check) bool { return check.Allowed }

// CheckText is a check's message, with a mark if --allow accepts it.
func CheckText(check report.Check) string {
	if check.Allowed {
		return "(allowed) " + check.Message
	}
	return check.Message
}

// verdictWord shouts only what needs attention, for readers without colour.
func verdictWord(result report.Result) string {
	if result == report.Fail || result == report.Unknown {
		return strings.ToUpper(string(result))
	}
	return string(result)
}

func (t *Text) someKeys(column int, keys []string, count int) {
	indent := strings.Repeat(" ", column)
	shown := keys[:min(len(keys), keysPerCheck)]
	for _, key := range shown {
		t.Line(Faint.Of(indent + key))
	}
	if len(shown) > 0 && count > len(shown) {
		t.Line(Faint.Of(fmt.Sprintf("%sand %d more", indent, count-len(shown))))
	}
}

// steps leaves each command on a line of its own, whole, to be pasted.
func (t *Text) steps(steps []report.Step) {
	if len(steps) > 0 {
		t.Heading(Strong, "  next:")
	}
	for i, step := range steps {
		t.Hang(Plain.Of(fmt.Sprintf("%3d. ", i+1)), 5, Plain.Of(step.Why))
		if !step.Command.IsZero() {
			t.Line(Plain.Of("       "), Note.Of(step.Command.String()))
		}
	}
}

func outlook(version report.Outlook) string {
	holders := strings.Join(version.HeldBy, ", ")
	switch {
	case !version.Defined:
		return fmt.Sprintf("%s has left the CRD, and is still needed by %s", version.Name, holders)
	case version.Result == report.Fail:
		return fmt.Sprintf("%s cannot leave the CRD: it is held by %s", version.Name, holders)
	case holders != "":
		holders = "; it is named by " + holders
	}
	if version.Result == report.Unknown {
		return version.Name + " is held by no object that was read, but not everything was" + holders
	}
	return version.Name + " could leave the CRD" + holders
}

func conclusion(doc report.Verification) string {
	count := len(slices.DeleteFunc(slices.Clone(doc.Resources), func(list report.Checklist) bool { return list.Result != doc.Result }))
	text := map[report.Result]string{
		report.Pass: "the migration is complete", report.Fail: "the migration is not complete", report.Unknown: "cannot tell whether the migration is complete",
	}[doc.Result]
	if doc.Retire != "" {
		text = fmt.Sprintf(map[report.Result]string{
			report.Pass: "nothing that was checked needs %s", report.Fail: "%s is still needed", report.Unknown: "cannot tell whether %s is still needed",
		}[doc.Result], doc.Retire)
	}
	if len(doc.Resources) > 1 {
		text += fmt.Sprintf(" for %d of %d resources", count, len(doc.Resources))
	}
	if allowed := len(doc.AllowedChecks()); allowed > 0 {
		text += ", with " + report.Count(allowed, "finding") + " allowed"
	}
	oldKey := 0
	for _, list := range doc.Resources {
		oldKey += list.OldKey
	}
	if oldKey > 0 && doc.Result == report.Pass {
		text += ", but an old key or plaintext is left in " + report.Count(oldKey, "object")
	}
	return text
}
