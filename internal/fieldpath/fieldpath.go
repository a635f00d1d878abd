// Package fieldpath names a place in an object. Unlike a JSON Pointer, a path knows the map key
// "8080" from the list index 8080.
package fieldpath

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Path leads from the top of an object to one place in it. The empty path is the object itself.
//
// A path of map keys is spelled as its JSON Pointer, so it can be a constant. A list index has a
// mark that no pointer can hold. Paths sort and compare as strings. String gives the form that
// people read, and JSON gets a JSON Pointer.
type Path string

// Places that several packages treat in a way of their own.
const (
	APIVersion    Path = "/apiVersion"
	Metadata      Path = "/metadata"
	Status        Path = "/status"
	Annotations        = Metadata + "/annotations"
	LastApplied        = Annotations + "/kubectl.kubernetes.io~1last-applied-configuration"
	ManagedFields      = Metadata + "/managedFields"
)

const (
	itemMark = "~i"
	anyItem  = "*"
)

// Key returns the path of a map's value, or of an object's field.
func (p Path) Key(name string) Path { return Path(AppendKey([]byte(p), name)) }

// Item returns the path of a list's item. With Any it stands for every item.
func (p Path) Item(index int) Path { return Path(AppendItem([]byte(p), index)) }

// AppendKey is Key for a path that is built in a buffer.
func AppendKey[Name string | []byte](path []byte, name Name) []byte {
	path = append(path, '/')
	for i := range len(name) {
		switch b := name[i]; b {
		case '~':
			path = append(path, "~0"...)
		case '/':
			path = append(path, "~1"...)
		default:
			path = append(path, b)
		}
	}
	return path
}

// AppendItem is Item for a path that is built in a buffer.
func AppendItem(path []byte, index int) []byte {
	if path = append(path, "/"+itemMark...); index == Any {
		return append(path, anyItem...)
	}
	return strconv.AppendInt(path, int64(index), 10)
}

// Any is the index that stands for every item of a list, or every key of a map.
const Any = -1

// Step is a map key or a list index.
type Step struct {
	IsItem bool
	Key    string
	Index  int
}

func parseStep(token string) Step {
	if strings.IndexByte(token, '~') < 0 {
		return Step{Key: token}
	}
	if number, isItem := strings.CutPrefix(token, itemMark); isItem {
		index, err := strconv.Atoi(number)
		if err != nil {
			index = Any
		}
		return Step{IsItem: true, Index: index}
	}
	return Step{Key: strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")}
}

// Steps visits the steps, outermost first.
func (p Path) Steps() iter.Seq[Step] {
	return func(yield func(Step) bool) {
		for step := range p.Prefixes() {
			if !yield(step) {
				return
			}
		}
	}
}

// Prefixes visits each step with the path that ends at it.
func (p Path) Prefixes() iter.Seq2[Step, Path] {
	return func(yield func(Step, Path) bool) {
		if p == "" {
			return
		}
		end := 0
		for token := range strings.SplitSeq(string(p[1:]), "/") {
			if end += 1 + len(token); !yield(parseStep(token), p[:end]) {
				return
			}
		}
	}
}

// Then returns the path one step further in.
func (p Path) Then(step Step) Path {
	if step.IsItem {
		return p.Item(step.Index)
	}
	return p.Key(step.Key)
}

// Parent returns the path without its last step.
func (p Path) Parent() Path { return p[:max(strings.LastIndexByte(string(p), '/'), 0)] }

// Last returns the last step.
func (p Path) Last() Step { return parseStep(string(p[strings.LastIndexByte(string(p), '/')+1:])) }

// Within reports whether p is outer, or below it.
func (p Path) Within(outer Path) bool {
	rest, found := strings.CutPrefix(string(p), string(outer))
	return found && (rest == "" || rest[0] == '/')
}

// HasAny reports whether the path stands for many places.
func (p Path) HasAny() bool { return strings.Contains(string(p), itemMark+anyItem) }

// AnyItem replaces each list index with Any, so that one field of many items counts as one.
func (p Path) AnyItem() Path {
	if !strings.Contains(string(p), itemMark) {
		return p
	}
	general := make([]byte, 0, len(p))
	for step := range p.Steps() {
		if step.IsItem {
			general = AppendItem(general, Any)
		} else {
			general = AppendKey(general, step.Key)
		}
	}
	return Path(general)
}

var plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL_$][\pL\d_$-]*$`) })

// String returns the form that people read: .spec.ports[0].protocol, or .data["8080"].
func (p Path) String() string {
	if p == "" {
		return "."
	}
	var text strings.Builder
	for step := range p.Steps() {
		switch {
		case step.IsItem && step.Index == Any:
			text.WriteString("[" + anyItem + "]")
		case step.IsItem:
			text.WriteString("[" + strconv.Itoa(step.Index) + "]")
		case plainName().MatchString(step.Key):
			text.WriteString("." + step.Key)
		default:
			text.WriteString("[" + strconv.Quote(step.Key) + "]")
		}
	}
	return text.String()
}

// Strings returns the String of each path, once.
func Strings(paths []Path) (texts []string) {
	seen := map[Path]bool{}
	for _, path := range paths {
		if !seen[path] {
			seen[path], texts = true, append(texts, path.String())
		}
	}
	return texts
}

// Pointer returns the JSON Pointer, in which "*" stands for any list item.
func (p Path) Pointer() string { return strings.ReplaceAll(string(p), itemMark, "") }

// MarshalText writes the JSON Pointer.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.Pointer()), nil }

// UnmarshalText reads a JSON Pointer from a saved report. That does not say which numbers are map
// keys, so all are taken for indexes. Pointer gives the same text back either way.
func (p *Path) UnmarshalText(pointer []byte) error {
	tokens := strings.Split(string(pointer), "/")
	for i, token := range tokens {
		if index, err := strconv.Atoi(token); token == anyItem || err == nil && index >= 0 && strconv.Itoa(index) == token {
			tokens[i] = itemMark + token
		}
	}
	*p = Path(strings.Join(tokens, "/"))
	return nil
}

// In returns what an unstructured object holds at the path.
func (p Path) In(object any) (value any, found bool) {
	for step := range p.Steps() {
		switch parent := object.(type) {
		case map[string]any:
			object, found = parent[step.Key]
			found = found && !step.IsItem
		case []any:
			if found = step.IsItem && step.Index >= 0 && step.Index < len(parent); found {
				object = parent[step.Index]
			}
		default:
			found = false
		}
		if !found {
			return nil, false
		}
	}
	return object, true
}

// Set puts a value at the path of an unstructured object. It does nothing where the parent is missing.
func (p Path) Set(object, value any) {
	parent, _ := p.Parent().In(object)
	switch last := p.Last(); parent := parent.(type) {
	case map[string]any:
		parent[last.Key] = value
	case []any:
		if last.IsItem && last.Index >= 0 && last.Index < len(parent) {
			parent[last.Index] = value
		}
	}
}
