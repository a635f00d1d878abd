package replay

import (
	"bytes"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/source/wal"
)

var errUnknownRequest = errors.New("it is no request of etcd 3.4 to 3.7")

// parseRequest reads the request in an entry. It leaves r empty if the entry holds none of v3.
func parseRequest(entry wal.Entry, r *pb.InternalRaftRequest) error {
	if entry.Membership || isV2(entry.Data) {
		r.Reset()
		return nil
	}
	if proto.Unmarshal(entry.Data, r) != nil || len(r.ProtoReflect().GetUnknown()) > 0 {
		return errUnknownRequest
	}
	return nil
}

// isV2 recognises the requests that etcd 3.4 and 3.5 log for their v2 store, some of which would
// pass for a put. Both their forms have field 2 after the id.
func isV2(data []byte) bool {
	number, _, size := protowire.ConsumeField(data)
	if number == 1 {
		number, _, _ = protowire.ConsumeTag(data[size:])
	}
	return number == 2
}

// inPlace returns the bytes of an entry that a decoded value was copied from, so that the copy can go.
func inPlace(entry, value []byte) []byte {
	at := bytes.Index(entry, value)
	if at < 0 {
		return value
	}
	return entry[at : at+len(value) : at+len(value)]
}

// writeOf returns a request that may change keys as a transaction, or nil.
func writeOf(r *pb.InternalRaftRequest) *pb.TxnRequest {
	switch {
	case r.Put != nil:
		return &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: r.Put}}}}
	case r.DeleteRange != nil:
		return &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: r.DeleteRange}}}}
	}
	return r.Txn
}

// anyOp tells whether a step in any branch of a transaction, at any depth, passes a test.
func anyOp(txn *pb.TxnRequest, test func(*pb.RequestOp) bool) bool {
	for _, branch := range [][]*pb.RequestOp{txn.GetSuccess(), txn.GetFailure()} {
		for _, op := range branch {
			if nested := op.GetRequestTxn(); test(op) || nested != nil && anyOp(nested, test) {
				return true
			}
		}
	}
	return false
}

func isPut(op *pb.RequestOp) bool   { return op.GetRequestPut() != nil }
func isWrite(op *pb.RequestOp) bool { return isPut(op) || op.GetRequestDeleteRange() != nil }
