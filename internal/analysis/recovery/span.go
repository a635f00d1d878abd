package recovery

import (
	"context"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/source"
)

// deletionSpan is the revisions of a deletion that began before a source's exact history.
type deletionSpan struct {
	from int64 // it began no earlier
	// whole is set if every revision from there to its end is known, so that no deletion among them is lost.
	whole bool
}

// mayHold reports whether an object may have gone in the span. One that went before was deleted on purpose.
func (s *deletionSpan) mayHold(d query.Gone) bool {
	switch {
	case d.Found.Place == source.Inferred: // its revision is the last that it can have had
		return d.Revision >= s.from && (!s.whole || d.ModRevision >= s.from || d.Found.Doubts&source.MaybeLive != 0)
	case d.Found.Doubts&source.RevisionGuessed != 0:
		return true
	}
	return d.Revision >= s.from
}

// stampSlack allows for the clocks of several API servers, and for a write that was stored some time after its stamp.
const stampSlack = 10 * time.Second

func spanOf(ctx context.Context, c *cluster.Cluster, d query.Deletion) (*deletionSpan, error) {
	records, err := query.Revisions(ctx, c, query.Name{Key: d.Key})
	if err != nil {
		return nil, err
	}
	span := &deletionSpan{from: d.Began}
	if d.MayBeEarlier {
		if span.from, err = earliestStart(ctx, c, records[0]); err != nil {
			return nil, err
		}
	}
	end := records[len(records)-1]
	if !end.Deleted || end.Resource == nil || end.Resource.Name != namespaces {
		return span, nil // only a Namespace is sure to outlast all that goes with it
	}
	known := sets.New[int64]()
	err = c.View.History(ctx, source.Query{}, source.Each(func(r source.Record) error {
		if r.Origin.Place == source.Log && r.Origin.Doubts == 0 && span.from <= r.ModRevision && r.ModRevision <= end.ModRevision {
			known.Insert(r.ModRevision)
		}
		return nil
	}))
	span.whole = int64(known.Len()) > end.ModRevision-span.from
	return span, err
}

// earliestStart returns the first revision that may be as late as the deletionTimestamp in an object's oldest record.
func earliestStart(ctx context.Context, c *cluster.Cluster, oldest cluster.Entry) (int64, error) {
	if oldest.Deleted || oldest.Resource == nil {
		return 1, nil
	}
	stored := newOpener(c, false).item(oldest).stored()
	if stored.GetDeletionTimestamp() == nil {
		return 1, nil
	}
	grace := time.Duration(ptr.Deref(stored.GetDeletionGracePeriodSeconds(), 0)) * time.Second
	asked := stored.GetDeletionTimestamp().Add(-grace - stampSlack)
	chronicle, err := c.Chronicle(ctx, object.Stamps)
	if err != nil {
		return 0, err
	}
	return int64(max(1, sort.Search(int(oldest.ModRevision), func(revision int) bool {
		_, notAfter := chronicle.Bounds(int64(revision))
		return notAfter.IsZero() || notAfter.After(asked)
	}))), nil
}
