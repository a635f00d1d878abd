package bolt

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etcdscope/etcdscope/internal/source"
)

const revisionSize = 17 // main, '_', sub; a deletion has a 't' more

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
}

func parseRevision(name []byte) (revision int64, deleted, ok bool) {
	deleted = len(name) == revisionSize+1 && name[revisionSize] == 't'
	if len(name) != revisionSize && !deleted || name[8] != '_' {
		return 0, false, false
	}
	revision = int64(binary.BigEndian.Uint64(name))
	return revision, deleted, revision >= 0
}

// parseRecord reads an element of the key bucket. Unlike proto.Unmarshal it copies nothing, and
// does not touch the value.
func parseRecord(e element) (r record, ok bool) {
	revision, deleted, ok := parseRevision(e.key)
	if !ok {
		return r, false
	}
	for rest := e.value; len(rest) > 0; {
		number, kind, size := protowire.ConsumeTag(rest)
		if size < 0 {
			return r, false
		}
		rest = rest[size:]
		var integer uint64
		switch {
		case number == keyField && kind == protowire.BytesType && r.Value == nil:
			r.Key, size = protowire.ConsumeBytes(rest)
		case number == valueField && kind == protowire.BytesType:
			r.Value, size = protowire.ConsumeBytes(rest)
		case number == keyField || number == valueField || kind != protowire.VarintType:
			return r, false
		default:
			integer, size = protowire.ConsumeVarint(rest)
		}
		if size < 0 {
			return r, false
		}
		rest = rest[size:]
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
	if deleted {
		return record{Record: source.Record{Key: r.Key, ModRevision: revision, Deleted: true}}, len(r.Key) > 0 && r.Value == nil
	}
	return r, len(r.Key) > 0 && r.ModRevision == revision
}
