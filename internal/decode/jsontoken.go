package decode

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// quoted consumes a string and returns it as written. The length of its text is -1 if only unquoting can tell.
func (r *jsonReader) quoted() (raw []byte, length int) {
	if r.peek() != '"' {
		r.malformed(r.at)
		return nil, 0
	}
	document, start := r.document, r.at
	at, escapes, ascii := start+1, 0, true
	for at = jsonscan.SkipPlain(document, at); at < len(document); at = jsonscan.SkipPlain(document, at+1) {
		switch c := document[at]; {
		case c == '"':
			r.at = at + 1
			if !ascii {
				return document[start:r.at], -1
			}
			return document[start:r.at], at - start - 1 - escapes
		case c == '\\':
			escapes++
			if at++; at < len(document) && document[at] != '"' && document[at] != 'n' {
				ascii = r.escape(at) && ascii
			}
		case c < ' ':
			r.malformed(at)
		case c >= utf8.RuneSelf:
			ascii = false
		}
		if r.err != nil {
			break
		}
	}
	r.malformed(at)
	return nil, 0
}

// escape checks what follows a backslash, and reports whether it stands for one byte.
func (r *jsonReader) escape(at int) (oneByte bool) {
	if r.document[at] != 'u' {
		if strings.IndexByte(`\/bfnrt`, r.document[at]) < 0 {
			r.malformed(at)
		}
		return true
	}
	for digit := at + 1; digit <= at+4; digit++ {
		if digit >= len(r.document) || strings.IndexByte("0123456789abcdefABCDEF", r.document[digit]) < 0 {
			r.malformed(digit)
		}
	}
	return false
}

func (r *jsonReader) literal(word string) {
	for i := range len(word) {
		if !r.accept(word[i]) {
			r.malformed(r.at)
		}
	}
}

func (r *jsonReader) number() {
	const alwaysInRange = 308
	start := r.at
	r.accept('-')
	if !r.accept('0') {
		r.digits()
	}
	if r.accept('.') {
		r.digits()
	}
	exponent := r.accept('e') || r.accept('E')
	if exponent {
		_ = r.accept('+') || r.accept('-')
		r.digits()
	}
	if r.err == nil && (exponent || r.at-start > alwaysInRange) {
		if _, err := strconv.ParseFloat(string(r.document[start:r.at]), 64); err != nil {
			r.outOfRange = true
		}
	}
}

func (r *jsonReader) digits() {
	start := r.at
	for r.at < len(r.document) && r.document[r.at]-'0' <= 9 {
		r.at++
	}
	if r.at == start {
		r.malformed(r.at)
	}
}

// accept is take within a token, where white space is not allowed.
func (r *jsonReader) accept(c byte) bool {
	if r.at == len(r.document) || r.document[r.at] != c {
		return false
	}
	r.at++
	return true
}
