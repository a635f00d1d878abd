package render

import (
	"regexp"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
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

// asText takes a report.Text as it is. Anything else may hold stored text, so none of it is code.
func asText(text any) report.Text { return report.Textf("%s", text) }

// markdownCell is Markdown for a table cell. The code in a report.Text becomes a code span.
func markdownCell(text any) string {
	var cell strings.Builder
	for _, run := range asText(text) {
		if !run.Code {
			words := strings.TrimLeft(run.Text, " ")
			cell.WriteString(run.Text[:min(len(run.Text)-len(words), cell.Len(), 1)] + Markdown(words))
			continue
		}
		// A span ends at the first row of backticks that is as long as the one that opened it.
		fence, space := "`", ""
		for strings.Contains(run.Text, fence) {
			fence, space = fence+"`", " "
		}
		cell.WriteString(fence + space + strings.ReplaceAll(Safe(run.Text), "|", `\|`) + space + fence)
	}
	return cell.String()
}
