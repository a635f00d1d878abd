package index

import (
	"fmt"
	"math"
	"strings"
)

// Span is a range of revisions, ends included.
type Span struct{ First, Last int64 }

// OpenEnd is the Last of a span that reaches to the end of the store, wherever that was.
const OpenEnd = math.MaxInt64

// Unreadable is the sentence of damage for records that were lost.
func Unreadable(holes []Span) string {
	return fmt.Sprintf("the records of %s are unreadable, so keys written then are missing or out of date, "+
		"and keys deleted then may appear", Describe(holes))
}

// Describe returns words such as "revisions 7, 205 to 215".
func Describe(spans []Span) string {
	const most = 8
	var parts []string
	for _, s := range spans[:min(len(spans), most)] {
		switch s.Last {
		case s.First:
			parts = append(parts, fmt.Sprint(s.First))
		case OpenEnd:
			parts = append(parts, fmt.Sprint(s.First, " onwards"))
		default:
			parts = append(parts, fmt.Sprint(s.First, " to ", s.Last))
		}
	}
	text := strings.Join(parts, ", ")
	if len(spans) > most {
		text += fmt.Sprintf(" and %d more ranges", len(spans)-most)
	}
	if len(spans) == 1 && spans[0].First == spans[0].Last {
		return "revision " + text
	}
	return "revisions " + text
}
