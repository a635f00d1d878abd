package report

// Salvage says where a salvaged record was found. It is empty for an ordinary one.
type Salvage struct {
	// Origin is "unlinked-page", "log", "base", or "inferred" for a deletion that was not found and must have happened.
	Origin string `json:"origin,omitempty"`
	// Doubts has a sentence for each thing that cannot be proven.
	Doubts []string `json:"doubts,omitempty"`
}
