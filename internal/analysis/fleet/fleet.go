// Package fleet gives one answer for many clusters, from their stores or from saved audits.
package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/upgrade"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

// Request names the clusters, and what to ask beyond an audit.
type Request struct {
	Paths []string
	// Settings is the way to read each store. Its own store is not used.
	Settings  cluster.Target
	Retire    []Version
	UpgradeTo catalog.Release // may be 0
	// Progress, if set, hears how many clusters are done.
	Progress func(done, total int64)
}

// Result is a fleet's report.
type Result struct {
	report.Fleet
	members []*member
}

// member is one cluster, with what was learned of it.
type member struct {
	report.FleetCluster
	audit   report.Audit
	upgrade report.Preflight
}

// Run reads the clusters one after another, so it needs the memory of the largest.
func Run(ctx context.Context, request Request) (*Result, error) {
	members, skipped, err := findMembers(request.Paths)
	if err != nil {
		return nil, err
	}
	r := &Result{Fleet: report.Fleet{Header: report.NewHeader("Fleet"), Skipped: skipped}, members: members}
	for i, m := range members {
		if request.Progress != nil {
			request.Progress(int64(i), int64(len(members)))
		}
		if err := m.read(ctx, request); err != nil {
			m.Error, m.Hint = strings.Join(strings.Fields(err.Error()), " "), fault.Hint(err)
		} else {
			m.Source, m.Kubernetes, m.Partial = m.audit.Source, m.audit.Kubernetes, whyPartial(m.audit)
			m.Resources, m.Findings = m.audit.Resources, m.audit.Findings
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		r.Clusters = append(r.Clusters, m.FleetCluster)
	}
	r.Resources, r.Findings, r.WorstFirst = migrations(r.Clusters), sharedFindings(r.Clusters), worstFirst(r.Clusters)
	return r, r.ask(request)
}

func (m *member) read(ctx context.Context, request Request) (err error) {
	if m.Saved {
		if m.audit, err = readSaved(m.Path); err == nil && request.UpgradeTo != 0 {
			m.upgrade = upgrade.FromAudit(m.audit, request.UpgradeTo)
		}
		return err
	}
	target := request.Settings
	if target.Store, err = file.Open(ctx, m.Path); err != nil {
		return err
	}
	defer target.Store.Close()
	target.Flags = target.Flags.File(m.Path)
	m.audit, err = source.Checked(func() (report.Audit, error) {
		return cluster.Read(ctx, target, func(c *cluster.Cluster) (report.Audit, error) {
			result, err := audit.Run(ctx, c, audit.Options{})
			if err != nil {
				return report.Audit{}, err
			}
			if request.UpgradeTo != 0 {
				m.upgrade, err = upgrade.Preflight(ctx, c, request.UpgradeTo)
			}
			return result.Report(), err
		})
	})
	return err
}

// whyPartial says why an audit may have missed something in any resource.
func whyPartial(doc report.Audit) string {
	switch {
	case doc.Source.Damaged():
		return "the store is damaged: " + report.Some(doc.Source.Damage, 2)
	case doc.Source.Salvaged:
		return "its records were salvaged"
	case doc.Namespace != "":
		return "the audit covers the namespace " + doc.Namespace + " alone"
	case len(doc.Only) > 0:
		return "the audit covers " + report.Some(doc.Only, 3) + " alone"
	// An audit saved by an earlier release does not say whether it was limited.
	case !slices.ContainsFunc(doc.Resources, func(r report.Resource) bool { return r.Name == "namespaces" }):
		return "it lists no namespaces, so it may be a part of a cluster"
	}
	return ""
}

// Gate is the gate of an audit, over every cluster. An answer that fails counts as an error.
func (r *Result) Gate(failOn report.Severity) report.Result {
	result := report.Pass
	for _, m := range r.members {
		if m.Error != "" || m.Partial != "" && failOn != "" {
			result = result.And(report.Unknown)
		}
		result = result.And(audit.Gate(m.audit, failOn))
	}
	for _, question := range r.Questions {
		if failOn != "" {
			result = result.And(question.Result)
		}
	}
	return result
}

// worstFirst puts what could not be read first, since nothing else tells of it.
func worstFirst(clusters []report.FleetCluster) (sorted []*report.FleetCluster) {
	weights := map[*report.FleetCluster][]int{}
	for i := range clusters {
		c := &clusters[i]
		weights[c] = []int{min(len(c.Error), 1), c.Count(report.Error), min(len(c.Partial), 1), c.Count(report.Warning)}
		sorted = append(sorted, c)
	}
	slices.SortStableFunc(sorted, func(a, b *report.FleetCluster) int { return slices.Compare(weights[b], weights[a]) })
	return sorted
}

// sharedFindings makes one of the findings that have the same rule and resource.
func sharedFindings(clusters []report.FleetCluster) (all []report.FleetFinding) {
	type id struct{ rule, resource string }
	positions := map[id]int{}
	for _, c := range clusters {
		for _, f := range c.Findings {
			at, seen := positions[id{f.Rule, f.Resource}]
			if !seen {
				at, positions[id{f.Rule, f.Resource}] = len(all), len(all)
				all = append(all, report.FleetFinding{Rule: f.Rule, Resource: f.Resource, Message: f.Message})
			}
			shared := &all[at]
			shared.Count, shared.Clusters = shared.Count+f.Count, append(shared.Clusters, c.Name)
			if f.Severity.Rank() > shared.Severity.Rank() {
				shared.Severity = f.Severity
			}
		}
	}
	slices.SortFunc(all, func(a, b report.FleetFinding) int {
		return cmp.Or(cmp.Compare(b.Severity.Rank(), a.Severity.Rank()), cmp.Compare(len(b.Clusters), len(a.Clusters)),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Resource, b.Resource))
	})
	return all
}
