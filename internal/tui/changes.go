package tui

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

const changesTitle = "changes"

// newChanges lists every object that differs from BEFORE.
func newChanges() screen {
	return newList(changesTitle, func(ctx context.Context, r *reading) (*table, error) {
		if r.stores.Before == nil {
			return nil, refusal{errNoBefore}
		}
		result, err := r.compare(ctx, nil)
		if err != nil {
			return nil, err
		}
		rows, doc := slices.Collect(result.Changes()), result.Report()
		name := func(i int) string { return nameIn(r.cluster.Named(rows[i].Resource), rows[i].Key) }
		// PASS means only that no field was lost. Above a list of deletions it would seem to say more.
		var verdict render.Span
		if doc.Result != report.Pass {
			verdict = render.ResultTone(doc.Result).Of(strings.ToUpper(string(doc.Result)))
		}
		t := &table{
			size: len(rows), empty: "no object differs from BEFORE",
			above: []line{dotted(verdict, render.Plain.Of("against "+strings.Join(render.SourceFacts(doc.Before), " · ")))},
			columns: []column{
				{title: "change", cell: func(i int) line { return changeName(rows[i]) }},
				{title: "resource", least: 20, cell: func(i int) line { return plain(cmp.Or(rows[i].Resource, "(other keys)")) }},
				nameColumn("name", name),
			},
			id:     func(i int) []byte { return []byte(rows[i].Key) },
			detail: func(i, width int) []line { return changeSummary(rows[i]).wrap(width, true) },
			actions: []action{
				{hint: hint{"enter", "fields"}, open: func(i int) screen { return newChange(rows[i], name(i)) }},
				{hint: hint{"y", "as it is"}, open: func(i int) screen { return newObject(objectRef{key: rows[i].Key}, storedTab) }},
				{hint: hint{"b", "as it was"}, open: func(i int) screen { return newObject(objectRef{key: rows[i].Key, before: true}, storedTab) }},
				{hint: hint{"c", "copy key"}, copy: func(i int) string { return rows[i].Key }},
			},
		}
		for _, warning := range doc.Warnings {
			t.above = append(t.above, toned(render.Warn, warning))
		}
		return t, nil
	})
}

func changeName(change report.Change) line {
	switch name := string(change.Change); {
	case len(change.Lost) > 0:
		return toned(render.Bad, name+", lost")
	case change.Unread != "":
		return toned(render.Warn, name+", unread")
	case len(change.Suspect) > 0:
		return toned(render.Warn, name+", suspect")
	default:
		return plain(name)
	}
}

func changeSummary(change report.Change) line {
	var versions string
	if change.From != change.To {
		versions = change.From + " → " + change.To
	}
	var paths []string
	for _, path := range slices.Concat(change.Lost, change.Suspect, change.Unmapped, change.Changed) {
		if !slices.Contains(paths, path.String()) {
			paths = append(paths, path.String())
		}
	}
	return dotted(render.Plain.Of(versions), render.Warn.Of(cmp.Or(change.Unread, change.Partial)), accent.Of(report.Some(paths, 6)))
}

// newChange shows the fields that differ. An object that came or went is shown whole.
func newChange(change report.Change, name string) screen {
	if change.Change == report.Added || change.Change == report.Removed {
		return newObject(objectRef{key: change.Key, before: change.Change == report.Removed}, storedTab)
	}
	return newPage(name, func(ctx context.Context, r *reading) (*document, error) {
		before, err := r.before(ctx)
		if err != nil {
			return nil, err
		}
		// The comparison of the whole store keeps no values, so this object's part is compared again.
		options := compare.Options{Whole: true}
		if resource := r.cluster.Named(change.Resource); resource != nil {
			namespace, _ := resource.Split([]byte(change.Key))
			options.Resources, options.Namespace = []*cluster.Resource{resource}, string(namespace)
		}
		result, err := compare.Stores(ctx, before, r.cluster, options)
		if err != nil {
			return nil, err
		}
		for again := range result.Changes() {
			if again.Key == change.Key {
				return changedFields(again), nil
			}
		}
		return &document{paragraphs: []paragraph{prose(nil, plain("it no longer differs from BEFORE"))}}, nil
	})
}

func changedFields(change report.Change) *document {
	summary := changeSummary(report.Change{From: change.From, To: change.To, Unread: change.Unread, Partial: change.Partial})
	d := &document{above: []line{slices.Concat(changeName(change), blank(2), summary)}}
	for _, field := range change.Fields {
		d.paragraphs = append(d.paragraphs, prose(line{effectSign(field.Effect)}, fieldChange(field)))
	}
	if d.paragraphs == nil {
		d.paragraphs = []paragraph{prose(nil, toned(render.Faint, "no field is known to differ"))}
	}
	return d
}
