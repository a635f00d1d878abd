package tui

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/render"
)

// pager is a screen of text that scrolls and can be searched.
type pager struct {
	pane
	document *document
	asked    layout
	shown    laidOut

	first, page int // the visible lines
	at          int // the stop or match that the user last jumped to
	jump        bool
}

// linesAbove is how many lines stay visible above a stop.
const linesAbove = 3

func (s *pager) update(m *model) {
	wanted := layout{s.document, m.innerWidth() - 2, s.query}
	if s.document == nil || wanted == s.asked {
		return
	}
	s.asked = wanted
	start(m, &s.arranging, wanted.lay, func(out laidOut, _ error) {
		old := s.shown
		s.shown = out
		switch {
		case old.document == nil:
			s.first, s.at, s.jump = 0, 0, out.document.opensAtStop
		case old.query != out.query:
			s.at, _ = slices.BinarySearch(s.targets(), s.first)
			s.jump = out.query != ""
		case old.width != out.width && len(old.starts) == len(out.starts) && len(out.starts) > 0:
			paragraph, _ := slices.BinarySearch(old.starts, s.first+1)
			s.first = out.starts[paragraph-1]
		}
		if s.at >= len(s.targets()) {
			s.at = 0
		}
	})
}

func (s *pager) leave() {
	s.pane.leave()
	s.asked = s.shown.layout
}

// clear takes the text off the screen at once, and has it loaded again.
func (s *pager) clear() {
	s.leave()
	s.from, s.document, s.asked, s.shown = nil, nil, layout{}, laidOut{}
}

// targets are the lines that n and N lead to.
func (s *pager) targets() []int {
	if s.shown.query != "" {
		return s.shown.matches
	}
	return s.shown.stops
}

func (s *pager) press(_ *model, key string) {
	switch count := len(s.targets()); {
	case key == "n" && count > 0 && !s.visible(s.targets()[s.at]):
		below, _ := slices.BinarySearch(s.targets(), s.first)
		s.at, s.jump = below%count, true
	case key == "n" && count > 0:
		s.at, s.jump = (s.at+1)%count, true
	case key == "N" && count > 0:
		s.at, s.jump = (s.at+count-1)%count, true
	default:
		s.first = moved(key, s.first, len(s.shown.lines)-s.page+1, s.page)
	}
}

func (s *pager) visible(n int) bool { return s.first <= n && n < s.first+s.page }

// searchKeys names what n leads to: the matches of a search, or else these stops.
func (s *pager) searchKeys(stop string) []hint {
	if s.query != "" {
		stop = "match"
	}
	if len(s.targets()) == 0 {
		return []hint{{"/", "search"}}
	}
	return []hint{{"n", "next " + stop}, {"/", "search"}}
}

func (s *pager) keys() []hint { return s.searchKeys("") }

func (s *pager) position() string {
	switch total := len(s.shown.lines); {
	case s.shown.query != "" && len(s.shown.matches) == 0:
		return "no match"
	case s.shown.query != "":
		return fmt.Sprintf("match %d/%d", s.at+1, len(s.shown.matches))
	case total > s.page:
		return fmt.Sprintf("%d-%d/%d", s.first+1, s.first+s.page, total)
	}
	return ""
}

func (s *pager) draw(width, height int) (lines []line) {
	d := s.shown.document
	if d == nil {
		return nil
	}
	for _, l := range d.above {
		lines = append(lines, hang(blank(1), l, width-1)...)
	}
	if len(lines) > 0 {
		lines = append(exactly(lines, min(len(lines), height/3)), rule(width))
	}
	if s.shown.split() {
		lines = append(lines, append(blank(1), columns(toned(render.Strong, d.sides[0]), toned(render.Strong, d.sides[1]), s.shown.width)...))
	}
	s.page = max(height-len(lines), 1)
	target := -1
	if s.at < len(s.targets()) {
		target = s.targets()[s.at]
	}
	if s.jump && target >= 0 && (target < s.first || target >= s.first+s.page/2) {
		s.first = target - min(linesAbove, s.page-1)
	}
	s.first, s.jump = max(min(s.first, len(s.shown.lines)-s.page), 0), false
	for i := s.first; i < min(s.first+s.page, len(s.shown.lines)); i++ {
		margin := blank(1)
		if i == target {
			margin = toned(render.Note, "▸")
		}
		lines = append(lines, append(margin, s.shown.lines[i]...))
	}
	return lines
}

func (s *pager) export() (string, func(io.Writer) error) {
	switch d := s.shown.document; {
	case d == nil || s.err != nil:
		return "", nil
	case d.file != nil:
		return d.extension, func(w io.Writer) error {
			content, err := d.file()
			if err == nil {
				_, err = w.Write(content)
			}
			return err
		}
	default:
		return ".txt", func(w io.Writer) error {
			for _, l := range d.above {
				fmt.Fprintln(w, l)
			}
			for _, p := range d.paragraphs {
				fmt.Fprintln(w, strings.TrimRight(slices.Concat(p.label, p.text, p.note).String(), " "))
			}
			return nil
		}
	}
}
