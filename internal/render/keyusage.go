package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// KeyUsage writes what is under which key. Resources that are simply not encrypted take one line.
func (t *Text) KeyUsage(doc report.KeyUsage) {
	var more []string
	if doc.Namespace != "" {
		more = append(more, "namespace "+doc.Namespace)
	}
	t.Source(doc.Source, more...)
	t.Line()
	var rows []report.KeyRow
	var plainResources, plainObjects, lingering int
	for _, row := range doc.Rows {
		if row.Provider == "identity" && row.State == "" {
			plainResources, plainObjects = plainResources+min(row.Objects, 1), plainObjects+row.Objects
			continue
		}
		if rows = append(rows, row); row.State == report.Exposed || row.State == report.OldKey {
			lingering += row.InHistory
		}
	}
	if rows != nil {
		t.keyRows(rows)
	}
	t.Hang(Span{}, 0, Faint.Of(fmt.Sprintf("Not encrypted: %s of %s.", report.Count(plainObjects, "object"), report.Count(plainResources, "other resource"))))
	for _, row := range rows {
		if row.Why != "" {
			t.Hang(Bad.Of("broken: "), 8, Plain.Of(fmt.Sprintf("with this configuration the API server cannot read %s of %s, such as %s: %s",
				report.Count(row.Objects, "object"), row.Resource, row.Keys[0], row.Why)))
		}
	}
	if doc.Retire != nil {
		t.retirement(doc, *doc.Retire)
		return
	}
	if lingering > 0 {
		t.Hang(Warn.Of("note: "), 6, Plain.Of(fmt.Sprintf("history holds %s in plaintext or under an old key, until it is compacted", report.Count(lingering, "value"))))
	}
	t.notSearched(doc)
	for _, damage := range doc.Source.Damage {
		t.Hang(Bad.Of("damaged: "), 9, Plain.Of(damage))
	}
}

func (t *Text) notSearched(doc report.KeyUsage) {
	if doc.NotSearched != "" {
		t.Hang(Warn.Of("not counted: "), 13, Plain.Of(doc.NotSearched))
	}
}

func (t *Text) keyRows(rows []report.KeyRow) {
	header := []string{"resource", "provider", "key", ">objects", ">in history"}
	compacted := slices.ContainsFunc(rows, func(row report.KeyRow) bool { return row.Compacted > 0 })
	if compacted {
		header = append(header, ">compacted")
	}
	tones := map[report.KeyState]Tone{report.CurrentKey: Good, report.OldKey: Warn, report.Exposed: Warn, report.NoKeyName: Bad, report.Undecryptable: Bad}
	t.Table(append(header, ""), func(yield func([]Span) bool) {
		for _, row := range rows {
			key := row.Key
			if row.KeyID != "" {
				key += ":" + row.KeyID
			}
			cells := []Span{
				Plain.Of(row.Resource), Plain.Of(row.Provider), Plain.Of(key),
				Plain.Of(fmt.Sprint(row.Objects)), Plain.Of(fmt.Sprint(row.InHistory)),
			}
			if compacted {
				cells = append(cells, Plain.Of(fmt.Sprint(row.Compacted)))
			}
			if !yield(append(cells, tones[row.State].Of(string(row.State)))) {
				return
			}
		}
	})
}

func (t *Text) retirement(doc report.KeyUsage, r report.Retirement) {
	if r.Objects > 0 {
		t.Heading(Bad, "STILL UNDER "+r.Key)
	}
	for _, row := range slices.DeleteFunc(slices.Clone(doc.Rows), func(row report.KeyRow) bool { return !row.Retiring }) {
		for _, key := range row.Keys {
			t.Line(Plain.Of("  " + key))
		}
		if rest := row.Objects - len(row.Keys); rest > 0 {
			t.Line(Faint.Of(fmt.Sprintf("  and %d more of %s", rest, row.Resource)))
		}
	}
	var reasons []string
	if r.Objects > 0 {
		reasons = append(reasons, fmt.Sprintf("%s is needed by %s", r.Key, report.Count(r.Objects, "object")))
	}
	if r.StillWrites != nil {
		reasons = append(reasons, fmt.Sprintf("the configuration writes %s with %s", report.Some(r.StillWrites, 3), r.Key))
	}
	if reasons = append(reasons, r.Doubts...); reasons == nil {
		reasons = append(reasons, "no live object needs "+r.Key+"; older backups may")
	}
	t.Line()
	t.gateResult(doc.Result, strings.Join(reasons, "; "))
	if r.InHistory > 0 {
		t.Hang(Warn.Of("note: "), 6, Plain.Of(fmt.Sprintf("history holds %s under %s until it is compacted, and the file their bytes until it is defragmented",
			report.Count(r.InHistory, "value"), r.Key)))
	}
	if r.Compacted > 0 {
		t.Hang(Warn.Of("note: "), 6, Plain.Of(fmt.Sprintf("%s under %s can still be read from this source",
			report.Count(r.Compacted, "compacted value"), r.Key)))
	}
	t.notSearched(doc)
	for _, m := range r.Migrations {
		t.Hang(Warn.Of("note: "), 6, Plain.Of(fmt.Sprintf("%s are still under %s, and their migration %s %s", m.Resource, r.Key, m.Name, m.Message)))
	}
	t.steps(r.Next)
}
