package render

import (
	"cmp"
	"iter"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/etcdscope/etcdscope/internal/report"
)

// DiffUnified writes each object that differs as a unified diff of its YAML, with all of it as context.
func (t *Text) DiffUnified(doc report.Diff, changes iter.Seq[report.Change]) error {
	v := diffView{Text: t, doc: doc}
	v.sources()
	for change := range changes {
		t.Heading(Strong, string(change.Change)+" "+change.Key)
		if why := cmp.Or(change.Objects.NotShown, change.Unread, change.Partial); why != "" {
			t.Comment("not read whole: " + why)
		}
		if change.Objects.NotShown != "" {
			continue
		}
		if err := t.unified(change); err != nil {
			return err
		}
	}
	v.verdict()
	return nil
}

func (t *Text) unified(change report.Change) error {
	names, texts := [2]string{"/dev/null", "/dev/null"}, [2]string{}
	for i, state := range []map[string]any{change.Objects.Old, change.Objects.New} {
		if state != nil {
			text, err := YAML(state)
			if err != nil {
				return err
			}
			names[i], texts[i] = []string{"before", "after"}[i]+Safe(change.Key), string(text)
		}
	}
	if texts[0] == texts[1] {
		t.Comment("the same content, apart from what is not shown")
		return nil
	}
	unified, err := udiff.ToUnified(names[0], names[1], texts[0], udiff.Lines(texts[0], texts[1]), strings.Count(texts[0], "\n")+1)
	for line := range strings.Lines(unified) {
		t.Line(map[byte]Tone{'+': Good, '-': Bad, '@': Faint}[line[0]].Of(strings.TrimSuffix(line, "\n")))
	}
	return err
}
