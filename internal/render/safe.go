// Package render writes reports for people and for programs. Whatever passes through it is made
// safe to show: stored text never drives a terminal, a page or a metric.
package render

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/etcdscope/etcdscope/internal/safetext"
)

// Safe spells out control characters, line breaks too, and bytes that are not UTF-8.
func Safe(text string) string {
	if rest := afterPrintableASCII(text); rest == "" || utf8.ValidString(rest) && !strings.ContainsFunc(rest, safetext.Unsafe) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if character := text[:size]; safetext.Unsafe(r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(character), `"`))
		} else {
			safe.WriteString(character)
		}
		text = text[size:]
	}
	return safe.String()
}

func afterPrintableASCII(text string) string {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return text[i:]
		}
	}
	return ""
}
