package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const jsonSpace = " \t\r\n"

// The API server takes both duplicate names and invalid UTF-8.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// jsonReader steps through a document in place. After the first error every loop over it ends.
type jsonReader struct {
	decoder jsontext.Decoder
	// source is a bytes.Buffer because jsontext then neither copies the input nor writes to it.
	source bytes.Buffer
	// unescaped holds the strings that could not be used in place.
	unescaped []byte
	err       error
}

func (r *jsonReader) reset(document []byte) {
	r.source = *bytes.NewBuffer(document)
	r.decoder.Reset(&r.source, lenient...)
	r.err = nil
}

func (r *jsonReader) offset() int { return int(r.decoder.InputOffset()) }

// value returns the next value as it is written, having checked its syntax.
func (r *jsonReader) value() (raw []byte) {
	if r.err == nil {
		raw, r.err = r.decoder.ReadValue()
	}
	return raw
}

// take consumes the next token if it is the given delimiter.
func (r *jsonReader) take(delimiter jsontext.Kind) bool {
	if r.err != nil || r.decoder.PeekKind() != delimiter {
		return false
	}
	_, r.err = r.decoder.ReadToken()
	return r.err == nil
}

// enter opens an object or array. It skips any other value, of which only null fits.
func (r *jsonReader) enter(delimiter jsontext.Kind) (entered, fits bool) {
	if r.take(delimiter) {
		return true, true
	}
	return false, string(r.value()) == "null"
}

// more reports whether the open object or array goes on, and closes it if not.
func (r *jsonReader) more(closing jsontext.Kind) bool { return !r.take(closing) && r.err == nil }

// name returns the name of an object's next member.
func (r *jsonReader) name() []byte {
	name, _ := r.text()
	return name
}

// text returns the next value if it is a string. Of other values only null fits.
func (r *jsonReader) text() (text []byte, fits bool) {
	raw := r.value()
	if len(raw) < 2 || raw[0] != '"' {
		return nil, string(raw) == "null"
	}
	text = raw[1 : len(raw)-1]
	if bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text) {
		return text, true
	}
	start := len(r.unescaped)
	// The only error left is invalid UTF-8, which is replaced as the API server replaces it.
	r.unescaped, _ = jsontext.AppendUnquote(r.unescaped, raw)
	return r.unescaped[start:], true
}

// damage describes the reader's error without the content that jsontext would quote.
func (r *jsonReader) damage() error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](r.err)
	switch {
	case !ok || errors.Is(r.err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut short")
	case strings.Contains(syntax.Err.Error(), "max depth"):
		return errors.New("the JSON is nested over the limit of 10,000 levels")
	}
	return fmt.Errorf("the JSON is malformed at byte %d", syntax.ByteOffset)
}
