// Package report holds the documents that etcdscope prints, as plain data.
// Scripts depend on them: fields are added, never renamed or removed.
package report

// SchemaVersion is the version of every document's layout.
const SchemaVersion = 1

// MaxKeys is how many keys a finding or a check names.
const MaxKeys = 20

// Header opens every document.
type Header struct {
	SchemaVersion int    `json:"schemaVersion"`
	Kind          string `json:"kind"`
}

// NewHeader returns the header of a document of this kind.
func NewHeader(kind string) Header { return Header{SchemaVersion, kind} }

// Source says what was read.
type Source struct {
	Type            string   `json:"type"`
	Location        string   `json:"location"`
	Revision        int64    `json:"revision"`
	CompactRevision int64    `json:"compactRevision"`
	Prefixes        []string `json:"prefixes"`
	Integrity       string   `json:"integrity"`
	SHA256          string   `json:"sha256,omitempty"`
	ClusterID       string   `json:"clusterID,omitempty"`
	Damage          []string `json:"damage,omitempty"`
	Caveats         []string `json:"caveats,omitempty"`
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
