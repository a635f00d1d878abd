package compare

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Building maps would cost ten times as much as an audit's whole read. So objects are compared as
// JSON text, which the decoder has found sound, and only the parts that differ are taken apart.

// member is a field of an object, or with no name an item of a list.
type member struct{ name, value []byte }

// appendChildren appends a list's items in order, or an object's fields by name.
func appendChildren(members []member, container []byte) []member {
	start := len(members)
	for at := skipFiller(container, 1); at < len(container)-1; at = skipFiller(container, at) {
		var name []byte
		if container[0] == '{' {
			end := endOfString(container, at)
			name, at = unquote(container[at:end]), skipFiller(container, end)
		}
		end := endOfValue(container, at)
		members, at = append(members, member{name, container[at:end]}), end
	}
	if container[0] == '{' {
		slices.SortStableFunc(members[start:], func(a, b member) int { return bytes.Compare(a.name, b.name) })
	}
	return members
}

// field returns the value of the last member with a name, as a JSON decoder would, or nil.
func field(members []member, name string) []byte {
	for _, m := range slices.Backward(members) {
		if string(m.name) == name {
			return m.value
		}
	}
	return nil
}

var filler = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ',': true, ':': true}

func skipFiller(text []byte, at int) int {
	for at < len(text) && filler[text[at]] {
		at++
	}
	return at
}

func endOfString(text []byte, at int) int {
	for at++; text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return at + 1
}

func endOfValue(text []byte, at int) int {
	switch text[at] {
	case '"':
		return endOfString(text, at)
	case '{', '[':
	default:
		return at + bytes.IndexAny(text[at:], ",}] \t\r\n")
	}
	for depth := 0; ; at++ {
		switch text[at] {
		case '"':
			at = endOfString(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	// The only error left in sound JSON is bad UTF-8, which is replaced as the API server does.
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}

// sameScalar reports whether two values are one, however they are spelt.
func sameScalar(a, b []byte) bool {
	switch kind := jsontext.Value(a).Kind(); {
	case kind != jsontext.Value(b).Kind():
		return false
	case kind == '"':
		return bytes.Equal(unquote(a), unquote(b))
	case kind == '0' && (bytes.ContainsAny(a, ".eE") || bytes.ContainsAny(b, ".eE")):
		x, errX := strconv.ParseFloat(string(a), 64)
		y, errY := strconv.ParseFloat(string(b), 64)
		return errX == nil && errY == nil && x == y
	}
	return bytes.Equal(a, b)
}

func isNull(value []byte) bool { return string(value) == "null" }
