package report

// Snapshot describes a saved snapshot.
type Snapshot struct {
	Header
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}
