package tui

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/render"
)

// document is text that has not yet been given a width.
type document struct {
	above       []line // stays in sight
	paragraphs  []paragraph
	opensAtStop bool
	// sides, if set, are the titles of two columns, which a wide terminal shows side by side.
	sides []string
	// file is what ctrl-s saves, with its extension. If there is none, that is the text.
	file      func() ([]byte, error)
	extension string
}

// paragraph is one line of a document, which may wrap beside its label.
type paragraph struct {
	label, text line
	note        line // follows the text, or stands opposite it where there is no room
	prose       bool
	stop        bool // n and N lead here
	// only says which side has it, where both do not; opposite is then what the other side shows.
	only     side
	opposite line
}

type side int

const (
	bothSides side = iota
	leftSide
	rightSide
)

// sideBySide is the width from which two columns are worth having.
const sideBySide = 116

func prose(label, text line) paragraph { return paragraph{label: label, text: text, prose: true} }

// layout is a document as the user has asked to see it.
type layout struct {
	document *document
	width    int
	query    string
}

// laidOut holds the lines of a layout, and among them those of the stops and the query's matches.
type laidOut struct {
	layout
	lines          []line
	starts         []int // of each paragraph
	stops, matches []int
}

func (l layout) split() bool { return l.document.sides != nil && l.width >= sideBySide }

func (l layout) lay(ctx context.Context) (laidOut, error) {
	out := laidOut{layout: l}
	var pattern *regexp.Regexp
	if l.query != "" {
		// A run of matches is one, or a megabyte of one letter would be a million spans.
		pattern = regexp.MustCompile("(?i:" + regexp.QuoteMeta(render.Safe(l.query)) + ")+")
	}
	for _, p := range l.document.paragraphs {
		if err := ctx.Err(); err != nil {
			return laidOut{}, err
		}
		if out.starts = append(out.starts, len(out.lines)); p.stop {
			out.stops = append(out.stops, len(out.lines))
		}
		if pattern != nil {
			p.text = highlight(p.text, pattern)
		}
		if l.split() {
			out.lines = append(out.lines, p.inColumns(l.width)...)
		} else {
			out.lines = append(out.lines, p.lines(l.width, p.note)...)
		}
	}
	for i, text := range out.lines {
		if slices.ContainsFunc(text, func(span render.Span) bool { return span.Tone == found && span.Text != "" }) {
			out.matches = append(out.matches, i)
		}
	}
	return out, nil
}

// lines wraps the text and a note. What is indented stays so.
func (p paragraph) lines(width int, note line) []line {
	whole := p.text.String()
	spaces, text := p.text.safe().cut(min(len(whole)-len(strings.TrimLeft(whole, " ")), width/2))
	label := slices.Concat(p.label, spaces)
	indent := label.width()
	lines := append(text, note...).wrap(width-indent, p.prose)
	for i := range lines {
		lines[i], label = slices.Concat(label, lines[i]), blank(indent)
	}
	return lines
}

func (p paragraph) inColumns(width int) (lines []line) {
	half := (width - 3) / 2
	own, note := p.lines(half, p.note), line(nil)
	if len(own) > 1 {
		own, note = p.lines(half, nil), p.note
	}
	left, right, other := own, own, paragraph{label: blank(p.label.width()), text: p.opposite}
	switch p.only {
	case leftSide:
		right = other.lines(half, note)
	case rightSide:
		left = other.lines(half, note)
	}
	height := max(len(left), len(right))
	left, right = exactly(left, height), exactly(right, height)
	for i := range height {
		lines = append(lines, columns(left[i], right[i], width))
	}
	return lines
}

func columns(left, right line, width int) line {
	return slices.Concat(left.fit((width-3)/2), toned(render.Faint, " │ "), right)
}

func highlight(l line, pattern *regexp.Regexp) (marked line) {
	rest, done := l.safe(), 0
	for _, match := range pattern.FindAllStringIndex(rest.String(), -1) {
		var before, hit line
		before, rest = rest.cut(match[0] - done)
		hit, rest = rest.cut(match[1] - match[0])
		marked, done = append(append(marked, before...), hit.in(found)...), match[1]
	}
	return append(marked, rest...)
}
