package audit

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	managed "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

const (
	// recentRevisions bounds the history that is read for contested fields, so that a large store costs no more.
	recentRevisions = 5000
	// minHandovers is how often a field must have passed between two managers.
	minHandovers = 4
)

// ownerships has the records of one object at which its managedFields came to own other fields.
type ownerships struct {
	records []source.Record
	sums    []uint64
}

// readWriters returns the recent ownerships of each object. It asks nothing of the cluster's resources, so it can run beside
// the scan: a live etcd sends history at a fixed pace.
func (r *Result) readWriters(ctx context.Context) (map[string]*ownerships, error) {
	byKey, decoder := map[string]*ownerships{}, r.cluster.Decoder()
	info, err := r.cluster.View.Info(ctx)
	if err != nil {
		return nil, err
	}
	since := max(info.HistoryFrom(), r.cluster.View.Revision()-recentRevisions, 1)
	q := source.Query{Prefix: r.cluster.Scope(), Since: since + 1}
	if len(r.options.Resources) == 1 {
		q.Prefix = r.options.Resources[0].Folder
	}
	return byKey, r.cluster.View.History(ctx, q, source.Each(func(record source.Record) error {
		switch key := string(record.Key); {
		case record.ModRevision <= since:
		case record.Deleted:
			delete(byKey, key)
		case record.ModRevision != record.CreateRevision:
			if byKey[key] == nil {
				byKey[key] = &ownerships{}
			}
			byKey[key].add(record, decoder.Peek(record.Key, record.Value))
		}
		return nil
	}))
}

// checkWriters goes by managedFields alone: a field passes to another manager only when that one changes its value.
func (r *Result) checkWriters(ctx context.Context) error {
	decoder := r.cluster.Decoder()
	for _, key := range slices.Sorted(maps.Keys(r.crossed.writers)) {
		o := r.crossed.writers[key]
		if len(o.records) <= minHandovers {
			continue
		}
		entries, err := r.cluster.Locate(ctx, o.records...)
		if err != nil {
			return err
		}
		if resource := entries[0].Resource; resource != nil && resource.Name != events && r.options.covers(resource) {
			for _, cause := range contests(decoder, entries) {
				r.note(entries[0], contestedField, cause)
			}
		}
	}
	r.crossed.writers = nil
	return nil
}

// mostOwnerships bounds the records that are kept of one object: the newest.
const mostOwnerships = 64

func (o *ownerships) add(record source.Record, value *decode.Value) {
	var sum uint64
	for _, claim := range value.Claims() {
		sum += maphash.Comparable(seed, [...]uint64{maphash.String(seed, claim.Manager), maphash.Bytes(seed, claim.Fields)})
	}
	if n := len(o.sums); n == 0 || o.sums[n-1] != sum {
		from := max(0, n+1-mostOwnerships)
		o.records, o.sums = append(o.records[from:], record), append(o.sums[from:], sum)
	}
}

// contests names each pair of managers that take fields from each other, with the fields.
func contests(decoder *decode.Decoder, entries []cluster.Entry) (causes []string) {
	type contest struct {
		field    string
		managers [2]string
	}
	handovers, fields := map[contest]int{}, map[[2]string][]string{}
	var before map[string]ownedField
	for _, entry := range entries {
		now := soleOwners(entry.Resource, decoder.Peek(entry.Key, entry.Value))
		for id, field := range now {
			if old := before[id].manager; old != "" && field.manager != "" && old != field.manager {
				c := contest{id, [2]string{min(old, field.manager), max(old, field.manager)}}
				if handovers[c]++; handovers[c] == minHandovers {
					fields[c.managers] = append(fields[c.managers], field.shown)
				}
			}
		}
		before = now
	}
	for managers, shown := range fields {
		slices.Sort(shown)
		causes = append(causes, fmt.Sprintf("%s (%s and %s)", report.Some(slices.Compact(shown), 3), managers[0], managers[1]))
	}
	slices.Sort(causes)
	return causes
}

// ownedField has no manager if several share it.
type ownedField struct{ manager, shown string }

func soleOwners(resource *cluster.Resource, value *decode.Value) map[string]ownedField {
	owned, claims, masked := map[string]ownedField{}, value.Claims(), object.Stamps(resource, value).Managers
	secret := object.SecrecyOf(resource, value) != object.Public
	for i, claim := range claims {
		var set managed.Set
		if len(masked) != len(claims) || set.FromJSON(bytes.NewReader(claim.Fields)) != nil {
			return nil
		}
		set.Leaves().Iterate(func(path managed.Path) {
			field := ownedField{masked[i].Name, "a hidden field"}
			if other, shared := owned[path.String()]; shared && other.manager != field.manager {
				field.manager = ""
			}
			if !secret {
				field.shown = path.String()
			}
			owned[path.String()] = field
		})
	}
	return owned
}
