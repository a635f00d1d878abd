package manifest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func yamlCRD(name string) string {
	return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: " + name + "\nspec: {served: yes, size: 9007199254740993, text: é}\n"
}

func jsonCRD(name string) string {
	return `{"apiVersion": "apiextensions.k8s.io\/v1", "kind": "CustomResourceDefinition",` + "\n\t" +
		`"metadata": {"name": "` + name + `"}, "spec": {"served": true, "size": 9007199254740993, "text": "\u00e9"}}` + "\n"
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// Each want lists name:line:index.
var forms = []struct{ name, text, want string }{
	{"YAML", yamlCRD("a"), "a:1:1"},
	{"several", "---\n" + yamlCRD("a") + "--- # next\n" + yamlCRD("b") + "...\n---", "a:2:1 b:8:2"},
	{"helm", "Pulled: chart\n---\n# Source: empty\n---\n\n---\nkind: Secret\n---\n# Source: crd\n" + yamlCRD("a"), "a:10:3"},
	{"dashes in text", "kind: ConfigMap\ndata: |\n  ---\n  a\n---\n" + yamlCRD("a"), "a:6:2"},
	{"CRLF", strings.ReplaceAll(yamlCRD("a")+"---\n"+yamlCRD("b"), "\n", "\r\n"), "a:1:1 b:7:2"},
	{"BOM", "\ufeff" + jsonCRD("a"), "a:1:1"},
	{"BOMs of joined files", "\ufeff" + yamlCRD("a") + "---\n\ufeff" + yamlCRD("b"), "a:1:1 b:7:2"},
	{"UTF-16LE", utf16(unicode.LittleEndian, yamlCRD("a")), "a:1:1"},
	{"UTF-16BE", utf16(unicode.BigEndian, jsonCRD("a")), "a:1:1"},
	{"joined JSON", jsonCRD("a") + "\n" + jsonCRD("b") + "---\n" + jsonCRD("c"), "a:1:1 b:4:2 c:7:3"},
	{"List", `{"kind": "List", "items": [{"kind": "Pod"}, ` + jsonCRD("a") + "," + jsonCRD("b") + "]}", "a:1:1 b:1:1"},
	{"typed List", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinitionList, x: &s {served: true, size: 9007199254740993, text: é},
  items: [{metadata: {name: a}, spec: *s}]}`, "a:1:1"},
	{"the same twice", yamlCRD("a") + "---\n" + jsonCRD("a"), "a:1:1"},
}

func TestEveryFormGivesTheSameCRD(t *testing.T) {
	for _, c := range forms {
		t.Run(c.name, func(t *testing.T) {
			in, err := Read([]string{"-"}, strings.NewReader(c.text))
			documents := in.Documents
			testkit.Check(t, err)
			var got []string
			for _, d := range documents {
				got = append(got, fmt.Sprintf("%s:%d:%d", d.Name(), d.Line, d.Index))
				want := map[string]any{
					"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": map[string]any{"name": d.Name()},
					"spec": map[string]any{"served": true, "size": int64(9007199254740993), "text": "é"},
				}
				if diff := cmp.Diff(want, d.Object); diff != "" {
					t.Error(diff)
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func laughs() string {
	text := "a0: &a0 [lol]\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d]\n", i, i, i-1)
	}
	return text
}

var faults = []struct{ name, text, want string }{
	{"empty", "", "no CustomResourceDefinition in"},
	{"other kinds", "kind: Secret\n", "no CustomResourceDefinition in"},
	{"bad YAML", yamlCRD("a") + "---\na: 1\nb: c: d\n", ":8: document 2: neither YAML nor JSON: mapping values"},
	{"bad JSON", jsonCRD("a") + "{\n\"CANARY\" 1}", ":4: document 2: invalid JSON"},
	{"cut JSON", jsonCRD("a")[:100], "document 1: neither YAML nor JSON"},
	{"template", "kind: Secret\ndata: {{ CANARY }}\n", ":1: document 1: YAML that has no JSON form"},
	{"tab", "a:\n\tb: 1\n", ":2: document 1: neither YAML nor JSON: found character that cannot start any token, such as an indenting tab"},
	{"star", "password: *CANARY\n", "an alias has no anchor"},
	{"no separator", yamlCRD("a") + yamlCRD("b"), `:6: document 1: "apiVersion" is given twice`},
	{"text after a separator", yamlCRD("a") + "--- {kind: Pod}\n", ":6: document 1: a new document needs"},
	{"plain text", "CANARY: 1\n---\nCANARY\n", ":3: document 2: not a Kubernetes object"},
	{"bad item", "kind: List\nitems: [{kind: Pod}, CANARY]\n", "item 2: not a Kubernetes object"},
	{"no name", "kind: CustomResourceDefinition\n", "has no metadata.name"},
	{"misspelt kind", strings.Replace(yamlCRD("a"), "Definition", "Def", 1), `the kind is "CustomResourceDef"`},
	{"two releases", yamlCRD("a") + "---\n" + yamlCRD("a") + "status: {}\n", `:7: CRD "a" differs from the one at standard input:1`},
	{"binary", "\x1f\x8b\x08\x00", "neither YAML nor JSON"},
	{"huge number", `{"a": 1e999}`, "out of range"},
	{"deep YAML", "a: " + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth), "nested deeper"},
	{"deep JSON", strings.Repeat(`{"a":`, MaxDepth+1) + "1" + strings.Repeat("}", MaxDepth+1), "nested deeper"},
	{"alias in itself", "a: &a [*a]\n", "nested deeper"},
	{"aliases of aliases", laughs(), "aliases expand past"},
	{"aliases of long text", "a: &a " + strings.Repeat("x", 5000) + "\nb: [" + strings.Repeat("*a,", 1000) + "]", "aliases expand past"},
}

func wantFault(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || fault.Hint(err) == "" || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("got %v with hint %q, want %q", err, fault.Hint(err), want)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for _, c := range faults {
		t.Run(c.name, func(t *testing.T) {
			_, err := Read([]string{"-"}, strings.NewReader(c.text))
			wantFault(t, err, c.want)
		})
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := Read([]string{"-"}, endless{})
	wantFault(t, err, "over the limit of 64 MiB")
}

func TestFilesAndFolders(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"crds/b.yml": yamlCRD("b"), "crds/a.json/a.JSON": jsonCRD("a"), "crds/c.yaml": yamlCRD("c"), "crds/README.md": "a: b: c", "named.txt": yamlCRD("d"),
	} {
		file := filepath.Join(dir, name)
		testkit.Check(t, os.MkdirAll(filepath.Dir(file), 0o700))
		testkit.Check(t, os.WriteFile(file, []byte(text), 0o600))
	}
	t.Chdir(dir)
	testkit.Check(t, os.Symlink("crds", "link"))
	in, err := Read([]string{"named.txt", "link", "-", "crds/"}, strings.NewReader(yamlCRD("e")))
	documents := in.Documents
	testkit.Check(t, err)
	var files []string
	for _, d := range documents {
		files = append(files, d.File)
	}
	if diff := cmp.Diff([]string{"named.txt", "link/a.json/a.JSON", "link/b.yml", "link/c.yaml", Stdin}, files); diff != "" {
		t.Error(diff)
	}
	_, err = Read([]string{"missing.yaml"}, io.MultiReader())
	wantFault(t, err, "missing.yaml: no such file")
}

func FuzzRead(f *testing.F) {
	for _, c := range append(forms, faults...) {
		if len(c.text) < 500 {
			f.Add([]byte(c.text))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		in, err := Read([]string{"-"}, bytes.NewReader(text))
		documents := in.Documents
		if (err == nil) == (len(documents) == 0) || err != nil && (fault.Hint(err) == "" || strings.Contains(err.Error(), "\n")) {
			t.Fatalf("got %d documents and error %q", len(documents), err)
		}
		for _, d := range documents {
			if d.Name() == "" || d.Line < 1 || d.Line > len(text) || d.Index < 1 {
				t.Fatalf("got %+v", d)
			}
		}
	})
}
