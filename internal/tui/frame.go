package tui

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/spinner"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/dustin/go-humanize"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/source"
)

const leastWidth, leastHeight = 40, 12

var (
	border     = lipgloss.RoundedBorder()
	globalKeys = []hint{{":", "go to"}, {"esc", "back"}, {"^r", "read again"}, {"^s", "save"}, {"?", "help"}, {"q", "quit"}}
)

func (m *model) View() tea.View {
	view := tea.View{AltScreen: true, MouseMode: tea.MouseModeCellMotion}
	if m.width < leastWidth || m.height < leastHeight {
		view.Content = lipgloss.Place(m.width, m.height, lipgloss.Center, lipgloss.Center, fmt.Sprintf("needs %d×%d\nq quits", leastWidth, leastHeight))
		return view
	}
	second := m.tabs()
	if m.prompt != nil {
		var column int
		second, column = m.prompt.draw(m.width)
		view.Cursor = tea.NewCursor(column, 1)
	}
	above, below := append([]line{m.header(), second}, m.banner()...), m.footer()
	var out strings.Builder
	for i, l := range slices.Concat(above, m.box(m.height-len(above)-len(below)), below) {
		if i > 0 {
			out.WriteByte('\n')
		}
		l.fit(m.width).paint(&out)
	}
	view.Content = out.String()
	return view
}

// innerWidth is what a screen may fill.
func (m *model) innerWidth() int { return max(m.width, leastWidth) - 2 }

func (m *model) header() line {
	left, right := line{(render.Strong + selected).Of(" etcdscope "), render.Plain.Of(" ")}, toned(render.Strong, " READ-ONLY ")
	if m.reading == nil {
		return spread(left, right, m.width)
	}
	if m.failure != nil {
		right = append(toned(render.Warn+inverse, " OLD "), right...)
	}
	if m.stores.present != nil {
		right = append(toned(render.Note+inverse, " PAST "), right...)
	}
	from := m.reading.audit.Source
	facts, integrity := render.SourceFacts(from), render.Good
	if from.Damaged() {
		integrity = render.Bad
	} else if from.Salvaged || from.Integrity != string(source.Verified) && !m.stores.Live {
		integrity = caution
	}
	// A long name is cut, so that the facts after it fit.
	state := dotted(render.Plain.Of(facts[1]))
	if !from.IsObjects() {
		state = dotted(render.Plain.Of(facts[1]), integrity.Of(facts[2]))
	}
	rest := append(toned(render.Faint, " · "), state...)
	name, room := toned(render.Strong, facts[0]), m.width-left.width()-rest.width()-right.width()
	if release := m.reading.cluster.Release(); release.From != 0 {
		if fact := (line{render.Faint.Of(" · "), render.Plain.Of("k8s " + release.Releases.String())}); room-fact.width() >= min(name.width(), narrowest) {
			rest, room = append(rest, fact...), room-fact.width()
		}
	}
	name = name.fit(min(name.width(), max(room, narrowest)))
	return spread(slices.Concat(left, name, rest), right, m.width)
}

func (m *model) tabs() (l line) {
	for i, s := range sections() {
		number, name := render.Faint.Of(fmt.Sprintf(" %d ", i+1)), render.Plain.Of(s.name+" ")
		if m.roots[i] == m.stack[0] {
			number.Tone, name.Tone = render.Note, render.Note
		}
		l = append(l, number, name)
	}
	return l
}

