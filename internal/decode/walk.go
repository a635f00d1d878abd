package decode

import (
	"bytes"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// accepts reports whether the generated Unmarshal is sure to take message. It may doubt a sound
// message, in a form that the API server never writes; it never accepts one that Unmarshal refuses.
// Most of an audit's time in protobuf is spent here, so it does without a cursor.
// It sets unknown if the message has a field that l lacks, and that is not plainly blank.
func (l *layout) accepts(message []byte, depth int, unknown *bool) bool {
	at := 0
	for at < len(message) {
		// Every field that Kubernetes writes is a tag and then a varint: its value, or its length.
		var tag, value uint64
		tag, at = varint(message, at)
		value, at = varint(message, at)
		if at > len(message) || tag>>3-1 >= uint64(protowire.MaxValidNumber) {
			return false
		}
		f, wireType := l.field(protowire.Number(tag>>3)), protowire.Type(tag&7)
		if !f.known {
			*unknown = *unknown || value != 0
		} else if f.wireType != wireType {
			return false
		}
		if wireType == protowire.VarintType {
			continue
		}
		if wireType != protowire.BytesType || value > uint64(len(message)-at) {
			return false
		}
		data := message[at : at+int(value)]
		at += len(data)
		if f.message != nil && len(data) > 0 && (depth == maxMessageDepth || !f.message.accepts(data, depth+1, unknown)) || f.quantity && !plainQuantity(data) {
			return false
		}
	}
	return true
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
