package schema

import "unicode/utf8"

// tokens steps through JSON that is known to be sound. Not checking it a second time is what makes it
// several times faster than a decoder. On other input it stays in bounds and comes to an end.
type tokens struct {
	text []byte
	at   int
}

// peek returns the first byte of the next token, or 0 at the end. Commas and colons count as space.
func (t *tokens) peek() byte {
	for ; t.at < len(t.text); t.at++ {
		if c := t.text[t.at]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
	return 0
}

// quoted passes the string that peek found, and returns what is between its quotes.
// If plain, that is the string itself: it has no escape, and nothing that a decoder would repair.
func (t *tokens) quoted() (content []byte, plain bool) {
	rest := t.text[t.at+1:]
	escaped, bits := false, byte(0)
	for i := 0; i < len(rest); i++ {
		switch c := rest[i]; c {
		case '"':
			t.at += i + 2
			return rest[:i], !escaped && (bits < utf8.RuneSelf || utf8.Valid(rest[:i]))
		case '\\':
			escaped = true
			i++
		default:
			bits |= c
		}
	}
	t.at = len(t.text)
	return nil, false
}

// skip passes one value, and reports whether there was one.
func (t *tokens) skip() bool {
	for depth := 0; ; {
		switch t.peek() {
		case 0:
			return false
		case '"':
			t.quoted()
		case '{', '[':
			depth++
			t.at++
		case '}', ']':
			depth--
			t.at++
		default:
			for t.at < len(t.text) && !endsScalar(t.text[t.at]) {
				t.at++
			}
		}
		if depth <= 0 {
			return depth == 0
		}
	}
}

func endsScalar(c byte) bool {
	return c <= ' ' || c == ',' || c == '}' || c == ']'
}
