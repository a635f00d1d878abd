// Package safetext knows the characters that a terminal acts on, and writes YAML that has none.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Unsafe reports whether a terminal would act on a character, or reorder the text around it.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r >= 0x61c && (unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029')
}

// beyondEncoder reports whether a character is unsafe and yet left alone by JSON or YAML encoders.
// kubectl reads a JSON patch as YAML, which refuses U+FFFE and U+FFFF.
func beyondEncoder(r rune) bool { return r >= 0x7f && (Unsafe(r) || r == '\ufffe' || r == '\uffff') }

// EscapeRest escapes what an encoder has left of them. They must stand inside double quotes.
func EscapeRest(encoded []byte) []byte {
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
