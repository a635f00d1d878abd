package wal

import (
	"fmt"
	"math"
	"slices"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// raft follows the records as a member does when it starts: later entries replace earlier ones,
// and only those up to the commit index have happened.
type raft struct {
	log       *Log
	first     uint64
	entries   []Entry
	committed int // how many of entries
	// snapshot is the newest that is ahead of the commit index. A crash may have kept it from use.
	snapshot *walpb.Snapshot
}

// take handles one record, and tells whether it made sense. The checksum does not cover the type.
func (r *raft) take(recordType int64, data []byte) bool {
	decode := func(into proto.Message) bool {
		return proto.Unmarshal(data, into) == nil && len(into.ProtoReflect().GetUnknown()) == 0
	}
	switch recordType {
	case etcdwal.EntryType:
		index, entry, ok := parseEntry(data)
		if ok {
			r.append(index, entry)
			r.noteMembership(index, entry)
		}
		return ok
	case etcdwal.StateType:
		var state raftpb.HardState
		if !decode(&state) || state.GetTerm() == 0 && state.GetCommit() > 0 {
			return false
		}
		r.commit(state.GetCommit())
	case etcdwal.SnapshotType:
		var snapshot walpb.Snapshot
		if !decode(&snapshot) {
			return false
		}
		r.noteSnapshot(&snapshot)
	case etcdwal.MetadataType:
		var metadata etcdserverpb.Metadata
		if !decode(&metadata) {
			return false
		}
		r.log.MemberID = metadata.GetNodeID()
	default:
		return false
	}
	return true
}

// next returns the index after the last entry.
func (r *raft) next() uint64 { return r.first + uint64(len(r.entries)) }

func (r *raft) append(index uint64, entry Entry) {
	if r.snapshot != nil && index > r.snapshot.GetIndex() {
		r.installSnapshot()
	}
	switch {
	case len(r.entries) == 0:
	case index > r.next():
		r.endRun(&Break{Damaged: true, Cause: fmt.Sprintf("the write-ahead log has a gap: entry %d follows entry %d", index, r.next()-1)})
	case index < r.first+uint64(r.committed) && r.committed > 0:
		r.endRun(&Break{Damaged: true, Cause: fmt.Sprintf("the write-ahead log is damaged: it replaces entry %d, which was committed", index)})
	default:
		r.entries = r.entries[:max(index, r.first)-r.first]
	}
	if len(r.entries) == 0 {
		r.first = index
	}
	r.entries = append(r.entries, entry)
}

func (r *raft) commit(index uint64) {
	if r.snapshot != nil && index >= r.snapshot.GetIndex() {
		r.installSnapshot()
	}
	if index >= r.first {
		r.committed = max(r.committed, int(min(index-r.first+1, uint64(len(r.entries)))))
	}
}

// noteMembership follows the members from the first entry, or from a snapshot that lists them.
func (r *raft) noteMembership(index uint64, entry Entry) {
	if index == 1 {
		r.log.Members = map[uint64]bool{}
	}
	var change raftpb.ConfChange
	switch {
	case !entry.Membership || r.log.Members == nil:
	case proto.Unmarshal(entry.Data, &change) != nil:
		r.log.Members = nil
	case change.GetType() == raftpb.ConfChangeRemoveNode:
		delete(r.log.Members, change.GetNodeId())
	default:
		r.log.Members[change.GetNodeId()] = true
	}
}

func (r *raft) noteSnapshot(snapshot *walpb.Snapshot) {
	r.log.snapshots = append(r.log.snapshots, snapshot)
	if state := snapshot.GetConfState(); len(state.GetVoters()) > 0 {
		r.log.Members = map[uint64]bool{}
		for _, id := range slices.Concat(state.GetVoters(), state.GetLearners()) {
			r.log.Members[id] = true
		}
	}
	// A restore writes the members as entries, and a snapshot right after them.
	onlyMembers := !slices.ContainsFunc(r.entries, func(e Entry) bool { return !e.Membership })
	if r.first == 1 && onlyMembers && snapshot.GetIndex() == r.next()-1 && snapshot.GetTerm() == 1 {
		r.log.Restored = true
	}
	if snapshot.GetIndex() >= r.first+uint64(r.committed) {
		r.snapshot = snapshot
	}
}

// installSnapshot ends the run, unless the snapshot is of the member's own entries. One from the
// leader replaces the whole log, so the commit index after it says nothing of entries before it.
func (r *raft) installSnapshot() {
	index, term := r.snapshot.GetIndex(), r.snapshot.GetTerm()
	r.snapshot = nil
	if len(r.entries) == 0 || r.first <= index && index < r.next() && r.entries[index-r.first].Term == term {
		return
	}
	r.endRun(&Break{Cause: fmt.Sprintf("the write-ahead log has a gap: the member fell behind, and was sent a raft snapshot in place of entries %d to %d",
		r.first+uint64(r.committed), index)})
}

func (r *raft) endRun(cause *Break) {
	runs := r.log.Runs
	switch {
	case len(r.entries) > 0:
		r.log.Runs = append(r.log.Runs, Run{First: r.first, Entries: r.entries[:r.committed], Pending: r.entries[r.committed:], Break: cause})
	case cause != nil && (len(runs) == 0 || !runs[len(runs)-1].Break.Damaged):
		// A run without entries carries the cause, where there is no other to tell of damage.
		r.log.Runs = append(r.log.Runs, Run{Break: cause})
	}
	*r = raft{log: r.log}
}

// The fields of raftpb.Entry.
const (
	typeField  = 1
	termField  = 2
	indexField = 3
	dataField  = 4
)

// parseEntry reads a raftpb.Entry. Unlike proto.Unmarshal it leaves the data where it is.
func parseEntry(data []byte) (index uint64, entry Entry, ok bool) {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeTag(data)
		if size < 0 {
			return 0, entry, false
		}
		data = data[size:]
		var integer uint64
		switch {
		case number == dataField && kind == protowire.BytesType:
			entry.Data, size = protowire.ConsumeBytes(data)
		case number < dataField && kind == protowire.VarintType:
			integer, size = protowire.ConsumeVarint(data)
		default:
			return 0, entry, false
		}
		if size < 0 {
			return 0, entry, false
		}
		data = data[size:]
		switch number {
		case typeField:
			entry.Membership = integer != uint64(raftpb.EntryNormal)
		case termField:
			entry.Term = integer
		case indexField:
			index = integer
		}
	}
	return index, entry, 0 < index && index < math.MaxInt64 && (len(entry.Data) > 0 || !entry.Membership)
}
