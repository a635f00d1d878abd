package compare

import (
	"bytes"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

const (
	none = -1
	// mostLikenesses bounds the pairs of items that are weighed against each other in one list.
	mostLikenesses = 4096
	// likenessDepth bounds how far into the items that weighing looks.
	likenessDepth = 6
)

// evidentKeys identify list items by convention, where no schema says so.
var evidentKeys = [][]string{{"name"}, {"id"}}

// matching pairs the items of a list with those of its later state.
type matching struct {
	before, after []member
	partner       []int  // for each item before, its index after
	taken         []bool // for each item after
}

// match pairs items by their keys, so that a reordering loses nothing and a dropped item is seen.
// Items without keys go by equality, then by likeness, then by position.
func (d *differ) match(before, after []member) matching {
	m := matching{before, after, slices.Repeat([]int{none}, len(before)), make([]bool, len(after))}
	candidates := evidentKeys
	if d.listKeys != nil {
		if declared := d.listKeys(fieldpath.Path(d.path)); declared != nil {
			candidates = [][]string{declared, {"name"}}
		}
	}
	for _, keys := range candidates {
		if old := d.identities(before, keys); old != nil {
			if now := d.identities(after, keys); now != nil {
				// Equal items go first, in case a key is repeated.
				m.pairEqual(before, after)
				m.pairEqual(old, now)
				return m
			}
		}
	}
	m.pairEqual(before, after)
	m.pairAlike()
	m.pairEqual(make([]member, len(before)), make([]member, len(after)))
	return m
}

// identities returns each item's key as a value, or nil if one has none.
func (d *differ) identities(items []member, keys []string) (identities []member) {
	for _, item := range items {
		if item.value[0] != '{' {
			return nil
		}
		start := len(d.members)
		d.members = appendChildren(d.members, item.value)
		fields := d.members[start:]
		d.members = d.members[:start]
		var identity []byte
		for _, key := range keys {
			value := field(fields, key)
			if value == nil {
				return nil
			}
			if value[0] == '"' {
				value = unquote(value)
			}
			identity = append(append(identity, value...), 0)
		}
		identities = append(identities, member{value: identity})
	}
	return identities
}

func (m matching) pair(i, j int) { m.partner[i], m.taken[j] = j, true }

// pairEqual pairs the items that are left, in order, where what stands for them is equal.
func (m matching) pairEqual(before, after []member) {
	same := 0
	for ; same < min(len(before), len(after)) && bytes.Equal(before[same].value, after[same].value); same++ {
		if (m.partner[same] == none) == m.taken[same] {
			break
		}
		if !m.taken[same] {
			m.pair(same, same)
		}
	}
	if same == len(before) || same == len(after) {
		return
	}
	waiting := map[string][]int{}
	for j, item := range after {
		if !m.taken[j] {
			waiting[string(item.value)] = append(waiting[string(item.value)], j)
		}
	}
	for i, item := range before {
		if queue := waiting[string(item.value)]; m.partner[i] == none && len(queue) > 0 {
			m.pair(i, queue[0])
			waiting[string(item.value)] = queue[1:]
		}
	}
}

// pairAlike pairs the items that are left by how many values they share, likest first.
func (m matching) pairAlike() {
	var left, right []int
	for i, j := range m.partner {
		if j == none {
			left = append(left, i)
		}
	}
	for j, taken := range m.taken {
		if !taken {
			right = append(right, j)
		}
	}
	if pairs := len(left) * len(right); pairs < 2 || pairs > mostLikenesses {
		return
	}
	type candidate struct{ i, j, shared int }
	candidates := make([]candidate, 0, len(left)*len(right))
	for _, i := range left {
		for _, j := range right {
			candidates = append(candidates, candidate{i, j, sharedBytes(m.before[i].value, m.after[j].value, likenessDepth)})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.shared - a.shared })
	for _, c := range candidates {
		if c.shared > 0 && m.partner[c.i] == none && !m.taken[c.j] {
			m.pair(c.i, c.j)
		}
	}
}

// sharedBytes measures the parts of two values that are equal and at equal paths.
func sharedBytes(a, b []byte, depth int) (shared int) {
	if bytes.Equal(a, b) {
		return len(a)
	}
	if depth == 0 || a[0] != b[0] || a[0] != '{' && a[0] != '[' {
		return 0
	}
	others := appendChildren(make([]member, 0, 8), b)
	for _, child := range appendChildren(make([]member, 0, 8), a) {
		for len(others) > 0 && bytes.Compare(others[0].name, child.name) < 0 {
			others = others[1:]
		}
		if len(others) > 0 && bytes.Equal(others[0].name, child.name) {
			shared, others = shared+sharedBytes(child.value, others[0].value, depth-1), others[1:]
		}
	}
	return shared
}

func (m matching) reordered() bool {
	latest := none
	for _, j := range m.partner {
		if j != none && j < latest {
			return true
		}
		latest = max(latest, j)
	}
	return false
}
