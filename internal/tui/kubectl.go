package tui

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/registry"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// mostRowsUnasked is the largest resource whose values are read for kubectl's columns before w asks for them.
const mostRowsUnasked = 20_000

var (
	durationColumns = []string{"Age", "Duration", "First Seen", "Last Schedule", "Last Seen"}
	durationPart    = regexp.MustCompile(`(\d+)([smhdy])`)
	unitSeconds     = map[string]int64{"s": 1, "m": 60, "h": 60 * 60, "d": 24 * 60 * 60, "y": 365 * 24 * 60 * 60}
)

// seconds reads one of kubectl's ages, such as "2d3h". Anything else sorts last.
func seconds(age string) (total int64) {
	parts := durationPart.FindAllStringSubmatch(age, -1)
	if parts == nil {
		return math.MaxInt64
	}
	for _, part := range parts {
		count, _ := strconv.ParseInt(part[1], 10, 64) // it has only digits
		total += count * unitSeconds[part[2]]
	}
	return total
}

// selection finds a screen's objects in a reading. note says which it could not judge.
type selection func(context.Context, *reading) (o *objectRows, note line, err error)

// kubectlColumns reads the columns of `kubectl get` for rows of one resource, and lets t's filter look into them.
func (o *objectRows) kubectlColumns(ctx context.Context, t *table, resource *cluster.Resource, wide bool) (columns []column, err error) {
	clock, err := o.cluster.Clock(ctx)
	if err != nil {
		return nil, err
	}
	byKey, err := listing.Rows(ctx, o.cluster, resource, o.namespace, clock)
	if err != nil {
		return nil, err
	}
	var shown []int
	for i, definition := range registry.NewTextTable(resource, clock).Columns {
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
		case definition.Type == "date" || slices.Contains(durationColumns, definition.Name):
			c.rank = func(row int) int64 { return seconds(text(row)) }
		case definition.Type == "integer" || definition.Name == "Restarts":
			c.number = func(row int) int64 {
				first, _, _ := strings.Cut(text(row), " ")
				number, _ := strconv.ParseInt(first, 10, 64) // what is no number sorts as 0
				return number
			}
		}
		columns, shown = append(columns, c), append(shown, i)
	}
	own := t.contains
	t.contains = func(word string) func(int) bool {
		inOwn := own(word)
		return func(row int) bool {
			cells := byKey[string(o.at(row).Key)]
			return inOwn(row) || cells != nil && slices.ContainsFunc(shown, func(i int) bool { return strings.Contains(strings.ToLower(cells[i]), word) })
		}
	}
	return columns, nil
}

// addKubectl puts kubectl's columns before the findings. Where room is short, the columns about storage make way.
// A store that cannot be read now leaves the list as the audit knows it.
func (o *objectRows) addKubectl(ctx context.Context, t *table, resource *cluster.Resource, again selection) {
	t.actions = append(t.actions, action{hint: hint{"w", "wide"}, whole: true, unlisted: resource.Type == report.Custom, do: func(m *model, _ int) {
		wide := newWide(again)
		wide.state().query = m.top().state().query
		m.push(wide)
	}})
	if t.size > mostRowsUnasked {
		t.above = append(t.above, toned(render.Faint, "w reads every value, for kubectl's columns"))
		return
	}
	columns, err := o.kubectlColumns(ctx, t, resource, false)
	if err != nil {
		t.above = append(t.above, toned(render.Warn, "kubectl's columns are missing: "+oneLine(err)))
		return
	}
	o.makeWay(t)
	if slices.ContainsFunc(columns, func(c column) bool { return c.title == "Version" }) {
		t.columns[slices.IndexFunc(t.columns, func(c column) bool { return c.title == "version" })].title = "stored as"
	}
	t.columns = slices.Insert(t.columns, len(t.columns)-1, columns...)
	about := t.detail
	t.detail = func(row, width int) []line { return append(about(row, width), spelledOut(columns, row, width)...) }
}

// makeWay marks the columns about storage as minor: the version and the findings only where they tell no rows apart.
// A salvaged store keeps its second column in any case.
func (o *objectRows) makeWay(t *table) {
	for i := range t.columns[1:] {
		t.columns[i+1].minor = true
	}
	for _, p := range o.profiles {
		if o.audit.Source.Salvaged || p.Unread() || p.Resource == o.profiles[0].Resource && p.Version() != o.profiles[0].Version() {
			t.columns[1].minor = false
		}
		if len(p.Rules) > 0 {
			t.columns[len(t.columns)-1].minor = false
		}
	}
}

// spelledOut has a row's cells whole, since the table may cut them or leave them out.
func spelledOut(columns []column, row, width int) []line {
	var facts []render.Span
	for _, c := range columns {
		if text := c.cell(row).String(); text != "" {
			facts = append(facts, render.Plain.Of(strings.ToLower(c.title)+": "+text))
		}
	}
	return dotted(facts...).wrap(width, true)
}

// newWide is `kubectl get -o wide` for the objects of another screen.
func newWide(objects selection) screen {
	return newList("wide", func(ctx context.Context, r *reading) (*table, error) {
		o, note, err := objects(ctx, r)
		if err != nil {
			return nil, err
		}
		t, resources := o.namedTable(note), o.resources()
		if t.empty = "no object is stored"; len(resources) != 1 {
			return t, nil
		}
		columns, err := o.kubectlColumns(ctx, t, resources[0], true)
		t.columns = append(t.columns[:1], columns...)
		t.detail = func(row, width int) []line { return spelledOut(columns, row, width) }
		return t, err
	})
}
