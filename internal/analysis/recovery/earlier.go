package recovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// listDeleted names what would be in the plan, had it not been deleted before the plan's revision.
// An uninstall deletes the objects first and their namespace or CRD last, and history cannot tell that from a clean-up.
func (p *planner) listDeleted(ctx context.Context) error {
	histories, err := p.historiesOfAbsent(ctx)
	if err != nil {
		return err
	}
	info, err := p.past.View.Info(ctx)
	if err != nil {
		return err
	}
	var reachable []*item
	var revisions []int64
	for _, key := range slices.Sorted(maps.Keys(histories)) {
		records := histories[key]
		// The last record is the deletion, and the one before it has the last value.
		it := p.past.item(records[max(0, len(records)-2)])
		if it.entry.Deleted && shortLived[it.Resource] || p.regenerates(it) || it.object().Finished() || adopted(it) {
			continue
		}
		it.omit(report.OmittedDeleted, "deleted before this revision; unless that was on purpose, read an older snapshot")
		p.chosen, p.byKey[key] = append(p.chosen, it), it
		d := query.LastDeletion(p.past.Cluster, records)
		d.Began = cmp.Or(p.uninstallBegan(records), d.Began)
		if before, reached := d.Before(info.HistoryFrom()); reached {
			reachable, revisions = append(reachable, it), append(revisions, before)
		}
	}
	slices.Sort(revisions)
	for _, it := range reachable {
		it.why = fmt.Sprintf("deleted before this revision; unless that was on purpose, give --revision %d, which is before them all", revisions[0])
	}
	return nil
}

// shortLived are the resources whose objects come and go all day.
var shortLived = map[string]bool{
	pods: true, jobs: true, replicaSets: true, controllerRevisions: true, "endpoints": true, "endpointslices.discovery.k8s.io": true,
}

// historiesOfAbsent returns the records of the keys that the request covers, and the state lacks.
func (p *planner) historiesOfAbsent(ctx context.Context) (map[string][]cluster.Entry, error) {
	histories, whole := map[string][]cluster.Entry{}, p.wholeNamespaces()
	return histories, p.past.History(ctx, source.Query{}, func(entry cluster.Entry) error {
		if entry.Resource == nil || entry.Resource.Internal || entry.Resource.Name == "events" {
			return nil
		}
		name := nameOf(entry)
		if !slices.Contains(whole, name.Namespace) && !p.ofGroup(entry) && !p.isContent(entry) && p.missed[string(entry.Key)] == nil {
			return nil
		}
		if key := string(entry.Key); p.byKey[key] == nil {
			histories[key] = append(histories[key], entry)
		}
		return nil
	})
}
