package bolt

import (
	"cmp"
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etcdscope/etcdscope/internal/source"
)

// revision names a record in the key bucket. The records of one transaction share main.
type revision struct{ main, sub int64 }

// A revision is stored as main, '_' and sub. A deletion has a 't' more.
const (
	separatorAt  = 8
	subAt        = separatorAt + 1
	revisionSize = subAt + 8
)

func parseRevision(name []byte) (_ revision, deleted, ok bool) {
	deleted = len(name) == revisionSize+1 && name[revisionSize] == 't'
	if len(name) != revisionSize && !deleted || name[separatorAt] != '_' {
		return revision{}, false, false
	}
	r := revision{int64(binary.BigEndian.Uint64(name)), int64(binary.BigEndian.Uint64(name[subAt:]))}
	return r, deleted, r.main >= 0
}

func (r revision) bytes() []byte {
	name := append(binary.BigEndian.AppendUint64(make([]byte, 0, revisionSize), uint64(r.main)), '_')
	return binary.BigEndian.AppendUint64(name, uint64(r.sub))
}

func (r revision) compare(other revision) int {
	return cmp.Or(cmp.Compare(r.main, other.main), cmp.Compare(r.sub, other.sub))
}

// follows tells whether there can have been no record between the two.
func (r revision) follows(before revision) bool {
	return r == revision{before.main, before.sub + 1} || r == revision{before.main + 1, 0}
}

// The fields of mvccpb.KeyValue.
const (
	keyField            = 1
	createRevisionField = 2
	modRevisionField    = 3
	versionField        = 4
	valueField          = 5
	leaseField          = 6
)

// record is an element of the key bucket.
type record struct {
	source.Record
	source.Attributes
	name revision
}

// parseRecord reads an element of the key bucket. Unlike proto.Unmarshal it copies nothing, and
// does not touch the value. Of an element that is cut, it returns as much as there is.
func parseRecord(e element) (r record, ok bool) {
	var deleted bool
	if r.name, deleted, ok = parseRevision(e.key); !ok {
		return r, false
	}
	if rest := r.readFields(e.value); e.cut && r.Value == nil && !deleted {
		r.Value, r.Origin.Doubts = startOfValue(rest), source.Torn
	} else if len(rest) > 0 && !e.cut {
		return r, false
	}
	if deleted {
		ok = len(r.Key) > 0 && r.Value == nil
		return record{Record: source.Record{Key: r.Key, ModRevision: r.name.main, Deleted: true}, name: r.name}, ok
	}
	return r, len(r.Key) > 0 && r.ModRevision == r.name.main
}

// readFields returns the message from the first field that cannot be read.
func (r *record) readFields(message []byte) (rest []byte) {
	for len(message) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(message)
		if tagSize < 0 {
			return message
		}
		var integer uint64
		size, field := -1, message[tagSize:]
		switch {
		case number == keyField && kind == protowire.BytesType && r.Value == nil:
			r.Key, size = protowire.ConsumeBytes(field)
		case number == valueField && kind == protowire.BytesType:
			r.Value, size = protowire.ConsumeBytes(field)
		case number != keyField && number != valueField && kind == protowire.VarintType:
			integer, size = protowire.ConsumeVarint(field)
		}
		if size < 0 {
			return message
		}
		message = field[size:]
		switch number {
		case createRevisionField:
			r.CreateRevision = int64(integer)
		case modRevisionField:
			r.ModRevision = int64(integer)
		case versionField:
			r.Version = int64(integer)
		case leaseField:
			r.Lease = int64(integer)
		}
	}
	return nil
}

// startOfValue returns what there is of a value whose field is cut.
func startOfValue(field []byte) []byte {
	number, _, tagSize := protowire.ConsumeTag(field)
	if tagSize < 0 || number != valueField {
		return nil
	}
	_, lengthSize := protowire.ConsumeVarint(field[tagSize:])
	if lengthSize < 0 {
		return nil
	}
	return field[tagSize+lengthSize:]
}
