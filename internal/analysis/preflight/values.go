package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp/syntax"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// style is a sort of object that a schema allows.
type style string

const (
	typical style = "typical"
	low     style = "low"     // the least numbers, and the shortest strings and lists
	high    style = "high"    // the greatest, or just past the next schema's limits
	odd     style = "odd"     // nulls, repeated items, free text, and a second manager
	sparse  style = "sparse"  // objects and lists, with no optional value in them
	minimal style = "minimal" // only what is required
)

var styles = []style{typical, low, high, odd, sparse, minimal}

// spot is one place of an object, in today's schema and in the next.
type spot struct {
	today, next *props
	place       *place
	path        fieldpath.Path
	// whole is set below a place that the schemas disagree on.
	whole bool
	// index tells the items of a list apart, and lists counts those around it.
	index, lists int
}

func (s spot) step(step fieldpath.Step, today, next *props) spot {
	s.whole = s.whole || s.place != nil && s.place.differs
	s.today, s.next, s.place, s.path = today, next, s.place.below(step), s.path.Then(step)
	return s
}

func (s spot) field(name string) spot {
	return s.step(fieldpath.Step{Key: name}, fieldOf(s.today, name), cmp.Or(fieldOf(s.next, name), othersOf(s.next)))
}

func (s spot) entry(key string) spot {
	s.lists++
	return s.step(fieldpath.Step{Key: key}, othersOf(s.today), othersOf(s.next))
}

func (s spot) item(index int) spot {
	s.index, s.lists = index, s.lists+1
	return s.step(fieldpath.Step{IsItem: true, Index: index}, itemsOf(s.today), itemsOf(s.next))
}

func (s spot) follow(path fieldpath.Path) spot {
	for step := range path.Steps() {
		switch {
		case step.IsItem:
			s = s.item(step.Index)
		case fieldOf(s.today, step.Key) != nil:
			s = s.field(step.Key)
		default:
			s = s.entry(step.Key)
		}
	}
	return s
}

// matters is false where all schemas agree. Filling that would only cost time.
func (s spot) matters() bool { return s.whole || s.place == nil || !s.place.alike }

// filler makes values by today's schema. It knows no CEL rule, so they may need a repair.
type filler struct {
	style  style
	number int
	random *rand.Rand
	// counts has the paths of /scale, which takes nothing negative.
	counts []string
}

func (f filler) value(at spot) any {
	s, next := cmp.Or(at.today, &props{}), cmp.Or(at.next, &props{})
	switch {
	case f.style == odd && s.Nullable && !next.Nullable:
		return nil
	case len(s.Enum) > 0:
		return f.choice(s.Enum, next.Enum, at.index)
	case s.Type == "string" || s.XIntOrString && f.number%2 == 1:
		return f.text(s, next, at.index)
	case s.Type == "integer" || s.Type == "number" || s.XIntOrString:
		return f.amount(s, next, at)
	case s.Type == "boolean":
		return f.style != low
	case s.Type == "array":
		return f.list(s, next, at)
	}
	return f.object(s, next, at)
}

func (f filler) object(s, next *props, at spot) map[string]any {
	object := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		inner := at.field(name)
		isScalar := inner.today.Type != "object" && inner.today.Type != "array"
		optional := f.style != minimal && (f.style != sparse || !isScalar) && inner.matters()
		// The fields beside it stay, so that there is something to edit.
		optional = optional && (f.style != odd || !slices.Contains(next.Required, name))
		if optional || slices.Contains(s.Required, name) || inner.path == "/spec" {
			object[name] = f.value(inner)
		}
	}
	switch {
	case othersOf(s) != nil:
		for i := range f.size(s.MinProperties, s.MaxProperties, next.MaxProperties, at) {
			key := fmt.Sprint("key", i)
			object[key] = f.value(at.entry(key))
		}
	case s.XEmbeddedResource:
		object["apiVersion"], object["kind"], object["metadata"] = "v1", "ConfigMap", map[string]any{"name": "example"}
	case ptr.Deref(s.XPreserveUnknownFields, false) && f.style != minimal:
		object["undeclared"] = "example"
	}
	return object
}

func (f filler) list(s, next *props, at spot) []any {
	list := []any{}
	for i := range f.size(s.MinItems, s.MaxItems, next.MaxItems, at) {
		inner := at.item(i)
		if f.style == odd && ptr.Deref(s.XListType, "atomic") == "atomic" {
			inner.index = 0
		}
		list = append(list, f.value(inner))
	}
	return list
}

// largest bounds a list or a string that is made to pass a limit.
const largest = 5000

