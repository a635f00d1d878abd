package tui

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Tones beyond those of the reports, also from the terminal's own palette.
const (
	accent   render.Tone = "\x1b[36m"
	literal  render.Tone = "\x1b[35m"
	removed  render.Tone = "\x1b[31m"
	caution  render.Tone = "\x1b[33m"
	inverse  render.Tone = "\x1b[7m"
	selected             = accent + inverse
	found                = caution + inverse
)

// line is a row of the screen. It holds text as it is stored, and paint alone turns it into
// output, so no screen can let an escape code through.
type line []render.Span

func plain(text string) line { return line{render.Plain.Of(text)} }

func toned(tone render.Tone, text string) line { return line{tone.Of(text)} }

// sentence shows the code in our own text in a tone of its own.
func sentence(text report.Text) (l line) {
	for _, run := range text {
		if run.Code {
			l = append(l, accent.Of("`"+run.Text+"`"))
		} else {
			l = append(l, render.Plain.Of(run.Text))
		}
	}
	return l
}

func blank(width int) line { return plain(strings.Repeat(" ", max(width, 0))) }

func (l line) paint(out *strings.Builder) {
	for _, span := range l {
		out.WriteString(string(span.Tone))
		out.WriteString(render.Safe(span.Text))
		if span.Tone != render.Plain {
			out.WriteString(ansi.ResetStyle)
		}
	}
}

func (l line) String() string {
	var text strings.Builder
	for _, span := range l {
		text.WriteString(render.Safe(span.Text))
	}
	return text.String()
}

func (l line) width() int { return ansi.StringWidth(l.String()) }

// safe returns a copy whose bytes are those of String.
func (l line) safe() line {
	l = slices.Clone(l)
	for i := range l {
		l[i].Text = render.Safe(l[i].Text)
	}
	return l
}

// cut splits a safe line after so many bytes. The tail reuses its memory, so that no cut copies the rest.
func (l line) cut(bytes int) (head, tail line) {
	for i, span := range l {
		if bytes < len(span.Text) {
			l[i].Text = span.Text[bytes:]
			return append(l[:i:i], span.Tone.Of(span.Text[:bytes])), l[i:]
		}
		bytes -= len(span.Text)
	}
	return l, nil
}

// fitting returns how many bytes of a safe text fit into a width, and the columns that they take.
func fitting(text string, width int) (bytes, columns int) {
	for bytes < len(text) {
		size, wide := 1, 1
		if text[bytes] >= utf8.RuneSelf || bytes+1 < len(text) && text[bytes+1] >= utf8.RuneSelf {
			var character string
			character, wide = ansi.FirstGraphemeCluster(text[bytes:], ansi.GraphemeWidth)
			size = len(character)
		}
		if columns+wide > width {
			break
		}
		bytes, columns = bytes+size, columns+wide
	}
	return bytes, columns
}

// fit pads or shortens the line to a width.
func (l line) fit(width int) line {
	text := l.String()
	bytes, columns := fitting(text, width)
	if bytes == len(text) {
		return slices.Concat(l, blank(width-columns))
	}
	if width < 1 {
		return nil
	}
	bytes, columns = fitting(text, width-1)
	head, _ := l.safe().cut(bytes)
	return slices.Concat(head, toned(render.Faint, "…"), blank(width-1-columns))
}

// wrap breaks the line to a width: prose at spaces where it can, anything else at the edge.
func (l line) wrap(width int, prose bool) (lines []line) {
	l = l.safe()
	for text := l.String(); ; {
		bytes, _ := fitting(text, width)
		if bytes == len(text) || bytes == 0 {
			return append(lines, l)
		}
		skip := 0
		if space := strings.LastIndexByte(text[:bytes+1], ' '); prose && space > 0 {
			bytes, skip = space, 1
		}
		var head line
		head, l = l.cut(bytes)
		_, l = l.cut(skip)
		lines, text = append(lines, head), text[bytes+skip:]
	}
}

// in returns the line in one tone.
func (l line) in(tone render.Tone) line { return toned(tone, l.String()) }

// hang wraps prose beside a label.
func hang(label, text line, width int) (lines []line) {
	for _, part := range text.wrap(width-label.width(), true) {
		lines, label = append(lines, slices.Concat(label, part)), blank(label.width())
	}
	return lines
}

// spread sets two lines against the edges. The left one is cut if they do not fit.
func spread(left, right line, width int) line {
	return slices.Concat(left.fit(width-right.width()), right)
}

// dotted joins facts.
func dotted(facts ...render.Span) (l line) {
	for _, fact := range facts {
		if fact.Text == "" {
			continue
		}
		if len(l) > 0 {
			l = append(l, render.Faint.Of(" · "))
		}
		l = append(l, fact)
	}
	return l
}

// exactly pads or cuts lines to a height, and shows that some are cut.
func exactly(lines []line, height int) []line {
	height = max(height, 0)
	if len(lines) > height && height > 0 {
		return append(lines[:height-1:height-1], slices.Concat(lines[height-1], toned(render.Faint, " …")))
	}
	return slices.Concat(lines, make([]line, height))[:height]
}
