package render

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Timeline writes a line for each change, and then the way back to before the largest deletions.
func (t *Text) Timeline(doc report.Timeline, wide bool) {
	t.Source(doc.Source, HistoryStart(doc.Source))
	if doc.Changes.Len == 0 {
		t.Line(Plain.Of("no change is left in this source's history that matches"))
	}
	titles := []string{">revision", "time (UTC)", "change", "what"}
	if wide {
		titles = []string{">revision", "not before", "not after", "change", "key", "writer", "note"}
	}
	privileged := doc.Changes.Len > 0 && doc.Changes.At(0).Power != nil
	for day, changes := range byDay(doc.Changes, wide) {
		if t.Line(); day != "" {
			t.Line(Strong.Of(day))
		}
		if privileged && !wide {
			t.powers(changes)
			continue
		}
		t.Table(titles, func(yield func([]Span) bool) {
			for m := range changes.All {
				if !yield(timelineRow(m, wide)) {
					return
				}
			}
		})
	}
	t.bypasses(doc.Changes)
	t.auditLog(doc.AuditLog)
	for _, loss := range doc.Losses {
		t.Line()
		t.Hang(Span{}, 0, Strong.Of(lossWords(loss)))
		if !loss.Look.IsZero() {
			t.Line(Plain.Of("  " + loss.Look.String()))
		}
	}
	if doc.Source.HistoryFrom() > 0 {
		t.Line()
		t.Hang(Span{}, 0, Faint.Of(doc.Source.Reach))
	}
}

// powers writes each change with what it grants or uses below it.
func (t *Text) powers(changes report.Moments) {
	column := len(fmt.Sprint(changes.At(changes.Len-1).Revision)) + 2
	for m := range changes.All {
		headline := fmt.Sprintf("%s %s %s", MomentTime(m), MomentAction(m).Text, momentWords(m))
		t.Hang(Strong.Of(fmt.Sprint(m.Revision)), column, momentTone(m).Of(headline))
		for _, power := range m.Power {
			t.Hang(Span{}, column+2, Warn.Of(power))
		}
	}
}

// HistoryStart says how far back a source's history goes.
func HistoryStart(source report.Source) string {
	switch {
	case source.CompactRevision == 0:
		return "never compacted"
	case source.OldestRevision == 0:
		return fmt.Sprintf("compacted at %d", source.CompactRevision)
	}
	return fmt.Sprintf("history from revision %d", source.OldestRevision)
}

// byDay cuts the changes where the date changes, since the narrow rows have only the time of day.
func byDay(changes report.Moments, whole bool) iter.Seq2[string, report.Moments] {
	dayOf := func(i int) time.Time {
		if whole {
			return time.Time{}
		}
		m := changes.At(i)
		return cmp.Or(m.NotBefore, m.NotAfter).Truncate(24 * time.Hour)
	}
	return func(yield func(string, report.Moments) bool) {
		for start, end := 0, 1; start < changes.Len; start, end = end, end+1 {
			day, title := dayOf(start), ""
			for end < changes.Len && dayOf(end).Equal(day) {
				end++
			}
			if !day.IsZero() {
				title = day.Format(time.DateOnly)
			}
			if !yield(title, changes.Part(start, end)) {
				return
			}
		}
	}
}

func timelineRow(m report.Moment, wide bool) []Span {
	revision, action := Plain.Of(fmt.Sprint(m.Revision)), MomentAction(m)
	if !wide {
		return []Span{revision, Plain.Of(MomentTime(m)), action, momentTone(m).Of(momentWords(m))}
	}
	writer := m.Writer
	if how := strings.TrimSpace(m.Operation + " " + m.Subresource); how != "" {
		writer += " (" + how + ")"
	}
	key := m.Key
	if isRoutine(m) {
		key = MomentSubject(m)
	}
	note := strings.Trim(MomentNote(m)+"; "+strings.Join(m.Power, "; "), "; ")
	return []Span{
		revision, Plain.Of(timeOr(m.NotBefore, time.RFC3339)), Plain.Of(timeOr(m.NotAfter, time.RFC3339)),
		action, Plain.Of(key), Plain.Of(cmp.Or(By(m.Author, writer), "-")), Faint.Of(note),
	}
}

func momentWords(m report.Moment) string {
	what := MomentSubject(m)
	if note := MomentNote(m); note != "" {
		what += " (" + note + ")"
	}
	if by := By(m.Author, m.Writer); by != "" {
		what += " by " + by
	}
	return what
}

func isRoutine(m report.Moment) bool { return m.Folded != nil && m.Folded.Fold == report.FoldRoutine }

func momentTone(m report.Moment) Tone {
	switch {
	case m.Bypassed():
		return Bad
	case isRoutine(m):
		return Faint
	case m.Folded != nil && m.Folded.Fold == report.FoldCascade:
		return Strong
	}
	return Plain
}

