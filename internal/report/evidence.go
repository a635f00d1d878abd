package report

import "time"

// Evidence says what an archive is a record of. It is the archive's data/evidence.json.
type Evidence struct {
	Header
	Created time.Time     `json:"created"`
	Version string        `json:"version"`
	Note    string        `json:"note,omitempty"`
	Source  Source        `json:"source"`
	Before  *Source       `json:"before,omitzero"`
	Retire  string        `json:"retire,omitempty"`
	Scope   EvidenceScope `json:"scope"`
	// Kubernetes is the cluster's release in words, if the store shows it.
	Kubernetes string `json:"kubernetes,omitempty"`
	// Allowed has each check that --allow accepted, as CHECK=RESOURCE.
	Allowed []string `json:"allowed,omitempty"`
	// Objects counts the lines of objects.jsonl, and Unhashed those that have no sha256.
	Objects  int               `json:"objects"`
	Unhashed int               `json:"unhashed"`
	Result   Result            `json:"result"`
	Verdicts []RecordedVerdict `json:"verdicts"`
	// Omitted lists the CRDs and migrations that have no file.
	Omitted []Omission `json:"omitted,omitempty"`
}

// EvidenceScope says which keys an archive covers. The zero value is all.
type EvidenceScope struct {
	Prefix    string   `json:"prefix,omitempty"`
	Resources []string `json:"resources,omitempty"`
	// Folders holds the common start of each resource's keys, sorted.
	Folders []string `json:"folders,omitempty"`
}

// RecordedVerdict is the result of one resource, with the checks that did not pass.
type RecordedVerdict struct {
	Name   string   `json:"name"`
	Result Result   `json:"result"`
	Checks []string `json:"checks,omitempty"`
}

// Omission says why a stored object is not in an archive.
type Omission struct {
	Key    string `json:"key"`
	Reason string `json:"reason"`
}

// Fingerprint is one line of an archive's objects.jsonl.
type Fingerprint struct {
	Key string `json:"key"`
	// KeyBase64 holds the exact bytes of a key that is not UTF-8.
	KeyBase64  []byte `json:"keyBase64,omitempty"`
	Revision   int64  `json:"revision"`
	Size       int    `json:"size"`
	APIVersion string `json:"apiVersion,omitempty"`
	// SHA256 is that of the stored bytes. It is left out where it would let guesses of a secret be tested.
	SHA256 string `json:"sha256,omitempty"`
}

// EvidenceArchive describes an archive that was written.
type EvidenceArchive struct {
	Header
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
	// Key is the fingerprint of the key that signed it.
	Key      string   `json:"key,omitempty"`
	Evidence Evidence `json:"evidence"`
}

// EvidenceCheck says whether an archive is as it was made. Result is about the archive and the
// store, never about the migration that it records.
type EvidenceCheck struct {
	Header
	Path   string `json:"path"`
	Result Result `json:"result"`
	// Refused says why the archive was not read to its end. Nothing else is then known.
	Refused   string      `json:"refused,omitempty"`
	Files     int         `json:"files"`
	Faults    []FileFault `json:"faults,omitempty"`
	Signature Signature   `json:"signature,omitzero"`
	// Evidence is set only if the files and the signature pass, and Store if a store was given too.
	Evidence *Evidence   `json:"evidence,omitzero"`
	Store    *StoreCheck `json:"store,omitzero"`
}

// FileState says what is wrong with a file of an archive.
type FileState string

// The states.
const (
	FileEdited  FileState = "edited"
	FileMissing FileState = "missing"
	FileAdded   FileState = "added"
	FileInvalid FileState = "invalid"
)

// FileFault is one file that is not as the manifests say.
type FileFault struct {
	Path   string    `json:"path"`
	State  FileState `json:"state"`
	Detail string    `json:"detail,omitempty"`
}

// SignatureState says who vouches for an archive.
type SignatureState string

// The states. The last three fail the check.
const (
	SignatureTrusted   SignatureState = "trusted"   // by an allowed signer
	SignatureUnvouched SignatureState = "unvouched" // it matches, and no signers were given
	SignatureNone      SignatureState = "none"      // there is none, and no signers were given
	SignatureMissing   SignatureState = "missing"
	SignatureForeign   SignatureState = "foreign" // it matches, and its key is not allowed
	SignatureBad       SignatureState = "bad"
)

// Signature is the judgement of an archive's signature.
type Signature struct {
	State      SignatureState `json:"state"`
	Key        string         `json:"key,omitempty"`
	Principals []string       `json:"principals,omitempty"`
	Detail     string         `json:"detail,omitempty"`
}

// Fails reports whether the signature is a reason to disbelieve the archive.
func (s Signature) Fails() bool {
	return s.State == SignatureMissing || s.State == SignatureForeign || s.State == SignatureBad
}

// StoreCheck compares a store with an archive's objects.jsonl.
type StoreCheck struct {
	Source Source `json:"source"`
	Result Result `json:"result"`
	// Same counts the keys that match, and Unhashed those of them that do by revision and size alone.
	Same     int   `json:"same"`
	Unhashed int   `json:"unhashed"`
	Changed  Tally `json:"changed,omitzero"`
	Missing  Tally `json:"missing,omitzero"`
	Added    Tally `json:"added,omitzero"`
}
