package listing

import (
	"context"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Deletion is a key whose last record is a deletion.
type Deletion struct {
	// Entry is its last value. If compaction has taken that, it is the deletion itself.
	cluster.Entry
	Revision int64
	Found    source.Origin // of the deletion itself
}

// Recoverable reports whether the last value is still there.
func (d Deletion) Recoverable() bool { return !d.Deleted }

// Deleted lists deleted keys in order, of one resource or of all if it is nil, and of one namespace or of all.
func Deleted(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource, namespace string) ([]Deletion, error) {
	var query source.Query
	if resource != nil {
		namespace = Namespace(resource, namespace)
		query.Prefix = resource.FolderOf(namespace)
	}
	// Two passes, so that only the values of deleted keys are ever held.
	byKey := map[string]*Deletion{}
	err := c.History(ctx, query, func(entry cluster.Entry) error {
		if entry.Deleted {
			byKey[string(entry.Key)] = &Deletion{entry, entry.ModRevision, entry.Origin}
		} else if byKey[string(entry.Key)] != nil {
			delete(byKey, string(entry.Key))
		}
		return nil
	})
	if err != nil || len(byKey) == 0 {
		return nil, err
	}
	err = c.History(ctx, query, func(entry cluster.Entry) error {
		if deletion := byKey[string(entry.Key)]; deletion != nil && !entry.Deleted {
			deletion.Entry = entry
			deletion.Key, deletion.Value = slices.Clone(entry.Key), slices.Clone(entry.Value)
		}
		return nil
	})
	var deletions []Deletion
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if deletion := byKey[key]; inNamespace(deletion.Entry, namespace) {
			deletions = append(deletions, *deletion)
		}
	}
	return deletions, err
}

func inNamespace(entry cluster.Entry, asked string) bool {
	if asked == "" || entry.Resource == nil {
		return asked == ""
	}
	namespace, _ := entry.Resource.Split(entry.Key)
	return string(namespace) == asked
}

// Report describes the last value for a document.
func (d Deletion) Report(decoder *decode.Decoder) report.Object {
	p := &audit.Profile{Resource: d.Resource, Encoding: decode.Unknown}
	switch {
	case !d.Recoverable():
		p.Error = "compaction has taken its last value"
	case d.Resource != nil:
		p.Describe(decoder.Read(d.Key, d.Value))
	}
	o := audit.Item{Key: d.Key, Size: len(d.Value), CreateRevision: d.CreateRevision, ModRevision: d.ModRevision, Profile: p}.Report()
	o.DeleteRevision, o.Salvage = d.Revision, d.Salvage()
	return o
}
