package object

import (
	"bytes"
	"regexp"
	"slices"
)

// This file knows a secret in a string. It goes by patterns and parses nothing, because such a string
// is often a template, a script or a part of a document. unpack.go takes off its quoting and packing first.

const (
	// yamlFiller is what may stand beside a scalar: space, quotes, an anchor, a tag, a block's header, a comment.
	// A URL may have + for a space.
	yamlFiller = `(?:[\s+"']|[&!]\S*\s|[|>][-+\d]*\s|#.*\n)*`
	colon      = `["']?\s*:`
	kindSecret = `kind` + yamlFiller + `:` + yamlFiller + `Secret`
	// With an anchor on either word, an alias can put it anywhere.
	anchoredWord = `&[\w-]+\s` + yamlFiller + `(?:kind|Secret)`
	wordEnd      = `(?:List)?\b`
)

// pattern is a regular expression, and a word that is in each match and is much quicker to look for. A rare first letter is quickest.
type pattern struct {
	word       []byte
	expression *regexp.Regexp
}

func newPattern(word, expression string) pattern {
	return pattern{[]byte(word), regexp.MustCompile(expression)}
}

// patterns match where any of them does.
type patterns []pattern

func (all patterns) match(text []byte) bool {
	return slices.ContainsFunc(all, func(p pattern) bool { return bytes.Contains(text, p.word) && p.expression.Match(text) })
}

var (
	secretKind      = patterns{newPattern("Secret", kindSecret+wordEnd), newPattern("Secret", anchoredWord+wordEnd)}
	secretKindStart = patterns{newPattern("Secret", kindSecret), newPattern("Secret", anchoredWord)}
	// The path is that of a JSON patch.
	dataField = regexp.MustCompile(`\b(?:data|stringData)` + yamlFiller + `:|path` + colon + yamlFiller + `/(?:data|stringData)\b`)

	secretByItself = patterns{
		newPattern(gzipInBase64, `release`+colon+yamlFiller+gzipInBase64),
		// A key has a body. A script or a manual may have the first line alone.
		newPattern("PRIVATE", `BEGIN[A-Z\d\s+-]*PRIVATE[\s+]+KEY[A-Z\s+]*-[^A-Za-z\d<.]*[A-Za-z\d][\w+/-]{5}`),
		newPattern("cbc", `aescbc`+providerKeys),
		newPattern("gcm", `aesgcm`+providerKeys),
		newPattern("box", `secretbox`+providerKeys),
	}
)

// providerKeys follows the name of a provider in an encryption configuration. An alias has its keys elsewhere.
const providerKeys = colon + `(?:\s*\*\w|(?s:.*)(?:secret` + colon + `|:\s*\*\w))`

// keyedProviders are the providers whose keys are in the configuration.
var keyedProviders = []string{"aescbc", "aesgcm", "secretbox"}

// isSecretText reports whether a string holds a Secret's manifest, a Helm release, a private key or an encryption key.
func isSecretText(text string) bool {
	const shortest = len("kind:Secret,data:")
	return len(text) >= shortest && inAnyLayer([]byte(text), func(layer []byte) bool {
		return secretKind.match(layer) && dataField.Match(layer) || secretByItself.match(layer)
	})
}

// mayHoldSecretText is true of an encoded object if isSecretText is true of a string in it.
// It asks for no word's end, since protobuf may put a letter beside a string.
func mayHoldSecretText(encoded []byte) bool {
	return inAnyLayer(encoded, func(layer []byte) bool { return secretKindStart.match(layer) || secretByItself.match(layer) })
}
