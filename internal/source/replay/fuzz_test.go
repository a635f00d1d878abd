package replay

import (
	"bytes"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/wal"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// FuzzRequests gets past the checksums, which would stop nearly every change to a whole log.
func FuzzRequests(f *testing.F) {
	const separator = "\xff|\xff"
	put := &pb.PutRequest{Key: []byte("a"), Value: []byte("value"), Lease: 7}
	var seed [][]byte
	for _, r := range []*pb.InternalRaftRequest{
		{LeaseGrant: &pb.LeaseGrantRequest{ID: 7, TTL: 60}},
		{Put: put},
		{Txn: &pb.TxnRequest{
			Compare: []*pb.Compare{{Key: put.Key, Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: 2}}},
			Success: writeOf(&pb.InternalRaftRequest{Put: put}).Success,
		}},
		{DeleteRange: &pb.DeleteRangeRequest{Key: []byte("b"), RangeEnd: []byte{0}}},
		{Compaction: &pb.CompactionRequest{Revision: 3}},
		{LeaseRevoke: &pb.LeaseRevokeRequest{ID: 7}},
		{Alarm: &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE}},
		{AuthRoleAdd: &pb.AuthRoleAddRequest{Name: "r"}},
		{AuthRoleGrantPermission: &pb.AuthRoleGrantPermissionRequest{Name: "r", Perm: &authpb.Permission{Key: put.Key}}},
	} {
		data, err := proto.Marshal(r)
		testkit.Check(f, err)
		seed = append(seed, data)
	}
	f.Add(bytes.Join(seed, []byte(separator)), true)
	f.Add(bytes.Join(seed, []byte(separator)), false)
	f.Fuzz(func(t *testing.T, data []byte, whole bool) {
		run := wal.Run{First: 100}
		if whole {
			run.First = 1
		}
		for request := range bytes.SplitSeq(data, []byte(separator)) {
			run.Entries = append(run.Entries, wal.Entry{Term: 1, Data: request})
		}
		store, err := Open(t.Context(), Member{Log: &wal.Log{Runs: []wal.Run{run}}, DatabaseErr: errEnough, Salvage: !whole})
		if err != nil && !whole {
			return
		}
		testkit.Check(t, err)
		view, err := store.At(t.Context(), 0)
		testkit.Check(t, err)
		var live int64
		testkit.Check(t, view.Scan(t.Context(), source.Query{}, source.Each(func(r source.Record) error {
			if live++; len(r.Key) == 0 || r.CreateRevision < 1 || r.CreateRevision > r.ModRevision || r.ModRevision > view.Revision() {
				t.Errorf("at revision %d: %+v", view.Revision(), r)
			}
			return nil
		})))
		if count, err := view.Count(t.Context(), ""); count != live {
			t.Errorf("Count = %d, %v, and Scan gave %d", count, err, live)
		}
	})
}

func TestAV2RequestIsNoPut(t *testing.T) {
	// etcd 3.4's SYNC: an id, the method, and an empty path and value.
	var r pb.InternalRaftRequest
	if err := parseRequest(wal.Entry{Data: []byte("\x08\x07\x12\x04SYNC\x1a\x00\x22\x00")}, &r); err != nil || r.Put != nil {
		t.Errorf("got %v, %v", &r, err)
	}
}
