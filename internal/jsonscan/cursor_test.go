package jsonscan_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// FuzzCursor holds a Cursor to encoding/json on sound objects, and to ending on anything else.
func FuzzCursor(f *testing.F) {
	const awkward = ` { "a" : [1, {"b":"]\"}\\"}], "\n\t\/x":0, "\u0061/~" :-1.5e3,"é":null, "a long name, with \" and \\":{ },"` + "\xff" + `":"x","":true}`
	for cut := range len(awkward) + 1 {
		f.Add(awkward[:cut])
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, got := jsonscan.Start([]byte(text)), map[string]json.RawMessage{}
		if c.Peek() != '{' {
			return
		}
		whole := c
		for c.Step(); c.Peek() == '"'; {
			name := string(c.Text())
			got[name] = c.ValueLike([]byte("{ }"))
		}
		value := whole.Value()
		var want map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		if !reflect.DeepEqual(got, want) || string(value) != strings.TrimSpace(text) {
			t.Errorf("got %q in %q, want %q", got, value, want)
		}
	})
}
