package compare

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// Building maps would cost ten times as much as an audit's whole read. So objects are compared as
// JSON text, which the decoder has found sound, and only the parts that differ are taken apart.

// member is a field of an object, or with no name an item of a list.
type member struct{ name, value []byte }

// appendChildren appends a list's items in order, or an object's fields by name.
// Those of a like container, if given, save scanning what is the same in both.
func appendChildren(members []member, container []byte, like ...member) []member {
	start := len(members)
	c := jsonscan.Start(container)
	for c.Step(); c.Peek() != container[len(container)-1]; {
		var name []byte
		if container[0] == '{' {
			name = c.Text()
		}
		for len(like) > 0 && bytes.Compare(like[0].name, name) < 0 {
			like = like[1:]
		}
		var guess []byte
		if len(like) > 0 && bytes.Equal(like[0].name, name) {
			guess, like = like[0].value, like[1:]
		}
		members = append(members, member{name, c.ValueLike(guess)})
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

func unquote(quoted []byte) []byte {
	c := jsonscan.Start(quoted)
	return c.Text()
}

// sameScalar reports whether two values are equal, however they are written.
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