func timeOr(at time.Time, layout string) string {
	if at.IsZero() {
		return "?"
	}
	return at.Format(layout)
}

// MomentTime is the second of a change, or the times of day that it lies between.
func MomentTime(m report.Moment) string {
	from := timeOr(m.NotBefore, time.TimeOnly)
	switch {
	case m.NotAfter.Sub(m.NotBefore) == time.Second:
		return from
	case !m.NotBefore.IsZero() && m.NotAfter.Sub(m.NotBefore) >= 24*time.Hour:
		return from + "–" + m.NotAfter.Format("Jan 2")
	}
	return from + "–" + timeOr(m.NotAfter, time.TimeOnly)
}

// When words the times between which a write was made. It is empty if neither is known.
func When(notBefore, notAfter time.Time) string {
	from, end := notBefore.Format(time.DateTime), notAfter.Format(time.DateTime)
	switch {
	case notBefore.IsZero() && notAfter.IsZero():
		return ""
	case notBefore.IsZero():
		return "before " + end
	case notAfter.IsZero():
		return "not before " + from
	case notAfter.Sub(notBefore) == time.Second:
		return "at " + from
	}
	return "between " + from + " and " + strings.TrimPrefix(end, notBefore.Format(time.DateOnly)+" ")
}

// MomentAction is the word for what a change did.
func MomentAction(m report.Moment) Span {
	switch {
	case isRoutine(m):
		return Faint.Of("routine")
	case m.Folded != nil && m.Folded.Fold == report.FoldBurst:
		return Plain.Of("burst")
	case m.Terminating:
		return Warn.Of("deleting")
	case m.Change == report.Deleted:
		return Bad.Of("DELETED")
	case m.Change == report.Created:
		return Good.Of("created")
	}
	return Plain.Of("updated")
}

// MomentSubject names what changed.
func MomentSubject(m report.Moment) string {
	switch {
	case m.Resource == "":
		return m.Key
	case isRoutine(m):
		return shortResource(m.Resource)
	}
	return shortResource(m.Resource) + " " + strings.TrimPrefix(m.Namespace+"/"+m.Name, "/")
}

// shortResource leaves out the groups of Kubernetes itself, as kubectl lets one do.
func shortResource(name string) string {
	if plural, group, _ := strings.Cut(name, "."); strings.HasSuffix(group, ".k8s.io") || !strings.Contains(group, ".") {
		return plural
	}
	return name
}

// MomentNote says what is folded into a line, and where a salvaged one was found.
func MomentNote(m report.Moment) string {
	var notes []string
	switch f := m.Folded; {
	case f == nil:
	case f.Fold == report.FoldCascade:
		total := 0
		for _, count := range f.Deleted {
			total += count
		}
		notes = append(notes, "with "+report.Count(total, "object"))
	case f.Fold == report.FoldBurst:
		notes = append(notes, "the first of "+mostFirst(f.Written))
	default:
		notes = append(notes, report.Count(f.Writes, "write"))
	}
	if m.Foreign != "" {
		notes = append(notes, "NOT FROM AN API SERVER")
	} else if m.Unaudited {
		notes = append(notes, "NO AUDIT EVENT")
	}
	if m.GoneAt != 0 {
		notes = append(notes, fmt.Sprintf("deleted at %d", m.GoneAt))
	}
	if m.Origin != "" {
		notes = append(notes, "salvaged: "+m.Origin)
	}
	return strings.Join(append(notes, m.Doubts...), "; ")
}

// Casualties lists what a cascade deleted, most first.
func Casualties(m report.Moment) string {
	if m.Folded == nil {
		return ""
	}
	return mostFirst(m.Folded.Deleted)
}

func mostFirst(deleted map[string]int) string {
	var counts []string
	for _, name := range slices.SortedFunc(maps.Keys(deleted), func(a, b string) int { return cmp.Or(deleted[b]-deleted[a], strings.Compare(a, b)) }) {
		counts = append(counts, fmt.Sprintf("%s %d", shortResource(name), deleted[name]))
	}
	return report.Some(counts, 6)
}

func lossWords(loss report.Loss) string {
	words := MomentSubject(loss.Moment) + " was deleted"
	if loss.Terminating {
		words = MomentSubject(loss.Moment) + " is being deleted"
	}
	if casualties := Casualties(loss.Moment); casualties != "" {
		words += ", with " + casualties
	}
	if len(loss.Others) > 0 {
		words += ", and right after it " + mostFirst(loss.Others)
	}
	if loss.Look.IsZero() {
		return words + ". This source does not reach the revision before that."
	}
	return words + fmt.Sprintf(". The revision before that is %d:", loss.Revision-1)
}
