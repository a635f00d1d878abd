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
// So a request covers only a window. Between resources, that is a few letters of the alphabet.
// Inside one, it is the keys that share their first depth bytes with the next key; it narrows when
// it holds many pages and widens when it holds few keys. Each window starts where the one before
// ended, so a poor guess costs time and never a key.
type cursor struct {
	from, end string
	done      bool
	limit     int64

	inside   bool // in one resource, whose values tend to be alike in size
	resource int  // the length of that resource's folder
	depth    int
	stride   int // in letters or bytes; it doubles while windows are sparse
	found    int // keys so far in this window
}

func newCursor(from, end string) cursor {
	return cursor{from: from, end: end, done: end != openEnd && from >= end, stride: 1, limit: firstPageKeys}
}

// windowEnd returns the end of the next request.
func (c *cursor) windowEnd() string {
	end := c.lettersAhead()
	if c.inside {
		end = clientv3.GetPrefixRangeEnd(c.from[:c.depth])
	}
	if end == openEnd || c.end != openEnd && end > c.end {
		return c.end
	}
	return end
}

// lettersAhead gives "/registry/q" for "/registry/pods0" and a stride of one.
func (c *cursor) lettersAhead() string {
	root, letter := "/registry/", int('a')
	if parts := strings.SplitAfterN(c.from, "/", 3); len(parts) == 3 {
		root = parts[0] + parts[1]
		if parts[2] != "" {
			letter = max(letter, int(parts[2][0]))
		}
	}
	if end := root + string(rune(letter+c.stride)); letter+c.stride <= 'z' && end > c.from {
		return end
	}
	return openEnd
}

// passed moves beyond a key that the window held.
func (c *cursor) passed(key string) {
	c.from = key + "\x00"
	c.found++
}

// narrow follows a full page that began with first. Further pages would count recounted keys again.
func (c *cursor) narrow(first string, recounted int64) {
	if !c.inside {
		c.inside, c.resource = true, folderLength(c.from)
		c.depth = c.resource
	}
	c.stride = 1
	for recounted > 4*maxPageKeys && c.depth < min(len(first), len(c.from)-1) && first[:c.depth+1] == c.from[:c.depth+1] {
		c.depth++
	}
}

// advance moves to the end of a request that found no more keys.
func (c *cursor) advance(end string) {
	c.from, c.done = end, end == c.end
	c.depth = min(c.depth, len(c.from))
	switch {
	case c.inside && c.depth <= c.resource:
		c.inside, c.stride, c.limit = false, 1, min(c.limit, firstPageKeys)
	case c.inside && c.found < maxPageKeys/4:
		c.depth, c.stride = max(c.depth-c.stride, c.resource), 2*c.stride
	case c.found == 0:
		c.stride *= 2
	default:
		c.stride = 1
	}
	c.found = 0
}

// resize aims the next page at target bytes, going by the last one.
func (c *cursor) resize(keys, bytes, target int64) {
	c.limit = max(min(keys*target/max(bytes, 1), 4*c.limit, maxPageKeys), 1)
}

// folderLength returns the length of a start such as "/registry/pods/", or of as much as the key has.
func folderLength(key string) int {
	parts := strings.SplitAfterN(key, "/", 4)
	return len(key) - len(parts[len(parts)-1])
}
