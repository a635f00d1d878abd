package render

import (
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// fillWith sets every string in a value, and gives every list an item.
func fillWith(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Int:
		v.SetInt(1)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillWith(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillWith(v.Index(0), text)
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fillWith(field, text)
			}
		}
	}
}

// pageOf has this text wherever a page can hold any, in every section.
func pageOf(text string) (page report.Page) {
	fillWith(reflect.ValueOf(&page).Elem(), text)
	page.Verification.Result, page.Diff.Resources[0].Fields[0].Effect = report.Fail, report.FieldLost
	list := &page.Verification.Resources[0]
	list.Result, list.Checks[0].Result, list.Checks[0].ID = report.Fail, report.Fail, report.CheckObjects
	page.Verification.Resources = append(page.Verification.Resources, *list)
	defaults, other := page.Audit.Findings[0], page.Audit.Findings[0]
	defaults.Section, other.Resource = report.SeenNotStored, text+"2"
	page.Audit.Findings = append(page.Audit.Findings, defaults, other)
	return page
}

func TestStoredTextAddsNoStructureToAPage(t *testing.T) {
	const hostile = "/</td><img src=x> | \"a\" [b](c)\n# d\x1b[2J\u202e\xff"
	for name, format := range map[string]struct {
		write func(io.Writer, report.Page) error
		marks []string
	}{
		"HTML":     {HTML, []string{"<", ">", `"`}},
		"Markdown": {PageMarkdown, []string{"\n", "| "}},
	} {
		var plain, got strings.Builder
		testkit.Check(t, format.write(&plain, pageOf("/x")))
		testkit.Check(t, format.write(&got, pageOf(hostile)))
		// A command stands in a fence, where nothing is markup.
		text := strings.NewReplacer("   "+Safe(hostile)+"\n", "\n", `\|`, "", `\<`, "").Replace(got.String())
		for _, mark := range format.marks {
			if strings.Count(text, mark) != strings.Count(plain.String(), mark) {
				t.Errorf("%s: stored text adds %q:\n%s", name, mark, text)
			}
		}
		if strings.ContainsAny(text, "\x1b\u202e") || !utf8.ValidString(text) || strings.Contains(text, "<img") || !strings.Contains(text, "img src=x") {
			t.Errorf("%s: stored text is not shown as text:\n%s", name, text)
		}
	}
}

func TestOneStaleObjectShowsInABar(t *testing.T) {
	now := report.Resource{Objects: 1_000_001, Unknown: 1, StorageVersion: "v2", Versions: []report.Version{
		{Name: "v1", Defined: true, Objects: 1}, {Name: "v2", Defined: true, Objects: 999_999},
	}}
	before := report.Resource{Objects: 2, Versions: []report.Version{{Name: "v0", Objects: 1}, {Name: "v1", Defined: true, Objects: 1}}}
	bars := versionBars([]report.Resource{before}, now)
	was, is := bars[0].Segments, bars[1].Segments
	if is[0].Shade != "current" || is[1].Shade != was[1].Shade || is[2].Shade != "unread" || was[0].Shade != "gone" {
		t.Errorf("shades: %+v", bars)
	}
	if is[1].Width < 1 || math.Abs(is[2].Start+is[2].Width-100) > 1e-9 {
		t.Errorf("widths: %+v", is)
	}
}

func TestStoredBackticksAreNoCode(t *testing.T) {
	page := pageOf("/a `stored` b")
	page.Audit.Findings[0].Hint = report.Textf("run `ls %s` on %[1]s", "x`y`|z")
	for want, write := range map[string]func(io.Writer, report.Page) error{
		"run <code>ls x`y`|z</code> on x`y`|z":  HTML,
		"run `` ls x`y`\\|z `` on x\\`y\\`\\|z": PageMarkdown,
	} {
		var got strings.Builder
		testkit.Check(t, write(&got, page))
		if !strings.Contains(got.String(), want) || strings.Contains(got.String(), "<code>stored") {
			t.Errorf("want %s, and no stored code, in:\n%s", want, &got)
		}
	}
}
