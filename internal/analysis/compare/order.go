package compare

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

// The order of a list is a value too, as in a command's arguments. The ledger cannot see it, since it counts all items as one place.

// sequence is a list, with each item as the values in it. So an item is found again in another shape.
type sequence struct {
	path  fieldpath.Path
	items [][]string
}

// sequencesIn returns each list of several items in a value.
func sequencesIn(outermost fieldpath.Path, whole jsontext.Value) (lists []sequence) {
	if !bytes.Contains(whole, []byte("[")) {
		return nil
	}
	eachValue(outermost, whole, func(path fieldpath.Path, value jsontext.Value) {
		if value[0] != '[' {
			return
		}
		items := appendChildren(nil, value)
		if len(items) < 2 {
			return
		}
		list := sequence{path, make([][]string, len(items))}
		for i, item := range items {
			eachValue(path, item.value, func(_ fieldpath.Path, value jsontext.Value) {
				if isLeaf(value) {
					list.items[i] = append(list.items[i], plainText(value))
				}
			})
			slices.Sort(list.items[i])
		}
		lists = append(lists, list)
	})
	return lists
}

// orderIn looks for the items in a later list. If one is not there, the order is neither kept nor broken.
func (s sequence) orderIn(later sequence) (kept, broken bool) {
	next := 0
	for _, item := range s.items {
		holdsItem := func(values []string) bool {
			return !slices.ContainsFunc(item, func(value string) bool {
				_, found := slices.BinarySearch(values, value)
				return !found
			})
		}
		at := slices.IndexFunc(later.items[next:], holdsItem)
		if at < 0 {
			return false, len(later.items) >= len(s.items) && slices.ContainsFunc(later.items[:next], holdsItem)
		}
		next += at + 1
	}
	return true, false
}

// reordered returns the lists that have another order, in their place or in the one that they moved to, with no edit to explain it.
func (p *migratedPair) reordered(judged []int) (lists []fieldpath.Path) {
	var left, arrived []sequence
	for _, i := range judged {
		left = append(left, sequencesIn(fieldpath.Path(p.plain[i].path), p.plain[i].old)...)
	}
	for _, d := range p.plain {
		switch path := fieldpath.Path(d.path); {
		case path.Within(fieldpath.Metadata): // a webhook cannot change its lists
		case d.effect == report.FieldReordered:
			lists = append(lists, path)
		case left != nil:
			arrived = append(arrived, sequencesIn(path, d.new)...)
		}
	}
	for _, list := range left {
		var anyKept, anyBroken bool
		for _, later := range arrived {
			kept, broken := list.orderIn(later)
			anyKept, anyBroken = anyKept || kept, anyBroken || broken && !p.clientSet(later.path)
		}
		if anyBroken && !anyKept {
			lists = append(lists, list.path)
		}
	}
	return slices.DeleteFunc(lists, func(path fieldpath.Path) bool { return !p.conversion.ordered(path) || p.clientSet(path) })
}

// judgeOrder adds a verdict on each such list, and on those that only the webhook's way back shows.
// An order that comes back is not proved: a webhook that reverses a list does so on both ways.
func (p *migratedPair) judgeOrder(d *draft, reordered []fieldpath.Path) {
	for _, path := range p.backReordered {
		touches := func(d delta) bool { return path.Within(fieldpath.Path(d.path)) || fieldpath.Path(d.path).Within(path) }
		if !slices.Contains(reordered, path) && !p.clientSet(path) && slices.ContainsFunc(p.plain, touches) {
			reordered = append(reordered, path)
		}
	}
	for _, path := range reordered {
		verdict := delta{path: []byte(path), effect: report.FieldUnmapped, order: true}
		if slices.Contains(p.backReordered, path) && !p.edited(path) {
			verdict.effect = report.FieldLost
		}
		if p.hidden {
			verdict.path = []byte(p.place(p.conversion.from, path))
		}
		isSame := func(d delta) bool { return d.effect == report.FieldReordered && fieldpath.Path(d.path) == path }
		if at := slices.IndexFunc(d.deltas, isSame); at >= 0 {
			d.deltas[at] = verdict
		} else {
			d.deltas = append(d.deltas, verdict)
		}
	}
}
