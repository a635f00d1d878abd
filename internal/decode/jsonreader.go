package decode

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// maxJSONDepth is the API server's own limit.
const maxJSONDepth = 10_000

var (
	errJSONCut   = errors.New("the JSON is cut short")
	errJSONDepth = errors.New("the JSON is nested over the limit of 10,000 levels")
)

// jsonReader checks a document while it steps through it in place. Like the API server, it takes
// duplicate names and invalid UTF-8. A jsontext.Decoder takes over twice as long for the same
// work, and does not check the range of numbers. After the first error every loop over it ends.
type jsonReader struct {
	document  []byte
	at, depth int
	// opened is set between an opening delimiter and what follows it.
	opened bool
	// outOfRange is set by a number that no float64 holds.
	outOfRange bool
	// unescaped holds the strings that could not be used in place.
	unescaped []byte
	// schema is the latest that was checked, at schemaDepth.
	schema      []byte
	schemaDepth int
	err         error
}

func (r *jsonReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.at = len(r.document)
}

func (r *jsonReader) malformed(at int) {
	if at >= len(r.document) {
		r.fail(errJSONCut)
	} else {
		r.fail(fmt.Errorf("the JSON is malformed at byte %d", at))
	}
}

// peek skips white space and returns the next byte, or 0 at the end.
func (r *jsonReader) peek() byte {
	for ; r.at < len(r.document); r.at++ {
		if c := r.document[r.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// take consumes the next byte if it is c.
func (r *jsonReader) take(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.at++
	return true
}

// enter opens an object or array. It skips any other value, of which only null fits.
func (r *jsonReader) enter(opening byte) (entered, fits bool) {
	if !r.take(opening) {
		return false, r.skipMisfit()
	}
	r.opened = true
	if r.depth++; r.depth > maxJSONDepth {
		r.fail(errJSONDepth)
	}
	return true, true
}

func (r *jsonReader) skipMisfit() (null bool) {
	null = r.peek() == 'n'
	r.skip()
	return null
}

// more reports whether the open object or array goes on, and closes it if not.
func (r *jsonReader) more(closing byte) bool {
	first := r.opened
	r.opened = false
	switch c := r.peek(); {
	case c == closing:
		r.at++
		r.depth--
		return false
	case first:
		return true
	case c == ',':
		r.at++
		return true
	}
	r.malformed(r.at)
	return false
}

// name returns the name of an object's next member.
func (r *jsonReader) name() []byte {
	name := r.unquote(r.quoted())
	r.colon()
	return name
}

func (r *jsonReader) colon() {
	if !r.take(':') {
		r.malformed(r.at)
	}
}

// text returns the next value if it is a string. Of other values only null fits.
func (r *jsonReader) text() (text []byte, fits bool) {
	if r.peek() != '"' {
		return nil, r.skipMisfit()
	}
	return r.unquote(r.quoted()), true
}

// textLength is the length of what text would return, which it mostly need not build.
func (r *jsonReader) textLength() (length int, fits bool) {
	if r.peek() != '"' {
		return 0, r.skipMisfit()
	}
	raw, length := r.quoted()
	if length < 0 {
		length = len(r.unquote(raw, length))
	}
	return length, true
}

func (r *jsonReader) unquote(raw []byte, length int) []byte {
	if length == len(raw)-2 {
		return raw[1 : len(raw)-1]
	}
	start := len(r.unescaped)
	r.unescaped = jsonscan.AppendUnquoted(r.unescaped, raw)
	return r.unescaped[start:]
}

// skip checks the next value and moves past it.
func (r *jsonReader) skip() {
	switch r.peek() {
	case '"':
		r.quoted()
	case '{':
		for r.enter('{'); r.more('}'); {
			name, _ := r.quoted()
			if r.colon(); string(name) == `"openAPIV3Schema"` {
				r.skipSchema()
			} else {
				r.skip()
			}
		}
	case '[':
		for r.enter('['); r.more(']'); {
			r.skip()
		}
	case 't':
		r.literal("true")
	case 'f':
		r.literal("false")
	case 'n':
		r.literal("null")
	default:
		r.number()
	}
}

// skipSchema checks a schema only once where the versions of a CRD repeat it.
func (r *jsonReader) skipSchema() {
	if r.peek() == '{' && r.depth == r.schemaDepth && bytes.HasPrefix(r.document[r.at:], r.schema) {
		r.at += len(r.schema)
		return
	}
	start := r.at
	r.skip()
	r.schema, r.schemaDepth = r.document[start:r.at], r.depth
}

// integer returns the next value if it is a whole number, and otherwise 0.
func (r *jsonReader) integer() int64 {
	r.peek()
	start := r.at
	r.skip()
	number, err := strconv.ParseInt(string(r.document[start:r.at]), 10, 64)
	if err != nil {
		return 0
	}
	return number
}
