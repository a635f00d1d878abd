package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// deletion is the last time that an object was deleted.
type deletion struct {
	what string
	// began is the first revision at which it was being deleted, as far as history goes.
	began int64
	// seenBefore is set if history has the object from before that, and not only through salvage.
	seenBefore bool
	// mayBeEarlier is set if no record at all is left from before that.
	mayBeEarlier bool
	// undone is set if it has been created again since.
	undone bool
}

// lastDeletion goes through one key's records, oldest first.
func lastDeletion(c *cluster.Cluster, records []cluster.Entry) (last deletion) {
	decoder, alive, seen := c.Decoder(), true, false
	for i, record := range records {
		switch going := record.Deleted || decoder.Peek(record.Key, record.Value).Meta.Deleted > 0; {
		case going && alive:
			last, alive = deletion{what: string(record.Key), began: record.ModRevision, seenBefore: seen, mayBeEarlier: i == 0}, false
		case !going:
			last.undone, alive, seen = true, true, record.Origin.Place == source.Linked
		}
	}
	return last
}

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
	first, err := p.firstDeletion(ctx, c)
	if err != nil {
		return err
	}
	if first.began == 0 {
		p.past, err = p.read(ctx, c, 0)
		return err
	}
	info, err := c.View.Info(ctx)
	if err != nil {
		return err
	}
	before := first.began - 1
	if !first.seenBefore || before < info.HistoryFrom() {
		p.emptying = true
		p.summary.Result = report.Unknown
		p.note("the deletion of %s began before this source's history does. The plan has the last values that are left, "+
			"so objects may be missing, and some may have been deleted earlier on purpose; %s", first.what, cmp.Or(info.Reach(), "read an older snapshot"))
		if first.mayBeEarlier {
			first.began = 1
		}
		p.past, err = p.read(ctx, c, first.began)
		return err
	}
	if c.Revision != 0 {
		return fault.Errorf(fmt.Sprintf("--revision %d is just before that; with no --revision or --at, recover goes there by itself", before),
			"the deletion of %s began at revision %d, and revision %d was chosen", first.what, first.began, c.Revision)
	}
	p.note("the deletion of %s began at revision %d, so the plan is made from revision %d", first.what, first.began, before)
	target := c.Target
	target.Revision = before
	if c, err = cluster.Open(ctx, target); err == nil {
		p.past, err = p.read(ctx, c, 0)
	}
	return err
}

// firstDeletion returns the earliest deletion among the things asked for that are gone or going.
func (p *planner) firstDeletion(ctx context.Context, c *cluster.Cluster) (first deletion, err error) {
	histories, err := p.histories(ctx, c)
	crds, someCRDLives := c.Named(cluster.CRDResource).Folder, false
	for key, records := range histories {
		d := lastDeletion(c, records)
		someCRDLives = someCRDLives || strings.HasPrefix(key, crds) && (d.began == 0 || d.undone)
	}
	for _, key := range slices.Sorted(maps.Keys(histories)) {
		switch d := lastDeletion(c, histories[key]); {
		case d.began == 0:
		case d.undone && d.seenBefore:
			p.note("%s was deleted at revision %d and created again; for what was there before, give --revision %d", key, d.began, d.began-1)
		case d.undone:
			p.note("%s was deleted and created again, and the plan has the new one; for what was there before, read an older snapshot", key)
		case c.Revision != 0 && someCRDLives && strings.HasPrefix(key, crds):
			p.note("%s was deleted at revision %d, and is not in the plan", key, d.began)
		case first.began == 0 || d.began < first.began:
			first = d
		}
	}
	return first, err
}

// histories returns the records of the namespaces, CRDs and objects that the request names.
func (p *planner) histories(ctx context.Context, c *cluster.Cluster) (map[string][]cluster.Entry, error) {
	histories := map[string][]cluster.Entry{}
	keep := func(entry cluster.Entry) error { //nolint:unparam // History wants this signature
		histories[string(entry.Key)] = append(histories[string(entry.Key)], entry)
		return nil
	}
	inNamespaces := append([]string{p.Namespace}, p.WithNamespaces...)
	var parents []string
	p.Objects = slices.Clone(p.Objects)
	for i, name := range p.Objects {
		records, err := listing.Revisions(ctx, c, name)
		if errors.Is(err, listing.ErrNotFound) {
			described, describeErr := c.Source(ctx)
			err = cmp.Or(describeErr, listing.WithReach(err, described))
		}
		if err != nil {
			return nil, err
		}
		last := records[len(records)-1]
		histories[string(last.Key)], p.Objects[i] = records, listing.Name{Key: string(last.Key)}
		if last.Resource != nil {
			namespace, _ := last.Resource.Split(last.Key)
			inNamespaces = append(inNamespaces, string(namespace))
			parents = append(parents, c.Named(cluster.CRDResource).Key("", last.Resource.Name))
		}
	}
	for _, namespace := range inNamespaces {
		if namespace != "" {
			parents = append(parents, c.Named(namespaces).Key("", namespace))
		}
	}
	for _, key := range parents {
		if histories[key] == nil {
			if err := c.History(ctx, source.Query{Key: key}, keep); err != nil {
				return nil, err
			}
		}
	}
	if p.Group == "" {
		return histories, nil
	}
	folder := c.Named(cluster.CRDResource).Folder
	return histories, c.History(ctx, source.Query{Prefix: folder}, func(entry cluster.Entry) error {
		if !p.inGroup(string(entry.Key[len(folder):])) {
			return nil
		}
		return keep(entry)
	})
}

// inGroup takes a CRD's name. An operator's groups share their end, as in acme.cert-manager.io.
func (r Request) inGroup(crd string) bool {
	_, group, _ := strings.Cut(crd, ".")
	return group == r.Group || strings.Contains(r.Group, ".") && strings.HasSuffix(group, "."+r.Group)
}
