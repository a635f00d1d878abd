package safetext

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

var mustBeQuoted = regexp.MustCompile(`^(\s|((?i:y|n|no|on|off)|(?i:ye)[sS]|<<|=|[-+]?[\d_]+(:[\d_.]+)+)$)`)

// wholeTree makes a node of every value, so that the library alone lays them out.
func wholeTree(t testing.TB, value any) *yaml.Node {
	var node yaml.Node
	switch value := value.(type) {
	case string:
		node.Kind, node.Value = yaml.ScalarNode, value
		if !utf8.ValidString(value) {
			break
		}
		node.Tag = "!!str"
		if mustBeQuoted.MatchString(value) || strings.ContainsFunc(value, beyondEncoder) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, name := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, wholeTree(t, name), wholeTree(t, value[name]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, wholeTree(t, item))
		}
	default:
		testkit.Check(t, node.Encode(value))
	}
	return &node
}

func wantAsLibrary(t *testing.T, value any) {
	t.Helper()
	want, err := encodeNode(wholeTree(t, value))
	testkit.Check(t, err)
	got, err := YAML(value)
	testkit.Check(t, err)
	if string(got) != string(want) {
		t.Fatalf("%#v:\n got %q\nwant %q", value, got, want)
	}
}

var awkwardPieces = []string{
	"", " ", "\n", "\n", "\n\n", "\r", "\t", "\f", "\x00", "\x1b", "\x7f", "\xff", "\xe2\x80", "\u0085", "\u00a0", "\u061c", "\u202e", "\u2028", "\u2029",
	"\ud7ff", "\ue000", "\ufeff", "\ufffd", "\uffff", "é", "迁移", "🙂", "yeſ",
	`"`, `\`, "'", "#", ":", ": ", "-", "- ", "---", "...", ".", "?", ",", "|", ">", "*", "&", "!", "%", "@", "`", "{", "}", "[", "]", "+", "_", "~", "<<", "=",
	"a", "name", "k:", "y", "N", "yEs", "No", "on", "OFF", "true", "tRue", "FALSE", "null", "Null", ".inf", ".NaN",
	"0", "1", "09", "0x1F", "0b1", "0o7", "e3", "1_000", ".5", ":30", "18446744073709551616", "2026-01-01", "T10:00:00Z", " 10:00:00",
	strings.Repeat("x", 50), strings.Repeat("k", 127), strings.Repeat("many words ", 20) + "end",
}

var awkwardScalars = []any{
	nil, true, false, int64(0), int64(math.MinInt64), int64(math.MaxInt64), uint64(math.MaxUint64), 7, int32(-7), float32(0.1),
	0.5, 3.0, 1e6, 1e21, 1e-7, math.Copysign(0, -1), math.MaxFloat64, math.SmallestNonzeroFloat64, math.Inf(1), math.Inf(-1), math.NaN(),
	json.Number("12"), []byte("ab"), []string{"a", "b\nc"}, []string{}, map[string]string{"a10": "y", "a9": ""}, map[string]any(nil), []any(nil),
}

type awkward struct{ *rand.Rand }

func (a awkward) text() (text string) {
	for range 1 + a.IntN(4) {
		text += awkwardPieces[a.IntN(len(awkwardPieces))]
	}
	return text
}

func (a awkward) value(depth int) any {
	switch kind := a.IntN(8); {
	case kind < 2 && depth > 0:
		fields := map[string]any{}
		for range a.IntN(5) {
			fields[a.text()] = a.value(depth - 1)
		}
		return fields
	case kind < 4 && depth > 0:
		items := make([]any, a.IntN(4))
		for i := range items {
			items[i] = a.value(depth - 1)
		}
		return items
	case kind == 4:
		return awkwardScalars[a.IntN(len(awkwardScalars))]
	case kind == 5 && a.IntN(2) == 0:
		return math.Float64frombits(a.Uint64())
	}
	return a.text()
}

func inEveryPlace(text string) any {
	return map[string]any{"a": map[string]any{"b": text, text: []any{text, map[string]any{text: text}}}}
}

func TestYAMLIsWhatTheLibraryWrites(t *testing.T) {
	for _, first := range awkwardPieces {
		for _, second := range awkwardPieces {
			wantAsLibrary(t, inEveryPlace(first+second))
		}
	}
	random := awkward{rand.New(rand.NewPCG(1, 1))}
	for range 10000 {
		wantAsLibrary(t, random.value(4))
	}
	var deep any = "a\n\tb\n"
	for range 40 {
		deep = map[string]any{"a": deep, "b": []any{"c\nd"}}
	}
	wantAsLibrary(t, deep)
}

func FuzzYAML(f *testing.F) {
	for _, piece := range awkwardPieces {
		f.Add(piece)
	}
	f.Fuzz(func(t *testing.T, text string) { wantAsLibrary(t, inEveryPlace(text)) })
}

func BenchmarkYAML(b *testing.B) {
	items := make([]any, 1000)
	for i := range items {
		items[i] = map[string]any{
			"name": fmt.Sprint("service-", i), "port": int64(i), "since": "2026-01-01T10:00:00Z",
			"status": map[string]any{"ready": true, "message": "All is well.\nNothing to do: wait."},
		}
	}
	var text []byte
	for b.Loop() {
		text, _ = AppendYAML(text[:0], items)
	}
	b.SetBytes(int64(len(text)))
}
