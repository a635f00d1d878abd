package index

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
)

// sorted returns the positions of the entries by key, and each key's oldest first.
func (l *Log) sorted(ctx context.Context, data []byte) ([]uint32, error) {
	l.splitParents(data)

	next := make([]uint32, len(l.groups)) // at first each group's size, then where its next entry goes
	for _, group := range l.groupOf {
		next[group]++
	}
	ends := []uint32{0}
	for _, label := range slices.Sorted(maps.Keys(l.groups)) {
		group, start := l.groups[label], ends[len(ends)-1]
		ends = append(ends, start+next[group])
		next[group] = start
	}
	order := make([]uint32, len(l.entries))
	for at, group := range l.groupOf {
		order[next[group]] = uint32(at)
		next[group]++
	}

	var items []item
	for i, end := range ends[1:] {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		group := order[ends[i]:end]
		items = items[:0]
		for _, at := range group {
			items = append(items, item{at: at})
		}
		l.warm(data, group)
		l.sortItems(data, items)
		for j := range group {
			group[j] = items[j].at
		}
	}
	return order, nil
}

// splitParents gives a group of its own to each key whose folder has subfolders, since those sort
// in between. After that, the order of the groups' labels is the order of their keys.
func (l *Log) splitParents(data []byte) {
	labels := slices.Sorted(maps.Keys(l.groups))
	isParent := make([]bool, len(labels))
	for i := 1; i < len(labels); i++ {
		isParent[l.groups[labels[i-1]]] = strings.HasPrefix(labels[i], labels[i-1])
	}
	for at, group := range l.groupOf {
		if isParent[group] {
			l.groupOf[at] = l.group(l.entries[at].key(data))
		}
	}
}

// warm brings keys into the cache. With no branch between the loads, their misses overlap.
//
//go:noinline
func (l *Log) warm(data []byte, group []uint32) (sum byte) {
	for _, at := range group {
		key := l.entries[at].key(data)
		sum += key[0] + key[len(key)/2] + key[len(key)-1]
	}
	return sum
}

// item stands for an entry while sorting, with the part of its key that is being compared.
type item struct {
	word uint64
	at   uint32
}

// sortItems sorts by the first seven bytes in which the keys differ, then each run of ties again.
func (l *Log) sortItems(data []byte, items []item) {
	if len(items) < 2 {
		return
	}
	first := l.entries[items[0].at].key(data)
	shared, longest := len(first), 0
	for _, it := range items {
		key := l.entries[it.at].key(data)
		shared, longest = sharedLength(first[:shared], key), max(longest, len(key))
	}
	if shared == longest {
		slices.SortFunc(items, func(a, b item) int {
			// One transaction can put a key and delete it, and then only the order in the file tells.
			return cmp.Or(cmp.Compare(l.entries[a.at].ModRevision, l.entries[b.at].ModRevision), cmp.Compare(a.at, b.at))
		})
		for _, it := range items[:len(items)-1] {
			l.entries[it.at].marks |= superseded
		}
		return
	}

	for i := range items {
		var word [8]byte
		// The last byte is the length, which puts "a" before "a\x00".
		word[7] = byte(copy(word[:7], l.entries[items[i].at].key(data)[shared:]))
		items[i].word = binary.BigEndian.Uint64(word[:])
	}
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(a.word, b.word) })
	for len(items) > 0 {
		ties := 1
		for ties < len(items) && items[ties].word == items[0].word {
			ties++
		}
		l.sortItems(data, items[:ties])
		items = items[ties:]
	}
}

func sharedLength(a, b []byte) int {
	if len(b) >= len(a) && string(a) == string(b[:len(a)]) {
		return len(a)
	}
	n := 0
	for n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
