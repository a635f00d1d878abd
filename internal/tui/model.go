package tui

import (
	"context"
	"strconv"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
)

// model is the whole interface: the stack of screens, and the reading that they show.
type model struct {
	ctx     context.Context
	cancel  context.CancelFunc
	working sync.RWMutex // each running job holds it for reading
	open    func(context.Context) (Stores, error)

	stores   Stores
	reading  *reading
	progress progress
	failure  error // why the reading is old, or missing
	fatal    error // why the interface has ended

	opening, scanning, saving job

	roots  []screen // one per section, kept so that each is computed once
	stack  []screen
	prompt *prompt
	notice line // shown until the next key

	width, height int
	ticks         int // since the jobs that are running began
	ticking       bool
	commands      []tea.Cmd
}

// section is a screen that a digit, or its name at the prompt, leads to.
type section struct {
	name string
	open func() screen
}

func sections() []section {
	return []section{
		{"resources", newOverview}, {"findings", newFindings}, {"space", newSpace},
		{"deleted", newDeleted}, {"encryption", newEncryption}, {"lost", newLost}, {"timeline", newTimeline},
	}
}

// tick turns the spinner and redraws the progress.
type tick struct{}

const (
	tickEvery = 100 * time.Millisecond
	wheelRows = 3
)

func newModel(ctx context.Context, open func(context.Context) (Stores, error)) *model {
	m := &model{open: open}
	m.ctx, m.cancel = context.WithCancel(ctx)
	for _, s := range sections() {
		m.roots = append(m.roots, s.open())
	}
	m.stack = []screen{m.roots[0]}
	return m
}

func (m *model) Init() tea.Cmd {
	m.openStores()
	return m.flush()
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		m.notice = nil
		m.pressed(msg)
	case tea.PasteMsg:
		if m.prompt != nil {
			m.edit(msg)
		}
	case tea.MouseWheelMsg:
		for range wheelRows {
			m.top().press(m, map[tea.MouseButton]string{tea.MouseWheelUp: "up", tea.MouseWheelDown: "down"}[msg.Button])
		}
	case tick:
		m.ticking = false
		m.ticks++
	case finished:
		msg()
	}
	m.top().update(m)
	return m, m.flush()
}

func (m *model) command(cmd tea.Cmd) { m.commands = append(m.commands, cmd) }

// flush returns the commands that handling a message has queued.
func (m *model) flush() tea.Cmd {
	switch {
	case !m.busy():
		m.ticks = 0
	case !m.ticking:
		m.ticking = true
		m.command(tea.Tick(tickEvery, func(time.Time) tea.Msg { return tick{} }))
	}
	commands := m.commands
	m.commands = nil
	return tea.Batch(commands...)
}

func (m *model) busy() bool {
	return m.opening.busy() || m.scanning.busy() || m.saving.busy() || m.top().state().busy()
}

func (m *model) pressed(msg tea.KeyPressMsg) {
	switch key := msg.String(); {
	case key == "ctrl+c":
		m.command(tea.Quit)
	case m.prompt != nil:
		m.prompted(msg)
	case msg.Mod == tea.ModAlt:
		// Over a slow link, Esc and the key after it arrive together, and look like this.
		m.back()
		m.press(string(msg.Code))
	default:
		m.press(key)
	}
}

func (m *model) press(key string) {
	switch key {
	case "q":
		m.command(tea.Quit)
	case "esc":
		m.back()
	case ":", "/":
		m.ask(key)
	case "?":
		if m.top().state().title == helpTitle {
			m.pop()
		} else {
			m.push(newHelp())
		}
	case "ctrl+r":
		if !m.opening.busy() {
			m.read()
		}
	case "ctrl+s":
		m.save()
	default:
		if digit, err := strconv.Atoi(key); err == nil && 1 <= digit && digit <= len(m.roots) {
			m.show(m.roots[digit-1])
		} else {
			m.top().press(m, key)
		}
	}
}

// back undoes the last step: a scan, a query, or the opening of a screen.
func (m *model) back() {
	switch p := m.top().state(); {
	case m.scanning.busy() && p.title != helpTitle:
		m.scanning.stop()
		m.failure = errCancelled
	case p.query != "":
		p.query = ""
	case len(m.stack) > 1:
		m.pop()
	case m.top() != m.roots[0]:
		m.show(m.roots[0])
	}
}

func (m *model) top() screen { return m.stack[len(m.stack)-1] }

func (m *model) show(stack ...screen) {
	m.top().leave()
	m.stack = stack
}

func (m *model) push(s screen) { m.show(append(m.stack, s)...) }

func (m *model) pop() { m.show(m.stack[:len(m.stack)-1]...) }
