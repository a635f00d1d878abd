package render

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/safetext"
)

// Mark says what a read does to a line of YAML.
type Mark int

// The marks.
const (
	Unchanged Mark = iota
	Defaulted
	Pruned
)

// Sign is the mark in a margin of two columns, which needs no colour.
func (m Mark) Sign() string { return [...]string{"  ", "+ ", "- "}[m] }

// Explanation says what the mark means.
func (m Mark) Explanation() string {
	return [...]string{"", "defaulted on read, not stored", "stored, pruned on read"}[m]
}

// Line is one line of an object's YAML.
type Line struct {
	Text  string
	Path  fieldpath.Path // of the innermost field on it
	Mark  Mark
	First bool // of the marked field, where the explanation belongs
}

// MarkedYAML lays out an object, and marks the lines of each defaulted and pruned path that it has.
func MarkedYAML(object map[string]any, defaulted []report.Default, pruned []fieldpath.Path) ([]Line, error) {
	text, err := safetext.YAML(object)
	if err != nil {
		return nil, err
	}
	// Only the parser knows on which line a field has landed.
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	m := marker{marks: map[fieldpath.Path]Mark{}}
	for _, path := range pruned {
		m.marks[path] = Pruned
	}
	for _, d := range defaulted {
		m.marks[d.Path] = Defaulted
	}
	for line := range strings.Lines(string(text)) {
		m.lines = append(m.lines, Line{Text: strings.TrimSuffix(line, "\n")})
	}
	m.walk(document.Content[0], "", len(m.lines))
	return m.lines, nil
}

type marker struct {
	lines []Line
	marks map[fieldpath.Path]Mark
}

// walk labels the lines of a node's children; end is the index after the node's last line.
func (m marker) walk(node *yaml.Node, path fieldpath.Path, end int) {
	step := 1
	if node.Kind == yaml.MappingNode {
		step = 2
	}
	for i := 0; i < len(node.Content); i += step {
		child, start, next := path.Item(i), node.Content[i].Line-1, end
		if step == 2 {
			child = path.Key(node.Content[i].Value)
		}
		if i+step < len(node.Content) {
			next = node.Content[i+step].Line - 1
		}
		mark := m.marks[child]
		for n := start; n < next; n++ {
			if m.lines[n].Path = child; mark != Unchanged {
				m.lines[n].Mark, m.lines[n].First = mark, n == start
			}
		}
		m.walk(node.Content[i+step-1], child, next)
	}
}
