package preflight

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"strconv"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func with(fields map[string]any, name string, value any) map[string]any {
	more := map[string]any{}
	maps.Copy(more, fields)
	more[name] = value
	return more
}

func lacking(fields map[string]any, name string) map[string]any {
	rest := maps.Clone(fields)
	delete(rest, name)
	return rest
}

func schemaOf(p *place) *props {
	if p == nil || p.schema == nil {
		return &props{}
	}
	return p.schema
}

func choicesOf(p *place) (values []any) {
	for _, choice := range schemaOf(p).Enum {
		var value any
		_ = utiljson.Unmarshal(choice.Raw, &value) // the CRD was decoded from JSON
		values = append(values, value)
	}
	return values
}

// samples makes up a few values of a schema, for the item at an index. They may well be invalid.
func samples(s *props, index int) (values []any) {
	const few = 6
	for n := range few {
		f := filler{style: [...]style{minimal, typical, low}[n%3], number: n, random: rand.New(rand.NewPCG(uint64(n), 0))}
		values = append(values, f.value(spot{today: s, index: index + n}))
	}
	return values
}

var firstNumber = regexp.MustCompile(`[0-9]{1,15}`)

// bothWays returns a lesser value, a greater one, and an empty one. A text goes by its first number, as a quantity or a version does.
func bothWays(value any) []any {
	switch value := value.(type) {
	case int64:
		return []any{value - 1, value + 1, int64(0)}
	case string:
		at := firstNumber.FindStringIndex(value)
		if at == nil {
			return []any{""}
		}
		number, _ := strconv.Atoi(value[at[0]:at[1]]) // it is short enough
		return []any{value[:at[0]] + strconv.Itoa(max(number-1, 0)) + value[at[1]:], value[:at[0]] + strconv.Itoa(number+1) + value[at[1]:], ""}
	}
	return nil
}
