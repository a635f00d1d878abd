package listing

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/schema"
)

// merge returns a copy of stored with each defaulted path set as it is in served.
func merge(stored, served map[string]any, effect schema.Effect) map[string]any {
	merged := runtime.DeepCopyJSON(stored)
	for _, defaulted := range effect.Defaulted {
		pointer := jsontext.Pointer(defaulted.Path)
		value, name := runtime.DeepCopyJSONValue(At(served, pointer)), pointer.LastToken()
		switch parent := At(merged, pointer.Parent()).(type) {
		case map[string]any:
			parent[name] = value
		case []any:
			if i, err := strconv.Atoi(name); err == nil && i < len(parent) {
				parent[i] = value
			}
		}
	}
	return merged
}

// At returns the value at a JSON Pointer, or nil.
func At(value any, pointer jsontext.Pointer) any {
	for token := range pointer.Tokens() {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[token]
		case []any:
			i, err := strconv.Atoi(token)
			if err != nil || i < 0 || i >= len(parent) {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}
