// Package space adds up a store's bytes by resource, namespace, object, field or writer.
package space

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// What a row stands for.
const (
	ByResource  = "resource"
	ByNamespace = "namespace"
	ByObject    = "object"
	ByField     = "field"
	ByManager   = "manager"
)

// Options choose what is measured. The zero value gives every resource, largest first.
type Options struct {
	By string
	// Selection may have labels. Each revision goes by its own.
	query.Selection
	Sort  string // one of report's orders
	Limit int    // of rows; 0 is none
}

// Measure reads the live values on every core, and then the sizes of what history holds.
func Measure(ctx context.Context, c *cluster.Cluster, o Options) (report.Usage, error) {
	o.By, o.Sort = cmp.Or(o.By, ByResource), cmp.Or(o.Sort, report.SortSize)
	doc := report.Usage{Header: report.NewHeader("Usage"), By: o.By, Sort: o.Sort}
	if len(o.Resources) == 1 {
		o.Namespace = query.Namespace(o.Resources[0], o.Namespace)
	}
	// The table needs the keys in order.
	t, folders := newTable(o), slices.Sorted(slices.Values(o.Folders()))
	for _, folder := range folders {
		if err := cluster.Map(ctx, c, folder, func() func([]cluster.Entry) (part, error) { return newSizer(c, o).sizeLive }, t.addLive); err != nil {
			return report.Usage{}, err
		}
	}
	info, err := c.View.Info(ctx)
	if err != nil {
		return report.Usage{}, err
	}
	count := t.historyCounter(newSizer(c, o), info)
	for _, folder := range folders {
		if err := c.History(ctx, source.Query{Prefix: folder, InDatabase: true}, count); err != nil {
			return report.Usage{}, err
		}
	}
	doc.Resource = strings.Join(query.Names(o.Resources), ",")
	doc.Namespace, doc.FileBytes, doc.FreeBytes, doc.NoSpace = o.Namespace, info.FileBytes, info.FreeBytes, info.NoSpace
	doc.QuotaBytes, doc.QuotaAssumed = c.QuotaOf(info)
	doc.Total, doc.CompactableBytes = t.total, t.total.HistoryBytes
	if info.Type == source.Kine && o.Resources == nil && o.Namespace == "" && o.IsZero() {
		doc.CompactableBytes = t.freedInKine(info)
	}
	doc.Rows, doc.Omitted = t.largest()
	doc.Source, err = c.Source(ctx)
	if o.Labels != nil {
		doc.Selector = o.Labels.String()
	}
	doc.Coverage = append(query.Coverage(doc.Source, o.Resources...), t.gaps...)
	return doc, err
}

// largest returns the rows in order, up to the limit, and how many that leaves out.
func (t *table) largest() (rows []report.UsageRow, omitted int) {
	type ranked struct {
		weight int64
		// place counts the rows of live objects, which come in name order, and is 0 for the rest.
		place int
		row   *report.UsageRow
	}
	rank := func(ranking []ranked) []ranked {
		slices.SortFunc(ranking, func(a, b ranked) int {
			if a.weight != b.weight {
				return cmp.Compare(b.weight, a.weight)
			}
			if a.place > 0 && b.place > 0 {
				return a.place - b.place
			}
			return cmp.Compare(a.row.Name, b.row.Name)
		})
		return ranking[:min(len(ranking), cmp.Or(t.Limit, len(ranking)))]
	}
	var ranking []ranked
	floor, objects := int64(0), 0
	for _, run := range t.objects {
		objects += len(run)
	}
	for row := range t.rows {
		place := 0
		if omitted++; omitted <= objects {
			place = omitted
		}
		if weight := row.Weight(t.Sort); weight >= floor {
			ranking = append(ranking, ranked{weight, place, row})
		}
		// A few rows of a million need no sort of them all.
		if t.Limit > 0 && len(ranking)/2 > t.Limit {
			ranking = rank(ranking)
			floor = ranking[t.Limit-1].weight
		}
	}
	ranking = rank(ranking)
	rows = make([]report.UsageRow, len(ranking))
	for i, r := range ranking {
		rows[i] = *r.row
	}
	return rows, omitted - len(rows)
}
