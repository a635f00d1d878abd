package render

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"path"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Tone is a colour with a meaning. It only ever repeats what the words say.
type Tone string

// The tones use the terminal's own palette, which suits its background.
const (
	Plain  Tone = ""
	Strong Tone = "\x1b[1m"
	Faint  Tone = "\x1b[2m"
	Bad    Tone = "\x1b[1;31m"
	Warn   Tone = "\x1b[1;33m"
	Good   Tone = "\x1b[32m"
	Note   Tone = "\x1b[1;36m"
)

// Span is text in one tone.
type Span struct {
	Tone Tone
	Text string
}

// Of gives text this tone.
func (t Tone) Of(text string) Span { return Span{t, text} }

// Text writes for a terminal. Every method makes its text safe first.
type Text struct {
	out   *bufio.Writer
	Width int
	color bool
}

// NewText returns a writer that wraps at width. Flush must follow.
func NewText(w io.Writer, width int, color bool) *Text {
	return &Text{bufio.NewWriterSize(w, bufferSize), width, color}
}

// Flush writes what is buffered, and returns the first error of any write.
func (t *Text) Flush() error { return t.out.Flush() }

// Line writes one line, unwrapped; with no spans, an empty one.
func (t *Text) Line(spans ...Span) {
	for _, span := range spans {
		if t.color && span.Tone != Plain {
			fmt.Fprint(t.out, string(span.Tone), Safe(span.Text), ansi.ResetStyle)
		} else {
			_, _ = t.out.WriteString(Safe(span.Text))
		}
	}
	_ = t.out.WriteByte('\n')
}

// Heading starts a section.
func (t *Text) Heading(tone Tone, title string) {
	t.Line()
	t.Line(tone.Of(title))
}

// Hang writes a label, and beside it text that wraps at a column. A label that reaches the column
// gets a line of its own.
func (t *Text) Hang(label Span, column int, text Span) {
	t.hang(label, column, text.Tone, strings.Split(Safe(text.Text), " "))
}

// HangText is Hang for text with code, which is never broken: half a command would run on another store.
func (t *Text) HangText(label Span, column int, tone Tone, text report.Text) {
	words := []string{""}
	for _, run := range text {
		more := []string{"`" + Safe(run.Text) + "`"}
		if !run.Code {
			more = strings.Split(Safe(run.Text), " ")
		}
		words[len(words)-1] += more[0]
		words = append(words, more[1:]...)
	}
	t.hang(label, column, tone, words)
}

func (t *Text) hang(label Span, column int, tone Tone, words []string) {
	if ansi.StringWidth(Safe(label.Text)) > column {
		t.Line(label.Tone.Of(strings.TrimRight(label.Text, " ")))
		label = Span{}
	}
	for _, line := range wrapWords(words, max(t.Width-column, 20)) {
		t.Line(label, Plain.Of(strings.Repeat(" ", column-ansi.StringWidth(Safe(label.Text)))), tone.Of(line))
		label = Span{}
	}
}

// Wrap makes text safe and breaks it at spaces only, so that a name or a flag can be copied whole.
func Wrap(text string, width int) []string { return wrapWords(strings.Split(Safe(text), " "), width) }

func wrapWords(words []string, width int) (lines []string) {
	first, used := 0, -1
	for i, word := range words {
		needed := 1 + ansi.StringWidth(word)
		if i > 0 && used+needed > width {
			lines, first, used = append(lines, strings.Join(words[first:i], " ")), i, -1
		}
		used += needed
	}
	return append(lines, strings.Join(words[first:], " "))
}

// Table writes aligned columns. It goes through the rows twice, so they need not be held.
// A title that starts with ">" aligns its column to the right.
func (t *Text) Table(titles []string, rows iter.Seq[[]Span]) {
	widths, header := make([]int, len(titles)), make([]Span, len(titles))
	for i, title := range titles {
		header[i] = Strong.Of(strings.ToUpper(strings.TrimPrefix(title, ">")))
		widths[i] = ansi.StringWidth(Safe(header[i].Text))
	}
	for row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cellWidth(cell.Text))
		}
	}
	var line []Span
	write := func(row []Span) {
		line = line[:0]
		gap := 0
		for i, cell := range row {
			before, after := 0, widths[i]-cellWidth(cell.Text)
			if strings.HasPrefix(titles[i], ">") {
				before, after = after, 0
			}
			if gap += before; cell.Text != "" {
				line, gap = append(line, Plain.Of(strings.Repeat(" ", gap)), cell), 0
			}
			gap += after + 2
		}
		t.Line(line...)
	}
	write(header)
	for row := range rows {
		write(row)
	}
}

// cellWidth spares plain text the search for graphemes, which is most of the work for a long table.
func cellWidth(text string) (width int) {
	for _, r := range text {
		if (r < ' ' || r > '~') && r != '–' {
			return ansi.StringWidth(Safe(text))
		}
		width++
	}
	return width
}

// Source writes the line that opens a report, and the source's caveats.
func (t *Text) Source(source report.Source, more ...string) {
	t.Hang(Span{}, 0, Strong.Of(strings.Join(append(SourceFacts(source), more...), " · ")))
	for _, caveat := range source.Caveats {
		t.Hang(Warn.Of("note: "), len("note: "), Plain.Of(caveat))
	}
}

// SourceFacts returns a source's short name, revision and integrity.
func SourceFacts(source report.Source) []string {
	name := source.Location
	if source.Type == "snapshot" {
		name = path.Base(name)
	}
	facts := []string{name, fmt.Sprintf("revision %d", source.Revision)}
	switch {
	case source.Type == "api-server":
		return []string{name, "live"}
	case source.IsObjects():
		return []string{name, "objects"}
	case source.Damaged() && source.Salvaged:
		return append(facts, "DAMAGED, SALVAGED")
	case source.Salvaged:
		return append(facts, "SALVAGED")
	case source.Damaged():
		return append(facts, "DAMAGED")
	case source.Integrity == "verified":
		return append(facts, "checksum ok")
	case source.Type == "etcd":
		return append(facts, "live")
	}
	return append(facts, "no checksum")
}

// Bar draws a share. It is full only when all is done, and empty only when nothing is.
func Bar[N int | int64](part, whole N, width int) string {
	filled := width
	if part < whole {
		filled = min(max(int(float64(part)/float64(whole)*float64(width)), int(min(part, 1))), width-1)
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

// Bytes writes a size for people.
func Bytes[N int | int64](size N) string { return humanize.IBytes(uint64(max(size, 0))) }

// SeverityTone is the colour of a finding.
func SeverityTone(severity report.Severity) Tone {
	return map[report.Severity]Tone{report.Error: Bad, report.Warning: Warn, report.Info: Note}[severity]
}

// ResultTone is the colour of a verdict.
func ResultTone(result report.Result) Tone {
	return map[report.Result]Tone{report.Fail: Bad, report.Unknown: Warn, report.Pass: Good, report.Skipped: Faint}[result]
}
