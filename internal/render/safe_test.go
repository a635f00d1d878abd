package render

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/safetext"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// oddTexts returns seeded strings made of what terminals act on and YAML readers mistake.
func oddTexts() (texts []string) {
	pieces := []string{
		"\x1b[2J", "\x07", "\r", "\n", "\t", " ", "\x7f", "\u0085", "\u009b", "\u202e", "\u2028", "\ufeff", "\x00", "迁移", "🙂", `"`, `\`, "'", "#", ": ",
		"- ", "---", "|", "a", "y", "No", "on", "~", "null", "<<", "=", "1", "0x1F", "1e3", "1_000", "0o7", ".5", ":30", "2026-01-01", "*", "&", "!", "%", "{", "[",
	}
	random := rand.New(rand.NewPCG(2, 2))
	texts = append(slices.Clone(pieces), "")
	for range 3000 {
		var text strings.Builder
		for range 1 + random.IntN(4) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		texts = append(texts, text.String())
	}
	return texts
}

func wantInert(t *testing.T, output []byte) {
	t.Helper()
	if !utf8.Valid(output) || bytes.ContainsFunc(output, func(r rune) bool { return r != '\n' && r != '\t' && safetext.Unsafe(r) }) {
		t.Fatalf("a terminal would act on %q", output)
	}
}

func TestYAMLAndJSONAreInertAndExact(t *testing.T) {
	for _, text := range oddTexts() {
		want := map[string]any{"list": []any{text, map[string]any{text: []any{text}}}}
		asYAML, err := safetext.YAML(want)
		testkit.Check(t, err)
		var asJSON bytes.Buffer
		testkit.Check(t, JSON(&asJSON, want))
		wantInert(t, asYAML)
		wantInert(t, asJSON.Bytes())

		// kubectl reads YAML with this library.
		converted, err := yaml.YAMLToJSON(asYAML)
		if err != nil {
			t.Fatalf("%q: %v\n%s", text, err, asYAML)
		}
		for _, encoded := range [][]byte{converted, asJSON.Bytes()} {
			var got map[string]any
			testkit.Check(t, json.Unmarshal(encoded, &got))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%q: %s\n%s", text, diff, asYAML)
			}
		}
	}
}

func TestReportsAreInert(t *testing.T) {
	for _, text := range append(oddTexts()[:300], "\xff\xfe") {
		doc := report.Audit{
			Source:    report.Source{Location: text, Caveats: []string{text}},
			Resources: []report.Resource{{Name: text, Objects: 1, Migration: report.MigrationUnknown, CRDError: text, Versions: []report.Version{{Name: text, Objects: 1}}}},
			Findings:  []report.Finding{{Rule: text, Section: report.StoredNotSeen, Brief: report.BriefFields, Resource: text, Message: text, Hint: report.Textf("%s", text), Keys: []string{text}, Fields: []report.Field{{Path: fieldpath.Path("").Key(text)}}}},
		}
		var shown, metrics bytes.Buffer
		out := NewText(&shown, 80, false)
		out.Audit(doc, InFull)
		out.Audit(doc, InBrief)
		out.Resources(doc.Resources, true)
		out.Objects(slices.Values([]report.Object{{Key: text, APIVersion: text, Cells: []string{text}}}), ObjectColumns{Wide: []string{text}})
		testkit.Check(t, out.Flush())
		wantInert(t, shown.Bytes())

		testkit.Check(t, Prometheus(&metrics, doc))
		wantInert(t, metrics.Bytes())
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(&metrics)
		if err != nil || len(families["etcdscope_objects"].GetMetric()) != 1 {
			t.Fatalf("%q breaks the metrics: %v", text, err)
		}
	}
}

func TestMarksCoverEachLineOfAField(t *testing.T) {
	object := map[string]any{"a/b": "one\ntwo\n", "list": []any{map[string]any{"added": map[string]any{"x": int64(1)}, "kept": true}}, "z": nil}
	lines, err := MarkedYAML(object, []report.Default{{Path: fieldpath.Path("/list").Item(0).Key("added")}}, []fieldpath.Path{"/a~1b"})
	testkit.Check(t, err)
	var got []string
	for _, line := range lines {
		got = append(got, line.Mark.Sign()+line.Text)
	}
	want := []string{"- a/b: |", "-   one", "-   two", "  list:", "+ - added:", "+     x: 1", "    kept: true", "  z: null"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBarIsFullOnlyWhenDone(t *testing.T) {
	for part, want := range map[int]string{0: "░░░░", 1: "█░░░", 999: "███░", 1000: "████"} {
		if got := Bar(part, 1000, 4); got != want {
			t.Errorf("%d of 1000: %s, want %s", part, got, want)
		}
	}
}

func TestACommandIsNeverWrapped(t *testing.T) {
	const command = "etcdscope verify crontabs.example.com --file=/var/backups/etcd/a.db"
	var shown bytes.Buffer
	out := NewText(&shown, 40, false)
	out.HangText(Span{}, 0, Plain, report.Textf("first migrate them (`%s`), and only then remove the version", command))
	testkit.Check(t, out.Flush())
	if want := "first migrate them\n(`" + command + "`),\nand only then remove the version\n"; shown.String() != want {
		t.Errorf("got\n%s", &shown)
	}
}

func TestAnOrderWithNoValuesHasNoArrow(t *testing.T) {
	var shown bytes.Buffer
	out := NewText(&shown, 80, false)
	out.fieldChange(0, report.FieldChange{Path: "/args", Effect: report.FieldUnmapped, Order: true}, "")
	testkit.Check(t, out.Flush())
	if shown.String() != "~ .args (its order)\n" {
		t.Errorf("got %q", &shown)
	}
}
