package tui

import (
	"context"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

func newDeleted() screen { return newEtcdList("deleted", deleted) }

func deleted(ctx context.Context, r *reading) (*table, error) {
	deletions, err := query.Deleted(ctx, r.cluster, "")
	if err != nil {
		return nil, err
	}
	chronicle, err := r.cluster.Chronicle(ctx, object.Stamps)
	if err != nil {
		return nil, err
	}
	times := chronicle.Times
	// The values are let go: an object's screen reads its own.
	type row struct {
		key, resource, name string
		revision, size      int64
		recoverable         bool
		salvage             report.Salvage
	}
	rows := make([]row, len(deletions))
	for i, d := range deletions {
		key := string(d.Key)
		rows[i] = row{key, "-", nameIn(d.Resource, key), d.Revision, int64(len(d.Value)), d.Recoverable(), d.Salvage()}
		if d.Resource != nil {
			rows[i].resource = d.Resource.Name
		}
	}
	export := func(i int) string { return r.cluster.Flags.Etcdscope("get", rows[i].key).With("--export").String() }
	t := &table{
		size: len(rows), empty: "no deletion is left in the store's history",
		columns: []column{
			{title: "resource", least: 22, cell: func(i int) line { return plain(rows[i].resource) }},
			nameColumn("name", func(i int) string { return rows[i].name }),
			revisionColumn("rev", func(i int) int64 { return rows[i].revision }),
			{title: "time (UTC)", rank: func(i int) int64 { return rows[i].revision }, cell: func(i int) line {
				return shortTime(times.Bounds(rows[i].revision))
			}},
			{title: "last value", number: func(i int) int64 { return rows[i].size }, cell: func(i int) line {
				if !rows[i].recoverable {
					return toned(caution, "compacted")
				}
				return plain(render.Bytes(rows[i].size))
			}},
		},
		id: func(i int) []byte { return []byte(rows[i].key) },
		detail: func(i, width int) []line {
			lines, deleted := salvageDetail(rows[i].salvage, width), strings.TrimSpace("Deleted "+render.When(times.Bounds(rows[i].revision)))
			if !rows[i].recoverable {
				return append(lines, plain(deleted+". Compaction has taken its last value.").wrap(width, true)...)
			}
			lines = append(lines, plain(deleted+". For kubectl create:"))
			return append(lines, toned(accent, export(i)).wrap(width, false)...)
		},
	}
	words := "Deleted since revision %d. What is older needs --base or --salvage."
	if r.audit.Source.Salvaged {
		words = "Before revision %d, only what could be salvaged. --base gives all."
		t.columns = append(t.columns, originColumn(func(i int) report.Salvage { return rows[i].salvage }))
	}
	if compacted := r.audit.Source.HistoryFrom(); compacted > 0 {
		t.above = []line{plain(fmt.Sprintf(words, compacted))}
	}
	t.actions = objectActions(func(i int) objectRef { return objectRef{key: rows[i].key} })[:2]
	t.actions = append(t.actions, action{hint: hint{"c", "copy command"}, copy: func(i int) string { return export(i) }})
	return t, nil
}
