package decode

import (
	"bytes"
	"errors"
	"fmt"
)

// Upstream's decoders recurse without bound, and take hours over a quantity such as 1e-999999999.
// These limits are checked before a value is handed to them.
const (
	// MaxValueBytes is the size of the largest value that is decoded. By default etcd takes 1.5 MiB.
	MaxValueBytes = 64 << 20

	maxMessageDepth   = 100
	maxQuantityBytes  = 1024
	maxExponentDigits = 3
	// maxUnvettedBytes is too few to nest messages as deep as the stack.
	maxUnvettedBytes = 1 << 20
)

var (
	errTooLarge  = fmt.Errorf("the value is over the limit of %d MiB", MaxValueBytes>>20)
	errLargeCBOR = fmt.Errorf("the CBOR is over the limit of %d MiB", maxParsedBytes>>20)
	errTooDeep   = fmt.Errorf("the protobuf is nested over the limit of %d levels", maxMessageDepth)
	errQuantity  = fmt.Errorf("a quantity is over the limit of %d bytes, or of %d digits in its exponent", maxQuantityBytes, maxExponentDigits)
	errMalformed = errors.New("a protobuf field is malformed or cut short")
)

// vet checks a message against the limits. It gives errMalformed if it could not see all of it.
func (l *layout) vet(message []byte, depth int) (err error) {
	if depth > maxMessageDepth {
		return errTooDeep
	}
	c := cursor{rest: message}
	for c.next() {
		switch f := l.field(c.number); {
		case f.quantity && (len(c.data) > maxQuantityBytes || hugeExponent(c.data) >= 0):
			return errQuantity
		case f.message != nil:
			if inner := f.message.vet(c.data, depth+1); errors.Is(inner, errMalformed) {
				err = inner
			} else if inner != nil {
				return inner
			}
		}
	}
	if c.broken {
		return errMalformed
	}
	return err
}

// count returns the number of fields in a message, at any depth that vet allows.
func (l *layout) count(message []byte, depth int) (fields int) {
	for c := (cursor{rest: message}); c.next(); fields++ {
		if inner := l.field(c.number).message; inner != nil && depth < maxMessageDepth {
			fields += inner.count(c.data, depth+1)
		}
	}
	return fields
}

// hugeExponent returns the index of the e in the first number whose exponent is past the limit, or -1.
func hugeExponent(text []byte) int {
	const digits = "0123456789"
	for i, c := range text {
		if c != 'e' && c != 'E' {
			continue
		}
		exponent := bytes.TrimLeft(text[i+1:], "+-")
		if len(exponent)-len(bytes.TrimLeft(exponent, digits)) <= maxExponentDigits {
			continue
		}
		// After a letter it is part of a word, or of an escape such as \u003e.
		before := bytes.TrimRight(text[:i], digits+".")
		if len(before) == 0 || before[len(before)-1]|0x20 < 'a' || before[len(before)-1]|0x20 > 'z' {
			return i
		}
	}
	return -1
}

// spoilHugeExponents returns JSON in which each such e is an x. Where it is a quantity, the
// type check then fails at once; any other string passes or fails as it would have.
func spoilHugeExponents(document []byte) []byte {
	if hugeExponent(document) < 0 {
		return document
	}
	spoiled := bytes.Clone(document)
	for rest := spoiled; ; {
		at := hugeExponent(rest)
		if at < 0 {
			return spoiled
		}
		rest = rest[at:]
		rest[0] = 'x'
	}
}
