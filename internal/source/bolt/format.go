package bolt

import (
	"hash/fnv"
	"math"
	"unsafe"
)

// The structs here are bbolt's file format, field for field. It is in the byte order of the machine
// that wrote it, and bbolt refuses to open a file of the other.

// pageID is a page's place in the file, counted in pages.
type pageID uint64

const (
	firstDataPage pageID = 2 // after the two meta pages
	noFreeList    pageID = math.MaxUint64
)

// The values of pageHeader.flags.
const (
	branchPage   = 0x01
	leafPage     = 0x02
	freeListPage = 0x10
)

// pageHeader starts every page.
type pageHeader struct {
	id       pageID
	flags    uint16
	count    uint16 // of elements
	overflow uint32 // how many more pages this one runs on into
}

// branchElement is a row in the table of a branch.
type branchElement struct {
	keyAt, keySize uint32 //nolint:unused // the format has it
	child          pageID
}

// leafElement is a row in the table of a leaf. The value follows the key.
type leafElement struct {
	flags              uint32
	keyAt              uint32 // from the start of this row
	keySize, valueSize uint32
}

// bucketFlag marks a leafElement whose value is a bucket.
const bucketFlag = 0x01

// bucketHeader starts a bucket's value. A small bucket has root 0, and its one leaf follows.
type bucketHeader struct {
	root     pageID
	sequence uint64 //nolint:unused // the format has it
}

// meta follows the header of pages 0 and 1. Each commit rewrites the older of the two.
type meta struct {
	magic, version  uint32 //nolint:unused // bbolt checks the version
	pageSize, flags uint32 //nolint:unused // the format has flags
	buckets         bucketHeader
	freeList        pageID
	end             pageID // the first page that has never been used
	transaction     uint64
	checksum        uint64 // of the fields before it
}

const (
	magic = 0xED0CDAED

	pageHeaderSize   = int(unsafe.Sizeof(pageHeader{}))
	elementSize      = int(unsafe.Sizeof(leafElement{}))
	bucketHeaderSize = int(unsafe.Sizeof(bucketHeader{}))
	metaSize         = int(unsafe.Sizeof(meta{}))
	pageIDSize       = int(unsafe.Sizeof(pageID(0)))
)

type stored interface {
	pageID | pageHeader | branchElement | leafElement | bucketHeader | meta
}

func bytesOf[T stored](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// load copies a struct from the start of data, which is long enough. encoding/binary would do the
// same by reflection, which is too slow for every record of a store.
func load[T stored](data []byte) (value T) {
	copy(bytesOf(&value), data[:unsafe.Sizeof(value)])
	return value
}

func (m meta) sum() uint64 {
	hash := fnv.New64a()
	hash.Write(bytesOf(&m)[:unsafe.Offsetof(m.checksum)])
	return hash.Sum64()
}

func (m meta) sound() bool { return m.magic == magic && m.checksum == m.sum() }

// metaAt returns the meta of the page that starts at an offset, or none if the data ends before it.
func metaAt(data []byte, offset int) meta {
	if len(data) < offset+pageHeaderSize+metaSize {
		return meta{}
	}
	return load[meta](data[offset+pageHeaderSize:])
}

// page is a branch or a leaf with its overflow, whose table of elements is known to fit.
type page []byte

func asPage(data []byte) (page, bool) {
	if len(data) < pageHeaderSize {
		return nil, false
	}
	h := load[pageHeader](data)
	isBranch := h.flags == branchPage && h.count > 0
	return data, (isBranch || h.flags == leafPage) && rowAt(int(h.count)) <= len(data)
}

// rowAt returns where a row of a page's table starts.
func rowAt(i int) int { return pageHeaderSize + i*elementSize }

func (p page) header() pageHeader { return load[pageHeader](p) }
func (p page) isLeaf() bool       { return p.header().flags == leafPage }
func (p page) count() int         { return int(p.header().count) }
func (p page) child(i int) pageID { return load[branchElement](p[rowAt(i):]).child }

// element is one key and value of a leaf.
type element struct {
	key, value []byte
	isBucket   bool
	cut        bool // the value runs past the end of the page, and this is its first part
}

// element returns a leaf's i-th, and whether it is whole.
func (p page) element(i int) (_ element, whole bool) {
	from := p[rowAt(i):]
	row := load[leafElement](from)
	keyAt := int64(row.keyAt)
	valueAt := keyAt + int64(row.keySize)
	end, room := valueAt+int64(row.valueSize), int64(len(from))
	if keyAt < int64((p.count()-i)*elementSize) || row.keySize == 0 || valueAt > room {
		return element{}, false
	}
	return element{from[keyAt:valueAt], from[valueAt:min(end, room)], row.flags&bucketFlag != 0, end > room}, end <= room
}
