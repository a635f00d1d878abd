package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/etcdscope/etcdscope/internal/render"
)

// list is a screen of rows with a cursor, which can be filtered and sorted.
type list struct {
	pane
	build func(context.Context, *reading) (*table, error)

	table *table
	sorting
	asked arrangement
	shown arranged

	first, page int    // the visible rows
	early       string // a key that came before the rows that it is meant for
}

func newList(title string, build func(context.Context, *reading) (*table, error)) *list {
	return &list{pane: pane{title: title}, build: build}
}

// newEtcdList is a list of what only etcd's own bytes or history show.
func newEtcdList(title string, build func(context.Context, *reading) (*table, error)) *list {
	return newList(title, func(ctx context.Context, r *reading) (*table, error) {
		if r.cluster.NoBytes {
			return nil, refusal{errors.New("this needs etcd, and the source has only Kubernetes objects")}
		}
		return build(ctx, r)
	})
}

func (s *list) update(m *model) {
	load(m, &s.pane, s.build, func(t *table) {
		s.table, s.title = t, cmp.Or(t.title, s.title)
		s.column = min(s.column, len(t.columns))
	})
	wanted := arrangement{s.table, s.query, s.sorting}
	if s.table == nil || wanted == s.asked {
		return
	}
	// A new filter or order starts at the top. Otherwise the cursor stays on its row.
	var keep []byte
	if row, ok := s.row(); ok && wanted.sorting == s.shown.sorting && (wanted.query == s.shown.query || wanted.query == "") {
		keep = s.shown.table.id(row)
	}
	s.asked = wanted
	start(m, &s.arranging, func(ctx context.Context) (arranged, error) { return wanted.arrange(ctx, keep) }, func(shown arranged, _ error) {
		early := s.early
		s.shown, s.early = shown, ""
		s.press(m, early)
	})
}

func (s *list) leave() {
	s.pane.leave()
	s.asked, s.early = s.shown.arrangement, ""
}

// row returns the table's number for the selected row.
func (s *list) row() (int, bool) {
	if len(s.shown.rows) == 0 || s.err != nil {
		return 0, false
	}
	return int(s.shown.rows[s.shown.cursor]), true
}

func (s *list) press(m *model, key string) {
	t := s.shown.table
	switch {
	case key == "enter" && s.busy():
		s.early = key
	case t == nil:
	case key == "s":
		s.sorting = sorting{column: (s.column + 1) % (len(t.columns) + 1)}
	case key == "S":
		s.reversed = !s.reversed
	default:
		s.shown.cursor = moved(key, s.shown.cursor, len(s.shown.rows), s.page)
		if i := slices.IndexFunc(t.actions, func(a action) bool { return a.key == key }); i >= 0 {
			s.act(m, t.actions[i])
		}
	}
}

func (s *list) act(m *model, a action) {
	switch row, ok := s.row(); {
	case !ok && !a.whole:
	case a.do != nil:
		a.do(m, row)
	case a.copy != nil:
		m.copy(a.copy(row))
	default:
		if next := a.open(row); next != nil {
			m.push(next)
		} else {
			m.notice = toned(render.Warn, "this row has no "+a.does)
		}
	}
}

func (s *list) keys() (keys []hint) {
	if t := s.shown.table; t != nil {
		for _, a := range t.actions {
			if !a.unlisted {
				keys = append(keys, a.hint)
			}
		}
	}
	return append(keys, hint{"/", "filter"}, hint{"s", "sort"})
}

func (s *list) position() string {
	if len(s.shown.rows) == 0 {
		return ""
	}
	return humanize.Comma(int64(s.shown.cursor+1)) + "/" + humanize.Comma(int64(len(s.shown.rows)))
}

func (s *list) draw(width, height int) (lines []line) {
	t := s.shown.table
	if t == nil {
		return nil
	}
	for _, l := range t.above {
		lines = append(lines, hang(blank(1), l, width-1)...)
	}
	if len(lines) > 0 {
		lines = append(exactly(lines, min(len(lines), height/3)), rule(width))
	}
	if s.shown.note != nil {
		lines = append(lines, hang(blank(1), s.shown.note, width-1)...)
	}
	if _, ok := s.row(); !ok {
		why := t.empty
		switch how, _ := splitSearch(s.shown.query); {
		case s.shown.note != nil:
			why = "no row to show; esc clears the filter"
		case t.size > 0 && t.search != nil && how == "" && strings.Contains(s.shown.query, "="):
			why = "no row has that text; for labels, type /-l " + s.shown.query
		case t.size > 0:
			why = "nothing matches; esc clears the filter"
		}
		return append(lines, centred(toned(render.Faint, why).wrap(width-4, true), width, height-len(lines))...)
	}
	detail := s.detail(width, height, height-len(lines)-1-len(s.shown.rows))
	s.page = max(height-len(lines)-len(detail)-1, 1)
	return slices.Concat(lines, exactly(s.rows(width), s.page+1), detail)
}

// detail describes the selected row, in the room that is free below the rows.
func (s *list) detail(width, height, free int) []line {
	row, _ := s.row()
	room := max(height/5, min(free-1, height/2))
	if s.shown.table.detail == nil || room < 2 {
		return nil
	}
	lines := []line{rule(width)}
	for _, l := range exactly(s.shown.table.detail(row, width-3), room) {
		lines = append(lines, append(blank(1), l...))
	}
	return lines
}

// rows draws the heading and the visible rows.
func (s *list) rows(width int) []line {
	t, rows, cursor := s.shown.table, s.shown.rows, s.shown.cursor
	s.first = max(min(s.first, cursor, len(rows)-s.page), cursor-s.page+1, 0)
	rows = rows[s.first:min(s.first+s.page, len(rows))]
	t.measure(s.shown.widths, rows)
	widths := t.share(s.shown.widths, width-2, s.shown.sorting)
	lines := []line{append(blank(1), t.heading(widths, s.shown.sorting)...)}
	for i, row := range rows {
		switch l := t.row(widths, int(row)); {
		case s.first+i == cursor:
			lines = append(lines, append(plain("▸"), l...).fit(width).in(cursorTone(l)))
		case t.quiet != nil && t.quiet(int(row)):
			lines = append(lines, append(blank(1), l.in(render.Faint)...))
		default:
			lines = append(lines, append(blank(1), l...))
		}
	}
	return lines
}

// cursorTone keeps a row red when the cursor is on it.
func cursorTone(row line) render.Tone {
	if slices.ContainsFunc(row, func(span render.Span) bool { return span.Tone == render.Bad && span.Text != "" }) {
		return removed + inverse
	}
	return selected
}

// export gives every row that passes the filter, with every column whole.
func (s *list) export() (string, func(io.Writer) error) {
	t, rows, note := s.shown.table, s.shown.rows, s.shown.note
	if t == nil || s.err != nil {
		return "", nil
	}
	return ".txt", func(w io.Writer) error {
		for _, l := range t.above {
			fmt.Fprintln(w, strings.TrimRight(l.String(), " "))
		}
		if note != nil {
			fmt.Fprintln(w, note)
		}
		var titles []string
		for _, c := range t.columns {
			if titles = append(titles, c.title); c.number != nil {
				titles[len(titles)-1] = ">" + c.title
			}
		}
		text := render.NewText(w, 0, false)
		text.Table(titles, func(yield func([]render.Span) bool) {
			cells := make([]render.Span, len(t.columns))
			for _, row := range rows {
				for i, c := range t.columns {
					cells[i].Text = c.cell(int(row)).String()
				}
				if !yield(cells) {
					return
				}
			}
		})
		return text.Flush()
	}
}
