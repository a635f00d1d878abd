package safetext

import (
	"encoding/base64"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// stringStyle is how YAML spells a string.
type stringStyle int

const (
	plainStyle stringStyle = iota
	singleQuoted
	doubleQuoted
	blockStyle
	// rareStyle is for a string with a character that may need an escape. The library decides.
	rareStyle
)

// escapes has all that double quotes need, in a string that is not rare.
var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func styleOf(text string) stringStyle {
	// Most strings are a name, with nothing in it to look at.
	end := 0
	for end < len(text) && text[end] > ' ' && text[end] < 0x7f {
		end++
	}
	rest := text[end:]
	switch {
	case isRare(rest):
		return rareStyle
	case isMisread(text):
		return doubleQuoted
	case strings.Contains(rest, "\n"):
		if strings.HasSuffix(rest, " ") || strings.Contains(rest, " \n") {
			return doubleQuoted
		}
		return blockStyle
	case startsWithSyntax(text) || strings.HasSuffix(text, ":"):
		return singleQuoted
	case rest != "" && (strings.HasSuffix(rest, " ") || strings.Contains(text, ": ") || strings.Contains(rest, " #")):
		return singleQuoted
	}
	return plainStyle
}

func isRare(text string) bool {
	for _, r := range text {
		if r < ' ' && r != '\n' || r >= 0x7f && (Unsafe(r) || r == '\ufeff' || r >= utf8.RuneError) {
			return true
		}
	}
	return false
}

func startsWithSyntax(text string) bool {
	switch text[0] {
	case '#', ',', '[', ']', '{', '}', '&', '*', '!', '|', '>', '\'', '"', '%', '@', '`':
		return true
	case '-', '?', '.':
		word, _, _ := strings.Cut(text, " ")
		return word == "-" || word == "?" || strings.HasPrefix(word, "---") || strings.HasPrefix(word, "...")
	}
	return false
}

// kubectl reads YAML 1.1, which has more words and numbers than the library knows.
var base60 = regexp.MustCompile(`^[-+]?[\d_]+(:[\d_.]+)+$`)

// isMisread reports whether text is taken for something else when it is not quoted,
// or begins with white space, which a block of lines does not keep.
func isMisread(text string) bool {
	if text == "" {
		return true
	}
	switch text[0] {
	case ' ', '\t', '\n', '\f', '\r':
		return true
	case '0', '1', '2', '3', '4', '5', '6', '7', '8', '9', '+', '-', '.', '_':
		return isWholeNumber(text) || !readsAsString(text) || strings.Contains(text, ":") && base60.MatchString(text)
	case 'y', 'Y', 'n', 'N', 'o', 'O', 't', 'T', 'f', 'F', '~', '<', '=':
		return len(text) <= len("false") && isReservedWord(text)
	}
	return false
}

func isWholeNumber(text string) bool {
	const mostDigits = 18
	return len(text) <= mostDigits && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func isReservedWord(text string) bool {
	switch strings.ToLower(text) {
	case "y", "n", "yes", "no", "on", "off", "<<", "=":
		return true
	case "true", "false", "null", "~":
		return !readsAsString(text)
	}
	return false
}

func readsAsString(text string) bool {
	node := yaml.Node{Kind: yaml.ScalarNode, Value: text}
	return node.ShortTag() == "!!str"
}

// blockHeader says how many line breaks end the text: none, several or one.
func blockHeader(text string) string {
	switch {
	case !strings.HasSuffix(text, "\n"):
		return "|-"
	case strings.HasSuffix(text, "\n\n"):
		return "|+"
	}
	return "|"
}

// isLongKey reports whether the library puts a key after "?", apart from its value.
func isLongKey(name string) bool {
	const longest, base64Line = 128, 70
	if !utf8.ValidString(name) {
		return base64.StdEncoding.EncodedLen(len(name)) >= base64Line
	}
	for _, r := range name {
		switch r {
		case '\n', '\r', '\u0085', '\u2028', '\u2029':
			return true
		}
	}
	return len(name) > longest
}

func stringNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	switch {
	case !utf8.ValidString(text):
		node.Tag = "" // written as !!binary
	case isMisread(text) || strings.ContainsFunc(text, beyondEncoder):
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
