package recovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/source"
)

// open settles which state is read.
func (p *planner) open(ctx context.Context, c *cluster.Cluster) (err error) {
	if p.newest = c; c.Revision != 0 {
		newest := c.Target
		newest.Revision = 0
		if p.newest, err = cluster.Open(ctx, newest); err != nil {
			return err
		}
	}
	p.latest = cmp.Or(p.Present, p.newest)
	p.latestOpener = newOpener(p.latest, p.Reveal)
	info, err := c.View.Info(ctx)
	if err != nil {
		return err
	}
	first, err := p.firstDeletion(ctx, c, info.HistoryFrom())
	if err != nil {
		return err
	}
	if first.Began == 0 {
		p.past, err = p.read(ctx, c, nil)
		return err
	}
	before, reached := first.Before(info.HistoryFrom())
	if !reached {
		p.emptying = true
		p.summary.Coverage.Add(first.Gap(info.HistoryFrom()))
		p.note("the deletion of %s began before this source's history does. The plan has the last values that are left, "+
			"so objects may be missing, and some may have been deleted earlier on purpose; %s", first.Key, cmp.Or(info.Reach(), "read an older snapshot"))
		span, err := spanOf(ctx, c, first)
		if err == nil {
			p.past, err = p.read(ctx, c, span)
		}
		return err
	}
	if c.Revision != 0 {
		return fault.Errorf(fmt.Sprintf("--revision %d is just before that; with no --revision or --at, recover goes there by itself", before),
			"the deletion of %s began at revision %d, and revision %d was chosen", first.Key, first.Began, c.Revision)
	}
	p.note("the deletion of %s began at revision %d, so the plan is made from revision %d", first.Key, first.Began, before)
	target := c.Target
	target.Revision = before
	if c, err = cluster.Open(ctx, target); err == nil {
		p.past, err = p.read(ctx, c, nil)
	}
	return err
}

// firstDeletion returns the earliest deletion among the things asked for that are gone or going.
func (p *planner) firstDeletion(ctx context.Context, c *cluster.Cluster, oldest int64) (first query.Deletion, err error) {
	histories, err := p.histories(ctx, c)
	crds, someCRDLives := c.Named(cluster.CRDResource).Folder, false
	for key, records := range histories {
		someCRDLives = someCRDLives || strings.HasPrefix(key, crds) && !query.LastDeletion(c, records).Stands()
	}
	for _, key := range slices.Sorted(maps.Keys(histories)) {
		d := query.LastDeletion(c, histories[key])
		switch _, reached := d.Before(oldest); {
		case d.Began == 0:
		case d.Undone && reached:
			p.note("%s was deleted at revision %d and created again; for what was there before, give --revision %d", key, d.Began, d.Began-1)
		case d.Undone:
			p.note("%s was deleted and created again, and the plan has the new one; for what was there before, read an older snapshot", key)
		case c.Revision != 0 && someCRDLives && strings.HasPrefix(key, crds):
			p.note("%s was deleted at revision %d, and is not in the plan", key, d.Began)
		case first.Began == 0 || d.Began < first.Began:
			first = d
		}
	}
	return first, err
}

// histories returns the records of the namespaces, CRDs and objects that the request names.
func (p *planner) histories(ctx context.Context, c *cluster.Cluster) (map[string][]cluster.Entry, error) {
	parents := sets.New[string]()
	for _, namespace := range append([]string{p.Namespace}, p.WithNamespaces...) {
		parents.Insert(query.Parents(c, nil, namespace)...)
	}
	named, err := query.RevisionsOfEach(ctx, c, p.Objects)
	if err != nil {
		return nil, err
	}
	p.Objects = nil
	for _, records := range named {
		last := records[len(records)-1]
		p.Objects = append(p.Objects, query.Name{Key: string(last.Key)})
		if last.Resource != nil {
			namespace, _ := last.Resource.Split(last.Key)
			parents.Insert(query.Parents(c, last.Resource, string(namespace))...)
		}
	}
	histories, err := c.Histories(ctx, parents)
	if err != nil {
		return nil, err
	}
	for i, records := range named {
		histories[p.Objects[i].Key] = records
	}
	if p.Group == "" {
		return histories, nil
	}
	folder := c.Named(cluster.CRDResource).Folder
	return histories, c.History(ctx, source.Query{Prefix: folder}, func(entry cluster.Entry) error {
		if key := string(entry.Key); query.InGroup(key[len(folder):], p.Group) {
			histories[key] = append(histories[key], entry)
		}
		return nil
	})
}
