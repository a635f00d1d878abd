package tui

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/etcdscope/etcdscope/internal/render"
)

func TestAnyTextFitsAndWrapsWithoutLoss(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "word ", " ", "日本語", "é", "\x1b[2J", "\n", "\t", "\xff", "\u202e", "🙂"})
	rapid.Check(t, func(t *rapid.T) {
		var l line
		for i, text := range rapid.SliceOf(piece).Draw(t, "pieces") {
			l = append(l, []render.Tone{render.Plain, accent}[i%2].Of(text))
		}
		width := rapid.IntRange(2, 30).Draw(t, "width")
		if fitted := l.fit(width); fitted.width() != width {
			t.Fatalf("%q is not %d wide", fitted, width)
		}
		var joined strings.Builder
		for _, part := range l.wrap(width, false) {
			if joined.WriteString(part.String()); part.width() > width {
				t.Fatalf("%q is wider than %d", part, width)
			}
		}
		if joined.String() != l.String() {
			t.Fatalf("%q was wrapped into %q", l, joined.String())
		}
	})
}

func TestABarHidesNoPart(t *testing.T) {
	for want, parts := range map[string][]part{
		"■■■■□": {{current, 1_000_000}, {older, 1}},
		"■□□□×": {{current, 1}, {older, 1_000_000}, {gone, 1}},
		"■■■■■": {{current, 3}, {older, 0}},
		"":      {{current, 0}},
	} {
		if got := bar(5, parts...).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
