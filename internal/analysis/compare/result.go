package compare

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Result is what changed between two stores.
type Result struct {
	before, after *cluster.Cluster
	options       Options

	doc       report.Diff
	batches   []*batch
	outcomes  map[string]*outcome
	unsettled map[siblingsID][]*outcome
	resources map[string]*report.ResourceDiff
	fields    map[fieldID]*report.FieldDiff
	// shared counts the objects that both stores have, and older those whose generation fell.
	shared, older int
	// sameEtcd is set if both stores are known to be of one etcd. clashes has the first keys
	// that both wrote last at the same revision, with other bytes.
	sameEtcd bool
	clashes  []string
}

type siblingsID struct{ resource, from, to string }

type fieldID struct {
	resource string
	path, to fieldpath.Path
	effect   report.Effect
	order    bool
	rule     string
	migrated bool
}

func newResult() *Result {
	return &Result{
		doc:      report.Diff{Header: report.NewHeader("Diff"), Result: report.Pass},
		outcomes: map[string]*outcome{}, resources: map[string]*report.ResourceDiff{}, fields: map[fieldID]*report.FieldDiff{},
		unsettled: map[siblingsID][]*outcome{},
	}
}

// Report returns the document, without its objects.
func (r *Result) Report() report.Diff { return r.doc }

// Changes returns each key that differs, in order.
func (r *Result) Changes() iter.Seq[report.Change] {
	return func(yield func(report.Change) bool) {
		for _, b := range r.batches {
			for i, o := range b.outcomes {
				change := o.Change
				if change.Key = b.key(i); !yield(change) {
					return
				}
			}
		}
	}
}

// Of sums up one of the resources that were compared. Its result is unknown if a store is damaged.
func (r *Result) Of(resource string) report.ResourceDiff {
	if summary := r.resources[resource]; summary != nil {
		return *summary
	}
	return report.ResourceDiff{Name: resource, Result: r.storeGaps().Result()}
}

// storeGaps returns those that hold for every resource.
func (r *Result) storeGaps() report.Coverage {
	return slices.Concat(r.doc.Before.Coverage().AsShown().In("BEFORE"), r.doc.After.Coverage().AsShown())
}

func (r *Result) summary(resource string) *report.ResourceDiff {
	if r.resources[resource] == nil {
		r.resources[resource] = &report.ResourceDiff{Name: resource}
	}
	return r.resources[resource]
}

// add runs in key order on one goroutine, so equal stores give equal results.
func (r *Result) add(b *batch) {
	r.batches, r.shared, r.older = append(r.batches, b), r.shared+b.sameUID, r.older+b.older
	r.doc.Unchanged += b.unchanged
	for i, own := range b.outcomes {
		o := r.outcomes[own.signature]
		if o == nil {
			o, r.outcomes[own.signature] = own, own
			if id := (siblingsID{o.Resource, o.From, o.To}); o.ledger != nil {
				r.unsettled[id] = append(r.unsettled[id], o)
			}
		}
		b.outcomes[i] = o
		o.objects++
	}
}

// count adds settled outcomes to the summaries.
func (r *Result) count(b *batch, cleared map[string]bool) {
	for i, o := range b.outcomes {
		if o.signature != "" {
			o.signature = ""
			r.admit(o, b.key(i))
		}
		for _, field := range o.counts {
			field.Count++
		}
		s := r.summary(o.Resource)
		count := func(tally *report.Tally, applies bool, reason string) {
			if !applies {
				return
			}
			if tally.Count++; tally.Count <= report.MaxKeys {
				tally.Keys, tally.Reason = append(tally.Keys, b.key(i)), cmp.Or(tally.Reason, reason)
			}
		}
		count(&s.Added, o.Change.Change == report.Added, "")
		count(&s.Removed, o.Change.Change == report.Removed, "")
		count(&s.Recreated, o.Change.Change == report.Recreated, "")
		count(&s.Rewritten, o.Change.Change == report.Rewritten, "")
		count(&s.Edited, o.Change.Change == report.Edited, "")
		count(&s.Migrated, o.To != "", "")
		count(&s.Moved, o.Moved != nil, "")
		if o.LostOwners != nil {
			count(&s.LostOwners, !cleared[b.key(i)], report.Some(o.LostOwners, 3))
			count(&s.ClearedOwners, cleared[b.key(i)], report.Some(o.LostOwners, 3))
		}
		count(&s.Lost, o.Lost != nil, "")
		count(&s.Suspect, o.Suspect != nil, "")
		count(&s.Unmapped, o.Unmapped != nil, "")
		count(&s.Unread, o.Unread != "", o.Unread)
		count(&s.Partial, o.Partial != "", o.Partial)
	}
}

