package report

import (
	"slices"
	"strings"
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
	p.Coverage.Add(crds.Coverage...)
	p.Unread, p.Warnings = slices.Concat(p.Unread, crds.Unread), slices.Concat(p.Warnings, crds.Warnings)
	return p
}

// Resources names each CRD, and each resource that a finding is about. A name may repeat.
func (p Preflight) Resources() (names []string) {
	findings := slices.Clone(p.Findings)
	for _, crd := range p.CRDs {
		names, findings = append(names, crd.Name), append(findings, crd.Findings...)
	}
	for _, finding := range findings {
		names = append(names, finding.Resource)
	}
	return names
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
	// Generated counts the objects that were made from today's schema, and tried too.
	Generated int `json:"generated,omitzero"`
	// Applier is the way of applying that was assumed. It is left out if today's CRD cannot be read.
	Applier *Applier `json:"applier,omitzero"`
	// Untouched is set where the apply leaves the CRD's spec as it is.
	Untouched bool `json:"untouched,omitzero"`
	// Changes says what happens to the CRD's versions.
	Changes []string `json:"changes,omitempty"`
	// Findings are those that the apply would add.
	Findings []Finding `json:"findings"`
	// Unread says what could not be looked at, which keeps the CRD from passing. Warnings do not.
	Unread   string   `json:"unread,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Next     []Step   `json:"next"`
}

// Applier is a tool that applies a CRD.
type Applier struct {
	// Manager is its name in managedFields.
	Manager    string `json:"manager"`
	ServerSide bool   `json:"serverSide"`
	Helm       bool   `json:"helm,omitzero"`
	// Release is Helm's, as namespace/name, where that is known.
	Release string `json:"release,omitempty"`
}

func (a Applier) String() string {
	switch {
	case a.Helm && a.ServerSide:
		return strings.TrimSpace("helm upgrade "+a.Release) + ", server-side"
	case a.Helm:
		return strings.TrimSpace("helm upgrade "+a.Release) + ", client-side"
	case !a.ServerSide:
		return "kubectl apply"
	case a.Manager == "kubectl":
		return "kubectl apply --server-side"
	}
	return "server-side apply by " + a.Manager
}
