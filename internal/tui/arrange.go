package tui

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/render"
)

// sorting is the order of a table. Columns count from 1; 0 is the table's own order.
type sorting struct {
	column   int
	reversed bool
}

// arrangement is a table as the user has asked to see it.
type arrangement struct {
	table *table
	query string
	sorting
}

// arranged holds the rows of an arrangement, in order.
type arranged struct {
	arrangement
	rows   []int32
	widths []int
	cursor int
	note   line // what a search could not do
}

// sampled is how many rows set the first widths of the columns. Later ones widen them as they are seen.
const sampled = 200

// arrange filters and sorts, and puts the cursor on the row with an id.
func (a arrangement) arrange(ctx context.Context, keep []byte) (arranged, error) {
	t, rows := a.table, upTo(a.table.size)
	result := arranged{arrangement: a, widths: make([]int, len(t.columns))}
	t.measure(result.widths, rows[:min(len(rows), sampled)])
	words := strings.Fields(strings.ToLower(a.query))
	if how, _ := splitSearch(a.query); how != "" && t.search == nil {
		words, rows, result.note = nil, nil, toned(render.Bad, "not searched: "+how+" works only in a list of live objects")
	} else if how != "" {
		var matches func(int) bool
		matches, result.note = t.search(ctx, a.query)
		words, rows = nil, slices.DeleteFunc(rows, func(row int32) bool { return !matches(int(row)) })
	}
	for _, word := range words {
		if word, without := strings.CutPrefix(word, "!"); word != "" {
			contains := t.containing(word)
			rows = slices.DeleteFunc(rows, func(row int32) bool { return ctx.Err() != nil || contains(int(row)) == without })
		}
	}
	if a.column > 0 {
		c := t.columns[a.column-1]
		result.widths[a.column-1] = max(result.widths[a.column-1], len(c.title)+1)
		c.sort(ctx, rows)
	}
	if a.reversed {
		slices.Reverse(rows)
	}
	if result.rows = rows; keep != nil {
		result.cursor = max(slices.IndexFunc(rows, func(row int32) bool { return bytes.Equal(t.id(int(row)), keep) }), 0)
	}
	return result, ctx.Err()
}

func upTo(size int) []int32 {
	rows := make([]int32, size)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

func (t *table) containing(word string) func(row int) bool {
	if t.contains != nil {
		return t.contains(word)
	}
	return func(row int) bool {
		return slices.ContainsFunc(t.columns, func(c column) bool { return strings.Contains(strings.ToLower(c.cell(row).String()), word) })
	}
}

func (c column) sort(ctx context.Context, rows []int32) {
	switch {
	case c.rank != nil:
		sortBy(ctx, rows, c.rank)
	case c.number != nil:
		sortBy(ctx, rows, func(row int) int64 { return -c.number(row) })
	default:
		sortBy(ctx, rows, func(row int) string { return c.cell(row).String() })
	}
}

func sortBy[K cmp.Ordered](ctx context.Context, rows []int32, key func(row int) K) {
	type keyed struct {
		key K
		row int32
	}
	all := make([]keyed, len(rows))
	for i, row := range rows {
		all[i] = keyed{key(int(row)), row}
	}
	slices.SortFunc(all, func(a, b keyed) int {
		if ctx.Err() != nil {
			return 0 // rows that are all equal sort quickly
		}
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.row, b.row))
	})
	for i := range all {
		rows[i] = all[i].row
	}
}
