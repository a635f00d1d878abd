package source

import (
	"cmp"
	"fmt"
	"slices"
)

// Type is the kind of store.
type Type string

// The kinds of store.
const (
	Etcd          Type = "etcd"
	Snapshot      Type = "snapshot"
	DataDirectory Type = "data-directory"
	Kine          Type = "kine"
	MicroK8s      Type = "microk8s-backup"
	// These two give an ObjectsView.
	Objects   Type = "objects"
	APIServer Type = "api-server"
)

// KeepsRecords reports whether a store of this kind has each record as etcd or kine kept it, with its revision and its lease.
func (t Type) KeepsRecords() bool {
	return t == Etcd || t == Snapshot || t == DataDirectory || t == Kine
}

// Integrity says how far the bytes can be trusted.
type Integrity string

// The levels of integrity.
const (
	Verified  Integrity = "verified"  // the checksum matches
	Unchecked Integrity = "unchecked" // there is no checksum
	Damaged   Integrity = "damaged"
)

// Info describes a view and the store behind it.
type Info struct {
	Type            Type
	Location        string // the path as given, or the endpoints; never a password
	Revision        int64
	CompactRevision int64  // 0 if never compacted
	OldestRevision  int64  // set where a log gives revisions from before the compaction
	BeforeGap       int64  // the last revision that can be read before a gap in the history, or 0
	SHA256          string // of the unpacked file, in hex
	ClusterID       string // of a live etcd, in hex
	MemberID        string // of the member that answered or wrote the log, in hex
	// Members has the ids, in hex, of the members that etcd's file lists, or else its log.
	Members []string
	// WatchedFrom is set where the records after this revision come from a watch, which tells of no compaction.
	WatchedFrom int64
	// CannotStart says why etcd does not start on a data directory that can be read.
	CannotStart string

	Integrity Integrity
	Salvaged  bool     // records with an Origin may be among the store's own, so it passes no gate
	Replayed  bool     // the view comes from a log and a sound base or none, so Damage does not touch its keys
	Damage    []string // a sentence per fault: checksum, missing revisions, a CORRUPT alarm
	Caveats   []string // a sentence per way in which the view may be stale or partial

	FileBytes  int64
	FreeBytes  int64 // what defragmentation would give back
	QuotaBytes int64 // 0 if the store does not tell
	NoSpace    bool  // the NOSPACE alarm is raised
}

// SameEtcd reports whether two stores are known to come from one etcd cluster.
func (i Info) SameEtcd(other Info) bool {
	has := func(id string) bool { return id != "" && (id == other.MemberID || slices.Contains(other.Members, id)) }
	return i.ClusterID != "" && i.ClusterID == other.ClusterID || has(i.MemberID) || slices.ContainsFunc(i.Members, has)
}

// HistoryFrom returns the revision at which history starts, or 0 if all of it is there.
func (i Info) HistoryFrom() int64 {
	if i.OldestRevision == 1 {
		return 0
	}
	return cmp.Or(i.OldestRevision, i.CompactRevision)
}

// Reach says how far back the source goes, and what would go further. It is empty if no history is lost.
func (i Info) Reach() string {
	switch from := i.HistoryFrom(); {
	case from == 0:
		return ""
	case i.BeforeGap > 0:
		return fmt.Sprintf("this source has a gap between revisions %d and %d; --revision %[1]d reads what came before, and another member's log may cover it", i.BeforeGap, from)
	case i.Salvaged:
		return fmt.Sprintf("before revision %d this source has only what could be salvaged; for the rest, read a member's data directory with an older snapshot as --base", from)
	default:
		return fmt.Sprintf("this source reaches back to revision %d; %s", from, i.Type.FurtherBack())
	}
}
