package render

import (
	"regexp"
	"strings"
)

var (
	// markup matches what could start inline markup, HTML, a table cell, a mention or a bare link.
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~#!@$]|://|(?i:www\\.)")
	// blockStart matches what could start a list or underline a heading.
	blockStart = regexp.MustCompile(`^(\d*)([-+=.)])`)
)

// Markdown makes stored text one line that a Markdown reader shows as it is, in a table cell too.
func Markdown(text string) string {
	escaped := markup.ReplaceAllStringFunc(strings.TrimLeft(Safe(text), " "), func(match string) string {
		last := len(match) - 1
		return match[:last] + `\` + match[last:]
	})
	return blockStart.ReplaceAllString(escaped, `$1\$2`)
}
