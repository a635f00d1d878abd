// Package jsonscan steps through JSON that is already known to be sound. Not checking it a second
// time is what makes it several times faster than a decoder.
package jsonscan

import (
	"bytes"
	"unicode/utf8"
)

// Cursor is a place in JSON text. On text that is not sound it stays in bounds and comes to an end.
type Cursor struct {
	text []byte
	at   int
}

// Start returns a Cursor at the start of text.
func Start(text []byte) Cursor { return Cursor{text: text} }

// Offset is the number of bytes passed.
func (c *Cursor) Offset() int { return c.at }

// Peek returns the first byte of the next token, or 0 at the end. Commas and colons count as space.
func (c *Cursor) Peek() byte {
	for ; c.at < len(c.text); c.at++ {
		if b := c.text[c.at]; b > ' ' && b != ',' && b != ':' {
			return b
		}
	}
	return 0
}

// Step passes the bracket that Peek found.
func (c *Cursor) Step() { c.at++ }

// Quoted passes the string that Peek found, and returns what is between its quotes.
// If plain, that is the string itself: it has no escape, and nothing that a decoder would repair.
func (c *Cursor) Quoted() (content []byte, plain bool) {
	text, start := c.text, c.at+1
	escaped, ascii := false, true
	for at := SkipPlain(text, start); at < len(text); at = SkipPlain(text, at+1) {
		switch b := text[at]; {
		case b == '"':
			c.at = at + 1
			return text[start:at], !escaped && (ascii || utf8.Valid(text[start:at]))
		case b == '\\':
			escaped = true
			at++
		case b >= utf8.RuneSelf:
			ascii = false
		}
	}
	c.at = len(text)
	return nil, false
}

// Text passes the string that Peek found, and returns it as a decoder would.
func (c *Cursor) Text() []byte {
	start := c.at
	if content, plain := c.Quoted(); plain {
		return content
	}
	return AppendUnquoted(nil, c.text[start:c.at])
}

// Value passes the next value and returns it as written, or nil if there is none.
func (c *Cursor) Value() []byte {
	first := c.Peek()
	start := c.at
	switch first {
	case 0, '}', ']':
		return nil
	case '"':
		c.passString()
	case '{', '[':
		c.passContainer()
	default:
		for c.at < len(c.text) && !endsScalar(c.text[c.at]) {
			c.at++
		}
	}
	return c.text[start:c.at]
}

// ValueLike is Value, and far quicker where the value is the same object or list as a guess.
func (c *Cursor) ValueLike(guess []byte) []byte {
	if first := c.Peek(); first != '{' && first != '[' || len(guess) == 0 || !bytes.HasPrefix(c.text[c.at:], guess) {
		return c.Value()
	}
	c.at += len(guess)
	return c.text[c.at-len(guess) : c.at]
}

// passString looks only for quotes, which is quickest for long text.
func (c *Cursor) passString() {
	for c.at++; c.at < len(c.text); {
		before, _, closed := bytes.Cut(c.text[c.at:], []byte{'"'})
		if !closed {
			break
		}
		c.at += len(before) + 1
		if backslashes := len(before) - len(bytes.TrimRight(before, `\`)); backslashes%2 == 0 {
			return
		}
	}
	c.at = len(c.text)
}

func (c *Cursor) passContainer() {
	text, depth := c.text, 0
	for at := c.at; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at = SkipPlain(text, at+1); at < len(text) && text[at] != '"'; at = SkipPlain(text, at+1) {
				if text[at] == '\\' {
					at++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				c.at = at + 1
				return
			}
		}
	}
	c.at = len(text)
}

func endsScalar(b byte) bool { return b <= ' ' || b == ',' || b == '}' || b == ']' }
