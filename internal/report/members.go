package report

// Members says whether the members of one etcd hold the same keys and values at one revision.
type Members struct {
	Header
	Result Result `json:"result"`
	// Revision is the one that was compared, or 0 if no two members have one in common.
	Revision int64    `json:"revision"`
	Members  []Member `json:"members"`
	// Differing counts the keys that differ, and Differences has the first MaxDifferences of them.
	Differing   int          `json:"differing"`
	Differences []Difference `json:"differences"`
	Steps       []Step       `json:"steps"`
}

// MaxDifferences bounds Members.Differences.
const MaxDifferences = 1000

// MemberState says how a member compares with the others.
type MemberState string

// The states of a member.
const (
	MemberAgrees  MemberState = "agrees"  // with more than half of those that were read, on every key
	MemberOdd     MemberState = "odd"     // more than half of them agree against it on some key
	MemberDiffers MemberState = "differs" // on a key about which no majority agrees
	MemberUnknown MemberState = "unknown"
)

// Member is one endpoint or file.
type Member struct {
	Name  string      `json:"name"`
	State MemberState `json:"state"`
	// Why says why the state is unknown.
	Why    string  `json:"why,omitempty"`
	Source *Source `json:"source,omitzero"`
	// NewestRevision is as far as the member has come, which may be past the revision that was compared.
	NewestRevision int64 `json:"newestRevision,omitzero"`
	Keys           int   `json:"keys"`
	// OddKeys counts the keys on which a majority agrees against it.
	OddKeys int `json:"oddKeys"`
}

// Difference is a key that the members do not all hold alike. It holds no value.
type Difference struct {
	Key string `json:"key"`
	// Copies has the largest group first.
	Copies []Copy `json:"copies"`
}

// Copy is what some members hold under a key. Two copies that read alike differ in their bytes.
type Copy struct {
	Members        []string `json:"members"`
	Missing        bool     `json:"missing,omitzero"`
	CreateRevision int64    `json:"createRevision,omitzero"`
	ModRevision    int64    `json:"modRevision,omitzero"`
	Size           int      `json:"size"`
}
