package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Most documents of a manifest are never parsed. These limits hold for those that are.
const (
	maxParsedBytes   = 3 << 20 // what the API server takes in one request
	maxAliasedValues = 100_000
)

var (
	errNoYAMLObject = errors.New("is not a YAML object with an apiVersion and a kind")
	errAliases      = fmt.Errorf("has YAML aliases that stand for over the limit of %d values", maxAliasedValues)
)

// manifestTypes returns the types in a stream of YAML documents, and what is wrong with the first bad one.
func manifestTypes(manifest []byte) (_ []TypeName, err error) {
	m := manifestReader{found: map[TypeName]bool{}}
	for position := 1; len(manifest) > 0; position++ {
		var head documentHead
		document := head.read(manifest)
		manifest = manifest[len(document):]
		if name, plain := head.typeName(); plain {
			m.found[name] = true
		} else if bad := m.parse(document); bad != nil && err == nil {
			err = fmt.Errorf("document %d of its manifest %w", position, bad)
		}
	}
	return slices.SortedFunc(maps.Keys(m.found), func(a, b TypeName) int {
		return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind))
	}), err
}

// documentHead is what the unindented lines of a document say. In block YAML as charts write it,
// those are the object's own fields, so the type is known without parsing the rest.
type documentHead struct {
	apiVersion, kind []byte
	// unusual is set by any line that only a parser can be trusted with.
	unusual bool
}

// read returns the first document of a manifest, with the separator that opens it.
func (h *documentHead) read(manifest []byte) []byte {
	at, afterType := 0, false
	for line := range bytes.Lines(manifest) {
		switch {
		case line[0] == ' ' && !afterType:
		case isSeparator(line) && at > 0:
			return manifest[:at]
		case isSeparator(line):
			h.unusual = !isBlank(line[len("---"):])
		case isBlank(line):
		case afterType && (line[0] == ' ' || line[0] == '-'):
			h.unusual = true // the value goes on
		case !bytes.HasPrefix(line, []byte("- ")):
			afterType = h.field(line)
		}
		at += len(line)
	}
	return manifest
}

func isSeparator(line []byte) bool {
	rest, found := bytes.CutPrefix(line, []byte("---"))
	return found && (len(rest) == 0 || rest[0] <= ' ' || rest[0] == '#')
}

// isBlank reports whether a line holds nothing, or only a comment.
func isBlank(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) == 0 || line[0] == '#'
}

// field reads one unindented line, and reports whether it held the apiVersion or the kind.
func (h *documentHead) field(line []byte) bool {
	name, value, found := bytes.Cut(line, []byte(":"))
	if !found || !isWord(name) || len(value) > 0 && value[0] > ' ' {
		h.unusual = true
		return false
	}
	h.unusual = h.unusual || string(name) == "items"
	into := &h.kind
	if string(name) == "apiVersion" {
		into = &h.apiVersion
	} else if string(name) != "kind" {
		return false
	}
	value, _, _ = bytes.Cut(value, []byte(" #"))
	value = bytes.TrimSpace(value)
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		value = value[1:last]
	}
	h.unusual = h.unusual || *into != nil || !isWord(value)
	*into = value
	return true
}

func isWord(text []byte) bool {
	return len(text) > 0 && !slices.ContainsFunc(text, func(b byte) bool {
		return (b|0x20 < 'a' || b|0x20 > 'z') && (b < '-' || b > '9') // from - to 9 are "-./" and the digits
	})
}

func (h *documentHead) typeName() (name TypeName, plain bool) {
	name = TypeName{string(h.apiVersion), string(h.kind)}
	return name, !h.unusual && name.APIVersion != "" && name.Kind != ""
}

// manifestReader collects types from parsed documents. It follows an alias, and never copies what it stands for.
type manifestReader struct {
	found   map[TypeName]bool
	aliased int
}

func (m *manifestReader) parse(document []byte) error {
	if len(document) > maxParsedBytes {
		return fmt.Errorf("needs a full parse, and is over the limit of %d MiB for that", maxParsedBytes>>20)
	}
	if bytes.HasPrefix(document, []byte("---#")) { // Kubernetes takes this for a separator, and YAML does not
		document = document[len("---"):]
	}
	var root yaml.Node
	if yaml.Unmarshal(document, &root) != nil {
		return errNoYAMLObject // the parser's own text quotes the input
	}
	if len(root.Content) == 0 || root.Content[0].ShortTag() == "!!null" {
		return nil
	}
	return m.collect(yamlValue{root.Content[0], false}, TypeName{})
}

// yamlValue is a node, and whether an alias led to it.
type yamlValue struct {
	*yaml.Node
	aliased bool
}

func (m *manifestReader) child(parent yamlValue, i int) (yamlValue, error) {
	child := yamlValue{parent.Content[i], parent.aliased}
	if child.Kind == yaml.AliasNode {
		child = yamlValue{child.Alias, true}
	}
	if child.aliased {
		if m.aliased++; m.aliased > maxAliasedValues {
			return yamlValue{}, errAliases
		}
	}
	return child, nil
}

// collect adds the type of an object, or of a list's items. These may leave theirs to the list.
// Kubernetes takes any object with items for a list, whatever its kind.
func (m *manifestReader) collect(object yamlValue, implied TypeName) error {
	fields := map[string]yamlValue{"apiVersion": {Node: &yaml.Node{}}, "kind": {Node: &yaml.Node{}}, "items": {Node: &yaml.Node{}}}
	if object.Kind != yaml.MappingNode {
		return errNoYAMLObject
	}
	if err := m.readFields(object, fields); err != nil {
		return err
	}
	name, items := cmp.Or(TypeName{fields["apiVersion"].Value, fields["kind"].Value}, implied), fields["items"]
	if name.APIVersion == "" || name.Kind == "" {
		return errNoYAMLObject
	}
	itemKind, isList := strings.CutSuffix(name.Kind, "List")
	if !isList || items.Kind != yaml.SequenceNode {
		m.found[name] = true
	}
	if items.Kind != yaml.SequenceNode {
		return nil
	}
	for i := range items.Content {
		item, err := m.child(items, i)
		if err == nil {
			err = m.collect(item, TypeName{name.APIVersion, itemKind})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readFields fills in the wanted fields from a mapping. The last one wins.
func (m *manifestReader) readFields(from yamlValue, wanted map[string]yamlValue) error {
	for i := 0; i+1 < len(from.Content); i += 2 {
		key, keyErr := m.child(from, i)
		value, err := m.child(from, i+1)
		switch err = cmp.Or(keyErr, err); {
		case err != nil:
		case from.Content[i].Tag == "!!merge":
			err = m.merge(value, wanted)
		case wanted[key.Value].Node != nil:
			wanted[key.Value] = value
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// merge reads what follows "<<": a mapping, or a list of them in which the first one wins.
func (m *manifestReader) merge(from yamlValue, wanted map[string]yamlValue) error {
	if from.Kind != yaml.SequenceNode {
		return m.readFields(from, wanted)
	}
	for i := range slices.Backward(from.Content) {
		mapping, err := m.child(from, i)
		if err == nil {
			err = m.readFields(mapping, wanted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
