package bolt

import (
	"encoding/binary"
	"slices"
)

// bbolt's cursor trusts every offset and cannot step over a bad page, so its trees are walked here,
// with each number checked before use.

const (
	pageHeaderSize   = 16 // id, flags, count of elements, count of overflow pages
	elementSize      = 16
	bucketHeaderSize = 16 // root page, sequence

	branchPage  = 0x01
	leafPage    = 0x02
	bucketEntry = 0x01

	firstDataPage = 2  // after the two meta pages
	maxDepth      = 32 // a tree of 8 GiB is 4 deep
)

// bbolt writes in its machine's byte order, and refuses to open a file of the other.
var native = binary.NativeEndian

// page is a branch or a leaf with its overflow, whose table of elements is known to fit.
type page []byte

func asPage(data []byte) (page, bool) {
	if len(data) < pageHeaderSize {
		return nil, false
	}
	p := page(data)
	isBranch := p.flags() == branchPage && p.count() > 0
	return p, (isBranch || p.flags() == leafPage) && pageHeaderSize+p.count()*elementSize <= len(p)
}

func (p page) flags() uint16 { return native.Uint16(p[8:]) }
func (p page) count() int    { return int(native.Uint16(p[10:])) }

func (p page) child(i int) uint64 { return native.Uint64(p[pageHeaderSize+i*elementSize+8:]) }

// element is one key and value of a leaf.
type element struct {
	key, value []byte
	isBucket   bool
}

func (p page) element(i int) (element, bool) {
	at := p[pageHeaderSize+i*elementSize:]
	keyAt := int64(native.Uint32(at[4:]))
	valueAt := keyAt + int64(native.Uint32(at[8:]))
	end := valueAt + int64(native.Uint32(at[12:]))
	if keyAt < int64((p.count()-i)*elementSize) || keyAt == valueAt || end > int64(len(at)) {
		return element{}, false
	}
	return element{at[keyAt:valueAt], at[valueAt:end], native.Uint32(at)&bucketEntry != 0}, true
}

// tree is a bucket's leaves in order, with nil for each page that could not be read.
type tree struct {
	leaves   []page
	elements int
	// The depths, from 1, of the leaves and of the highest page that was lost; 0 if there is none.
	leafDepth, lossDepth int
}

// lostBranch tells whether sound leaves may have been cut off from the tree.
func (t *tree) lostBranch() bool {
	return t.lossDepth > 0 && (t.leafDepth == 0 || t.lossDepth < t.leafDepth)
}

// each visits the elements that can be read, and tells whether that was all of them.
func (t *tree) each(visit func(element)) (whole bool) {
	whole = t.lossDepth == 0
	for _, leaf := range t.leaves {
		for i := 0; leaf != nil && i < leaf.count(); i++ {
			if e, ok := leaf.element(i); ok {
				visit(e)
			} else {
				whole = false
			}
		}
	}
	return whole
}

// pages hands out each page of a database once, so that no walk can loop.
type pages struct {
	data    []byte
	size    int
	claimed []bool
	used    int // pages claimed, overflow included
}

func newPages(data []byte, size int) *pages {
	return &pages{data: data, size: size, claimed: make([]bool, len(data)/size), used: firstDataPage}
}

// peek returns a page that has not been claimed, if its header is sound.
func (ps *pages) peek(id uint64) (page, bool) {
	total := uint64(len(ps.claimed))
	if id < firstDataPage || id >= total || ps.claimed[id] {
		return nil, false
	}
	data := ps.data[int(id)*ps.size:]
	span := 1 + uint64(native.Uint32(data[12:]))
	if native.Uint64(data) != id || id+span > total {
		return nil, false
	}
	return asPage(data[:int(span)*ps.size])
}

func (ps *pages) tree(root uint64) *tree {
	t := &tree{}
	ps.descend(t, root, 1)
	return t
}

// bucket returns the tree that a bucket's entry names or, when it is small, holds.
func (ps *pages) bucket(entry []byte) *tree {
	if len(entry) >= bucketHeaderSize {
		if root := native.Uint64(entry); root != 0 {
			return ps.tree(root)
		}
		if p, ok := asPage(entry[bucketHeaderSize:]); ok && p.flags() == leafPage {
			return &tree{leaves: []page{p}, elements: p.count(), leafDepth: 1}
		}
	}
	return lostTree()
}

func lostTree() *tree { return &tree{leaves: []page{nil}, lossDepth: 1} }

func (ps *pages) descend(t *tree, id uint64, depth int) {
	p, ok := ps.peek(id)
	if !ok || depth > maxDepth {
		t.leaves = append(t.leaves, nil)
		if t.lossDepth == 0 || depth < t.lossDepth {
			t.lossDepth = depth
		}
		return
	}
	ps.claimed[id] = true
	ps.used += len(p) / ps.size
	if p.flags() == leafPage {
		t.leaves, t.elements, t.leafDepth = append(t.leaves, p), t.elements+p.count(), depth
		return
	}
	if cap(t.leaves)-len(t.leaves) < p.count() {
		// Growing fourfold leaves far less garbage than append does.
		t.leaves = slices.Grow(t.leaves, max(p.count(), min(3*len(t.leaves), len(ps.claimed)-ps.used)))
	}
	for i := range p.count() {
		ps.descend(t, p.child(i), depth+1)
	}
}

// unclaimed returns the leaves that no tree has reached: those below a lost branch, and free ones.
func (ps *pages) unclaimed() *tree {
	t := &tree{}
	for id := uint64(firstDataPage); id < uint64(len(ps.claimed)); id++ {
		if p, ok := ps.peek(id); ok && p.flags() == leafPage {
			t.leaves = append(t.leaves, p)
		}
	}
	return t
}
