package render

import "testing"

func TestMarkdownKeepsTextAsText(t *testing.T) {
	for text, want := range map[string]string{
		"/registry/pods/a-b.c":        "/registry/pods/a-b.c",
		"![x](https://a.example) @me": `\!\[x\](https:/\/a.example) \@me`,
		"<img> `a` | WWW.example":     "\\<img\\> \\`a\\` \\| WWW\\.example",
		"one\n# two":                  `one\\n\# two`,
		"    - item":                  `\- item`,
		"12. item":                    `12\. item`,
	} {
		if got := Markdown(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
