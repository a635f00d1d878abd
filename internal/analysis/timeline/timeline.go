// Package timeline tells what was created, changed and deleted across a cluster, by whom and when.
package timeline

import (
	"context"
	"slices"
	"time"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Options narrow the timeline. The zero value gives all of it, folded.
type Options struct {
	Resources    []string // as the user names them
	Namespace    string
	Since, Until cluster.Moment
	All          bool // fold nothing
}

// Run reads the history up to the cluster's revision.
func Run(ctx context.Context, c *cluster.Cluster, o Options) (report.Timeline, error) {
	chronicle, err := c.Chronicle(ctx, object.Stamps)
	if err != nil {
		return report.Timeline{}, err
	}
	// This comes second, since the history makes the resources known that have gone with their CRD.
	resources, err := c.ResolveAll(ctx, o.Resources)
	if err != nil {
		return report.Timeline{}, err
	}
	keep := filter{resources: resources, namespace: o.Namespace}
	for moment, bound := range map[*cluster.Moment]*time.Time{&o.Since: &keep.since, &o.Until: &keep.until} {
		if !moment.IsZero() {
			if *bound, err = chronicle.Time(*moment); err != nil {
				return report.Timeline{}, err
			}
		}
	}
	f := newFolder(o.All, len(resources) > 0)
	for _, write := range chronicle.Writes {
		moment := describe(write, chronicle.Times)
		if cause := f.cascadeOf(write, moment); keep.matches(write, moment) {
			f.add(write, moment, cause)
		}
	}
	doc := report.Timeline{Header: report.NewHeader("Timeline"), Changes: f.lines}
	doc.Losses = losses(c, doc.Changes, chronicle.Oldest)
	doc.Source, err = c.Source(ctx)
	return doc, err
}

func describe(w cluster.Write, times cluster.Times) report.Moment {
	m := report.Moment{
		Revision: w.Revision, Key: w.Key, Change: report.Updated, Terminating: w.Terminates,
		Origin: w.Origin.Place.String(), Doubts: w.Origin.Doubts.Words(),
	}
	m.NotBefore, m.NotAfter = times.Bounds(w.Revision)
	if w.Created {
		m.Change = report.Created
	} else if w.Deleted {
		m.Change = report.Deleted
	}
	if w.Resource != nil {
		namespace, name := w.Resource.Split([]byte(w.Key))
		end := len(w.Key) - len(name)
		m.Resource, m.Name = w.Resource.Name, w.Key[end:]
		m.Namespace = w.Key[len(w.Resource.Folder):][:len(namespace)]
	}
	if w.Writer != nil {
		m.Writer, m.Operation, m.Subresource = w.Writer.Name, w.Writer.Operation, w.Writer.Subresource
	}
	return m
}

type filter struct {
	resources    []*cluster.Resource
	namespace    string
	since, until time.Time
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
