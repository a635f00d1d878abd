package report

// Salvage says where a salvaged record was found. It is empty for an ordinary one.
type Salvage struct {
	// Origin is "unlinked-page", "log", "base", or "inferred" for a deletion that was not found and must have happened.
	Origin string `json:"origin,omitempty"`
	// Doubts has a sentence for each thing that cannot be proven.
	Doubts []string `json:"doubts,omitempty"`
}

// Distrust returns why no gate may pass on this source, to follow the words "the store is", or "".
func (s Source) Distrust() string {
	switch {
	case s.Damaged():
		return "damaged"
	case s.Salvaged:
		return "read with --salvage"
	}
	return ""
}
