package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	listIndex = regexp.MustCompile(`^(\d+|\*)$`)
	plainName = regexp.MustCompile(`^[\pL_$][\pL\d_$-]*$`)
	unescape  = strings.NewReplacer("~1", "/", "~0", "~")
)

// Dotted turns a JSON Pointer into the form that people read: .spec.ports[0].protocol.
func Dotted(pointer string) string {
	if pointer == "" {
		return "."
	}
	var path strings.Builder
	for _, token := range strings.Split(pointer, "/")[1:] {
		switch token = unescape.Replace(token); {
		case listIndex.MatchString(token):
			path.WriteString("[" + token + "]")
		case plainName.MatchString(token):
			path.WriteString("." + token)
		default:
			path.WriteString("[" + strconv.Quote(token) + "]")
		}
	}
	return path.String()
}

// AnyItem replaces each list index in a JSON Pointer with "*".
func AnyItem(pointer string) string {
	tokens := strings.Split(pointer, "/")
	for i, token := range tokens {
		if listIndex.MatchString(token) {
			tokens[i] = "*"
		}
	}
	return strings.Join(tokens, "/")
}

// Count writes a number with its noun: "1 object", "2 objects".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some joins the first few items and counts the rest.
func Some(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// UnderStatus reports whether a JSON Pointer is, or is below, an object's status.
func UnderStatus(pointer string) bool { return strings.HasPrefix(pointer+"/", "/status/") }