// admit ties a new outcome to the fields that its objects are counted under.
func (r *Result) admit(o *outcome, key string) {
	r.summary(o.Resource).Folder = o.folder
	changes := o.fields
	if o.fields = nil; o.Change.Change == report.Recreated {
		return
	}
	counted := map[fieldID]bool{}
	for _, change := range changes {
		change.Path = change.Path.AnyItem()
		id := fieldID{o.Resource, change.Path, change.To, change.Effect, change.Order, change.Rule, o.To != ""}
		if r.fields[id] == nil {
			r.fields[id] = &report.FieldDiff{FieldChange: change, Migrated: id.migrated, FirstKey: key}
		}
		if !counted[id] {
			counted[id], o.counts = true, append(o.counts, r.fields[id])
		}
	}
}

// gapsOf returns what keeps a resource from passing, short of a loss.
func gapsOf(s *report.ResourceDiff, custom bool) (gaps report.Coverage) {
	add := func(cause report.Cause, count int, why string) {
		if count > 0 {
			gaps.AddObjects(report.Gap{Cause: cause, Resource: s.Name, Why: why}, count)
		}
	}
	add(report.Ambiguous, s.Suspect.Count, "dropped a field, by a migration or by an edit")
	add(report.Ambiguous, s.Unmapped.Count, "had a value that is not accounted for")
	add(report.Gone, s.LostOwners.Count, "lost an owner in managedFields")
	add(report.Unreadable, s.Unread.Count, "could not be compared")
	if custom && s.Migrated.Count > 0 {
		add(report.Gone, s.Removed.Count+s.Recreated.Count, "went while the others were migrated")
	}
	return gaps
}

func (r *Result) finish(ctx context.Context, after *cluster.Cluster, asked []*cluster.Resource) {
	for _, outcomes := range r.unsettled {
		settle(outcomes)
	}
	cleared := r.cleared(ctx, after)
	for _, b := range r.batches {
		r.count(b, cleared)
	}
	for id, field := range r.fields {
		s := r.summary(id.resource)
		s.Fields = append(s.Fields, *field)
	}
	elsewhere := query.Coverage(r.doc.After, asked...).Of(report.Elsewhere)
	for _, gap := range elsewhere {
		r.summary(gap.Resource)
	}
	r.doc.Coverage = r.storeGaps()
	r.doc.Result = r.doc.Coverage.Result()
	for _, name := range slices.Sorted(maps.Keys(r.resources)) {
		s := r.resources[name]
		slices.SortFunc(s.Fields, func(a, b report.FieldDiff) int {
			if order := cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Effect, b.Effect)); order != 0 {
				return order // Way is slow
			}
			return cmp.Or(cmp.Compare(a.Way(), b.Way()), cmp.Compare(a.FirstKey, b.FirstKey))
		})
		resource := after.Named(name)
		own := append(elsewhere.About(name), gapsOf(s, resource != nil && resource.Type == report.Custom)...)
		s.Result = slices.Concat(r.storeGaps(), own).Verdict(s.Lost.Count > 0)
		r.doc.Coverage = append(r.doc.Coverage, own...)
		r.doc.Result, r.doc.Resources = r.doc.Result.And(s.Result), append(r.doc.Resources, *s)
	}
	r.outcomes, r.unsettled, r.fields = nil, nil, nil
	r.doubt()
}

func (r *Result) keysDiffer() bool {
	return slices.ContainsFunc(r.batches, func(b *batch) bool { return len(b.outcomes) > 0 })
}

// doubt warns where a pass would prove nothing.
func (r *Result) doubt() {
	var gone, unread int
	for _, s := range r.doc.Resources {
		gone, unread = gone+s.Removed.Count+s.Recreated.Count, unread+s.Unread.Count+s.Partial.Count
	}
	var warning string
	// A source of objects has no revision of its own.
	ofEtcd := !r.doc.Before.IsObjects() && !r.doc.After.IsObjects()
	switch before, after := r.doc.Before.Revision, r.doc.After.Revision; {
	case r.doc.Narrowed != nil && r.doc.Unchanged == 0 && !r.keysDiffer() && !r.doc.Coverage.Has(report.Elsewhere):
		warning = "neither store has an object in the part that was asked for: is a name misspelt?"
	case r.doc.Narrowed == nil && r.shared == 0 && gone > unread:
		warning = "no object has the same UID in both stores, so none was checked for lost fields: is BEFORE from another cluster?"
	case r.sameEtcd && len(r.storeGaps()) == 0 && (before == after && r.keysDiffer() || r.clashes != nil):
		// One revision of one etcd has one content, so no edit explains a difference.
		r.doc.Diverged, r.doc.Clashes, r.doc.Result = true, r.clashes, report.Fail
		return
	case before == after && len(r.storeGaps()) == 0 && r.keysDiffer() && ofEtcd:
		warning = fmt.Sprintf("the stores differ though both are at revision %d, and they name no common member: are they of two clusters, or was one rebuilt?", after)
	case r.older > 0:
		warning = fmt.Sprintf("the generation of %s is lower in AFTER: are the stores in the wrong order?", report.Count(r.older, "object"))
	case before > after && len(r.doc.Resources) > 0 && ofEtcd:
		warning = fmt.Sprintf("BEFORE is at revision %d and AFTER at %d: are the stores in the wrong order?", before, after)
	default:
		return
	}
	r.doc.Warnings = []string{warning}
}
