package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// SkipPlain moves eight bytes at a time over ASCII that is no quote, backslash or control character.
// It may stop early in the last seven bytes.
func SkipPlain(text []byte, at int) int {
	const each = 0x0101010101010101
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at:])
		// Each term sets the high bit of a byte that is below ' ', a quote or a backslash.
		if special := (word | (word - ' '*each) | ((word ^ '"'*each) - each) | ((word ^ '\\'*each) - each)) & (0x80 * each); special != 0 {
			return at + bits.TrailingZeros64(special)/8
		}
	}
	return at
}

// AppendUnquoted appends the text of a sound string.
func AppendUnquoted(text, quoted []byte) []byte {
	if quick, ok := appendASCII(text, quoted); ok {
		return quick
	}
	// The only error left is invalid UTF-8, which is replaced as the API server replaces it.
	text, _ = jsontext.AppendUnquote(text, quoted)
	return text
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendASCII is the quick way for a Helm manifest, which has an escape in each line.
func appendASCII(text, quoted []byte) (_ []byte, ok bool) {
	for from, at := 1, 1; at < len(quoted); at++ {
		if at = SkipPlain(quoted, at); at == len(quoted) {
			break
		}
		switch b := quoted[at]; {
		case b == '"':
			return append(text, quoted[from:at]...), true
		case b == '\\' && at+1 < len(quoted) && unescaped[quoted[at+1]] != 0:
			text = append(append(text, quoted[from:at]...), unescaped[quoted[at+1]])
			at, from = at+1, at+2
		case b == '\\' || b >= utf8.RuneSelf:
			return nil, false
		}
	}
	return nil, false
}
