package decode

import "google.golang.org/protobuf/encoding/protowire"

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
	// Most fields are short strings with a low number.
	if len(rest) >= 2 && rest[0]&0x87 == byte(protowire.BytesType) && rest[0] >= 8 && rest[1] < 0x80 {
		if size := 2 + int(rest[1]); size <= len(rest) {
			c.number, c.wireType = protowire.Number(rest[0]>>3), protowire.BytesType
			c.data, c.integer, c.size, c.rest = rest[2:size], 0, size, rest[size:]
			return true
		}
	}
	return len(rest) > 0 && c.nextOfAnyType()
}

func (c *cursor) nextOfAnyType() bool {
	number, wireType, tagSize := protowire.ConsumeTag(c.rest)
	if tagSize < 0 {
		c.broken = true
		return false
	}
	c.number, c.wireType, c.data, c.integer = number, wireType, nil, 0
	value := c.rest[tagSize:]
	var size int
	switch wireType {
	case protowire.BytesType:
		c.data, size = protowire.ConsumeBytes(value)
	case protowire.VarintType:
		c.integer, size = protowire.ConsumeVarint(value)
	default:
		size = protowire.ConsumeFieldValue(number, wireType, value)
		c.data = value[:max(size, 0)]
	}
	if size < 0 {
		c.broken = true
		return false
	}
	c.size, c.rest = tagSize+size, value[size:]
	return true
}

// pair returns fields 1 and 2 of a message, such as the key and value of a map entry.
func pair(message []byte) (first, second []byte) {
	for c := (cursor{rest: message}); c.next(); {
		switch c.number {
		case 1:
			first = c.data
		case 2:
			second = c.data
		}
	}
	return first, second
}
