package report

// Kubernetes is the release that a cluster's API servers run, as a range. From and To are equal if it is known exactly.
type Kubernetes struct {
	From   string `json:"from"`
	To     string `json:"to"`
	ToldBy string `json:"toldBy"`
}

// String gives the release with its evidence: "1.34 to 1.36, told by the APIServices".
func (k *Kubernetes) String() string {
	switch {
	case k == nil:
		return "unknown"
	case k.From == k.To:
		return k.From + ", told by " + k.ToldBy
	}
	return k.From + " to " + k.To + ", told by " + k.ToldBy
}
