package tui

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/etcdscope/etcdscope/internal/render"
)

// table describes rows by their number, so that only the visible ones are ever built.
type table struct {
	title   string // replaces the screen's, if set
	above   []line
	columns []column
	size    int
	empty   string // shown if there are no rows

	quiet   func(row int) bool   // needs no attention, if set
	id      func(row int) []byte // finds a row again in a later reading
	detail  func(row, width int) []line
	actions []action
	// contains tests a row for a word in lower case, where going through its cells would be too slow.
	contains func(word string) func(row int) bool
	// search, if set, takes a filter that reads the values.
	search func(ctx context.Context, query string) (matches func(row int) bool, note line)
}

type column struct {
	title string
	cell  func(row int) line
	// sized, if set, draws the cell for the width that the column got.
	sized func(row, width int) line
	// number, if set, aligns the column to the right and sorts it, largest first.
	number func(row int) int64
	// rank sorts the column, smallest first. With neither, the text of its cells does.
	rank func(row int) int64
	// least is its smallest width while other columns can still shrink; 0 keeps it whole.
	least int
	// spare columns are left out where the terminal is narrow, and minor ones before any cell is cut.
	spare, minor bool
}

// action is what a key does to the selected row.
type action struct {
	hint
	// open returns nil where the row has nothing to open.
	open func(row int) screen
	copy func(row int) string
	do   func(m *model, row int)
	// whole is set if it is about the table, and so needs no row.
	whole bool
	// unlisted leaves it to the help, where the footer has no room.
	unlisted bool
}

const gap, narrowest = 2, 8

func countColumn(title string, number func(row int) int64) column {
	return column{title: title, number: number, cell: func(row int) line { return plain(humanize.Comma(number(row))) }}
}

func bytesColumn(title string, number func(row int) int64) column {
	return column{title: title, number: number, cell: func(row int) line { return plain(render.Bytes(number(row))) }}
}

func (c column) ifRoom() column {
	c.spare = true
	return c
}

// measure widens the columns to hold these rows.
func (t *table) measure(widths []int, rows []int32) {
	for i, c := range t.columns {
		widths[i] = max(widths[i], len(c.title))
		for _, row := range rows {
			widths[i] = max(widths[i], c.cell(int(row)).width())
		}
	}
}

// share divides a width among columns that want more. A column that gets 0 is left out; that of the order never is.
func (t *table) share(wanted []int, width int, by sorting) []int {
	widths, over := slices.Clone(wanted), -gap-width
	for _, w := range widths {
		over += w + gap
	}
	give := func(i int) int { return max(widths[i]-cmp.Or(t.columns[i].least, widths[i]), 0) }
	slack := 0
	for i := range widths {
		slack += give(i)
	}
	for _, i := range t.dispensable() {
		if (over > slack || over > 0 && t.columns[i].minor) && i+1 != by.column {
			over, slack, widths[i] = over-widths[i]-gap, slack-give(i), 0
		}
	}
	for ; over > 0; over-- {
		most, best := -1, -width
		for i, c := range t.columns {
			if c.least > 0 && widths[i] > narrowest && widths[i]-c.least > best {
				most, best = i, widths[i]-c.least
			}
		}
		if most < 0 {
			break
		}
		widths[most]--
	}
	return widths
}

// dispensable lists the columns that may be left out, in that order.
func (t *table) dispensable() []int {
	var minor, spare []int
	for i, c := range t.columns {
		if c.minor {
			minor = append(minor, i)
		} else if c.spare {
			spare = append(spare, i)
		}
	}
	slices.Reverse(spare)
	return append(minor, spare...)
}

// join sets one cell of each column side by side.
func (t *table) join(widths []int, cell func(i int, c column) line) (l line) {
	for i, c := range t.columns {
		if widths[i] == 0 {
			continue
		}
		if l != nil {
			l = append(l, blank(gap)...)
		}
		content := cell(i, c)
		if c.number != nil {
			content = append(blank(widths[i]-content.width()), content...)
		}
		l = append(l, content.fit(widths[i])...)
	}
	return l
}

func (t *table) row(widths []int, row int) line {
	return t.join(widths, func(i int, c column) line {
		if c.sized != nil {
			return c.sized(row, widths[i])
		}
		return c.cell(row)
	})
}

func (t *table) heading(widths []int, by sorting) line {
	return t.join(widths, func(i int, c column) line {
		if i+1 != by.column {
			return toned(render.Strong, strings.ToUpper(c.title))
		}
		arrow := "↑"
		if (c.number != nil) != by.reversed {
			arrow = "↓"
		}
		return toned(render.Note, strings.ToUpper(c.title)+arrow)
	})
}

// small lays out a few rows that belong above a table.
func small(columns []column, size int) []line {
	t, widths := table{columns: columns}, make([]int, len(columns))
	t.measure(widths, upTo(size))
	lines := []line{t.heading(widths, sorting{}).in(render.Faint)}
	for row := range size {
		lines = append(lines, t.row(widths, row))
	}
	return lines
}
