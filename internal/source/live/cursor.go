package live

import (
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	pageBytes = 2 << 20
	// A limit counts keys, and nothing tells their size in advance. So each resource starts with
	// a small page, and no page has more keys than one of kubectl's.
	firstPageKeys = 32
	maxPageKeys   = 500

	openEnd = "\x00" // as the end of a range: up to the last key
)

// cursor plans the requests that walk a range of keys.
//
// For each page, etcd counts every key up to the request's end, which makes plain paging quadratic.
// So a request covers only a window: the keys that share their first depth bytes with the next one.
// The window narrows while it holds many pages and widens when it runs dry. Each starts where the
// one before ended, so a poor guess costs time and never a key.
type cursor struct {
	from, end string
	done      bool

	depth  int
	stride int // by how many bytes the window widens next
	limit  int64
}

func newCursor(from, end string) cursor {
	return cursor{from: from, end: end, done: end != openEnd && from >= end, stride: 1, limit: firstPageKeys}
}

// windowEnd returns the end of the next request.
func (c *cursor) windowEnd() string {
	end := clientv3.GetPrefixRangeEnd(c.from[:c.depth])
	if end == openEnd || c.end != openEnd && end > c.end {
		return c.end
	}
	return end
}

// insideResource reports whether the window holds values of one kind, whose sizes tend to be alike.
func (c *cursor) insideResource() bool { return c.depth >= resourceDepth(c.from) }

// passed moves beyond a key that the window held.
func (c *cursor) passed(key string) { c.from = key + "\x00" }

// narrow follows a full page that began with first. Further pages would count recounted keys again.
func (c *cursor) narrow(first string, recounted int64) {
	c.stride = 1
	c.depth = max(c.depth, min(resourceDepth(c.from), len(c.from)-1))
	if recounted > 16*maxPageKeys {
		shared := 0
		for shared < min(len(first), len(c.from)-1) && first[shared] == c.from[shared] {
			shared++
		}
		c.depth = max(c.depth, shared)
	}
}

// widen moves beyond a window that has no more keys.
func (c *cursor) widen() {
	c.from = c.windowEnd()
	c.done = c.from == c.end
	c.depth = max(min(c.depth, len(c.from))-c.stride, 0)
	c.stride *= 2
	if !c.insideResource() {
		c.limit = min(c.limit, firstPageKeys)
	}
}

// resize aims the next page at target bytes, going by the last one.
func (c *cursor) resize(keys, bytes, target int64) {
	c.limit = max(min(keys*target/max(bytes, 1), 4*c.limit, maxPageKeys), 1)
}

// resourceDepth returns the length of a start such as "/registry/pods/", or of a key that has none.
func resourceDepth(key string) int {
	parts := strings.SplitAfterN(key, "/", 4)
	if len(parts) < 4 {
		return len(key)
	}
	return len(key) - len(parts[3])
}
