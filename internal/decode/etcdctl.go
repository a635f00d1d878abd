package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"sync"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

// Printed is one value in etcdctl's output. Key is empty where it printed the value alone.
type Printed struct{ Key, Value []byte }

var (
	errNoKeys   = errors.New("etcdctl found no key")
	errKeysOnly = errors.New("etcdctl printed keys without their values")

	// keyLine is a key as plain etcdctl prints it, before the value.
	keyLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(/[^\x00-\x1f]+|compact_rev_key)\n`)
	})
)

// SplitEtcdctl finds the values in what etcdctl get prints: plain, with -w json, or with --print-value-only.
// The last has no key, so etcdKey gives one, which may be empty.
func SplitEtcdctl(output, etcdKey []byte, keys *crypt.Keyring) ([]Printed, error) {
	if len(output) > MaxValueBytes+1 {
		return nil, errTooLarge
	}
	if printed, isResponse, err := splitJSON(output); isResponse {
		return printed, err
	}
	// A terminal, as in kubectl exec -t, puts a CR before every LF, also inside a value. That can be undone exactly.
	if first, _, _ := bytes.Cut(output, []byte("\n")); bytes.HasPrefix(first, []byte("/")) && bytes.HasSuffix(first, []byte("\r")) {
		output = bytes.ReplaceAll(output, []byte("\r\n"), []byte("\n"))
	}
	if !keyLine().Match(output) {
		return []Printed{{etcdKey, TrimNewline(etcdKey, output, keys)}}, nil
	}
	var printed []Printed
	for decoder := NewDecoder(keys); len(output) > 0; {
		key, rest, _ := bytes.Cut(output, []byte("\n"))
		if bytes.HasPrefix(rest, []byte("\n")) && len(printed) == 0 {
			return nil, errKeysOnly
		}
		end := decoder.valueEnd(key, rest)
		if end == len(rest) {
			return append(printed, Printed{key, TrimNewline(key, rest, keys)}), nil
		}
		printed, output = append(printed, Printed{key, rest[:end]}), rest[end+1:]
	}
	return printed, nil
}

// splitJSON reads a RangeResponse, whose keys and values are in base64.
func splitJSON(output []byte) (printed []Printed, isResponse bool, err error) {
	var response struct {
		Kind   string
		Header *struct{ Revision json.Number }
		KVs    []Printed
	}
	text, err := textfile.Decode(output)
	if err != nil || json.Unmarshal(text, &response) != nil || response.Header == nil || response.Kind != "" {
		return nil, false, nil //nolint:nilerr // it may be a value
	}
	switch {
	case len(response.KVs) == 0:
		return nil, true, errNoKeys
	case !slices.ContainsFunc(response.KVs, func(p Printed) bool { return len(p.Value) > 0 }):
		return nil, true, errKeysOnly
	}
	return response.KVs, true, nil
}

// valueEnd finds the newline between a value and the next key, or the end of rest. A value may hold text
// that looks like a key and a value, and a Secret's must not be shown as one. So an object ends only where it is whole.
func (d *Decoder) valueEnd(key, rest []byte) int {
	for end := 0; ; end++ {
		next := bytes.IndexByte(rest[end:], '\n')
		if next < 0 {
			return len(rest)
		}
		end += next
		if startsEntry(rest[end+1:]) && (!startsValue(rest) || d.Peek(key, rest[:end]).Err == nil) {
			return end
		}
	}
}

func startsEntry(text []byte) bool {
	const maxKeyBytes = 2048
	if !bytes.HasPrefix(text, []byte("/")) {
		return bytes.HasPrefix(text, []byte("compact_rev_key\n"))
	}
	line := keyLine().Find(text[:min(len(text), maxKeyBytes)])
	return line != nil && bytes.Count(line, []byte("/")) > 1 && startsValue(text[len(line):])
}

func startsValue(text []byte) bool {
	return crypt.Encrypted(text) || slices.ContainsFunc([]string{protobufMagic, cborMagic, `{"`}, func(magic string) bool {
		return bytes.HasPrefix(text, []byte(magic))
	})
}
