package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// lossKind is a way in which something of BEFORE is gone, or may be.
type lossKind struct {
	name    string
	tone    render.Tone
	meaning string
}

// lossKinds are in order, worst first.
var lossKinds = []lossKind{
	{"lost", render.Bad, "The field is " + render.LossMeaning(report.FieldLost) + "."},
	{"suspect", render.Warn, "The field is " + render.LossMeaning(report.FieldSuspect) + "."},
	{"unread", render.Warn, "These could not be compared, so a loss cannot be ruled out."},
	{"unmapped", render.Warn, "The field is " + render.LossMeaning(report.FieldUnmapped) + "."},
	{"removed", render.Plain, "These objects are in BEFORE, and not in the store now."},
}

// loss counts the objects of a resource that share a kind of loss, and a path if it is about a field.
type loss struct {
	lossKind
	resource string
	path     fieldpath.Path
	count    int
	example  string
}

var errNoBefore = fault.WithHint(errors.New("there is no earlier store to compare with"), "start etcdscope with --before SNAPSHOT or --before-revision N")

func newLost() screen { return newList("lost", lost) }

func lost(ctx context.Context, r *reading) (*table, error) {
	if r.stores.Before == nil {
		return nil, refusal{errNoBefore}
	}
	result, err := r.compare(ctx, nil)
	if err != nil {
		return nil, err
	}
	doc := result.Report()
	rows := losses(doc)
	t := &table{
		size: len(rows), empty: "no field or object of BEFORE is known to be gone",
		above: []line{dotted(render.ResultTone(doc.Result).Of(strings.ToUpper(string(doc.Result))), render.Plain.Of("against "+strings.Join(render.SourceFacts(doc.Before), " · ")))},
		columns: []column{
			{title: "what", rank: func(i int) int64 { return int64(i) }, cell: func(i int) line { return toned(rows[i].tone, rows[i].name) }},
			{title: "resource", least: 24, cell: func(i int) line { return plain(cmp.Or(rows[i].resource, "(other keys)")) }},
			{title: "field", least: 20, cell: func(i int) line { return toned(accent, rows[i].field()) }},
			countColumn("objects", func(i int) int64 { return int64(rows[i].count) }),
		},
		id: func(i int) []byte { return fmt.Append(nil, rows[i].name, rows[i].resource, rows[i].path) },
		detail: func(i, width int) []line {
			return append(plain(rows[i].meaning).wrap(width, true), toned(render.Faint, rows[i].example).wrap(width, true)...)
		},
		actions: []action{
			{hint: hint{"enter", "objects"}, open: func(i int) screen { return newLoss(rows[i]) }},
			{hint: hint{"a", "all changes"}, whole: true, open: func(int) screen { return newChanges() }},
		},
	}
	for _, warning := range doc.Warnings {
		t.above = append(t.above, toned(render.Warn, warning))
	}
	return t, nil
}

func losses(doc report.Diff) (rows []loss) {
	for _, kind := range lossKinds {
		for _, resource := range doc.Resources {
			if tally := map[string]report.Tally{"unread": resource.Unread, "removed": resource.Removed}[kind.name]; tally.Count > 0 {
				rows = append(rows, loss{kind, resource.Name, "", tally.Count, strings.TrimSuffix(tally.Keys[0]+": "+tally.Reason, ": ")})
			}
			for _, field := range resource.Fields {
				if string(field.Effect) == kind.name && field.Effect != report.FieldRemoved {
					rows = append(rows, loss{kind, resource.Name, field.Path, field.Count, strings.TrimSuffix(field.FirstKey+" had "+field.Old, " had ")})
				}
			}
		}
	}
	return rows
}

func (l loss) field() string {
	if l.path == "" {
		return ""
	}
	return l.path.String()
}

func (l loss) includes(change report.Change) bool {
	has := func(paths []fieldpath.Path) bool {
		return slices.ContainsFunc(paths, func(path fieldpath.Path) bool { return path.AnyItem() == l.path })
	}
	switch {
	case change.Resource != l.resource:
		return false
	case l.name == "unread":
		return change.Unread != ""
	case l.name == "removed":
		return change.Change == report.Removed
	case l.name == "suspect":
		return has(change.Suspect)
	case l.name == "unmapped":
		return has(change.Unmapped)
	}
	return has(change.Lost)
}

// newLoss lists the objects of one loss. They open as they were, since that is where the data is.
func newLoss(l loss) screen {
	return newList(strings.TrimSpace(l.resource+" "+l.field()), func(ctx context.Context, r *reading) (*table, error) {
		result, err := r.compare(ctx, nil)
		if err != nil {
			return nil, err
		}
		keys, resource := l.keys(result), r.cluster.Named(l.resource)
		return &table{
			above: []line{{l.tone.Of(l.name), render.Plain.Of(": " + l.meaning)}}, size: len(keys), empty: "no object has this loss any more",
			columns: []column{nameColumn("name", func(i int) string { return nameIn(resource, keys[i]) })},
			id:      func(i int) []byte { return []byte(keys[i]) },
			actions: []action{
				{hint: hint{"enter", "as it was"}, open: func(i int) screen { return newObject(objectRef{key: keys[i], before: true}, storedTab) }},
				{hint: hint{"y", "as it is"}, open: func(i int) screen { return newObject(objectRef{key: keys[i]}, storedTab) }},
				{hint: hint{"c", "copy key"}, copy: func(i int) string { return keys[i] }},
			},
		}, nil
	})
}

func (l loss) keys(result *compare.Result) (keys []string) {
	for change := range result.Changes() {
		if l.includes(change) {
			keys = append(keys, change.Key)
		}
	}
	return keys
}
