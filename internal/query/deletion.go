package query

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Deletion is the last time that an object was deleted. That begins with its deletionTimestamp, and a
// namespace or a CRD loses its objects from then on, long before its own key goes.
type Deletion struct {
	Key string
	// Began is the first revision at which it was being deleted, as far as history goes, or 0.
	Began int64
	// Undone is set if it has been created again since.
	Undone bool
	// MayBeEarlier is set if no record at all is left from before Began.
	MayBeEarlier bool

	ended bool
	// seenBefore is set if history has the object from before Began, and not only through salvage.
	seenBefore bool
	// records counts those so far, and exact is set if the last one of the living object was not salvaged.
	records int
	exact   bool
}

// observe takes a key's next record. going is set for a deletion, and for a value with a deletionTimestamp.
func (d *Deletion) observe(record source.Record, going bool) {
	switch {
	case !going:
		d.Undone, d.exact = d.Began != 0, record.Origin.Place == source.Linked
	case !d.Stands():
		d.Began, d.Undone = record.ModRevision, false
		d.seenBefore, d.MayBeEarlier = d.exact, d.records == 0
	}
	d.ended = record.Deleted
	d.records++
}

// Stands reports whether the object is gone or going.
func (d Deletion) Stands() bool { return d.Began != 0 && !d.Undone }

// Before returns the last revision before the deletion, and whether a history that starts at oldest has it.
func (d Deletion) Before(oldest int64) (revision int64, reached bool) {
	return d.Began - 1, d.seenBefore && d.Began > oldest
}

// Gap is that of an answer from a state in which the deletion had begun.
func (d Deletion) Gap(oldest int64) report.Gap {
	why := fmt.Sprintf("the deletion of %s began before this source's history does, so objects may be missing", d.Key)
	if before, reached := d.Before(oldest); reached {
		why = fmt.Sprintf("the deletion of %s began at revision %d, so objects may be missing; --revision %d is just before", d.Key, d.Began, before)
	}
	return report.Gap{Cause: report.Gone, Why: why}
}

// LastDeletion goes through one key's records, oldest first.
func LastDeletion(c *cluster.Cluster, records []cluster.Entry) (d Deletion) {
	decoder := c.Decoder()
	for _, entry := range records {
		d.Key = string(entry.Key)
		d.observe(entry.Record, entry.Deleted || decoder.Peek(entry.Key, entry.Value).Meta.Deleted > 0)
	}
	return d
}

// historiesOfGoing reads the history of only those keys that are gone or going, since that is slow on a live etcd.
func historiesOfGoing(ctx context.Context, c *cluster.Cluster, keys sets.Set[string]) (map[string][]cluster.Entry, error) {
	going := sets.New[string]()
	for key := range keys {
		record, live, err := source.Get(ctx, c.View, key)
		if err != nil {
			return nil, err
		}
		if !live || LastDeletion(c, []cluster.Entry{{Record: record}}).Stands() {
			going.Insert(key)
		}
	}
	return c.Histories(ctx, going)
}

// Parents returns the keys whose deletion takes a resource's objects in a namespace with it:
// the Namespace and the CRD, as far as it has them. resource may be nil.
func Parents(c *cluster.Cluster, resource *cluster.Resource, namespace string) (keys []string) {
	if namespace != "" {
		keys = append(keys, c.Named("namespaces").Key("", namespace))
	}
	if resource != nil && (resource.Type == report.Custom || resource.Type == report.Orphaned) {
		keys = append(keys, c.Named(cluster.CRDResource).Key("", resource.Name))
	}
	return keys
}

// Cascades follows the deletions of namespaces and CRDs through a cluster's writes.
type Cascades struct {
	cluster  *cluster.Cluster
	underway map[string]*Deletion
}

// NewCascades starts before the first write.
func NewCascades(c *cluster.Cluster) *Cascades { return &Cascades{c, map[string]*Deletion{}} }

// Next takes the next write, and returns the deletion that it is a part of, or nil.
func (s *Cascades) Next(w cluster.Write) *Deletion {
	if w.Resource == nil {
		return nil
	}
	if w.Terminates && (w.Resource.Name == "namespaces" || w.Resource.Name == cluster.CRDResource) {
		s.underway[w.Key] = &Deletion{Key: w.Key}
	}
	if own := s.underway[w.Key]; own != nil {
		own.observe(source.Record{ModRevision: w.Revision, Deleted: w.Deleted}, !w.Created)
		if own.ended || own.Undone {
			delete(s.underway, w.Key)
		}
		if own.Stands() {
			return own
		}
	}
	if w.Created || len(s.underway) == 0 {
		return nil
	}
	namespace, _ := w.Name()
	for _, key := range Parents(s.cluster, w.Resource, namespace) {
		if parent := s.underway[key]; parent != nil {
			return parent
		}
	}
	return nil
}
