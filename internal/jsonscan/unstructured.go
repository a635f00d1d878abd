package jsonscan

import "strconv"

// Unstructured builds the value that Kubernetes' decoder would, in memory of its own: a whole number
// is an int64, and any other a float64. It returns false for a number that neither holds.
func Unstructured(text []byte) (value any, ok bool) {
	b := builder{Cursor: Start(text), names: make([]string, 0, 32), values: make([]any, 0, 32)}
	value = b.value()
	return value, !b.outOfRange
}

// builder gathers the children of a map or a list first, so that it is made once, at its full size.
type builder struct {
	Cursor
	names      []string
	values     []any
	unquoted   []byte
	outOfRange bool
}

func (b *builder) value() any {
	switch b.Peek() {
	case '{':
		return b.object()
	case '[':
		return b.list()
	case '"':
		return b.string()
	}
	switch word := b.Value(); string(word) {
	case "null":
		return nil
	case "true":
		return true
	case "false":
		return false
	default:
		if whole, err := strconv.ParseInt(string(word), 10, 64); err == nil {
			return whole
		}
		number, err := strconv.ParseFloat(string(word), 64)
		b.outOfRange = b.outOfRange || err != nil
		return number
	}
}

func (b *builder) object() map[string]any {
	firstName, firstValue := len(b.names), len(b.values)
	for b.Step(); b.Peek() == '"'; {
		b.names = append(b.names, b.string())
		value := b.value()
		b.values = append(b.values, value)
	}
	b.Step()
	fields := make(map[string]any, len(b.names)-firstName)
	for i, name := range b.names[firstName:] {
		fields[name] = b.values[firstValue+i]
	}
	b.names, b.values = b.names[:firstName], b.values[:firstValue]
	return fields
}

func (b *builder) list() []any {
	first := len(b.values)
	for b.Step(); !b.AtEnd(); {
		value := b.value()
		b.values = append(b.values, value)
	}
	b.Step()
	items := append([]any{}, b.values[first:]...)
	b.values = b.values[:first]
	return items
}

func (b *builder) string() string {
	start := b.at
	content, plain := b.Quoted()
	if !plain {
		b.unquoted = AppendUnquoted(b.unquoted[:0], b.text[start:b.at])
		content = b.unquoted
	}
	return string(content)
}
