package render

import "strings"

// YAML writes what the function YAML has laid out, which is safe already and may hold tabs.
func (t *Text) YAML(text []byte) { _, _ = t.out.Write(text) }

// Comment writes a remark that YAML readers skip.
func (t *Text) Comment(remark string) {
	for _, line := range Wrap(remark, t.Width-2) {
		t.Line(Faint.Of("# " + line))
	}
}

// Marked writes YAML with a sign in the margin, and an explanation, for each marked field.
func (t *Text) Marked(lines []Line) {
	for _, line := range lines {
		tone := [...]Tone{Plain, Good, Bad}[line.Mark]
		spans := []Span{tone.Of(line.Mark.Sign() + strings.ReplaceAll(line.Text, "\t", "    "))}
		if line.First {
			spans = append(spans, Faint.Of("  # "+line.Mark.Explanation()))
		}
		t.Line(spans...)
	}
}
