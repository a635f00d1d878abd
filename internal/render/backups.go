package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Backups writes a row for each backup, then what is wrong with them, and the verdict.
func (t *Text) Backups(doc report.Backups) {
	titles := []string{"backup", "time (UTC)", ">revision", ">objects", "restores", "reads", "keys"}
	asked := slices.ContainsFunc(doc.Backups, func(b report.Backup) bool { return b.Object != "" })
	if asked {
		titles = append(titles, "object")
	}
	var rows [][]Span
	for _, b := range doc.Backups {
		row := backupRow(b)
		if asked {
			tone := map[report.ObjectState]Tone{report.ObjectAbsent: Faint, report.ObjectChanged: Warn}[b.Object]
			row = append(row, tone.Of(cmp.Or(string(b.Object), "?")))
		}
		rows = append(rows, row)
	}
	t.Table(titles, slices.Values(rows))
	if len(doc.Skipped) > 0 {
		t.Hang(Faint.Of("skipped: "), len("skipped: "), Faint.Of(report.Some(doc.Skipped, 5)))
	}
	t.backupNotes(Bad.Of("WILL NOT RESTORE"), doc.Backups, func(b report.Backup) []string { return withHint(b.Problems, b.Hint) })
	t.backupNotes(Warn.Of("CANNOT TELL"), doc.Backups, func(b report.Backup) []string {
		if b.Result == report.Fail {
			return nil
		}
		return withHint(b.Doubts, b.Hint)
	})
	t.backupNotes(Note.Of("STILL IN THE FILE"), doc.Backups, retiredKeys)
	if len(doc.Findings) > 0 {
		t.Heading(Warn, "AS A SERIES")
	}
	for _, finding := range doc.Findings {
		t.Hang(SeverityTone(finding.Severity).Of("  "+finding.Rule), 17, Plain.Of(finding.Message))
	}
	t.Line()
	t.gateResult(doc.Result, backupsVerdict(doc))
	t.steps(doc.Next)
}

func backupRow(b report.Backup) []Span {
	answer := func(result report.Result) Span {
		words := map[report.Result]string{report.Pass: "yes", report.Fail: "NO", report.Unknown: "?", report.Skipped: "-"}
		return ResultTone(result).Of(words[result])
	}
	when, revision, objects := "-", "-", "-"
	if !b.Time.IsZero() {
		when = b.Time.Format(time.DateTime)
	}
	if b.Revision > 0 {
		revision, objects = fmt.Sprint(b.Revision), fmt.Sprint(b.Objects)
	}
	keys := slices.Concat(b.Keys, b.KeyIDs)
	if b.Plaintext > 0 {
		keys = append(keys, "plaintext")
	}
	if b.Token != "" {
		keys = append(keys, "token "+b.Token)
	}
	return []Span{
		Plain.Of(b.Name), Plain.Of(when), Plain.Of(revision), Plain.Of(objects), answer(b.Restores), answer(b.Reads),
		Plain.Of(cmp.Or(strings.Join(keys, ", "), "-")),
	}
}

func withHint(notes []string, hint string) []string {
	if len(notes) == 0 || hint == "" {
		return notes
	}
	return append(slices.Clone(notes), "hint: "+hint)
}

func retiredKeys(b report.Backup) (notes []string) {
	for _, retired := range b.Retired {
		what := "values under the retired key " + retired.Key
		if retired.Key == "identity" {
			what = "old plaintext"
		}
		if retired.InHistory > 0 {
			notes = append(notes, what+", in history")
		}
		if retired.InFreePages > 0 {
			notes = append(notes, what+", in free pages")
		}
	}
	return notes
}

// backupNotes writes a section in which backups with the same notes share them.
func (t *Text) backupNotes(heading Span, all []report.Backup, notesOf func(report.Backup) []string) {
	var order [][]string
	names := map[string][]string{}
	for _, b := range all {
		notes := notesOf(b)
		id := strings.Join(notes, "\n")
		if len(notes) > 0 && names[id] == nil {
			order = append(order, notes)
		}
		names[id] = append(names[id], b.Name)
	}
	if order != nil {
		t.Heading(heading.Tone, heading.Text)
	}
	for _, notes := range order {
		t.Hang(Span{}, 2, Strong.Of(strings.Join(names[strings.Join(notes, "\n")], ", ")))
		for _, note := range notes {
			t.Hang(Span{}, 4, Plain.Of(note))
		}
	}
}

func backupsVerdict(doc report.Backups) string {
	count := func(result report.Result) int {
		return len(where(doc.Backups, func(b report.Backup) bool { return b.Result == result }))
	}
	parts := []string{fmt.Sprintf("%d of %s would restore and be read", count(report.Pass), report.Count(len(doc.Backups), "backup"))}
	if failed := count(report.Fail); failed > 0 {
		parts = append(parts, fmt.Sprintf("%d would not", failed))
	}
	if unknown := count(report.Unknown); unknown > 0 {
		parts = append(parts, fmt.Sprintf("%d cannot be judged", unknown))
	}
	if len(doc.Findings) > 0 {
		parts = append(parts, report.Count(len(doc.Findings), "finding")+" on the series")
	}
	return strings.Join(parts, "; ")
}

// BackupMetrics writes the gate as gauges. No label names a backup, or each night would add a series.
func BackupMetrics(w io.Writer, doc report.Backups) error {
	var all gauges
	passed := all.new("backups_passed", "1 if the gate passed.")
	counts := all.new("backups", "Backups with a result.")
	goodTime := all.new("backups_newest_good_timestamp_seconds", "The time of the newest backup that passes, or 0.")
	needing := all.new("backups_needing_key", "Backups whose live values need an encryption key.")
	holding := all.new("backups_holding_retired_key", "Backups with old values under a key that they do not need; identity is plaintext.")
	findings := all.new("backups_findings", "Findings of a rule on the series.")
	passed.add(map[report.Result]float64{report.Pass: 1}[doc.Result])
	for _, result := range []report.Result{report.Pass, report.Fail, report.Unknown} {
		counts.add(float64(len(where(doc.Backups, func(b report.Backup) bool { return b.Result == result }))), "result", string(result))
	}
	var keys, retired, rules []string
	foreign := map[string]bool{}
	for _, finding := range doc.Findings {
		rules = append(rules, finding.Rule)
		foreign[finding.Path] = foreign[finding.Path] || finding.Rule == report.OtherCluster
	}
	var newest int64
	for _, b := range doc.Backups {
		if b.Result == report.Pass && !foreign[b.Path] {
			newest = max(newest, b.Time.Unix())
		}
		keys = append(keys, b.Keys...)
		for _, old := range b.Retired {
			retired = append(retired, old.Key)
		}
	}
	goodTime.add(float64(newest))
	needing.count("key", keys)
	holding.count("key", retired)
	findings.count("rule", rules)
	return all.write(w)
}

// count adds how often each value occurs.
func (g gauge) count(label string, values []string) {
	counts := map[string]float64{}
	for _, value := range values {
		counts[Safe(value)]++
	}
	for _, value := range slices.Sorted(maps.Keys(counts)) {
		g.add(counts[value], label, value)
	}
}
