// Package audit turns one pass over a cluster into a census and findings.
//
// The pass reduces each object to a Profile, which alike objects share. Rules then judge profiles,
// so their cost grows with the variety of the objects, and not with their number.
package audit

import (
	"cmp"
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/policy"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Options narrow or deepen an audit.
type Options struct {
	Resources []*cluster.Resource // sorted by name; none is all
	Namespace string              // narrows counts and findings, never the migration state
	Validate  bool                // check objects against their schema and CEL rules
	Objects   bool                // keep an index of the objects
	Whole     bool                // findings name every key and field, and messages cut no list
	// SharedPaths keeps no path with an object's own map keys in the index, which saves most of its memory.
	SharedPaths bool
	// SkipReferences reads Resources alone, so ownerReferences and Helm releases elsewhere go uncounted.
	SkipReferences bool
	// SkipClock is for a caller that wants no findings: a deletion that is stuck then goes unreported.
	SkipClock bool
	// CrossChecks also holds objects against each other and against the newest history, for the rules that need that.
	CrossChecks bool
	// BuiltinDefaults also finds the read-time defaults of built-ins, for which each must be decoded in full.
	BuiltinDefaults bool
	// UpgradeTo judges built-ins as if this release ran, and keeps the versions in their managedFields.
	UpgradeTo catalog.Release
}

// Result is a finished audit.
type Result struct {
	Source report.Source
	// Coverage has the gaps of the source, the resources in another etcd, and each object that was met and could not be read.
	Coverage  report.Coverage
	Resources []*Census        // by name
	Findings  []report.Finding // worst first
	// States explains each migration state that no finding explains.
	States []report.Finding
	// Objects is empty unless Options.Objects is set.
	Objects    *Index
	Migrations cluster.Migrations
	// Profiles covers every key that was read, listed or not, in order of first key.
	Profiles []*Profile
	// UnreadReleases has the objects that could not be read, and might be Helm's releases.
	UnreadReleases Selection
	// Admission is nil unless a custom resource is audited.
	Admission *policy.Set

	cluster *cluster.Cluster
	options Options
	judged  catalog.Releases // the cluster's, or Options.UpgradeTo
	info    source.Info
	known   []*cluster.Resource
	byKind  map[groupKind]*cluster.Resource // the custom ones
	naming  map[*cluster.Resource][]*Profile
	gone    []query.Gone // one for each of Objects, if those are deleted ones
	clock   cluster.Clock
	crossed crossChecks

	otherKeys cluster.OtherKeys
	// unlisted has what the API server refused during the scan.
	unlisted []source.Unlisted
}

// Run audits a cluster.
func Run(ctx context.Context, c *cluster.Cluster, options Options) (*Result, error) {
	options.Objects = options.Objects || options.Whole
	r := &Result{cluster: c, options: options, Objects: &Index{}, judged: c.Release().Releases}
	if options.UpgradeTo != 0 {
		r.judged = catalog.Only(options.UpgradeTo)
	}
	var err error
	if r.Migrations, err = c.Migrations(ctx); err != nil {
		return nil, err
	}
	shared, err := r.scanAll(ctx)
	if err != nil {
		return nil, err
	}
	if r.known, err = c.Known(ctx); err != nil {
		return nil, err
	}
	if r.info, err = c.View.Info(ctx); err != nil {
		return nil, err
	}
	if err := r.crossCheck(ctx, shared); err != nil {
		return nil, err
	}
	if err := r.settleReleases(ctx); err != nil {
		return nil, err
	}
	r.UnreadReleases = r.Select(func(p *Profile) bool { return p.Release.Unread })
	if err := r.readClock(ctx); err != nil {
		return nil, err
	}
	if r.Source, err = c.Source(ctx); err != nil {
		return nil, err
	}
	r.Coverage = append(query.Coverage(r.Source, r.known...), r.Select((*Profile).Unread).Gaps()...)
	r.unlisted = c.Unlisted()
	r.count()
	if err := r.checkWebhooks(ctx); err != nil {
		return nil, err
	}
	if err := r.checkExtensions(ctx); err != nil {
		return nil, err
	}
	if err := r.checkAdmission(ctx); err != nil {
		return nil, err
	}
	r.judge()
	r.explainStates()
	return r, nil
}

// Report returns the audit's document, without the objects, which are too many to hold in that form.
func (r *Result) Report() report.Audit {
	doc := report.Audit{Header: report.NewHeader("Audit"), Source: r.Source, Namespace: r.options.Namespace, Findings: r.Findings}
	doc.Keys = r.Select(func(p *Profile) bool { return p.Listed }).Count
	doc.Sealed = r.Select(func(p *Profile) bool { return p.Listed && p.Sealed != "" }).Count
	doc.Coverage, doc.OtherKeys = r.listedGaps(), r.otherKeys
	doc.Kubernetes = r.cluster.Release().Report()
	for _, resource := range r.options.Resources {
		doc.Only = append(doc.Only, resource.Name)
	}
	doc.States, doc.Next = r.States, r.next()
	for _, census := range r.Resources {
		doc.Resources = append(doc.Resources, census.Resource)
	}
	return doc
}

// Census returns the count of one resource, or nil if the audit does not list it.
func (r *Result) Census(name string) *Census {
	if i, found := slices.BinarySearchFunc(r.Resources, name, func(c *Census, name string) int { return cmp.Compare(c.Name, name) }); found {
		return r.Resources[i]
	}
	return nil
}

// Finding returns what a rule says about a resource.
func (r *Result) Finding(rule, resource string) (report.Finding, bool) {
	for _, finding := range r.Findings {
		if finding.Rule == rule && finding.Resource == resource {
			return finding, true
		}
	}
	return report.Finding{}, false
}

// Select gathers the objects whose profile matches, out of all that were read.
func (r *Result) Select(match func(*Profile) bool) Selection { return selectFrom(r.Profiles, match) }

// Naming is Select among the objects whose ownerReferences or Helm manifest name a resource.
func (r *Result) Naming(resource *cluster.Resource, match func(*Profile) bool) Selection {
	if resource.Type != report.Custom {
		return r.Select(match) // only custom resources come in thousands
	}
	return selectFrom(r.naming[resource], match)
}

func (o Options) covers(resource *cluster.Resource) bool {
	return len(o.Resources) == 0 || slices.Contains(o.Resources, resource)
}
