// Package upgrade is the gate before a cluster goes to another release of Kubernetes:
// will that release start on this store, and read all of it?
package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// gate is one store under judgement. audit has judged it as if the release to ran on it.
type gate struct {
	remedy.Plan
	audit *audit.Result
	from  cluster.Release
	to    catalog.Release
}

// Preflight judges a cluster for the release to, which must be one that the catalog describes.
func Preflight(ctx context.Context, c *cluster.Cluster, to catalog.Release) (report.Preflight, error) {
	result, err := audit.Run(ctx, c, audit.Options{UpgradeTo: to, BuiltinDefaults: true})
	if err != nil {
		return report.Preflight{}, err
	}
	g := &gate{Plan: remedy.Plan{Cluster: c}, audit: result, from: c.Release(), to: to}
	if c.Kubernetes != 0 {
		g.from.ToldBy = "--from"
	}
	if g.Migrator, err = remedy.FindMigrator(ctx, c, result.Migrations); err != nil {
		return report.Preflight{}, err
	}
	doc := report.Preflight{
		Header: report.NewHeader("Preflight"), Source: result.Source, Result: report.Pass,
		Upgrade: &report.Upgrade{From: g.from.Report(), To: to.String()}, Findings: g.findings(), Unread: g.unread(), Warnings: g.warnings(),
	}
	if len(doc.Unread) > 0 {
		doc.Result = report.Unknown
	}
	if slices.ContainsFunc(doc.Findings, func(f report.Finding) bool { return f.Severity == report.Error }) {
		doc.Result = report.Fail
	}
	doc.Upgrade.Result = doc.Result
	doc.Next, err = g.plan(ctx)
	return doc, err
}

const removedVersion = "removed-version"

// alwaysTold are the audit's rules whose findings bear on any upgrade.
var alwaysTold = []string{audit.Undecodable, "undecryptable", removedVersion, audit.HelmRelease, "helm-unreadable"}

// findings returns those that bear on the upgrade, worst first.
func (g *gate) findings() []report.Finding {
	findings := []report.Finding{}
	for _, f := range g.audit.Findings {
		switch census := g.audit.Census(f.Resource); {
		case f.Rule == audit.MissingType:
			f.Hint = report.Textf("take the steps below before the upgrade")
		case f.Rule == audit.ReadTimeDefault && census.Type == report.Builtin:
		case f.Rule == audit.RemovedAPI && g.mattersOn(census):
		case !slices.Contains(alwaysTold, f.Rule):
			continue
		}
		findings = append(findings, f)
	}
	for _, census := range g.audit.Resources {
		findings = slices.Concat(findings, g.unlisted(census), g.droppedFields(census), g.unservedOwners(census), g.unservedManagers(census))
	}
	slices.SortStableFunc(findings, func(a, b report.Finding) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) })
	return findings
}

// mattersOn is false where the release still serves each version, and only a later one stops.
func (g *gate) mattersOn(census *audit.Census) bool {
	return census.Select(func(p *audit.Profile) bool {
		fate := catalog.FateOf(p.APIVersion, p.Kind, g.to)
		return fate == catalog.Converted || fate == catalog.Ignored
	}).Count > 0
}

// cannotDecode reports whether the release fails on these objects.
func (g *gate) cannotDecode(p *audit.Profile) bool {
	return p.Resource.Type == report.Builtin && !p.Resource.Internal && !p.Unread() && catalog.FateOf(p.APIVersion, p.Kind, g.to) == catalog.Undecodable
}

// unread says what keeps the gate from passing, though nothing is known to be wrong.
func (g *gate) unread() (reasons []string) {
	switch {
	case g.audit.Source.Distrust() != "":
		reasons = append(reasons, "the store is "+g.audit.Source.Distrust()+", so objects may be missing or altered")
	case g.from.From == 0:
		reasons = append(reasons, "the store does not tell which release runs on it, so it may not be a cluster's main store; if it is, give --from to preflight")
	}
	if g.from.To > catalog.Newest {
		reasons = append(reasons, fmt.Sprintf("the cluster runs %s, and etcdscope knows the releases up to %s", g.from.Releases, catalog.Newest))
	}
	if sealed := g.audit.Select(func(p *audit.Profile) bool { return p.Sealed != "" }); sealed.Count > 0 {
		names := sealed.Distinct(func(p *audit.Profile) []string { return []string{p.Resource.Name} })
		reasons = append(reasons, fmt.Sprintf("%s of %s, encrypted; give --encryption-provider-config", report.Count(sealed.Count, "object"), report.Some(names, 3)))
	}
	for _, census := range g.audit.Resources {
		if census.Of.Elsewhere && slices.ContainsFunc(catalog.Versions(census.Kind), func(v catalog.Version) bool {
			return v.Stored.From != 0 && catalog.FateOf(v.APIVersion, v.Kind, g.to) == catalog.Undecodable
		}) {
			reasons = append(reasons, fmt.Sprintf("%s, which the API server keeps in another etcd; run this on that one too", census.Name))
		}
	}
	return reasons
}

func (g *gate) warnings() (warnings []string) {
	if g.from.From != 0 && g.to > g.from.To+1 {
		warnings = append(warnings, "Kubernetes is upgraded one release at a time, and each release writes versions of its own; run this before each step")
	}
	if g.to < g.from.From {
		warnings = append(warnings, fmt.Sprintf("this goes back a release, which Kubernetes does not support; %s ignores the resources that it lacks, and its writes drop the fields that it lacks", g.to))
	}
	if g.to != catalog.Newest && slices.ContainsFunc(g.findings(), func(f report.Finding) bool { return f.Rule == audit.ReadTimeDefault }) {
		warnings = append(warnings, fmt.Sprintf("the defaults are those of %s, and %s may add fewer", catalog.Newest, g.to))
	}
	return warnings
}
