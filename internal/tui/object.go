package tui

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/render"
)

// objectScreen is the screen of one object.
type objectScreen struct {
	pager
	view    objectView
	content objectContent
}

func newObject(ref objectRef, first tab) screen {
	return &objectScreen{pager: pager{pane: pane{title: path.Base(ref.key)}}, view: objectView{objectRef: ref, tab: first}}
}

func (s *objectScreen) update(m *model) {
	load(m, &s.pane, s.view.build, func(content objectContent) {
		s.content, s.document, s.title, s.view.tab = content, content.document, content.name, content.tab
	})
	s.pager.update(m)
}

func (s *objectScreen) leave() {
	s.hide()
	s.pager.leave()
}

func (s *objectScreen) hide() {
	if s.view.reveal {
		s.view.reveal, s.content.document = false, nil
		s.clear()
	}
}

func (s *objectScreen) press(m *model, key string) {
	switch key {
	case "tab", "right", "l":
		s.turn(1)
	case "shift+tab", "left", "h":
		s.turn(-1)
	case "y":
		s.view.tab = storedTab
		s.clear()
	case "m":
		s.view.unfolded, s.from = !s.view.unfolded, nil
	case "x":
		if s.view.reveal {
			s.hide()
		} else if s.content.sensitive || s.view.tab == historyTab {
			s.view.reveal, s.from = true, nil
		}
	case "c":
		m.copy(s.view.key)
	default:
		s.pager.press(m, key)
	}
}

func (s *objectScreen) turn(by int) {
	if tabs := s.content.tabs; tabs != nil {
		s.view.tab = tabs[(slices.Index(tabs, s.view.tab)+by+len(tabs))%len(tabs)]
		s.clear()
	}
}

func (s *objectScreen) keys() []hint {
	keys := []hint{{"tab", "view"}}
	switch {
	case s.view.reveal:
		keys = append(keys, hint{"x", "hide"})
	case s.content.sensitive:
		keys = append(keys, hint{"x", "reveal"})
	}
	if s.view.tab != hexTab && s.view.tab != historyTab {
		keys = append(keys, hint{"m", "managedFields"})
	}
	return slices.Concat(keys, s.searchKeys("change"), []hint{{"c", "copy key"}})
}

func (s *objectScreen) draw(width, height int) []line {
	if s.content.tabs == nil {
		return nil
	}
	var tabs, state line
	for _, t := range s.content.tabs {
		if t == s.view.tab {
			tabs = append(tabs, selected.Of("["+string(t)+"]"), render.Plain.Of(" "))
		} else {
			tabs = append(tabs, render.Plain.Of(" "+string(t)+"  "))
		}
	}
	if s.view.reveal {
		state = line{(render.Bad + inverse).Of(" REVEALED "), render.Plain.Of(" ")}
	}
	return append([]line{spread(append(blank(1), tabs...), state, width)}, s.pager.draw(width, height-1)...)
}

func (s *objectScreen) export() (string, func(io.Writer) error) {
	extension, write := s.pager.export()
	return "-" + strings.ReplaceAll(string(s.view.tab), " ", "-") + extension, write
}
