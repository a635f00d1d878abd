package render

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // for the template and the stylesheet
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// HTML writes the report on one cluster as a page that needs nothing else.
func HTML(w io.Writer, page report.Page) error {
	return writePage(w, pageTemplate, newPageView(page), template.FuncMap{
		"prose": asText, "someKeys": someKeys, "lossMeaning": LossMeaning, "field": FieldText, "outlook": outlook,
		"objects": func(n int) string { return report.Count(n, "object") },
	})
}

// writePage fills a template. It gives it the style, and a policy that forbids every script and request.
func writePage[View any](w io.Writer, layout string, view View, functions template.FuncMap) error {
	sum := sha256.Sum256([]byte(pageStyle))
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(pageStyle) },
		"policy": func() string {
			return fmt.Sprintf("default-src 'none'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'", base64.StdEncoding.EncodeToString(sum[:]))
		},
	}).Funcs(functions).Parse(layout)
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := parsed.Execute(&text, view); err != nil {
		return err
	}
	// The template has escaped all markup. What is left are characters that reorder text or drive a terminal.
	out := bufio.NewWriterSize(w, bufferSize)
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(out, Safe(strings.TrimSuffix(line, "\n")))
	}
	return out.Flush()
}

// someKeys names the first of count objects, and counts the rest.
func someKeys(keys []string, count int) string {
	shown := keys[:min(len(keys), keysPerCheck)]
	if len(shown) == 0 || count <= len(shown) {
		return strings.Join(shown, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), count-len(shown))
}
