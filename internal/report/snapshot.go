package report

// Snapshot describes a saved snapshot.
type Snapshot struct {
	Header
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
	// Rebuilt is set unless the file is etcd's own copy of its database.
	Rebuilt *Rebuilt `json:"rebuilt,omitzero"`
}

// Rebuilt describes a snapshot that etcdscope wrote from the keys at one revision.
type Rebuilt struct {
	Source Source `json:"source"`
	// Result is unknown if keys may be missing or out of date, and otherwise pass.
	Result Result `json:"result"`
	Keys   int    `json:"keys"`
	Leases int    `json:"leases"`
	// Without has the keys that were left out on request.
	Without []string `json:"without,omitempty"`
	// Torn keys were left out, since only a part of their value survives.
	Torn Tally `json:"torn,omitzero"`
	// Doubtful keys are in the snapshot, and may be out of date or deleted.
	Doubtful Tally `json:"doubtful,omitzero"`
	// Notes say what else the snapshot lacks.
	Notes []string `json:"notes"`
	// Steps restore it.
	Steps []Step `json:"steps"`
}
