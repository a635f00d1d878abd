// Package render writes reports for people and for programs. Whatever passes through it is made
// safe to show: stored text never drives a terminal, a page or a metric.
package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// unsafe reports whether a terminal would act on a character, or reorder the text around it.
func unsafe(r rune) bool {
	return unicode.IsControl(r) || r >= 0x61c && (unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029')
}

// Safe spells out control characters, line breaks too, and bytes that are not UTF-8.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if character := text[:size]; unsafe(r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(character), `"`))
		} else {
			safe.WriteString(character)
		}
		text = text[size:]
	}
	return safe.String()
}

// beyondEncoder reports whether a character is unsafe and yet left alone by JSON and YAML encoders.
func beyondEncoder(r rune) bool { return r >= 0x7f && unsafe(r) }

// escapeRest escapes those characters, which must stand inside double quotes.
func escapeRest(encoded []byte) []byte {
	if !hasBeyondEncoder(encoded) {
		return encoded
	}
	var escaped []byte
	for _, r := range string(encoded) {
		if beyondEncoder(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

func hasBeyondEncoder(encoded []byte) bool {
	for i, b := range encoded {
		if b >= 0x7f {
			return strings.ContainsFunc(string(encoded[i:]), beyondEncoder)
		}
	}
	return false
}
