// Package report holds the documents that etcdscope prints, as plain data.
// Scripts depend on them: fields are added, never renamed or removed.
package report

import (
	"cmp"
	"slices"
)

// SchemaVersion is the version of every document's layout.
const SchemaVersion = 1

// MaxKeys is how many keys a finding or a check names.
const MaxKeys = 20

// Header opens every document.
type Header struct {
	SchemaVersion int    `json:"schemaVersion"`
	Kind          string `json:"kind"`
	// Coverage is left out if nothing that the answer needs went unread.
	Coverage Coverage `json:"coverage,omitempty"`
}

// NewHeader returns the header of a document of this kind.
func NewHeader(kind string) Header { return Header{SchemaVersion: SchemaVersion, Kind: kind} }

// Source says what was read.
type Source struct {
	Type            string `json:"type"`
	Location        string `json:"location"`
	Revision        int64  `json:"revision"`
	CompactRevision int64  `json:"compactRevision"`
	// OldestRevision is set where a write-ahead log gives revisions from before the compaction.
	OldestRevision int64 `json:"oldestRevision,omitzero"`
	// Reach says how far back the source goes, and what would go further. It is empty if nothing is compacted.
	Reach     string   `json:"-"`
	Prefixes  []string `json:"prefixes"`
	Integrity string   `json:"integrity"`
	// Salvaged is set if it was read with --salvage, which passes no gate.
	Salvaged  bool     `json:"salvaged,omitzero"`
	SHA256    string   `json:"sha256,omitempty"`
	ClusterID string   `json:"clusterID,omitempty"`
	Damage    []string `json:"damage,omitempty"`
	Caveats   []string `json:"caveats,omitempty"`
	// Unlisted has the resources that an API server was asked for, and did not give.
	Unlisted Coverage `json:"unlisted,omitempty"`
}

// IsObjects reports whether the source has objects as an API server shows them, and not the bytes in etcd.
func (s Source) IsObjects() bool { return s.Type == "objects" || s.Type == "api-server" }

// HistoryFrom returns the revision at which history starts, or 0 if all of it is there.
func (s Source) HistoryFrom() int64 {
	if s.OldestRevision == 1 {
		return 0
	}
	return cmp.Or(s.OldestRevision, s.CompactRevision)
}

// Damaged reports whether records may be missing or altered.
func (s Source) Damaged() bool { return s.Integrity == "damaged" }

// Result is the verdict of a gate or of one of its checks.
type Result string

// The results.
const (
	Pass    Result = "pass"
	Fail    Result = "fail"
	Unknown Result = "unknown"
	Skipped Result = "skipped"
)

// And combines two results: fail outranks unknown, which outranks pass.
func (r Result) And(other Result) Result {
	switch {
	case r == Fail || other == Fail:
		return Fail
	case r == Unknown || other == Unknown:
		return Unknown
	}
	return Pass
}

// Compare orders results worst first.
func (r Result) Compare(other Result) int {
	order := []Result{Fail, Unknown, Pass, Skipped}
	return cmp.Compare(slices.Index(order, r), slices.Index(order, other))
}
