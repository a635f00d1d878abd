package compare

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// cleared finds the objects whose owners were given up on purpose, to let a version go: all of them named
// versions that have left the CRD since, and history shows a write that did nothing but empty managedFields.
func (r *Result) cleared(ctx context.Context, after *cluster.Cluster) map[string]bool {
	last := map[string]cluster.Entry{}
	for _, b := range r.batches {
		for i, o := range b.outcomes {
			if o.mayBeCleared {
				last[b.key(i)] = cluster.Entry{}
			}
		}
	}
	w, cleared := newWorker(after, after), map[string]bool{}
	visit := func(entry cluster.Entry) error {
		key := string(entry.Key)
		previous := last[key]
		if entry.Deleted {
			return nil
		}
		if previous.Key != nil {
			if d := w.compare(pair{previous, entry}); d.LostOwners != nil {
				cleared[key] = d.mayBeCleared && len(d.deltas) == 1 && fieldpath.Path(d.deltas[0].path) == fieldpath.ManagedFields
			}
		}
		entry.Key, entry.Value = slices.Clone(entry.Key), slices.Clone(entry.Value)
		last[key] = entry
		return nil
	}
	_ = after.HistoryOf(ctx, sets.KeySet(last), visit) // what history does not show stays a loss
	return cleared
}

// onlyLeftVersions reports whether AFTER has no managedFields, and BEFORE's named no version that the CRD still has.
func onlyLeftVersions(before, after side) bool {
	crd, err := after.resource.CRD()
	return err == nil && len(after.Meta.ManagerVersions) == 0 && !slices.ContainsFunc(before.Meta.ManagerVersions, func(apiVersion string) bool {
		_, version := cluster.SplitAPIVersion(apiVersion)
		return crd.Version(version) != nil
	})
}