func (f filler) size(least, most, nextMost *int64, at spot) int {
	size := int64(1)
	switch {
	case f.style == low || f.style == minimal:
		size = 0
	case f.style == high && nextMost != nil && !reflect.DeepEqual(most, nextMost):
		size = *nextMost + 1
	case f.style == odd && (at.lists < 2 || at.place != nil && at.place.differs):
		size = 2
	}
	return int(min(max(size, ptr.Deref(least, 0)), ptr.Deref(most, largest), largest))
}

// choice prefers a value that the next schema lacks.
func (f filler) choice(today, next []apiextensionsv1.JSON, index int) (value any) {
	gone := slices.DeleteFunc(slices.Clone(today), func(choice apiextensionsv1.JSON) bool {
		return len(next) == 0 || slices.ContainsFunc(next, func(kept apiextensionsv1.JSON) bool { return string(kept.Raw) == string(choice.Raw) })
	})
	if len(gone) > 0 && f.style != typical && index == 0 {
		today = gone
	}
	_ = utiljson.Unmarshal(today[(f.number+index)%len(today)].Raw, &value) // the CRD was decoded from JSON
	return value
}

func (f filler) amount(s, next *props, at spot) any {
	least, most := ptr.Deref(s.Minimum, min(-1, ptr.Deref(next.Minimum, 0)-1)), ptr.Deref(s.Maximum, math.MaxInt32)
	if s.Maximum == nil && next.Maximum != nil {
		most = max(*next.Maximum+1, least)
	}
	if s.ExclusiveMinimum {
		least++
	}
	if s.ExclusiveMaximum {
		most--
	}
	if slices.Contains(f.counts, at.path.String()) {
		least = max(least, 0)
	}
	amount := min(max(1, least)+float64(at.index), most)
	switch {
	case f.style == low:
		amount = min(least+float64(at.index), most)
	case f.style == high:
		amount = max(most-float64(at.index), least)
	case f.style == odd && s.Type == "number" && s.MultipleOf == nil:
		return min(amount+0.5, most)
	}
	if step := ptr.Deref(s.MultipleOf, 0); step > 0 {
		amount = math.Ceil(amount/step) * step
	}
	const exact = 1 << 53
	if s.Type == "number" && amount != math.Trunc(amount) {
		return amount
	}
	return int64(max(min(amount, exact), -exact))
}

var formats = map[string]string{
	"byte": "ZXhhbXBsZQ==", "cidr": "192.0.2.0/24", "date": "2020-01-02",
	"date-time": "2020-01-02T03:04:05Z", "datetime": "2020-01-02T03:04:05Z",
	"duration": "5m", "email": "user@example.com", "hostname": "example.com", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1",
	"mac": "00:00:5e:00:53:01", "uri": "https://example.com/", "uuid": "00000000-0000-4000-8000-000000000000",
}

func (f filler) text(s, next *props, index int) string {
	if text, known := formats[s.Format]; known {
		return text
	}
	least, most := int(min(ptr.Deref(s.MinLength, 0), largest)), int(min(ptr.Deref(s.MaxLength, largest), largest))
	text, length := "example", 0
	switch {
	case f.style == low:
		text = ""
	case f.style == high && next.MaxLength != nil:
		length = int(min(*next.MaxLength+1, largest))
	case f.style == odd:
		text = "Free text: 1/2"
	}
	if pattern, err := syntax.Parse(s.Pattern, syntax.Perl); err == nil && s.Pattern != "" {
		return f.matching(pattern.Simplify(), new(min(max(least, length), most)))
	}
	if index > 0 {
		text = fmt.Sprint(index, text)
	}
	text += strings.Repeat("a", max(max(least, length)-len(text), 0))
	return text[:max(min(len(text), most), 0)]
}

// matching returns a string that fits a pattern. Its first repetition takes the length that is wanted.
func (f filler) matching(pattern *syntax.Regexp, length *int) (text string) {
	parts := pattern.Sub
	switch pattern.Op {
	case syntax.OpLiteral:
		return string(pattern.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCharClass:
		return f.inClass(pattern.Rune)
	case syntax.OpAlternate:
		parts = parts[f.random.IntN(len(parts)):][:1]
	case syntax.OpQuest:
		if *length == 0 && f.random.IntN(2) == 0 {
			return ""
		}
	case syntax.OpStar, syntax.OpPlus:
		parts, *length = slices.Repeat(parts, max(*length, 1+f.random.IntN(3))), 0
	default:
	}
	for _, part := range parts {
		text += f.matching(part, length)
	}
	return text
}

// inClass takes pairs of a first and a last rune.
func (f filler) inClass(ranges []rune) string {
	var printable []rune
	for i := 0; i+1 < len(ranges); i += 2 {
		for r := max(ranges[i], '!'); r <= min(ranges[i+1], '~'); r++ {
			printable = append(printable, r)
		}
	}
	if printable == nil {
		return string(ranges[:min(len(ranges), 1)])
	}
	return string(printable[f.random.IntN(len(printable))])
}
