package bolt

import "slices"

// bbolt's cursor trusts every offset and cannot step over a bad page, so its trees are walked here,
// with each number checked before use.

const maxDepth = 32 // a tree of 8 GiB is 4 deep

// tree is a bucket's leaves in order, with nil for each page that could not be read.
type tree struct {
	leaves   []page
	elements int
	inline   bool // its one leaf lies in the list of buckets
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

// pageUse is what the trees that were walked use a page for.
type pageUse uint8

const (
	unused pageUse = iota
	usedAsStart
	usedAsOverflow
)

// pages hands out each page of a database once, so that no walk can loop.
type pages struct {
	data []byte
	size int
	end  pageID    // no tree reaches this page or a later one
	uses []pageUse // of every page that starts in data
	used int       // how many are not unused
	lost bool      // some tree has a page that could not be read
}

func newPages(data []byte, size int) *pages {
	return &pages{
		data: data, size: size, end: pageID(len(data) / size),
		uses: make([]pageUse, (len(data)+size-1)/size), used: int(firstDataPage),
	}
}

func (ps *pages) from(id pageID) []byte { return ps.data[int(id)*ps.size:] }

// headerOf returns a page's header, if it starts with one that bears its id.
func (ps *pages) headerOf(id pageID) (pageHeader, bool) {
	if id < firstDataPage || id >= pageID(len(ps.uses)) || len(ps.from(id)) < pageHeaderSize {
		return pageHeader{}, false
	}
	h := load[pageHeader](ps.from(id))
	return h, h.id == id && (h.flags == leafPage || h.flags == branchPage || h.flags == freeListPage)
}

// peek returns a page with its overflow, if that is all there and no tree has started at it.
func (ps *pages) peek(id pageID) []byte {
	h, ok := ps.headerOf(id)
	if !ok || ps.uses[id] == usedAsStart || id+pageID(h.overflow) >= ps.end {
		return nil
	}
	// In a copy that was made while etcd wrote, a part of the overflow may hold another key's page.
	for next := id + 1; next <= id+pageID(h.overflow) && !hasChecksum(len(ps.data)); next++ {
		if _, rewritten := ps.headerOf(next); rewritten {
			return nil
		}
	}
	return ps.from(id)[:(1+int(h.overflow))*ps.size]
}

// isZeroed tells whether a page holds only zeros.
func (ps *pages) isZeroed(id pageID) bool {
	data := ps.from(id)
	return len(data) >= ps.size && !slices.ContainsFunc(data[:ps.size], func(b byte) bool { return b != 0 })
}

// claim notes that a page, which peek returned as data, is in use.
func (ps *pages) claim(id pageID, data []byte) {
	if ps.uses[id] == unused {
		ps.used++
	}
	ps.uses[id] = usedAsStart
	for next := id + 1; next < id+pageID(len(data)/ps.size) && ps.uses[next] == unused; next++ {
		ps.uses[next] = usedAsOverflow
		ps.used++
	}
}

func (ps *pages) tree(root pageID) *tree {
	t := &tree{}
	ps.descend(t, root, 1)
	return t
}

// bucket returns the tree that a bucket's value names or, when it is small, holds.
func (ps *pages) bucket(value []byte) *tree {
	if leaf, ok := inlineLeaf(value); ok {
		return &tree{leaves: []page{leaf}, elements: leaf.count(), inline: true, leafDepth: 1}
	}
	if len(value) < bucketHeaderSize {
		ps.lost = true
		return lostTree()
	}
	return ps.tree(load[bucketHeader](value).root)
}

func inlineLeaf(bucket []byte) (page, bool) {
	if len(bucket) < bucketHeaderSize || load[bucketHeader](bucket).root != 0 {
		return nil, false
	}
	leaf, ok := asPage(bucket[bucketHeaderSize:])
	return leaf, ok && leaf.isLeaf()
}

func lostTree() *tree { return &tree{leaves: []page{nil}, lossDepth: 1} }

func (ps *pages) descend(t *tree, id pageID, depth int) {
	p, ok := asPage(ps.peek(id))
	if !ok || depth > maxDepth {
		t.leaves, ps.lost = append(t.leaves, nil), true
		if t.lossDepth == 0 || depth < t.lossDepth {
			t.lossDepth = depth
		}
		return
	}
	ps.claim(id, p)
	if p.isLeaf() {
		t.leaves, t.elements, t.leafDepth = append(t.leaves, p), t.elements+p.count(), depth
		return
	}
	if cap(t.leaves)-len(t.leaves) < p.count() {
		// Growing fourfold leaves far less garbage than append does.
		t.leaves = slices.Grow(t.leaves, max(p.count(), min(3*len(t.leaves), len(ps.uses)-ps.used)))
	}
	for i := range p.count() {
		ps.descend(t, p.child(i), depth+1)
	}
}
