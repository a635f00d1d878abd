package compare

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// findRepair looks, if an object's last record is damaged, for its newest one that the API server can read.
// A value that is only sealed is not damaged: the configuration may be what is wrong.
func findRepair(c *cluster.Cluster, entries []cluster.Entry) (repair remedy.Repair, found bool) {
	decoder, last := c.Decoder(), entries[len(entries)-1]
	// A key with a lease would lose that, and never expire.
	if last.Deleted || last.Leased || last.Resource == nil || last.Origin != (source.Origin{}) {
		return repair, false
	}
	value := decoder.Read(last.Key, last.Value)
	if last.Resource.Damage(value) == nil {
		return repair, false
	}
	encrypted := crypt.Encrypted(last.Value)
	for _, entry := range slices.Backward(entries[:len(entries)-1]) {
		if entry.Deleted || entry.ModRevision < last.CreateRevision {
			break
		}
		value := decoder.Read(entry.Key, entry.Value)
		if value.Sealed != "" {
			break // it may be sound, and an older one would lose more
		}
		status, _ := last.Resource.KeyStatus(c.Keys, value.Opening())
		_, version := cluster.SplitAPIVersion(value.APIVersion)
		switch crd, _ := last.Resource.CRD(); {
		case last.Resource.Damage(value) != nil || entry.Origin.Doubts&^source.MaybeStale != 0:
		case status == crypt.Undecryptable, encrypted && value.Encryption == nil, crd != nil && crd.Version(version) == nil:
			return repair, false
		default:
			entry.Resource = last.Resource
			return remedy.Repair{Damaged: last, Sound: entry}, true
		}
	}
	return repair, false
}

func repairSteps(c *cluster.Cluster, entries []cluster.Entry, store report.Source) ([]report.Step, error) {
	plan := remedy.Plan{Cluster: c}
	if repair, found := findRepair(c, entries); found {
		plan.PutBack(store, repair)
	}
	return plan.Steps()
}

// RepairInput returns what `etcdctl txn` takes to put a damaged object's last sound value back.
func RepairInput(ctx context.Context, c *cluster.Cluster, name query.Name, reveal bool) ([]byte, error) {
	entries, err := query.Revisions(ctx, c, name)
	if err != nil {
		return nil, err
	}
	repair, found := findRepair(c, entries)
	if !found {
		return nil, fault.Errorf("without -o txn, history shows its revisions; a data directory with --base reaches further back",
			"%s is not damaged, or has no earlier revision that is known to be sound", entries[0].Key)
	}
	return repair.Input(c, reveal)
}
