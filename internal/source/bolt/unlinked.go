package bolt

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

// bbolt never changes a page in place, and does not wipe one that it frees. So a file holds old
// copies of its leaves, with records that compaction has removed.

// unlinked returns the leaves that no tree has reached: those below a lost branch, and free ones.
// Each ends where the file does, or where another page has been written into its overflow: the
// bytes from there on belong to other keys, and may be a Secret's. A zeroed page may have been
// the start of such another.
func (ps *pages) unlinked() iter.Seq[page] {
	return func(yield func(page) bool) {
		total := pageID(len(ps.uses))
		for id := firstDataPage; id < total; id++ {
			h, ok := ps.headerOf(id)
			if !ok || ps.uses[id] != unused || h.flags != leafPage {
				continue
			}
			end := id + 1
			for ; end <= id+pageID(h.overflow) && end < total; end++ {
				if _, rewritten := ps.headerOf(end); rewritten || ps.uses[end] != unused || ps.isZeroed(end) {
					break
				}
			}
			data := ps.from(id)
			if leaf, ok := asPage(data[:min(len(data), int(end-id)*ps.size)]); ok && !yield(leaf) {
				return
			}
		}
	}
}

// unlinkedRecords returns one copy of each wanted record in the unlinked leaves, oldest first.
func (ps *pages) unlinkedRecords(ctx context.Context, wanted func(revision) bool) (found []record, err error) {
	for leaf := range ps.unlinked() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		shortened := len(leaf) < (1+int(leaf.header().overflow))*ps.size
		if inline, ok := inlineLeaf(leaf.bucket("key")); ok {
			leaf, shortened = inline, false
		}
		for i := range leaf.count() {
			e, whole := leaf.element(i)
			if name, _, ok := parseRevision(e.key); !ok || !wanted(name) || !whole && !shortened {
				continue
			}
			if r, ok := parseRecord(e); ok && len(r.Value) <= index.MaxValueBytes {
				r.Origin.Place = source.UnlinkedPage
				found = append(found, r)
			}
		}
	}
	// A record never changes, so any copy will do. The longest is whole, if any is.
	slices.SortFunc(found, func(a, b record) int { return cmp.Or(a.name.compare(b.name), len(b.Value)-len(a.Value)) })
	return slices.CompactFunc(found, func(a, b record) bool { return a.name == b.name }), nil
}

// bucket returns the value of a bucket that a leaf lists, or nil.
func (p page) bucket(name string) []byte {
	for i := range p.count() {
		e, whole := p.element(i)
		if !whole || !e.isBucket {
			break
		}
		if string(e.key) == name {
			return e.value
		}
	}
	return nil
}

// findPageSize returns the size at which a page of records bears its own place as its id, or 0.
func findPageSize(data []byte) int {
	for _, size := range []int{4 << 10, 16 << 10, 64 << 10, 8 << 10, 32 << 10, 2 << 10, 1 << 10} {
		for leaf := range newPages(data, size).unlinked() {
			if leaf.count() == 0 {
				continue
			}
			e, _ := leaf.element(0)
			if _, ok := parseRecord(e); ok || leaf.bucket("key") != nil {
				return size
			}
		}
	}
	return 0
}

// findRoot returns the newest copy of the list of buckets, or 0. Each copy holds the index of the
// last entry that etcd had applied, and the compaction that it had finished.
func (ps *pages) findRoot() (root pageID) {
	var newest [2]uint64
	for leaf := range ps.unlinked() {
		etcdMeta, ok := inlineLeaf(leaf.bucket("meta"))
		if !ok || leaf.bucket("key") == nil {
			continue
		}
		var age [2]uint64
		for i := range etcdMeta.count() {
			e, _ := etcdMeta.element(i)
			if at := slices.Index([]string{consistentIndex, finishedCompaction}, string(e.key)); at >= 0 && len(e.value) >= 8 {
				age[at] = binary.BigEndian.Uint64(e.value)
			}
		}
		if root == 0 || slices.Compare(age[:], newest[:]) > 0 {
			root, newest = leaf.header().id, age
		}
	}
	return root
}
