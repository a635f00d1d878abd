package report

import (
	"slices"
	"testing"
)

func TestOnlyOurOwnBackticksMarkCode(t *testing.T) {
	const stored = "a `b` \x00 %s"
	text := Textf("%[2]d of %[1]s: `ls %[1]s`, or %[3]s", stored, 7, Textf("run `%s`", "du"))
	want := Text{{"7 of " + stored + ": ", false}, {"ls " + stored, true}, {", or run ", false}, {"du", true}}
	if !slices.Equal(text, want) {
		t.Errorf("got %#v", text)
	}
	saved, err := text.MarshalText()
	if want := "7 of " + stored + ": `ls " + stored + "`, or run `du`"; err != nil || string(saved) != want {
		t.Errorf("saved as %q, %v", saved, err)
	}
	var read Text
	if err := read.UnmarshalText(saved); err != nil || !slices.Equal(read, Text{{Text: string(saved)}}) {
		t.Errorf("read as %#v, %v", read, err)
	}
}
