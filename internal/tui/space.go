package tui

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/space"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// mostUsageRows bounds the memory of a measurement by object.
const mostUsageRows = 10_000

var (
	liveBytes    = accent.Of("■")
	historyBytes = caution.Of("□")
)

func newSpace() screen { return newUsage("", "") }

// newUsage measures the store by resource, a resource by namespace, or a namespace by object.
func newUsage(resource, namespace string) screen {
	return newEtcdList(cmp.Or(namespace, resource, "space"), func(ctx context.Context, r *reading) (*table, error) {
		options := space.Options{By: space.ByResource, Selection: query.Of(namespace), Limit: mostUsageRows}
		if resource != "" {
			var err error
			if options.Choice, err = query.Choose(ctx, r.cluster, false, resource); err != nil {
				return nil, refusal{err}
			}
			options.By = space.ByObject
			if options.Resources[0].Namespaced && namespace == "" {
				options.By = space.ByNamespace
			}
		}
		doc, err := space.Measure(ctx, r.cluster, options)
		if err != nil {
			return nil, err
		}
		return usage(doc, cmp.Or(options.Resources...)), nil
	})
}

func usage(doc report.Usage, resource *cluster.Resource) *table {
	rows := doc.Rows
	t := &table{
		above: usageTotals(doc), size: len(rows), empty: "nothing is stored here",
		id: func(i int) []byte { return []byte(rows[i].Name) },
		columns: []column{
			nameColumn(doc.By, func(i int) string { return nameIn(resource, rows[i].Name) }),
			{title: "share", rank: func(i int) int64 { return int64(i) }, cell: func(i int) line { return shareBar(rows[i], doc.Total) }},
			bytesColumn("live", func(i int) int64 { return rows[i].LiveBytes }),
			bytesColumn("history", func(i int) int64 { return rows[i].HistoryBytes }),
			countColumn("writes", func(i int) int64 { return rows[i].Writes }),
			countColumn("objects", func(i int) int64 { return rows[i].Objects }).ifRoom(),
			bytesColumn("managedFields", func(i int) int64 { return rows[i].ManagedFieldsBytes }).ifRoom(),
			bytesColumn("last-applied", func(i int) int64 { return rows[i].LastAppliedBytes }).ifRoom(),
		},
	}
	if doc.By == space.ByObject {
		t.actions = objectActions(func(i int) objectRef { return objectRef{key: rows[i].Name} })
		return t
	}
	t.actions = []action{{hint: hint{"enter", "parts"}, open: func(i int) screen {
		switch {
		case strings.HasPrefix(rows[i].Name, "("): // stands for what has no resource or namespace
			return nil
		case doc.By == space.ByResource:
			return newUsage(rows[i].Name, "")
		}
		return newUsage(doc.Resource, rows[i].Name)
	}}}
	return t
}

func shareBar(row, total report.UsageRow) line {
	const width = 14
	whole := float64(max(total.Weight(report.SortSize), 1))
	share := float64(row.Weight(report.SortSize)) / whole
	filled, live := int(share*width+0.5), int(float64(row.LiveBytes)/whole*width+0.5)
	repeat := func(glyph render.Span, times int) render.Span {
		return glyph.Tone.Of(strings.Repeat(glyph.Text, max(times, 0)))
	}
	return line{repeat(liveBytes, live), repeat(historyBytes, filled-live), repeat(render.Faint.Of("·"), width-filled), render.Plain.Of(fmt.Sprintf(" %3.0f%%", 100*share))}
}

func usageTotals(doc report.Usage) []line {
	file := []render.Span{render.Plain.Of("file " + render.Bytes(doc.FileBytes)), render.Plain.Of(render.Bytes(doc.FreeBytes) + " free")}
	if doc.QuotaBytes > 0 {
		quota := "quota"
		if doc.QuotaAssumed {
			quota = "default quota"
		}
		file = append(file, render.Plain.Of(fmt.Sprintf("%d%% of the %s %s", 100*doc.FileBytes/doc.QuotaBytes, render.Bytes(doc.QuotaBytes), quota)))
	}
	if doc.NoSpace {
		file = append(file, render.Bad.Of("NOSPACE alarm"))
	}
	own := []render.Span{
		liveBytes.Tone.Of(liveBytes.Text + " " + render.Bytes(doc.Total.LiveBytes) + " live"),
		historyBytes.Tone.Of(historyBytes.Text + " " + render.Bytes(doc.Total.HistoryBytes) + " in history"),
	}
	if doc.Omitted > 0 {
		own = append(own, render.Warn.Of(fmt.Sprintf("%d smaller rows are not listed", doc.Omitted)))
	}
	return []line{dotted(file...), dotted(own...)}
}
