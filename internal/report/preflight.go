package report

// Preflight says what applying some CRDs would do to what is stored.
type Preflight struct {
	Header
	Source     Source      `json:"source"`
	ServerSide bool        `json:"serverSide"`
	Result     Result      `json:"result"`
	CRDs       []Candidate `json:"crds"`
	// Unread says where the input may hold more CRDs, or other ones, which keeps it from passing. Warnings do not.
	Unread   []string `json:"unread,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Candidate is the verdict on one CRD.
type Candidate struct {
	Name string `json:"name"`
	// File is empty for standard input. Line is where the CRD's document starts.
	File   string `json:"file,omitempty"`
	Line   int    `json:"line"`
	Result Result `json:"result"`
	// New is set where the cluster has no CRD of this name.
	New     bool `json:"new,omitzero"`
	Objects int  `json:"objects"`
	// Changes says what happens to the CRD's versions.
	Changes []string `json:"changes,omitempty"`
	// Findings are those that the apply would add.
	Findings []Finding `json:"findings"`
	// Unread says what could not be looked at, which keeps the CRD from passing. Warnings do not.
	Unread   string   `json:"unread,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Next     []Step   `json:"next"`
}
