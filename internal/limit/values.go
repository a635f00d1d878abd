package limit

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxValues bounds the values of one document. An object that fills etcd's 1.5 MiB has fewer.
const MaxValues = 1_000_000

// ErrValues refuses a document past MaxValues.
var ErrValues = errors.New("it has over a million values, which is the limit")

// CheckJSON counts the members and items of a document, which need not be sound.
func CheckJSON(text []byte) error {
	if len(text) <= 2*MaxValues {
		return nil
	}
	count, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case !quoted && (c == ',' || c == '[' || c == '{'):
			if count++; count > MaxValues {
				return ErrValues
			}
		}
	}
	return nil
}

// YAMLValues counts the marks that can start a value in YAML or JSON. Only a parser can tell those inside a string, so they count too.
func YAMLValues(text []byte) (count int) {
	for i, c := range text {
		switch c {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			// Any line break of YAML may follow, and some are not ASCII.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= 0x80 {
				count++
				if c == ':' {
					count++ // for the key
				}
			}
		}
	}
	return count
}

const maxDecodedBytes = 64 << 20

// ErrDecoded ends a decoding under Decoded.
var ErrDecoded = fmt.Errorf("it would take over %d MiB of memory, which is the limit", maxDecodedBytes>>20)

// Decoded is an option for one call of Unmarshal. It bounds the memory of the items of lists, where "{}" can stand for a large struct.
func Decoded() json.Options {
	var size uintptr
	return json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into any) error {
		if within, _ := decoder.StackIndex(decoder.StackDepth()); within == '[' {
			size += reflect.TypeOf(into).Elem().Size()
		}
		if size > maxDecodedBytes {
			return ErrDecoded
		}
		return errors.ErrUnsupported // the usual decoding goes on
	}))
}
