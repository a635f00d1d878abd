package render

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

// YAML lays out an unstructured value as kubectl does.
func YAML(value any) ([]byte, error) {
	node, err := yamlNode(value)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(node); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return escapeRest(text.Bytes()), err
}

func yamlNode(value any) (*yaml.Node, error) {
	var node yaml.Node
	var children []any
	switch value := value.(type) {
	case string:
		return yamlString(value), nil
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, name := range slices.Sorted(maps.Keys(value)) {
			children = append(children, name, value[name])
		}
	case []any:
		node.Kind, children = yaml.SequenceNode, value
	default:
		return &node, node.Encode(value)
	}
	for _, child := range children {
		childNode, err := yamlNode(child)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, childNode)
	}
	return &node, nil
}

// misread matches the text that kubectl's YAML 1.1 takes for something else when it is not quoted,
// and the leading white space that a block of lines does not keep.
var misread = regexp.MustCompile(`^(\s|((?i:y|n|yes|no|on|off)|<<|=|[-+]?[\d_]+(:[\d_.]+)+)$)`)

func yamlString(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	switch {
	case !utf8.ValidString(text):
		node.Tag = "" // written as !!binary
	case misread.MatchString(text) || strings.ContainsFunc(text, beyondEncoder):
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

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
	text, err := YAML(object)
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
