package tui

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// mostRowsUnasked is the largest resource whose values are read for kubectl's columns before w asks for them.
const mostRowsUnasked = 20_000

// kubectlColumns reads the columns of `kubectl get` for rows of one resource, and lets t's filter look into them.
func (o *objectRows) kubectlColumns(ctx context.Context, t *table, resource *cluster.Resource, wide bool) (columns []column, err error) {
	byKey, err := listing.Rows(ctx, o.cluster, resource, o.namespace, o.audit.Clock())
	if err != nil {
		return nil, err
	}
	var shown []int
	for i, definition := range listing.NewKubectlTable(resource, o.audit.Clock()).Columns {
		if definition.Priority > 0 && !wide {
			continue
		}
		text := func(row int) string {
			if cells := byKey[string(o.at(row).Key)]; cells != nil {
				return cells[i]
			}
			return ""
		}
		c := column{title: definition.Name, least: 18, spare: true, cell: func(row int) line { return plain(text(row)) }}
		switch {
		case definition.Name == "Age":
			c.rank = func(row int) int64 { return -o.at(row).CreateRevision }
		case definition.Type == "integer" || definition.Name == "Restarts":
			c.number = func(row int) int64 {
				first, _, _ := strings.Cut(text(row), " ")
				number, _ := strconv.ParseInt(first, 10, 64) // what is no number sorts as 0
				return number
			}
		}
		columns, shown = append(columns, c), append(shown, i)
	}
	t.contains = func(word string) func(int) bool {
		inOwn := o.contains(word)
		return func(row int) bool {
			cells := byKey[string(o.at(row).Key)]
			return inOwn(row) || cells != nil && slices.ContainsFunc(shown, func(i int) bool { return strings.Contains(strings.ToLower(cells[i]), word) })
		}
	}
	return columns, nil
}

// addKubectl puts kubectl's columns before the findings. Where room is short, the columns about storage make way.
// A store that cannot be read now leaves the list as the audit knows it.
func (o *objectRows) addKubectl(ctx context.Context, t *table, resource *cluster.Resource) {
	t.actions = append(t.actions, action{hint: hint{"w", "wide"}, whole: true, unlisted: resource.Type == report.Custom, open: func(int) screen { return newWide(resource.Name) }})
	if t.size > mostRowsUnasked {
		t.above = append(t.above, toned(render.Faint, "w reads every value, for kubectl's columns"))
		return
	}
	columns, err := o.kubectlColumns(ctx, t, resource, false)
	if err != nil {
		t.above = append(t.above, toned(render.Warn, "kubectl's columns are missing: "+oneLine(err)))
		return
	}
	last := len(t.columns) - 1
	for i := 2; i < last; i++ {
		t.columns[i].minor = true
	}
	t.columns = slices.Insert(t.columns, last, columns...)
}

// newWide is `kubectl get -o wide`.
func newWide(name string) screen {
	return newList("wide", func(ctx context.Context, r *reading) (*table, error) {
		resource, err := r.cluster.Resolve(ctx, name)
		if err != nil {
			return nil, refusal{err}
		}
		o := selectObjects(r, resource, func(*audit.Profile) bool { return true })
		t := o.table()
		o.addDescent(t)
		columns, err := o.kubectlColumns(ctx, t, resource, true)
		t.columns, t.empty = append(t.columns[:1], columns...), "no object is stored"
		t.detail = func(row, width int) []line {
			var facts []render.Span
			for _, c := range columns {
				facts = append(facts, render.Plain.Of(strings.ToLower(c.title)+": "+c.cell(row).String()))
			}
			return dotted(facts...).wrap(width, true)
		}
		return t, err
	})
}
