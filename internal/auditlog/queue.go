package auditlog

import (
	"slices"
	"sort"
	"time"

	"github.com/etcdscope/etcdscope/internal/cluster"
)

// maxCandidates bounds the work for one write.
const maxCandidates = 500

// queue has the requests for one target, by the time at which they came in.
type queue struct {
	wanted   span
	requests []*request
	longest  time.Duration
	skip     []int // for a request that is spent, a later one to go on from
}

func (q *queue) sort() {
	slices.SortStableFunc(q.requests, func(a, b *request) int { return a.from.Compare(b.from) })
	// Logs may overlap.
	q.requests = slices.CompactFunc(q.requests, func(a, b *request) bool { return a.id == b.id && a.who == b.who && a.from.Equal(b.from) })
	q.skip = make([]int, len(q.requests))
	for i, r := range q.requests {
		q.longest, q.skip[i] = max(q.longest, r.to.Sub(r.from)), i+1
	}
}

// next returns the first request from i on that is not spent.
func (q *queue) next(i int) int {
	end := i
	for end < len(q.requests) && q.requests[end].spent() {
		end = q.skip[end]
	}
	for i < end {
		i, q.skip[i] = q.skip[i], end
	}
	return end
}

// candidates returns the requests that may have made a write, and whether that is all of them.
func (q *queue) candidates(w cluster.Write, window span) (found []*request, all bool) {
	earliest := window.widened(q.longest).from
	i := sort.Search(len(q.requests), func(i int) bool { return !q.requests[i].from.Before(earliest) })
	for range maxCandidates {
		if i = q.next(i); i == len(q.requests) || window.endsBefore(q.requests[i].from) {
			return found, true
		}
		if r := q.requests[i]; r.meets(window) && r.mayHaveMade(w) {
			found = append(found, r)
		}
		i++
	}
	return found, false
}
