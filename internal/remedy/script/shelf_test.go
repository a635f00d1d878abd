package script

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestChangesPastTheMemoryComeBackWhole(t *testing.T) {
	defer func(usual int) { shelfMemory = usual }(shelfMemory)
	shelfMemory = 10
	want := []string{"in memory", "the first in the file", "", "the last"}
	amend := func() (texts []string, failures int) {
		s := New(Purpose{})
		for _, text := range want {
			s.Amend(s.Mention(Name{Name: "a"}, nil), Amendment{Changes: []byte(text)})
		}
		for file := range s.Files() {
			if file.Err != nil {
				failures++
			} else if strings.HasPrefix(file.Path, "changes/") {
				texts = append(texts, file.Text)
			}
		}
		return texts, failures
	}
	if texts, failures := amend(); !slices.Equal(texts, want) || failures > 0 {
		t.Errorf("got %q and %d failures", texts, failures)
	}
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	if texts, failures := amend(); len(texts) != 1 || failures != 3 {
		t.Errorf("with no temporary folder, got %q and %d failures", texts, failures)
	}
}
