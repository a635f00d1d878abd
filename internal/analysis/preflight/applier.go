package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
)

// Tool is a way to apply CRDs.
type Tool string

// The tools.
const (
	Kubectl        Tool = "kubectl"
	ServerSide     Tool = "server-side"
	Helm           Tool = "helm" // in the way of the release's last revision
	HelmServerSide Tool = "helm-ssa"
	HelmClientSide Tool = "helm-csa"
)

// Choices is the grammar of a Choice.
const Choices = "kubectl, server-side[=MANAGER], or helm, helm-ssa or helm-csa[=NAMESPACE/RELEASE]"

// Choice is the value of --applier. The zero value leaves each CRD to whoever holds it.
type Choice struct {
	Tool Tool
	// Name is a field manager, or a Helm release as namespace/name. It may be empty.
	Name string
}

func (c Choice) isHelm() bool {
	return c.Tool == Helm || c.Tool == HelmServerSide || c.Tool == HelmClientSide
}

// Set implements pflag.Value.
func (c *Choice) Set(text string) error {
	tool, name, named := strings.Cut(text, "=")
	*c = Choice{Tool(tool), name}
	switch {
	case c.Tool == Kubectl && !named, c.Tool == ServerSide && named == (name != ""):
	case c.isHelm() && (!named || strings.Count(name, "/") == 1):
	default:
		return errors.New("give " + Choices)
	}
	return nil
}

func (c Choice) String() string { return strings.TrimSuffix(string(c.Tool)+"="+c.Name, "=") }

// Type implements pflag.Value.
func (Choice) Type() string { return "TOOL" }

// Flags makes the same choice in a printed command.
func (c Choice) Flags() []string {
	switch c {
	case Choice{}:
		return nil
	case Choice{Tool: ServerSide}:
		return []string{"--server-side"}
	}
	return []string{"--applier", c.String()}
}

// applierOf returns the applier that the user chose, or else the one that holds the CRD.
func (a *applying) applierOf(d *candidate, document manifest.Document) schema.Applier {
	var holders schema.Holders
	if d.current != nil {
		holders = d.current.Holders()
	}
	release := a.releaseOf(document, holders)
	outside := document.OutsideRelease()
	// A CRD that the upgrade deletes gets a finding instead.
	if deleted := release != nil && release.crds[d.Name].Object != nil && !holders.Kept; outside != "" && !deleted {
		d.Warnings = append(d.Warnings, a.outsideWarning(d, outside)...)
	}
	switch choice := a.Applier; {
	case outside == "" && (choice.isHelm() || choice.Tool == "" && release != nil):
		return a.asHelm(d, cmp.Or(release, &helmRelease{serverSide: true}), holders)
	case choice.Tool == Kubectl || choice.Tool == ServerSide:
		if release != nil && outside == "" && d.current != nil {
			d.Warnings = append(d.Warnings, fmt.Sprintf("Helm release %s holds this CRD, and helm upgrade may give another result", release.name))
		}
		return schema.Applier{Manager: cmp.Or(choice.Name, managerOf(choice.Tool)), ServerSide: choice.Tool == ServerSide}
	case d.current == nil:
		return a.newCRDs
	}
	return holderOf(holders)
}

func managerOf(tool Tool) string {
	if tool == ServerSide {
		return schema.KubectlServerSide.Manager
	}
	return schema.Kubectl.Manager
}

// outsideWarning says that the verdict is for an apply by hand. A hook may be applied by the chart, in ways of its own.
func (a *applying) outsideWarning(d *candidate, outside string) []string {
	if a.Applier.Tool != "" && !a.Applier.isHelm() || d.New && len(a.releases.upgraded) == 0 {
		return nil
	}
	return []string{"it " + outside + ", which helm upgrade does not keep up to date: this verdict holds if you apply it yourself"}
}

// holderOf returns the applier of a CRD that is in no Helm release. Helm may have installed it, and will not touch it again.
func holderOf(holders schema.Holders) schema.Applier {
	switch holders.ServerSide {
	case "":
		return schema.Kubectl
	case helmManager:
		return schema.KubectlServerSide
	}
	return schema.Applier{Manager: holders.ServerSide, ServerSide: true}
}

// commonApplier returns the holder of the CRDs that exist, if they have the same one, and else kubectl.
func commonApplier(candidates []*candidate) schema.Applier {
	if !slices.ContainsFunc(candidates, func(d *candidate) bool { return d.New }) {
		return schema.Kubectl
	}
	var appliers []schema.Applier
	for _, d := range candidates {
		if d.current != nil {
			appliers = append(appliers, holderOf(d.current.Holders()))
		}
	}
	if appliers = slices.Compact(appliers); len(appliers) != 1 {
		return schema.Kubectl
	}
	return appliers[0]
}

func describeApplier(by schema.Applier) *report.Applier {
	described := &report.Applier{Manager: by.Manager, ServerSide: by.ServerSide, Helm: by.Helm != nil}
	if by.Helm != nil && by.Helm.Name != "" {
		described.Release = by.Helm.Namespace + "/" + by.Helm.Name
	}
	return described
}
