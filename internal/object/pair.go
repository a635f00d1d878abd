package object

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/etcdscope/etcdscope/internal/decode"
)

// standInPrefix starts what replaces a value in a Pair. JSON writes it without escapes.
const standInPrefix = "etcdscope hidden value #"

// Pair builds two states of an object, to be compared, and masks both as secrecy asks. Equal hidden
// values get the same stand-in, so a comparison sees that a value changed, and never the value.
// missing is a sentence on what is left out of either.
func Pair(key []byte, before, after *decode.Value, secrecy Secrecy) (objects [2]map[string]any, missing string, err error) {
	for i, value := range []*decode.Value{before, after} {
		var leftOut string
		if objects[i], leftOut, err = value.Object(); err != nil {
			return [2]map[string]any{}, "", err
		}
		missing = cmp.Or(missing, leftOut)
	}
	if secrecy == Public {
		return objects, missing, nil
	}
	numbers := map[string]int{}
	m := masker{key: string(key), irregular: secrecy == Secret && (!before.Regular() || !after.Regular()), standIn: func(value any) any {
		written, _ := json.Marshal(value) // it came from JSON or CBOR that was written as JSON before
		if numbers[string(written)] == 0 {
			numbers[string(written)] = len(numbers) + 1
		}
		return fmt.Sprint(standInPrefix, numbers[string(written)])
	}}
	if m.irregular {
		missing = irregular
	}
	return [2]map[string]any{m.view(secrecy, objects[0], objects[1]), m.view(secrecy, objects[1], objects[0])}, missing, nil
}

// HasStandIn reports whether a part of a Pair, written as JSON, has a hidden value in it.
func HasStandIn(part []byte) bool { return bytes.Contains(part, []byte(standInPrefix)) }
