package report

import (
	"slices"
)

// Preflight says what applying some CRDs, or going to another release of Kubernetes, would do to what is stored.
type Preflight struct {
	Header
	Source     Source      `json:"source"`
	ServerSide bool        `json:"serverSide"`
	Result     Result      `json:"result"`
	CRDs       []Candidate `json:"crds"`
	// Unread says what of the input or the store was not read, which keeps it from passing. Warnings do not.
	Unread   []string `json:"unread,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	// These are set with --kubernetes.
	Upgrade  *Upgrade  `json:"upgrade,omitzero"`
	Findings []Finding `json:"findings,omitzero"`
	Next     []Step    `json:"next,omitempty"`
}

// With adds the verdict on some CRDs to that on an upgrade.
func (p Preflight) With(crds Preflight) Preflight {
	p.CRDs, p.ServerSide, p.Result = crds.CRDs, crds.ServerSide, p.Result.And(crds.Result)
	p.Unread, p.Warnings = slices.Concat(p.Unread, crds.Unread), slices.Concat(p.Warnings, crds.Warnings)
	return p
}

// Upgrade is the verdict on going to another release. From is left out if the store does not tell.
type Upgrade struct {
	From   *Kubernetes `json:"from,omitzero"`
	To     string      `json:"to"`
	Result Result      `json:"result"`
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
