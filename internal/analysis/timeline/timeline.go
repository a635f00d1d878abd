// Package timeline tells what was created, changed and deleted across a cluster, by whom and when.
package timeline

import (
	"context"
	"slices"
	"time"

	"github.com/etcdscope/etcdscope/internal/auditlog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/privilege"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Options narrow the timeline. The zero value gives all of it, folded.
type Options struct {
	Resources    []string // as the user names them
	Namespace    string
	Since, Until cluster.Moment
	All          bool     // fold nothing
	AuditLogs    []string // paths
	By           string   // a user or a manager
	Privileged   bool     // only the changes that grant or use power
}

// Run reads the history up to the cluster's revision.
func Run(ctx context.Context, c *cluster.Cluster, o Options) (report.Timeline, error) {
	chronicle, err := c.Chronicle(ctx, object.Stamps)
	if err != nil {
		return report.Timeline{}, err
	}
	// This comes second, since the history makes the resources known that have gone with their CRD.
	resources, err := query.Resources(ctx, c, o.Resources...)
	if err != nil {
		return report.Timeline{}, err
	}
	keep, err := newFilter(o, resources, chronicle.Times)
	if err != nil {
		return report.Timeline{}, err
	}
	authors, err := auditlog.Join(ctx, c, chronicle, o.AuditLogs)
	if err != nil {
		return report.Timeline{}, err
	}
	doc := report.Timeline{Header: report.NewHeader("Timeline"), AuditLog: authors.Log}
	lines, cascades := newLineWriter(o, history{chronicle, authors}), query.NewCascades(c)
	for i, write := range chronicle.Writes {
		moment := lines.describe(i)
		cause := lines.cascadeOf(cascades.Next(write), i)
		if !keep.matches(write, moment) {
			continue
		}
		if authors.Silent(i) && !isRoutine(moment.Resource) {
			doc.AuditLog.Silent++
		}
		if o.By == "" || slices.Contains([]string{moment.User, moment.As, moment.Writer}, o.By) {
			lines.add(i, moment, cause)
		}
	}
	doc.Changes, doc.Coverage = lines.moments(), authors.Coverage
	if o.Privileged {
		if err := keepPrivileged(ctx, c, chronicle, &doc); err != nil {
			return report.Timeline{}, err
		}
	}
	doc.Losses = losses(c, doc.Changes, chronicle.Oldest)
	if !lines.all && !lines.named {
		lines.foldBursts()
		doc.Changes = lines.moments()
	}
	needed, err := query.Of(o.Namespace, resources...).Changing(ctx, c)
	if err != nil {
		return report.Timeline{}, err
	}
	doc.Source, err = c.Source(ctx)
	doc.Coverage.Add(query.Coverage(doc.Source, needed...)...)
	return doc, err
}

// keepPrivileged narrows changes that are not folded to those that grant or use power.
func keepPrivileged(ctx context.Context, c *cluster.Cluster, chronicle *cluster.Chronicle, doc *report.Timeline) error {
	found, err := privilege.In(ctx, c, doc.Changes)
	if err != nil {
		return err
	}
	doc.Coverage.Add(found.Coverage...)
	kept, deletions := []report.Moment{}, map[string][]int64{}
	for _, w := range chronicle.Writes {
		if w.Deleted {
			deletions[w.Key] = append(deletions[w.Key], w.Revision)
		}
	}
	for m := range doc.Changes.All {
		if m.Power = found.Power[privilege.Write{Key: m.Key, Revision: m.Revision}]; m.Power == nil {
			continue
		}
		if next, _ := slices.BinarySearch(deletions[m.Key], m.Revision); next < len(deletions[m.Key]) {
			m.GoneAt = deletions[m.Key][next]
		}
		kept = append(kept, m)
	}
	doc.Changes = report.MomentsOf(kept)
	return nil
}

// history is the writes, and who made them.
type history struct {
	*cluster.Chronicle
	authors *auditlog.Authors
}

func (h history) describe(write int) report.Moment {
	w := &h.Writes[write]
	m := report.Moment{
		Revision: w.Revision, Key: w.Key, Change: report.Updated, Terminating: w.Terminates,
		Origin: w.Origin.Place.String(), Doubts: w.Origin.Doubts.Words(), Author: h.authors.Of(write),
	}
	m.NotBefore, m.NotAfter = h.Bounds(w.Revision)
	if w.Created {
		m.Change = report.Created
	} else if w.Deleted {
		m.Change = report.Deleted
	}
	if w.Resource != nil {
		m.Resource = w.Resource.Name
		m.Namespace, m.Name = w.Name()
	}
	if w.Writer != nil && !m.Bypassed() {
		m.Writer, m.Operation, m.Subresource = w.Writer.Name, w.Writer.Operation, w.Writer.Subresource
	}
	return m
}

type filter struct {
	resources    []*cluster.Resource
	namespace    string
	since, until time.Time
}

func newFilter(o Options, resources []*cluster.Resource, times cluster.Times) (f filter, err error) {
	f = filter{resources: resources, namespace: o.Namespace}
	for moment, bound := range map[*cluster.Moment]*time.Time{&o.Since: &f.since, &o.Until: &f.until} {
		if err == nil && !moment.IsZero() {
			*bound, err = times.Time(*moment)
		}
	}
	return f, err
}

// matches keeps a write that may lie within the times.
func (f filter) matches(w cluster.Write, m report.Moment) bool {
	switch {
	case len(f.resources) > 0 && !slices.Contains(f.resources, w.Resource):
		return false
	case !m.NotAfter.IsZero() && !m.NotAfter.After(f.since), !f.until.IsZero() && m.NotBefore.After(f.until):
		return false
	}
	return f.namespace == "" || m.Namespace == f.namespace || m.Resource == namespaces && m.Name == f.namespace
}
