package tui

import (
	"cmp"
	"slices"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
)

// prompt is the line that is typed after ":" or "/".
type prompt struct{ textinput.Model }

const (
	longestInput = 500
	allKeys      = "all"
	grepAll      = "grep"
)

func (m *model) ask(sign string) {
	p := &prompt{textinput.New()}
	p.Prompt, p.CharLimit = sign, longestInput
	p.KeyMap.Paste.SetEnabled(false) // it would run a clipboard program
	p.SetVirtualCursor(false)
	p.Focus()
	if p.filters() {
		m.top().state().query = ""
	} else if m.reading != nil {
		p.ShowSuggestions = true
		p.SetSuggestions(m.reading.names)
	}
	m.prompt = p
}

func (p *prompt) filters() bool { return p.Prompt == "/" }

func (m *model) prompted(msg tea.KeyPressMsg) {
	switch p, key := m.prompt, msg.String(); {
	case key == "esc", key == "backspace" && p.Value() == "":
		if m.prompt = nil; p.filters() {
			m.top().state().query = ""
		}
	case key == "enter":
		if m.prompt = nil; !p.filters() {
			m.goTo(strings.Fields(p.completed()))
		}
	default:
		m.edit(msg)
	}
}

func (m *model) edit(msg tea.Msg) {
	p := m.prompt
	if p.Model, _ = p.Update(msg); p.filters() {
		m.top().state().query = p.Value()
	}
}

// completed is what was typed, with the completion that is shown.
func (p *prompt) completed() string { return cmp.Or(p.CurrentSuggestion(), p.Value()) }

// goTo takes a section, a key, or a resource; any further words filter it.
func (m *model) goTo(words []string) {
	if len(words) == 0 {
		return
	}
	name := strings.ToLower(words[0])
	switch i := slices.IndexFunc(sections(), func(s section) bool { return s.name == name }); {
	case name == "q" || name == "quit":
		m.command(tea.Quit)
	case name == helpTitle:
		m.push(newHelp())
	case i >= 0:
		m.show(m.roots[i])
	case name == changesTitle:
		m.show(m.roots[0], newChanges())
	case name == grepAll:
		m.show(m.roots[0], newAllKeys())
		words = slices.Insert(words, 1, byContents)
	case name == allKeys:
		m.show(m.roots[0], newAllKeys())
	case strings.HasPrefix(name, "/"):
		m.show(m.roots[0], newObject(objectRef{key: words[0]}, bestTab))
	default:
		m.show(m.roots[0], newResource(words[0]))
	}
	m.top().state().query = strings.Join(words[1:], " ")
}

// completions lists every name that the prompt takes. The shortest come first, so that a name
// typed in full is never completed to another.
func completions(known []*cluster.Resource) []string {
	names := []string{"q", "quit", helpTitle, allKeys, changesTitle, grepAll}
	for _, s := range sections() {
		names = append(names, s.name)
	}
	for _, r := range known {
		for _, name := range append(r.Aliases(), r.Name) {
			names = append(names, render.Safe(name))
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	return slices.Compact(names)
}

// draw returns the prompt's line, and the column of its cursor.
func (p *prompt) draw(width int) (line, int) {
	typed := []rune(p.Value())
	before, after := render.Safe(string(typed[:p.Position()])), string(typed[p.Position():])
	before = ansi.TruncateLeft(before, max(ansi.StringWidth(before)+6-width, 0), "…")
	l := line{render.Note.Of(" " + p.Prompt), render.Strong.Of(before)}
	cursor := l.width()
	l = append(l, render.Strong.Of(after))
	if matches := p.MatchedSuggestions(); len(matches) > 0 {
		rest := []rune(p.CurrentSuggestion())
		others := matches[p.CurrentSuggestionIndex()+1:]
		l = append(l, render.Faint.Of(string(rest[min(len(typed), len(rest)):])+"    "+strings.Join(others[:min(len(others), 8)], "  ")))
	}
	return l, cursor
}

func (p *prompt) keys() []hint {
	if p.filters() {
		return []hint{{"enter", "keep"}, {"esc", "clear"}}
	}
	return []hint{{"enter", "go"}, {"tab", "complete"}, {"↑↓", "choose"}, {"esc", "cancel"}}
}
