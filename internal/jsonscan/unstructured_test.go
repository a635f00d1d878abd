package jsonscan_test

import (
	"encoding/json"
	"reflect"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// FuzzUnstructured holds it to Kubernetes' decoder on sound JSON, and to ending on anything else.
func FuzzUnstructured(f *testing.F) {
	const nested = ` { "a" : [1, {"b":"]\"}\\"}, [], {}, [[null]]], "a\n":{"x":{"y":1},"x":{"z":2}}, "t":true,"f":false,"":""} `
	for cut := range len(nested) + 1 {
		f.Add(nested[:cut])
	}
	for _, value := range []string{
		"0", "-0", "-0.0", "1.0", "1e3", "1E-2", "9223372036854775807", "9223372036854775808", "-9223372036854775809", "1e999", "1e-999",
		`"\u00e9\/\b"`, `"\ud83d\ude42"`, `"\ud83d"`, `"\ude42\ud83dx"`, `"\ud83d\u0041"`, `"\u0000"`, `"迁移"`, "\"a\xffb\xe2\x80\"", "\"\xed\xa0\x80\\n\"",
	} {
		f.Add(`{"a":[` + value + `],"b":` + value + `}`)
		f.Add(`{` + value + `:1}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := jsonscan.Unstructured([]byte(text))
		if !json.Valid([]byte(text)) {
			return
		}
		var want any
		if err := utiljson.Unmarshal([]byte(text), &want); ok != (err == nil) || ok && !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v and %t, want %#v and %v", got, ok, want, err)
		}
	})
}
