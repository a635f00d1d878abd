package decode

import "google.golang.org/protobuf/encoding/protowire"

// envelopeLayout is that of a runtime.Unknown.
var envelopeLayout = messageOf(messageOf(bytesField, bytesField), bytesField, bytesField, bytesField).message

// Builtin reports whether we have a Go type for the value's apiVersion and kind.
func (v *Value) Builtin() bool {
	if v.kind != nil {
		return v.kind.builtin
	}
	return builtinKinds()[TypeName{v.APIVersion, v.Kind}] != nil
}

// Regular reports whether a sound value is laid out as an API server writes it. Protobuf marks no
// ends, so after one wrong length the bytes of a value are read as other fields, and may still decode.
// They then come out of order, twice, or with unknown numbers. JSON and CBOR are always regular.
//
// Encoding the object again would tell as much, but each release writes other empty fields.
func (v *Value) Regular() bool {
	return v.Encoding != Protobuf || v.Err == nil && v.regularEnvelope() && v.kind.layout().regular(v.body, 0)
}

// TypeInPlace reports whether APIVersion and Kind are sure to hold no bytes from elsewhere in the value.
func (v *Value) TypeInPlace() bool {
	return v.Encoding != Protobuf || v.Builtin() || v.regularEnvelope() && v.kind != nil && v.kind.err == nil
}

func (v *Value) regularEnvelope() bool {
	return envelopeLayout.regular(v.Plain[len(protobufMagic):], 0)
}

func (l *layout) regular(message []byte, depth int) bool {
	c := cursor{rest: message}
	for last := protowire.Number(0); c.next(); last = c.number {
		f := l.field(c.number)
		switch {
		case c.number < last, c.number == last && !f.list && !f.isMap:
			return false
		case !f.known:
			if !c.blank(0) {
				return false
			}
		case c.wireType != f.wireType, f.isMap && !hasKeyAndValue(c.data):
			return false
		case f.message != nil && (depth == maxMessageDepth || !f.message.regular(c.data, depth+1)):
			return false
		}
	}
	return !c.broken
}

func hasKeyAndValue(entry []byte) bool {
	c := cursor{rest: entry}
	return c.next() && c.number == 1 && c.next() && c.number == 2
}
