package object

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"regexp"
	"slices"
	"strconv"
)

// inAnyLayer reports whether match is true of a text without its escapes, or of anything that is packed in it
// with base64 or gzip, at any depth. It is also true if there is too much to unpack, since then nobody can tell.
func inAnyLayer(text []byte, match func(layer []byte) bool) bool {
	const most, growth = 64 << 20, 200
	u := unpacker{match: match, budget: min(most, growth*len(text))}
	return u.search(text)
}

type unpacker struct {
	match func([]byte) bool
	// budget is the number of bytes that may still be unpacked. It keeps the work in proportion to the text.
	budget int
}

func (u *unpacker) search(text []byte) bool {
	plain := unescape(text)
	return u.match(plain) || u.searchGzip(text) || u.searchBase64(plain)
}

func (u *unpacker) searchUnpacked(layer []byte) bool {
	u.budget -= len(layer)
	return u.budget < 0 || u.search(layer)
}

var gzipMagic = []byte{0x1f, 0x8b, 8}

func (u *unpacker) searchGzip(text []byte) bool {
	const costOfATry = 1 << 10
	for {
		at := bytes.Index(text, gzipMagic)
		if at < 0 {
			return false
		}
		var unpacked []byte
		packed := bytes.NewReader(text[at:])
		if reader, err := gzip.NewReader(packed); err == nil {
			unpacked, _ = io.ReadAll(io.LimitReader(reader, int64(u.budget)+1)) // the start of a cut stream can be read too
		}
		u.budget -= costOfATry + int(packed.Size()) - packed.Len()
		if u.searchUnpacked(unpacked) {
			return true
		}
		text = text[at+len(gzipMagic):]
	}
}

// shortestBase64 is longer than a UID, and shorter than any manifest or key.
const shortestBase64 = 40

func (u *unpacker) searchBase64(text []byte) bool {
	for len(text) >= shortestBase64 {
		var run []byte
		run, text = nextBase64Run(text)
		// Hex and names have no capitals. Packed text always has.
		if len(run) < shortestBase64 || !bytes.ContainsFunc(run, func(r rune) bool { return 'A' <= r && r <= 'Z' }) {
			continue
		}
		digits := make([]byte, 0, len(run))
		for _, c := range run {
			if digit := base64Digit[c]; digit != 0 {
				digits = append(digits, digit)
			}
		}
		// A word or a length byte may stand right before it, so it can start anywhere in a group of four.
		for start := range 4 {
			decoded, _ := base64.RawStdEncoding.AppendDecode(nil, digits[start:]) // only a last, lone digit can be wrong
			if u.searchUnpacked(decoded) {
				return true
			}
		}
	}
	return false
}

// nextBase64Run returns the first stretch of base64 digits that is longer than a word. It goes on over white space after each such line.
func nextBase64Run(text []byte) (run, rest []byte) {
	const shortestLine = 16
	// Looking back from where a line would end passes over most bytes.
	start := 0
	for at := shortestLine - 1; at >= start; at-- {
		if at >= len(text) {
			return nil, nil
		}
		if base64Digit[text[at]] == 0 {
			start, at = at+1, at+1+shortestLine
		}
	}
	for end := start; ; {
		line := end
		for end < len(text) && base64Digit[text[end]] != 0 {
			end++
		}
		if end-line < shortestLine {
			return text[start:end], text[end:]
		}
		end = len(text) - len(bytes.TrimLeft(text[end:], " \t\r\n"))
	}
}

// base64Digit maps the digits of both alphabets to the standard one, and any other byte to 0.
var base64Digit = func() (table [256]byte) {
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/") {
		table[c] = c
	}
	table['-'], table['_'] = '+', '/'
	return table
}()

// unescape takes off UTF-16 and the escapes of JSON, YAML and URLs, also where a text was quoted again and again.
// It cannot use their parsers, which refuse a part of a document.
func unescape(text []byte) []byte {
	if bytes.IndexByte(text, 0) >= 0 && containsOneOf(text, signsOfUTF16) {
		text = bytes.ReplaceAll(text, []byte{0}, nil)
	}
	const mostQuotings = 8
	for range mostQuotings {
		if bytes.IndexByte(text, '\\') < 0 {
			break
		}
		text = withoutBackslashes(text)
	}
	if bytes.IndexByte(text, '%') < 0 || !containsOneOf(text, signsOfURL) {
		return text
	}
	return urlEscape.ReplaceAllFunc(text, func(escape []byte) []byte { return appendHex(nil, escape[1:]) })
}

var (
	urlEscape = regexp.MustCompile(`%[0-7][[:xdigit:]]`)
	// A space, a quote or a line feed.
	signsOfURL = []string{"%20", "%22", "%0A", "%0a"}
	// The ends of "secret" and "KEY", in either byte order. PowerShell writes its files so.
	signsOfUTF16 = []string{"r\x00e\x00t", "K\x00E\x00Y"}
)

func containsOneOf(text []byte, signs []string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return bytes.Contains(text, []byte(sign)) })
}

func withoutBackslashes(text []byte) []byte {
	plain := make([]byte, 0, len(text))
	for {
		before, rest, _ := bytes.Cut(text, []byte(`\`))
		plain = append(plain, before...)
		if len(rest) == 0 {
			return plain
		}
		text = rest[1:]
		switch c := rest[0]; c {
		case 'n':
			plain = append(plain, '\n')
		case 'r', 't':
			plain = append(plain, ' ')
		case '\n': // YAML joins the lines
			text = bytes.TrimLeft(text, " \t")
		case 'x', 'u', 'U':
			digits := min(len(text), hexDigitsAfter[c])
			if unescaped := appendHex(plain, text[:digits]); len(unescaped) > len(plain) {
				plain, text = unescaped, text[digits:]
			} else {
				plain = append(plain, c)
			}
		default:
			plain = append(plain, c)
		}
	}
}

var hexDigitsAfter = map[byte]int{'x': 2, 'u': 4, 'U': 8}

// appendHex appends the character with this number, or nothing if it is no number.
func appendHex(to, digits []byte) []byte {
	number, err := strconv.ParseUint(string(digits), 16, 31)
	if err != nil {
		return to
	}
	return append(to, string(rune(number))...)
}
