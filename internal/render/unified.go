package render

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/safetext"
)

// DiffUnified writes each object that differs as a unified diff of its YAML, with all of it as context.
func (t *Text) DiffUnified(doc report.Diff, changes iter.Seq2[report.Change, error]) error {
	v := diffView{Text: t, doc: doc}
	v.sources()
	var texts [2][]byte
	for change, err := range changes {
		if err != nil {
			return err
		}
		t.Heading(Strong, string(change.Change)+" "+change.Key)
		if why := cmp.Or(change.Objects.NotShown, change.Unread, change.Partial); why != "" {
			t.Comment("not read whole: " + why)
		}
		if change.Objects.NotShown != "" {
			continue
		}
		for i, state := range []map[string]any{change.Objects.Old, change.Objects.New} {
			if texts[i] = texts[i][:0]; state != nil && err == nil {
				texts[i], err = safetext.AppendYAML(texts[i], state)
			}
		}
		switch {
		case err != nil:
			return err
		case bytes.Equal(texts[0], texts[1]):
			t.Comment("the same content, apart from what is not shown")
		default:
			t.unified(change.Key, linesOf(texts[0]), linesOf(texts[1]))
		}
	}
	v.verdict()
	return nil
}

func linesOf(text []byte) []string {
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

// unified writes one hunk. A state that does not exist has no lines.
func (t *Text) unified(key string, before, after []string) {
	beforeName, beforeRange := hunkSide("before"+Safe(key), len(before))
	afterName, afterRange := hunkSide("after"+Safe(key), len(after))
	t.Line(Bad.Of("--- " + beforeName))
	t.Line(Good.Of("+++ " + afterName))
	t.Line(Faint.Of(fmt.Sprintf("@@ -%s +%s @@", beforeRange, afterRange)))
	done := 0
	for _, edit := range lcs.DiffLines(before, after) {
		t.signed(Plain, " ", before[done:edit.Start])
		t.signed(Bad, "-", before[edit.Start:edit.End])
		t.signed(Good, "+", after[edit.ReplStart:edit.ReplEnd])
		done = edit.End
	}
	t.signed(Plain, " ", before[done:])
}

func hunkSide(file string, lines int) (name, lineRange string) {
	switch lines {
	case 0:
		return "/dev/null", "0,0"
	case 1:
		return file, "1"
	}
	return file, fmt.Sprint("1,", lines)
}

// signed does not use Line: YAML is safe as it is, and a tab that is spelt out would be another value.
func (t *Text) signed(tone Tone, sign string, lines []string) {
	end := "\n"
	if t.color && tone != Plain {
		sign, end = string(tone)+sign, ansi.ResetStyle+end
	}
	for _, line := range lines {
		for _, part := range [...]string{sign, line, end} {
			_, _ = t.out.WriteString(part)
		}
	}
}
