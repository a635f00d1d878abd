package query

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Gone is a key whose last record is a deletion.
type Gone struct {
	// Entry is its last value. If compaction has taken that, it is the deletion itself.
	cluster.Entry
	Revision int64
	Found    source.Origin // of the deletion itself
}

// Recoverable reports whether the last value is still there.
func (d Gone) Recoverable() bool { return !d.Deleted }

// Deleted lists the deleted keys in a folder, or in the whole store for "", in order.
func Deleted(ctx context.Context, c *cluster.Cluster, folder string) ([]Gone, error) {
	query := source.Query{Prefix: folder}
	// Two passes, so that only the values of deleted keys are ever held.
	byKey := map[string]*Gone{}
	err := c.History(ctx, query, func(entry cluster.Entry) error {
		if entry.Deleted {
			byKey[string(entry.Key)] = &Gone{entry, entry.ModRevision, entry.Origin}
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
	var deletions []Gone
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		deletions = append(deletions, *byKey[key])
	}
	return deletions, err
}

// when returns words such as "at revision 7".
func (d Gone) when() string {
	if d.Found.Doubts&source.RevisionGuessed != 0 {
		return fmt.Sprintf("at about revision %d, or earlier", d.Revision)
	}
	return fmt.Sprintf("at revision %d", d.Revision)
}

// Salvage describes the last value's origin, with the doubts about the deletion.
func (d Gone) Salvage() report.Salvage {
	s := cluster.SalvageOf(d.Origin)
	if d.Recoverable() {
		s.Doubts = append(s.Doubts, (d.Found.Doubts &^ d.Origin.Doubts &^ source.RevisionGuessed).Words()...)
		if d.Found.Doubts&source.RevisionGuessed != 0 {
			s.Doubts = append(s.Doubts, "it was deleted "+d.when())
		}
	}
	return s
}
