package render

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"
)

// Template is -o jsonpath=… or -o custom-columns=…. It runs on the engine that kubectl's printers use.
// Those are not imported. The package of the one for columns brings in kustomize, and takes --help from 40 to 63 ms of CPU;
// it also lets every control character through but ESC and CR. The one for jsonpath prints the whole object in an error.
type Template struct {
	titles []string // none for jsonpath
	paths  []*jsonpath.JSONPath
	trees  []*jsonpath.ListNode // of the same paths
}

// ParseTemplate returns nil for any other format.
func ParseTemplate(format string) (*Template, error) {
	name, text, found := strings.Cut(format, "=")
	t := &Template{}
	switch {
	case !found:
		return nil, nil //nolint:nilnil // most formats have no template
	case text == "":
		return nil, errors.New("the template is empty")
	case name == "jsonpath":
		return t, t.add(text)
	}
	for column := range strings.SplitSeq(text, ",") {
		title, path, _ := strings.Cut(column, ":")
		if path == "" {
			return nil, fmt.Errorf("the column %q is not TITLE:PATH", column)
		}
		// As in kubectl, the braces and the first dot may be left out.
		if !strings.HasPrefix(path, "{") {
			path = "{" + path + "}"
		}
		t.titles = append(t.titles, title)
		if err := t.add("{." + strings.TrimPrefix(path[1:], ".")); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Template) add(text string) error {
	parsed, err := jsonpath.Parse("output", text)
	if err != nil {
		return err
	}
	path := jsonpath.New("output").AllowMissingKeys(true)
	t.paths, t.trees = append(t.paths, path), append(t.trees, parsed.Root)
	return path.Parse(text)
}

// OnlyNames reports whether the template is sure to read nothing of an object but its name and its namespace.
func (t *Template) OnlyNames(single bool) bool {
	root := ".items[]"
	if t.titles == nil && !single {
		root = ""
	}
	for _, tree := range t.trees {
		at := root
		for _, node := range tree.Nodes {
			switch path := spell(node); {
			case path == "":
			case path == "range.items[]" && at == "":
				at = ".items[]"
			case path == "end":
				at = root
			case at+path != ".items[].metadata.name" && at+path != ".items[].metadata.namespace":
				return false
			}
		}
	}
	return true
}

// spell writes a path with [] for any index, and nothing for plain text.
func spell(node jsonpath.Node) (path string) {
	switch node := node.(type) {
	case *jsonpath.TextNode:
	case *jsonpath.ListNode:
		for _, inner := range node.Nodes {
			path += spell(inner)
		}
	case *jsonpath.FieldNode:
		return "." + node.Value
	case *jsonpath.ArrayNode:
		return "[]"
	case *jsonpath.IdentifierNode:
		return node.Name
	default:
		return "?"
	}
	return path
}

// Template writes objects through a template. As in kubectl, a jsonpath sees a List unless one object was named.
// escaped reports that a jsonpath's result had control characters, other than line feeds and tabs, which were spelled out.
func (t *Text) Template(template *Template, objects iter.Seq[map[string]any], single bool) (escaped bool, err error) {
	if template.titles != nil {
		return false, t.customColumns(template, objects)
	}
	items := []any{}
	for object := range objects {
		items = append(items, object)
	}
	var root any = map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
	if single && len(items) == 0 {
		return false, nil
	} else if single {
		root = items[0]
	}
	var result strings.Builder
	if err := template.paths[0].Execute(&result, root); err != nil {
		return false, err
	}
	for rest := result.String(); rest != ""; {
		end := strings.IndexAny(rest, "\n\t")
		if end < 0 {
			end = len(rest)
		}
		safe, next := Safe(rest[:end]), min(end+1, len(rest))
		fmt.Fprint(t.out, safe, rest[end:next])
		escaped, rest = escaped || safe != rest[:end], rest[next:]
	}
	return escaped, nil
}

func (t *Text) customColumns(template *Template, objects iter.Seq[map[string]any]) error {
	var rows [][]Span
	for object := range objects {
		var row []Span
		for _, path := range template.paths {
			results, err := path.FindResults(object)
			if err != nil {
				return err
			}
			var values []string
			for _, value := range slices.Concat(results...) {
				values = append(values, fmt.Sprint(value.Interface()))
			}
			if values == nil {
				values = []string{"<none>"}
			}
			row = append(row, Plain.Of(cmp.Or(strings.Join(values, ","), `""`)))
		}
		rows = append(rows, row)
	}
	t.Table(template.titles, slices.Values(rows))
	return nil
}
