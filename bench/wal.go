package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
)

// logBytes is a full log: the five segments that etcd keeps.
const logBytes = 320_000_000

// replayCost sets a replay of a whole log, checked against its database, beside reading that log.
func replayCost(dir string) string {
	member := filepath.Join(dir, "etcd")
	writes := growLog(member)
	least := processorSeconds(func() { logFloor(member) })
	replay := run(0, *etcdscope, "get", "/registry/configmaps/bench/settings", "-f", member)
	return cmp.Or(replay.failure, fmt.Sprintf("A replay of a write-ahead log of 320 MB, with %d writes, takes %.0f MB and %.1f times the processor time of etcd's own decoder.",
		writes, replay.heapMB, replay.processorSeconds/least))
}

// logFloor has etcd's decoder read every record, and check its checksum.
func logFloor(member string) {
	var segments []fileutil.FileReader
	for _, name := range must(filepath.Glob(member + "/member/wal/*.wal")) {
		file := must(os.Open(name))
		defer file.Close()
		segments = append(segments, fileutil.NewFileReader(file))
	}
	decoder := wal.NewDecoder(segments...)
	for record := new(walpb.Record); ; {
		err := decoder.Decode(record)
		if errors.Is(err, io.EOF) {
			return
		}
		if check(err); record.GetType() == wal.CrcType {
			decoder.UpdateCRC(record.GetCrc())
		}
	}
}

// growLog writes a data directory whose log is what an API server sends: mostly leases, some Pods
// and new events. Its database is compacted at the last write.
func growLog(member string) (writes uint64) {
	check(os.MkdirAll(member+"/member/snap", 0o700))
	log := must(wal.Create(zap.NewNop(), member+"/member/wal", nil))
	log.SetUnsafeNoFsync()
	dice, filler, live := rand.New(rand.NewPCG(1, 1)), make([]byte, 8<<10), map[string]*mvccpb.KeyValue{}
	for i := range filler {
		filler[i] = byte('a' + dice.IntN(26))
	}
	for size := 0; size < logBytes; {
		key, value := fmt.Sprint("/registry/leases/kube-node-lease/node-", dice.IntN(500)), filler[dice.IntN(999):][:550]
		switch roll := dice.IntN(100); {
		case writes == 0:
			key, value = "/registry/configmaps/bench/settings", []byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","namespace":"bench"}}`)
		case roll < 15:
			key, value = fmt.Sprint("/registry/pods/bench/pod-", dice.IntN(10_000)), value[:4000]
		case roll < 30:
			key, value = fmt.Sprint("/registry/events/bench/event-", writes), value[:700]
		}
		writes++
		old, revision := live[key], int64(writes+1)
		live[key] = &mvccpb.KeyValue{Key: []byte(key), Value: value, CreateRevision: revision, ModRevision: revision, Version: old.GetVersion() + 1}
		if old != nil {
			live[key].CreateRevision = old.CreateRevision
		}
		request := must(proto.Marshal(&pb.InternalRaftRequest{Header: &pb.RequestHeader{ID: dice.Uint64()}, Txn: update(live[key], old.GetModRevision())}))
		term := new(uint64(2))
		check(log.Save(&raftpb.HardState{Term: term, Commit: new(writes)}, []*raftpb.Entry{{Term: term, Index: new(writes), Data: request}}))
		size += len(request) + 64 // for the frames of the entry and the commit index
	}
	check(log.Close())
	writeCompacted(member+"/member/snap/db", live, writes)
	return writes
}

func update(kv *mvccpb.KeyValue, expected int64) *pb.TxnRequest {
	return &pb.TxnRequest{
		Compare: []*pb.Compare{{Key: kv.Key, Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: expected}}},
		Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: kv.Key, Value: kv.Value}}}},
		Failure: []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: kv.Key}}}},
	}
}

func writeCompacted(path string, live map[string]*mvccpb.KeyValue, index uint64) {
	byRevision := make([]*mvccpb.KeyValue, index+2)
	for _, kv := range live {
		byRevision[kv.ModRevision] = kv
	}
	db := must(bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true}))
	check(db.Update(func(tx *bbolt.Tx) error {
		keys, meta := must(tx.CreateBucket([]byte("key"))), must(tx.CreateBucket([]byte("meta")))
		for _, kv := range byRevision {
			if kv != nil {
				check(keys.Put(revisionKey(kv.ModRevision), must(proto.Marshal(kv))))
			}
		}
		check(meta.Put([]byte("finishedCompactRev"), revisionKey(int64(index+1))))
		return meta.Put([]byte("consistent_index"), binary.BigEndian.AppendUint64(nil, index))
	}))
	check(db.Close())
}
