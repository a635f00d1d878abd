package schema

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// Upstream's texts may quote the value. These pick out the parts that are known not to, and the rest is dropped.
var (
	wrongType = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`must be of type [\w,-]*\w(?: with format [\w-]+)?`)
	})
	outOfRange = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^\w+ value (must be of type \w+(?: with format [\w-]+| \(default format\))) in (.*)`)
	})
)

func describeSchemaError(e *field.Error) (path, message string) {
	switch e.Type {
	case field.ErrorTypeRequired:
		return e.Field, "is required"
	case field.ErrorTypeNotSupported:
		return e.Field, "is not among the " + e.Detail
	case field.ErrorTypeTooLong, field.ErrorTypeTooMany:
		return e.Field, e.Detail
	case field.ErrorTypeTypeInvalid:
		if expected := wrongType().FindString(e.Detail); expected != "" {
			return e.Field, expected
		}
	}
	if _, bound, ok := strings.Cut(e.Detail, " in body should"); ok && e.Type == field.ErrorTypeInvalid {
		return e.Field, "should" + bound
	}
	// Errors of ranges and of anyOf, oneOf, allOf and not have their path in the text alone.
	if match := outOfRange().FindStringSubmatch(e.Detail); match != nil {
		return match[2], match[1]
	}
	if quoted, err := strconv.QuotedPrefix(e.Detail); err == nil && strings.HasPrefix(e.Detail[len(quoted):], " must ") {
		path, _ = strconv.Unquote(quoted)
		return path, e.Detail[len(quoted)+1:]
	}
	return e.Field, "does not fit the schema"
}

func describeMetadataError(e *field.Error) (path, message string) {
	if e.Type == field.ErrorTypeRequired {
		return e.Field, "is required in an embedded resource"
	}
	return e.Field, "is not valid in an embedded resource"
}

func describeListError(e *field.Error) (path, message string) {
	if e.Type == field.ErrorTypeDuplicate {
		return e.Field, "repeats an earlier item of a set or map list"
	}
	return e.Field, "must be an object in a map list"
}

// pathIn reads upstream's path, such as spec.ports[0].name.
// Names in it are not escaped, so the object decides where each ends.
func pathIn(object map[string]any, path string) (found fieldpath.Path) {
	if path == (*field.Path)(nil).String() {
		return ""
	}
	for at := any(object); path != ""; {
		_, inList := at.([]any)
		var token string
		token, at, path = firstStep(at, path)
		if index, err := strconv.Atoi(token); inList && err == nil {
			found = found.Item(index)
		} else {
			found = found.Key(token)
		}
	}
	return found
}

// firstStep takes the longest start of path that names something in parent; failing that, all of it.
func firstStep(parent any, path string) (token string, child any, rest string) {
	path = strings.TrimPrefix(path, ".")
	for end := len(path); end >= 0; end = strings.LastIndexAny(path[:end], ".[") {
		for _, token := range []string{path[:end], unbracket(path[:end])} {
			if child, ok := lookUp(parent, token); ok {
				return token, child, path[end:]
			}
		}
	}
	return unbracket(path), nil, ""
}

func unbracket(token string) string {
	if strings.HasPrefix(token, "[") && strings.HasSuffix(token, "]") {
		return token[1 : len(token)-1]
	}
	return token
}

func lookUp(parent any, token string) (any, bool) {
	switch parent := parent.(type) {
	case map[string]any:
		child, ok := parent[token]
		return child, ok
	case []any:
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(parent) {
			return parent[i], true
		}
	}
	return nil, false
}
