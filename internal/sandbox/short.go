package sandbox

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// Shorten returns a copy of an object in which some lists keep one item of each shape, since a request takes time by the size
// of its object. mayCut must refuse a list whose items have owners of their own.
func Shorten(object map[string]any, mayCut func(list fieldpath.Path) bool) map[string]any {
	return shorten("", object, mayCut)
}

func shorten(path fieldpath.Path, fields map[string]any, mayCut func(fieldpath.Path) bool) map[string]any {
	short := maps.Clone(fields)
	for name, field := range fields {
		switch field := field.(type) {
		case map[string]any:
			if at := path.Key(name); at != fieldpath.Metadata {
				short[name] = shorten(at, field, mayCut)
			}
		case []any:
			if mayCut(path.Key(name)) {
				short[name] = oneOfEachShape(field)
			}
		}
	}
	return short
}

// oneOfEachShape keeps every item that is no object, since the list may be a set.
func oneOfEachShape(items []any) []any {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		if _, isObject := item.(map[string]any); !isObject {
			return false
		}
		shape := Shape(item)
		repeated := seen[shape]
		seen[shape] = true
		return repeated
	})
}

// Shape returns a value's names and types.
func Shape(value any) string {
	var text strings.Builder
	writeShape(&text, value)
	return text.String()
}

func writeShape(text *strings.Builder, value any) {
	switch value := value.(type) {
	case map[string]any:
		text.WriteByte('{')
		for _, name := range slices.Sorted(maps.Keys(value)) {
			text.WriteString(name)
			writeShape(text, value[name])
		}
		text.WriteByte('}')
	case []any:
		text.WriteByte('[')
		for _, item := range value {
			writeShape(text, item)
		}
		text.WriteByte(']')
	default:
		text.WriteByte(':')
		if value != nil {
			text.WriteString(reflect.TypeOf(value).Name())
		}
		text.WriteByte(',')
	}
}
