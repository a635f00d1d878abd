package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
)

var errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)

// parser reads one file's documents.
type parser struct {
	file    string
	pick    picker
	found   []Document
	sources sources
	// raw, if set, gets each document in the place of pick.
	raw func(document []byte) error
	// count is the number of documents read whole; aliasBytes is what aliases have added so far.
	count, aliasBytes int
}

// A picker returns what is wanted of a document.
type picker func(document any) ([]map[string]any, error)

func parse(name string, data []byte, pick picker) ([]Document, error) {
	p := parser{file: name, pick: pick}
	err := p.parse(data)
	return p.found, err
}

// parseInto reads a file of one document into a struct, and reports whether it has that shape.
func parseInto[T any](name string, data []byte, into *T) (fits bool, err error) {
	documents, err := parse(name, data, anyDocument)
	if err != nil || len(documents) != 1 {
		return false, err
	}
	text, err := json.Marshal(documents[0].Object)
	return err == nil && json.Unmarshal(text, into) == nil, err
}

// parse cuts a file at its "---" lines, as kubectl does, and reads each part as JSON or else as YAML.
func (p *parser) parse(data []byte) error {
	text, err := asText(p.file, data)
	if err != nil {
		return err
	}
	start, startLine, offset, line := 0, 1, 0, 1
	for current := range bytes.Lines(text) {
		end := offset
		offset, line = offset+len(current), line+1
		if isSeparator(current) {
			if err := p.part(text[start:end], startLine); err != nil {
				return err
			}
			start, startLine = offset, line
		}
	}
	return p.part(text[start:], startLine)
}

func isSeparator(line []byte) bool {
	rest, dashes := bytes.CutPrefix(line, []byte("---"))
	rest = bytes.TrimSpace(rest)
	return dashes && (len(rest) == 0 || rest[0] == '#')
}

func (p *parser) part(text []byte, line int) error {
	p.sources.next(text)
	content := bytes.TrimSpace(text)
	if len(content) == 0 {
		return nil
	}
	if content[0] == '{' || content[0] == '[' {
		if _, err := newJSONDecoder(content).ReadValue(); err == nil {
			return p.jsonValues(text, line)
		}
	}
	if p.raw != nil && limit.YAMLValues(text) > limit.MaxValues {
		return p.bad(line, limit.ErrValues)
	}
	return p.yamlDocument(text, line)
}

func newJSONDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
}

func (p *parser) jsonValues(text []byte, line int) error {
	decoder, counted := newJSONDecoder(text), 0
	lineAt := func(offset int) int {
		line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
		return line
	}
	for {
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			offset := len(text)
			if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				offset = int(syntactic.ByteOffset)
			}
			return p.bad(lineAt(offset), errors.New("invalid JSON"))
		}
		if err := p.add(value, lineAt(int(decoder.InputOffset())-len(value))); err != nil {
			return err
		}
	}
}

// yamlDocument parses twice: to a tree, which has positions and unexpanded aliases,
// and then with kubectl's library, whose YAML 1.1 takes yes and no for booleans.
func (p *parser) yamlDocument(text []byte, line int) error {
	var tree, extra yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&tree)
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err == nil {
		if err = decoder.Decode(&extra); err == nil {
			return p.bad(line+extra.Line-1, errors.New("a new document needs a line of --- alone before it"))
		}
	}
	if !errors.Is(err, io.EOF) {
		within, cause := splitYAMLError(err)
		return p.bad(line+within-1, cause)
	}
	root := tree.Content[0]
	if key := repeatedKey(root); key != nil {
		return p.bad(line+key.Line-1, fmt.Errorf("%q is given twice: is a --- missing?", key.Value))
	}
	line += root.Line - 1
	if err := p.measure(root, 1, false); err != nil {
		return p.bad(line, err)
	}
	converted, err := kubeyaml.YAMLToJSON(text)
	if err != nil {
		// The library's text quotes the document, which may be a Secret.
		return p.bad(line, errors.New("YAML that has no JSON form, such as a template that was not rendered or too many aliases"))
	}
	return p.add(converted, line)
}

// splitYAMLError separates the line, which the library gives only as text, from the cause.
func splitYAMLError(err error) (line int, cause error) {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(text, "line %d:", &line); err == nil {
		_, text, _ = strings.Cut(text, ": ")
	}
	switch {
	case strings.HasPrefix(text, "unknown anchor"):
		// The name may be a password that starts with a star.
		text = "an alias has no anchor"
	case strings.HasSuffix(text, "cannot start any token"):
		text += ", such as an indenting tab or a backquote"
	}
	return max(line, 1), errors.New("neither YAML nor JSON: " + text)
}

// repeatedKey finds the mark of two documents run together, of which only the last would count.
func repeatedKey(root *yaml.Node) *yaml.Node {
	seen := map[string]bool{}
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		key := root.Content[i]
		if seen[key.Value] && (key.Value == "apiVersion" || key.Value == "kind") {
			return key
		}
		seen[key.Value] = true
	}
	return nil
}

// measure walks the tree as if its aliases were expanded, and stops at the first limit.
func (p *parser) measure(n *yaml.Node, depth int, aliased bool) error {
	if n.Kind == yaml.AliasNode {
		return p.measure(n.Alias, depth, true)
	}
	if aliased {
		if p.aliasBytes += len(n.Value) + len(`"",`); p.aliasBytes > MaxAliasBytes {
			return fmt.Errorf("YAML aliases expand past the limit of %d MiB", MaxAliasBytes>>20)
		}
	}
	if depth > MaxDepth && n.Kind != yaml.ScalarNode {
		return errTooDeep
	}
	for _, child := range n.Content {
		if err := p.measure(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) add(document jsontext.Value, line int) error {
	if document.Kind() == 'n' {
		return nil
	}
	if p.raw != nil {
		return p.addRaw(document, line)
	}
	if tooDeep(document) {
		return p.bad(line, errTooDeep)
	}
	var value any
	if utiljson.Unmarshal(document, &value) != nil {
		return p.bad(line, errors.New("a number is out of range"))
	}
	picked, err := p.pick(value)
	if err != nil {
		return p.bad(line, err)
	}
	p.count++
	for _, object := range picked {
		p.found = append(p.found, Document{p.file, line, p.count, object, p.sources.current})
	}
	return nil
}

func tooDeep(document []byte) bool {
	decoder := newJSONDecoder(document)
	for decoder.StackDepth() <= MaxDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// BadDocument is an error in a file's text, and not in reading it.
type BadDocument struct{ error }

func (b BadDocument) Unwrap() error { return b.error }

const mendHint = "mend that document or leave it out; render a chart with helm template first"

func (p *parser) bad(line int, cause error) error {
	return BadDocument{fault.Errorf(mendHint, "%s: document %d: %w", p.at(line), p.count+1, cause)}
}

func (p *parser) at(line int) string {
	if p.file == "" {
		return fmt.Sprint("line ", line)
	}
	return fmt.Sprint(p.file, ":", line)
}
