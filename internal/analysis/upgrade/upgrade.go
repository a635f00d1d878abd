// Package upgrade is the gate before a cluster goes to another release of Kubernetes:
// will that release start on this store, and read all of it?
package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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
func Preflight(ctx context.Context, c *cluster.Cluster, to catalog.Release, allowed ...report.Allowance) (report.Preflight, error) {
	result, err := audit.Run(ctx, c, audit.Options{UpgradeTo: to, BuiltinDefaults: true})
	if err != nil {
		return report.Preflight{}, err
	}
	var names []string
	for _, census := range result.Resources {
		names = append(names, census.Name)
	}
	if err := report.Allowed(allowed).Unambiguous(names); err != nil {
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
		Header: report.NewHeader("Preflight"), Source: result.Source,
		Upgrade: &report.Upgrade{From: g.from.Report(), To: to.String()}, Findings: g.findings(), Warnings: g.warnings(),
	}
	report.Allowed(allowed).Mark(doc.Findings, "")
	doc.Coverage = g.gaps()
	doc.Unread, doc.Result = doc.Coverage.Sentences(), doc.Coverage.Verdict(slices.ContainsFunc(doc.Findings, report.Finding.StopsPreflight))
	doc.Upgrade.Result = doc.Result
	doc.Next, err = g.plan(ctx)
	return doc, err
}

// Answers is the gate's result for each release from the cluster's own on, from an audit of the whole cluster.
func Answers(c *cluster.Cluster, result *audit.Result) map[string]report.Answer {
	answers := map[string]report.Answer{}
	for to := cmp.Or(c.Release().From, catalog.Newest); to <= catalog.Newest; to++ {
		answers[to.String()] = Answer(c, result, to)
	}
	return answers
}

// Answer is the gate's result for one release, in brief.
func Answer(c *cluster.Cluster, result *audit.Result, to catalog.Release) report.Answer {
	g := &gate{Plan: remedy.Plan{Cluster: c}, audit: result.As(to), from: c.Release(), to: to}
	var reasons []string
	for _, f := range g.findings() {
		if f.StopsPreflight() {
			reasons = append(reasons, fmt.Sprintf("%s (%s, %s)", f.Resource, f.Rule, report.Count(f.Count, "object")))
		}
	}
	gaps := g.gaps()
	return report.Answer{Result: gaps.Verdict(reasons != nil), Reason: cmp.Or(strings.Join(reasons, "; "), gaps.String())}
}

const removedVersion = "removed-version"

// anyUpgradeRules are the audit's rules whose findings bear on any upgrade.
var anyUpgradeRules = []string{audit.Undecodable, "undecryptable", removedVersion, audit.HelmRelease, "helm-unreadable"}

// findings returns those that bear on the upgrade, worst first.
func (g *gate) findings() []report.Finding {
	findings := []report.Finding{}
	for _, f := range g.audit.Findings {
		switch census := g.audit.Census(f.Resource); {
		case f.Rule == audit.MissingType:
			f.Hint = report.Textf("take the steps below before the upgrade")
		case f.Rule == audit.ReadTimeDefault && census.Type == report.Builtin:
		case f.Rule == audit.RemovedAPI && g.mattersOn(census):
		case !slices.Contains(anyUpgradeRules, f.Rule):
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
	return p.Resource.Type == report.Builtin && !p.Resource.Internal && !p.Resource.NoBytes && !p.Unread() &&
		catalog.FateOf(p.APIVersion, p.Kind, g.to) == catalog.Undecodable
}

// gaps says what keeps the gate from passing, though nothing is known to be wrong.
func (g *gate) gaps() report.Coverage {
	// An object that cannot be decoded is a finding. Events have no owners, and only one stored version.
	gaps := g.audit.Coverage.Where(func(gap report.Gap) bool {
		return gap.Cause != report.Unreadable && (gap.Cause != report.Elsewhere || gap.Resource != "events")
	})
	if g.from.From == 0 && len(g.audit.Source.Coverage()) == 0 {
		gaps.Add(report.Gap{Cause: report.NotInSource,
			Why: "the store does not tell which release runs on it, so it may not be a cluster's main store; if it is, give --from to preflight"})
	}
	if g.from.To > catalog.Newest {
		gaps.Add(report.Gap{Cause: report.Untried,
			Why: fmt.Sprintf("the cluster runs %s, and etcdscope knows the releases up to %s", g.from.Releases, catalog.Newest)})
	}
	return gaps
}

func (g *gate) warnings() (warnings []string) {
	if g.from.From != 0 && g.to > g.from.To+1 {
		warnings = append(warnings, "Kubernetes is upgraded one release at a time, and each release writes versions of its own; run this before each step")
	}
	if g.to < g.from.From {
		warnings = append(warnings, fmt.Sprintf("this goes back a release, which Kubernetes does not support; %s ignores the resources that it lacks, and its writes drop the fields that it lacks", g.to))
	}
	return warnings
}
