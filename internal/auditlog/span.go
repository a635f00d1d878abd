package auditlog

import (
	"slices"
	"time"
)

// span is a stretch of time. An end that is zero is not known.
type span struct{ from, to time.Time }

func (s span) with(at time.Time) span {
	if s.from.IsZero() || at.Before(s.from) {
		s.from = at
	}
	if at.After(s.to) {
		s.to = at
	}
	return s
}

func (s span) widened(by time.Duration) span {
	if !s.from.IsZero() {
		s.from = s.from.Add(-by)
	}
	if !s.to.IsZero() {
		s.to = s.to.Add(by)
	}
	return s
}

func (s span) endsBefore(at time.Time) bool { return !s.to.IsZero() && s.to.Before(at) }

func (s span) meets(other span) bool { return !s.endsBefore(other.from) && !other.endsBefore(s.from) }

func (s span) holds(other span) bool {
	return !other.to.IsZero() && !other.from.Before(s.from) && !other.to.After(s.to)
}

// joined returns the spans in order, with those as one that follow each other as a rotated log's files do.
func joined(spans []span) (whole []span) {
	slices.SortFunc(spans, func(a, b span) int { return a.from.Compare(b.from) })
	for _, s := range spans {
		if last := len(whole) - 1; last >= 0 && whole[last].widened(slack).meets(s) {
			whole[last] = whole[last].with(s.to)
		} else {
			whole = append(whole, s)
		}
	}
	return whole
}
