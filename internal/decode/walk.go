package decode

import (
	"bytes"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// accepts reports whether the generated Unmarshal is sure to take message. It may doubt a sound
// message, in a form that the API server never writes; it never accepts one that Unmarshal refuses.
func (l *layout) accepts(message []byte, depth int) bool {
	if depth > maxMessageDepth {
		return false
	}
	for c := (cursor{rest: message}); ; {
		if !c.next() {
			return !c.broken
		}
		switch f := l.field(c.number); {
		case !f.known:
			if c.wireType == protowire.StartGroupType {
				return false
			}
		case f.wireType != c.wireType:
			return false
		case f.message != nil:
			if len(c.data) > 0 && !f.message.accepts(c.data, depth+1) {
				return false
			}
		case f.quantity:
			if !plainQuantity(c.data) {
				return false
			}
		}
	}
}

// plainQuantity matches the usual quantities: digits, then a unit.
func plainQuantity(text []byte) bool {
	digits := 0
	for digits < len(text) && '0' <= text[digits] && text[digits] <= '9' {
		digits++
	}
	switch string(text[digits:]) {
	case "", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei":
		return digits > 0 && len(text) <= maxQuantityBytes
	}
	return false
}

// maxUnknownFields is how many are named.
const maxUnknownFields = 5

// unknownFields appends the places, such as ".spec.#41", where message has content that l does not describe.
func (l *layout) unknownFields(found []string, path string, message []byte) []string {
	add := func(place string) {
		if len(found) < maxUnknownFields && !slices.Contains(found, place) {
			found = append(found, place)
		}
	}
	c := cursor{rest: message}
	for c.next() {
		switch f := l.field(c.number); {
		case !f.known && !c.blank(0):
			add(path + ".#" + strconv.Itoa(int(c.number)))
		case f.message != nil && f.name == "":
			found = f.message.unknownFields(found, path, c.data)
		case f.message != nil:
			found = f.message.unknownFields(found, path+"."+f.name, c.data)
		}
	}
	if c.broken {
		add(path + ".#?")
	}
	return found
}

// blank reports whether the current field is zero, or a message of such fields. Kubernetes writes
// every field that is no pointer, so old objects are full of blank ones that have since been removed.
func (c *cursor) blank(depth int) bool {
	const maxDepth = 8
	if c.wireType != protowire.BytesType {
		return c.integer == 0 && len(bytes.TrimLeft(c.data, "\x00")) == 0
	}
	inner := cursor{rest: c.data}
	for inner.next() {
		if depth == maxDepth || !inner.blank(depth+1) {
			return false
		}
	}
	return !inner.broken
}
