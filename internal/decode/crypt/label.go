package crypt

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	magic = "k8s:enc:"
	// maxHeaderBytes bounds the search for the end of a key's name.
	maxHeaderBytes = 1024
)

var (
	errHeader      = errors.New("the encrypted value does not name its provider and key")
	errKMSEnvelope = errors.New("the KMS envelope is damaged")
)

// Encrypted reports whether stored has the header of an encrypted value.
func Encrypted(stored []byte) bool { return bytes.HasPrefix(stored, []byte(magic)) }

// LabelOf names a value that is Encrypted, as far as its header can be read.
func LabelOf(stored []byte) Label {
	label, _, _ := readLabel(stored)
	return label
}

// Header returns the start of each value under this label.
func (l Label) Header() []byte {
	return []byte(magic + l.Provider + ":" + l.Version + ":" + l.Key + ":")
}

// readLabel names an encrypted value without any key, and returns what follows the header.
func readLabel(stored []byte) (label Label, body []byte, err error) {
	rest := stored[len(magic):]
	provider, afterProvider, _ := bytes.Cut(printableRun(rest), []byte(":"))
	version, text, _ := bytes.Cut(afterProvider, []byte(":"))
	label = Label{Provider: string(provider), Version: string(version)}
	if len(provider) == 0 || bytes.IndexByte(text, ':') <= 0 {
		return label, nil, errHeader
	}
	rest = rest[len(provider)+len(version)+2:]
	end := nameEnd(label, text, rest)
	label.Key, body = string(text[:end]), rest[end+1:]
	if label.Provider == KMS && label.Version == "v2" {
		label.KeyID, err = kmsKeyID(body)
	}
	return label, body, err
}

func printableRun(data []byte) []byte {
	data = data[:min(len(data), maxHeaderBytes)]
	if end := bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) }); end >= 0 {
		return data[:end]
	}
	return data
}

// timestampedName matches up to the last colon of an RFC 3339 time, such as k3s puts in its key names.
var timestampedName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[^:]*\dT\d\d:\d\d:\d\d(?:(?:\.\d+)?[+-]\d\d:\d\d)?[^:]*:`)
})

// nameEnd finds the colon that ends the key's name in text, the printable start of rest. Names may hold
// colons and so may ciphertext, so only rules that the ciphertext's content cannot sway are used.
func nameEnd(label Label, text, rest []byte) int {
	end := bytes.IndexByte(text, ':')
	if label.Provider == KMS {
		if label.Version == "v1" {
			// The high byte of a length comes next, which is not printable.
			return bytes.LastIndexByte(text, ':')
		}
		return end
	}
	if end > 3 && text[end-3] == 'T' {
		end = max(end, len(timestampedName().Find(text))-1)
	}
	if label.Provider == AESCBC {
		for i := end; i < len(text); i++ {
			if text[i] == ':' && wholeBlocks(rest[i+1:]) {
				return i
			}
		}
	}
	return end
}

// kmsKeyID reads the one field of an EncryptedObject that needs no plugin.
func kmsKeyID(envelope []byte) (string, error) {
	const keyIDField = 2
	var id []byte
	for len(envelope) > 0 {
		number, wireType, size := protowire.ConsumeField(envelope)
		if size < 0 {
			return "", errKMSEnvelope
		}
		if number == keyIDField && wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(envelope)
			id, _ = protowire.ConsumeBytes(envelope[tagSize:])
		}
		envelope = envelope[size:]
	}
	if len(id) == 0 || len(id) > maxHeaderBytes {
		return "", errKMSEnvelope
	}
	return strings.ToValidUTF8(string(id), "\uFFFD"), nil
}
