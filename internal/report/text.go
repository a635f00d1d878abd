package report

import (
	"fmt"
	"strings"
)

// Text is a sentence in which we marked some parts as code. It is the only text that a page or a
// screen may show with markup: a plain string may hold stored text, so it is shown as it is.
// In JSON it is one string, with code between backticks.
type Text []Run

// Run is a part of a Text.
type Run struct {
	Text string
	Code bool
}

// Format is our own words. A constant is one. A string variable, which may hold stored text, is not.
type Format string

// Textf is fmt.Sprintf in which the format's backticks mark code, and those in an argument do not.
// An argument that is a Text keeps its own marks.
func Textf(format Format, args ...any) (text Text) {
	var formatted []Text
	recorders := make([]any, len(args))
	for i, arg := range args {
		recorders[i] = recorder{arg, &formatted}
	}
	code := false
	for i, words := range strings.Split(fmt.Sprintf(string(format), recorders...), placeholder) {
		if i > 0 {
			for _, run := range formatted[i-1] {
				text = text.add(run.Text, code || run.Code)
			}
		}
		for j, part := range strings.Split(words, "`") {
			code = code != (j > 0)
			text = text.add(part, code)
		}
	}
	return text
}

const placeholder = "\x00"

// recorder keeps a formatted argument aside, so that only our own words are searched for backticks.
type recorder struct {
	arg       any
	formatted *[]Text
}

func (r recorder) Format(state fmt.State, verb rune) {
	text, isText := r.arg.(Text)
	if !isText {
		text = Text{{Text: fmt.Sprintf(fmt.FormatString(state, verb), r.arg)}}
	}
	*r.formatted = append(*r.formatted, text)
	fmt.Fprint(state, placeholder)
}

func (t Text) add(text string, code bool) Text {
	switch {
	case text == "":
	case len(t) > 0 && t[len(t)-1].Code == code:
		t[len(t)-1].Text += text
	default:
		t = append(t, Run{text, code})
	}
	return t
}

// String puts code between backticks.
func (t Text) String() string {
	var text strings.Builder
	for _, run := range t {
		if run.Code {
			text.WriteString("`" + run.Text + "`")
		} else {
			text.WriteString(run.Text)
		}
	}
	return text.String()
}

// MarshalText implements encoding.TextMarshaler.
func (t Text) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText marks nothing as code: a saved document does not say whose backticks it holds.
func (t *Text) UnmarshalText(text []byte) error {
	*t = Text{}.add(string(text), false)
	return nil
}
