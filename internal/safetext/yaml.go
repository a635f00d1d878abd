package safetext

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML lays out an unstructured value as kubectl does.
func YAML(value any) ([]byte, error) { return AppendYAML(nil, value) }

// AppendYAML is YAML for a caller that has a buffer to use again.
func AppendYAML(text []byte, value any) ([]byte, error) {
	w := yamlWriter{text: text}
	w.value(value, atTop, 0)
	return w.text, w.err
}

// yamlWriter writes what the library would, which first builds a node and an event for each value
// and so is many times slower. Only rare values go to the library.
type yamlWriter struct {
	text    []byte
	members []yamlMember // a stack, with the sorted members of each map on the way down
	err     error
}

type yamlMember struct {
	name  string
	value any
}

// place says what stands before a value on its line.
type place int

const (
	atTop     place = iota
	afterKey        // "name:"
	afterSign       // "-", or the "?" or ":" of a long key
)

// value writes a value and ends its line. indent is that of the key or sign before it.
func (w *yamlWriter) value(value any, at place, indent int) {
	switch value := value.(type) {
	case string:
		w.string(value, at, indent)
	case map[string]any:
		w.mapping(value, at, indent)
	case []any:
		w.list(value, at, indent)
	case nil:
		w.word("null", at)
	case bool:
		w.word(strconv.FormatBool(value), at)
	case int64:
		w.space(at)
		w.text = append(strconv.AppendInt(w.text, value, 10), '\n')
	default:
		if number, ok := value.(float64); ok && math.Abs(number) <= math.MaxFloat64 {
			w.word(strconv.FormatFloat(number, 'g', -1, 64), at)
			return
		}
		var node yaml.Node
		if w.succeeded(node.Encode(value)) {
			w.byLibrary(&node, at, indent)
		}
	}
}

func (w *yamlWriter) mapping(fields map[string]any, at place, indent int) {
	if len(fields) == 0 {
		w.word("{}", at)
		return
	}
	if at != atTop {
		indent += 2
	}
	start := len(w.members)
	for name, value := range fields {
		w.members = append(w.members, yamlMember{name, value})
	}
	members := w.members[start:]
	slices.SortFunc(members, func(a, b yamlMember) int { return strings.Compare(a.name, b.name) })
	for i, member := range members {
		w.startChild(i, at, indent)
		if isLongKey(member.name) {
			w.text = append(w.text, '?')
			w.string(member.name, afterSign, indent)
			w.indent(indent)
			w.text = append(w.text, ':')
			w.value(member.value, afterSign, indent)
			continue
		}
		w.string(member.name, atTop, indent)
		w.text[len(w.text)-1] = ':'
		w.value(member.value, afterKey, indent)
	}
	w.members = w.members[:start]
}

func (w *yamlWriter) list(items []any, at place, indent int) {
	if len(items) == 0 {
		w.word("[]", at)
		return
	}
	if at == afterSign {
		indent += 2
	}
	for i, item := range items {
		w.startChild(i, at, indent)
		w.text = append(w.text, '-')
		w.value(item, afterSign, indent)
	}
}

// startChild goes to where a key or an item begins. The first one shares the line of a sign.
func (w *yamlWriter) startChild(i int, at place, indent int) {
	if i == 0 && at != afterKey {
		w.space(at)
		return
	}
	if i == 0 {
		w.text = append(w.text, '\n')
	}
	w.indent(indent)
}

func (w *yamlWriter) string(text string, at place, indent int) {
	switch styleOf(text) {
	case plainStyle:
		w.word(text, at)
	case singleQuoted:
		w.word("'"+strings.ReplaceAll(text, "'", "''")+"'", at)
	case doubleQuoted:
		w.word(`"`+escapes.Replace(text)+`"`, at)
	case blockStyle:
		w.word(blockHeader(text), at)
		w.lines(text, indent+2)
	case rareStyle:
		w.byLibrary(stringNode(text), at, indent)
	}
}

// byLibrary has the library write a node in a like place, and moves the lines here.
func (w *yamlWriter) byLibrary(node *yaml.Node, at place, indent int) {
	var before string
	switch at {
	case afterKey:
		before, node = "k:", &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{stringNode("k"), node}}
	case afterSign:
		before, node = "-", &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}}
	}
	encoded, err := encodeNode(node)
	w.succeeded(err)
	first, rest, _ := strings.Cut(strings.TrimPrefix(string(encoded), before), "\n")
	w.word(first, atTop)
	w.lines(rest, indent)
}

func encodeNode(node *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(node); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return EscapeRest(text.Bytes()), err
}

// succeeded keeps the first error.
func (w *yamlWriter) succeeded(err error) bool {
	if w.err == nil {
		w.err = err
	}
	return err == nil
}

func (w *yamlWriter) word(word string, at place) {
	w.space(at)
	w.text = append(append(w.text, word...), '\n')
}

func (w *yamlWriter) lines(text string, indent int) {
	for line := range strings.Lines(text) {
		if line != "\n" {
			w.indent(indent)
		}
		w.word(strings.TrimSuffix(line, "\n"), atTop)
	}
}

func (w *yamlWriter) space(at place) {
	if at != atTop {
		w.text = append(w.text, ' ')
	}
}

func (w *yamlWriter) indent(columns int) {
	const spaces = "                                "
	for ; columns > 0; columns -= len(spaces) {
		w.text = append(w.text, spaces[:min(columns, len(spaces))]...)
	}
}
