package decode

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// cursor steps through the fields of one protobuf message.
type cursor struct {
	rest []byte
	// broken is set when next stopped at something that is no field.
	broken bool

	number   protowire.Number
	wireType protowire.Type
	// data is the content of a field of any type but varint, and integer that of a varint.
	data    []byte
	integer uint64
	// size includes the tag and the length.
	size int
}

func (c *cursor) next() bool {
	rest := c.rest
	if len(rest) == 0 {
		return false
	}
	tag, afterTag := varint(rest, 0)
	value, end := varint(rest, afterTag)
	c.number, c.wireType, c.data, c.integer = protowire.Number(tag>>3), protowire.Type(tag&7), nil, 0
	switch {
	case afterTag > len(rest) || tag>>3-1 >= math.MaxInt32:
		end = -1
	case c.wireType == protowire.VarintType:
		c.integer = value
	case c.wireType != protowire.BytesType:
		_, _, end = protowire.ConsumeField(rest)
		c.data = rest[afterTag:max(afterTag, end)]
	case end <= len(rest) && value <= uint64(len(rest)-end):
		c.data = rest[end : end+int(value)]
		end += len(c.data)
	default:
		end = -1
	}
	if c.broken = end < 0 || end > len(rest); c.broken {
		return false
	}
	c.size, c.rest = end, rest[end:]
	return true
}

// upcoming returns the number of the field that next would read.
func (c *cursor) upcoming() protowire.Number {
	if len(c.rest) == 0 {
		return math.MaxInt32
	}
	tag, _ := varint(c.rest, 0)
	return protowire.Number(tag >> 3)
}

// run passes the fields with one number that come next, and returns them with their tags.
func (c *cursor) run(number protowire.Number) []byte {
	start := c.rest
	for more := true; more; {
		more = c.upcoming() == number && c.next()
	}
	return start[:len(start)-len(c.rest)]
}

// varint reads the number at an offset, and returns the offset after it: past len(data) if it is malformed.
// Unlike protowire's, it is small enough to be inlined. As in Kubernetes' generated code, excess bits are dropped.
func varint(data []byte, at int) (value uint64, end int) {
	for shift := uint(0); uint(at) < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		at++
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value, at
		}
	}
	return 0, len(data) + 1
}

// pair returns fields 1 and 2 of a message, such as the key and value of a map entry.
func pair(message []byte) (first, second []byte) {
	c := cursor{rest: message}
	for c.next() {
		switch c.number {
		case 1:
			first = c.data
		case 2:
			second = c.data
		}
	}
	return first, second
}
