// Package fleet gives one answer for many clusters, from their stores or from saved audits.
package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/analysis/upgrade"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Request names the clusters, and what to ask beyond an audit.
type Request struct {
	Paths []string
	// Settings returns the way to read the store of the cluster with this name.
	Settings  func(name string) (cluster.Target, error)
	FailOn    report.Severity // may be empty
	Retire    []Version
	UpgradeTo catalog.Release // may be 0
	// Progress, if set, hears how many clusters are done, and KeyProgress how many keys of the one that is being read.
	Progress, KeyProgress func(done, total int64)
}

// survey is a fleet's report while it is made.
type survey struct {
	report.Fleet
	members []*member
}

// member is one cluster, with what was learned of it.
type member struct {
	report.FleetCluster
	audit report.Audit
	// unseen has the gaps that hold for any question about it.
	unseen report.Coverage
}

// Run reads the clusters one after another, so it needs the memory of the largest.
func Run(ctx context.Context, request Request) (report.Fleet, error) {
	found, skipped, err := open.Find(request.Paths)
	if err != nil {
		return report.Fleet{}, err
	}
	r := &survey{Fleet: report.Fleet{Header: report.NewHeader("Fleet"), Skipped: skipped}}
	for i, store := range found {
		m := &member{FleetCluster: report.FleetCluster{Name: store.Name, Path: store.Path, Saved: store.Saved}}
		r.members = append(r.members, m)
		if request.Progress != nil {
			request.Progress(int64(i), int64(len(found)))
		}
		if err := m.read(ctx, request); err != nil {
			m.Error, m.Hint = strings.Join(strings.Fields(err.Error()), " "), fault.Hint(err)
			m.unseen = report.Coverage{{Cause: report.Damaged, Why: "it could not be read"}}
		} else {
			m.unseen = unseenBy(m.audit)
			m.Source, m.Kubernetes, m.Partial = m.audit.Source, m.audit.Kubernetes, m.unseen.String()
			m.Resources, m.Findings = m.audit.Resources, m.audit.Findings
		}
		if ctx.Err() != nil {
			return report.Fleet{}, ctx.Err()
		}
		m.audit.Coverage.Add(m.unseen...)
		r.Clusters, r.Coverage = append(r.Clusters, m.FleetCluster), append(r.Coverage, m.audit.Coverage.In(m.Name)...)
		r.Result = r.Result.And(audit.Gate(m.audit, request.FailOn))
	}
	r.Resources, r.Findings, r.WorstFirst = migrations(r.Clusters), sharedFindings(r.Clusters), worstFirst(r.Clusters)
	err = r.ask(request)
	return r.Fleet, err
}

func (m *member) read(ctx context.Context, request Request) (err error) {
	if m.Saved {
		m.audit, err = open.SavedAudit(m.Path, request.UpgradeTo)
		return err
	}
	like, err := request.Settings(m.Name)
	if err != nil {
		return err
	}
	like.Progress = request.KeyProgress
	target, err := open.Other(ctx, like, m.Path, source.Options{})
	if err != nil {
		return err
	}
	defer target.Store.Close()
	m.audit, err = source.Checked(func() (report.Audit, error) {
		return cluster.Read(ctx, target, func(c *cluster.Cluster) (report.Audit, error) {
			result, err := audit.Run(ctx, c, audit.Options{CrossChecks: true})
			if err == nil {
				err = migration.Record(ctx, c, result, len(request.Retire) > 0)
			}
			if err != nil {
				return report.Audit{}, err
			}
			doc := result.Report()
			if to := request.UpgradeTo; to != 0 {
				doc.Upgrades = map[string]report.Answer{to.String(): upgrade.Answer(c, result, to)}
			}
			return doc, nil
		})
	})
	return err
}

// unseenBy says why an audit may have missed something in any resource.
func unseenBy(doc report.Audit) report.Coverage {
	var why string
	switch {
	case len(doc.Source.Coverage()) > 0:
		return doc.Source.Coverage()
	case doc.Namespace != "":
		why = "the audit covers the namespace " + doc.Namespace + " alone"
	case len(doc.Only) > 0:
		why = "the audit covers " + report.Some(doc.Only, 3) + " alone"
	// An audit saved by an earlier release does not say whether it was limited.
	case !slices.ContainsFunc(doc.Resources, func(r report.Resource) bool { return r.Name == "namespaces" }):
		why = "it lists no namespaces, so it may be a part of a cluster"
	default:
		return nil
	}
	return report.Coverage{{Cause: report.NotInSource, Why: why}}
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