// banner says why what is on the screen is old.
func (m *model) banner() []line {
	if m.failure == nil || m.reading == nil {
		return nil
	}
	cause, hint := oneLine(m.failure), fault.Hint(m.failure)
	if errors.Is(m.failure, source.ErrCompacted) {
		cause, hint = fmt.Sprintf("etcd has compacted revision %d", m.reading.audit.Source.Revision), ""
	}
	lines := hang(toned(render.Bad, " ! "), dotted(render.Bad.Of(cause), render.Plain.Of(hint)), m.width)
	return append(exactly(lines, min(len(lines), m.height/8)), line{render.Plain.Of("   What is shown is old. "), render.Note.Of("ctrl-r"), render.Plain.Of(" reads again.")})
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// box draws the top screen, with its path in the upper edge and what is going on in the lower.
func (m *model) box(height int) []line {
	s, width := m.top(), m.innerWidth()
	var body []line
	if s.state().err == nil {
		body = s.draw(width, height-2)
	}
	status, position := m.notice, s.position()
	switch {
	case body == nil:
		body, position = m.placeholder(width, height-2), ""
	case status == nil && m.ticks > 0:
		status = m.activity()
	}
	lines := []line{m.edge(border.TopLeft, m.path(width-len(position)-6), toned(render.Faint, position), border.TopRight)}
	for _, l := range exactly(body, height-2) {
		left, right := border.Left, border.Right
		if slices.Equal(l, rule(width)) {
			left, right = border.MiddleLeft, border.MiddleRight
		}
		lines = append(lines, slices.Concat(toned(render.Faint, left), l.fit(width), toned(render.Faint, right)))
	}
	return append(lines, m.edge(border.BottomLeft, status, nil, border.BottomRight))
}

func (m *model) edge(open string, left, right line, shut string) line {
	if right.width() > 0 {
		right = slices.Concat(blank(1), right, blank(1))
	}
	room := m.width - 4 - right.width()
	if left.width() > 0 {
		left = slices.Concat(blank(1), left.fit(min(left.width(), room-2)), blank(1))
	}
	return slices.Concat(toned(render.Faint, open+border.Top), left, rule(room-left.width()), right, toned(render.Faint, border.Top+shut))
}

func rule(width int) line { return toned(render.Faint, strings.Repeat(border.Top, max(width, 0))) }

// path names the screens that led here, as many as there is room for.
func (m *model) path(width int) line {
	l := toned(render.Note, m.top().state().title)
	if query := m.top().state().query; query != "" {
		l = append(l, render.Plain.Of(" "), found.Of("/"+query))
	}
	for _, s := range slices.Backward(m.stack[:len(m.stack)-1]) {
		longer := append(line{render.Plain.Of(s.state().title), render.Faint.Of(" › ")}, l...)
		if longer.width() > width {
			break
		}
		l = longer
	}
	return l
}

func (m *model) activity() line {
	frames := spinner.MiniDot.Frames
	l := toned(accent, frames[m.ticks%len(frames)]+" ")
	switch done, total := m.progress.done.Load(), m.progress.total.Load(); {
	case m.opening.busy():
		return append(l, render.Plain.Of("opening the store"))
	case !m.scanning.busy() && !m.top().state().loading.busy():
		return append(l, render.Plain.Of("working"))
	case done < total:
		return append(l, accent.Of(render.Bar(done, total, 20)), render.Plain.Of(fmt.Sprintf(" %s of %s keys", humanize.Comma(done), humanize.Comma(total))))
	}
	return append(l, render.Plain.Of("reading"))
}

// placeholder stands in the middle of a screen that has nothing to show.
func (m *model) placeholder(width, height int) []line {
	var lines []line
	switch err := m.top().state().err; {
	case m.opening.busy():
		lines = []line{m.activity(), nil, toned(render.Faint, "q quits")}
	case m.busy() && m.reading != nil && m.ticks == 0: // most jobs end before a spinner could be read
	case m.busy():
		lines = []line{m.activity(), nil, toned(render.Faint, "esc cancels")}
	case err != nil:
		lines = explain(err, min(width-4, 90))
	case m.reading == nil && m.failure != nil:
		lines = append(explain(m.failure, min(width-4, 90)), nil, toned(render.Note, "ctrl-r reads again"))
	default:
		lines = []line{toned(render.Faint, "not read")}
	}
	return centred(lines, width, height)
}

func centred(lines []line, width, height int) []line {
	placed := make([]line, max(height-len(lines), 0)/2)
	for _, l := range lines {
		placed = append(placed, append(blank((width-l.width())/2), l...))
	}
	return placed
}

func explain(err error, width int) []line {
	lines := toned(render.Warn, oneLine(err)).wrap(width, true)
	if hint := fault.Hint(err); hint != "" {
		lines = slices.Concat(lines, []line{nil}, plain(hint).wrap(width, true))
	}
	return lines
}

// footer shows the screen's keys and those that work everywhere: on one line if the terminal is wide.
func (m *model) footer() []line {
	own, global := hints(m.top().keys()), hints(globalKeys)
	if m.prompt != nil {
		own, global = hints(m.prompt.keys()), nil
	}
	if m.width >= 160 {
		return []line{spread(own, global, m.width)}
	}
	return []line{own, global}
}

func hints(keys []hint) (l line) {
	for _, h := range keys {
		l = append(l, render.Note.Of(" "+h.key), render.Faint.Of(" "+h.does+" "))
	}
	return l
}
