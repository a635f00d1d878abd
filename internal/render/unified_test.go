package render

import (
	"math/rand/v2"
	"strings"
	"testing"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/etcdscope/etcdscope/internal/safetext"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestUnifiedIsWhatTheLibraryWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	state := func(name string) (file, text string) {
		for range random.IntN(1 << random.IntN(9)) {
			text += []string{"a: 1\n", "b: 2\n", "- c\n", "\n"}[random.IntN(4)]
		}
		if text == "" {
			return "/dev/null", ""
		}
		return name + "/key", text
	}
	for range 500 {
		beforeName, before := state("before")
		afterName, after := state("after")
		if before == after {
			continue
		}
		want, err := udiff.ToUnified(beforeName, afterName, before, udiff.Lines(before, after), len(before)+1)
		testkit.Check(t, err)
		var got strings.Builder
		out := NewText(&got, 80, false)
		out.unified("/key", linesOf([]byte(before)), linesOf([]byte(after)))
		testkit.Check(t, out.Flush())
		if got.String() != want {
			t.Fatalf("got\n%s\nwant\n%s", &got, want)
		}
	}
}

func TestUnifiedKeepsATabInABlock(t *testing.T) {
	text, err := safetext.YAML(map[string]any{"Makefile": "all:\n\tgo build\n", "bell": "\a\n\x1b[2J\r\u0085"})
	testkit.Check(t, err)
	var got strings.Builder
	out := NewText(&got, 80, false)
	out.unified("/key", nil, linesOf(text))
	testkit.Check(t, out.Flush())
	if !strings.Contains(got.String(), "+  \tgo build\n") || strings.ContainsAny(got.String(), "\a\x1b\r\u0085") {
		t.Errorf("got %q", &got)
	}
}
