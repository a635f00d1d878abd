// Package command holds a printed shell command. One is made of words and never of a string,
// so stored text in it stays text. The package imports nothing of ours: reports and clusters carry its types.
package command

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Line is one line of printable ASCII for a POSIX shell, so that what a terminal shows is what runs.
// The zero Line is no command.
type Line struct {
	// With adds flags between the two.
	head, tail string
}

// New joins a program and its arguments. Outside package remedy, use Store.Etcdscope or one of remedy's builders.
func New(program string, args ...string) Line {
	if program == "kubectl" {
		return Line{head: program + contextGoesHere + quoteEach(args)}
	}
	return Line{head: Quote(program) + quoteEach(args)}
}

// contextGoesHere cannot come from an argument, where it would be escaped.
const contextGoesHere = "\x00"

// On makes each kubectl go to the context that the store is read through, which need not be the current one.
func (l Line) On(store Store) Line {
	if flags := store.ContextFlags(); flags != nil {
		l.head = strings.ReplaceAll(l.head, contextGoesHere, quoteEach(flags))
	}
	return l
}

// With adds flags and their values.
func (l Line) With(flags ...string) Line { return Line{l.head + quoteEach(flags), l.tail} }

// Pipe sends the output of l to next.
func (l Line) Pipe(next Line) Line { return Line{l.head + l.tail + " | " + next.head, next.tail} }

// Running gives l a command as its last arguments, as xargs takes one.
func (l Line) Running(next Line) Line { return Line{l.head + l.tail + " " + next.head, next.tail} }

// And runs next only if l succeeds.
func (l Line) And(next Line) Line { return Line{l.head + l.tail + " && " + next.head, next.tail} }

func (l Line) String() string { return strings.ReplaceAll(l.head, contextGoesHere, "") + l.tail }

// IsZero reports whether there is no command.
func (l Line) IsZero() bool { return l == Line{} }

// Equal reports whether two lines read the same.
func (l Line) Equal(other Line) bool { return l.String() == other.String() }

// MarshalText makes a Line a string in JSON.
func (l Line) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a Line back from a saved report.
func (l *Line) UnmarshalText(text []byte) error {
	if strings.ContainsFunc(string(text), unprintable) {
		return fmt.Errorf("the command %q is not one line of printable ASCII", text)
	}
	*l = Line{head: string(text)}
	return nil
}

func unprintable(r rune) bool { return r < ' ' || r > '~' }

// special is false for most of what needs no quotes. That spares a long script a regular expression for each word.
func special(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.' && r != '/'
}

// quoteEach puts a space before each word.
func quoteEach(words []string) string {
	var text strings.Builder
	for _, word := range words {
		text.WriteByte(' ')
		text.WriteString(Quote(word))
	}
	return text.String()
}

// Quote makes one word of a text. It has printf write one that holds anything unprintable.
func Quote(word string) string {
	if word != "" && !strings.ContainsFunc(word, special) {
		return word
	}
	if !strings.ContainsFunc(word, unprintable) {
		if strings.ContainsAny(word, ` "`) && !strings.Contains(word, "'") {
			return "'" + word + "'" // as the library would, without its regular expression
		}
		return shellescape.Quote(word)
	}
	// A shell drops the newlines that end a command's output, so they are put back from its IFS.
	trimmed := strings.TrimRight(word, "\n")
	var format strings.Builder
	for i, b := range []byte(trimmed) {
		if unprintable(rune(b)) || b == '\\' || b == '%' || b == '-' && i == 0 {
			fmt.Fprintf(&format, `\%03o`, b)
		} else {
			format.WriteByte(b)
		}
	}
	return `"$(printf ` + shellescape.Quote(format.String()) + `)` + strings.Repeat(`${IFS#??}`, len(word)-len(trimmed)) + `"`
}
