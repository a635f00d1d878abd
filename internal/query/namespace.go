package query

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// fetchNamespace fetches the Namespace itself first, so that the list can be created in order.
func (f *Objects) fetchNamespace(ctx context.Context, request Request) error {
	if request.Deleted {
		return f.addAll(ctx, Of(request.Namespace), request)
	}
	key := f.Cluster.Named("namespaces").Key("", request.Namespace)
	histories, err := historiesOfGoing(ctx, f.Cluster, sets.New(key))
	deletion := LastDeletion(f.Cluster, histories[key])
	if err == nil && deletion.Stands() && request.Export {
		err = f.rewind(ctx, request, deletion, histories[key])
	} else if deletion.Stands() && !deletion.ended {
		f.warn("the deletion of namespace %s had begun by revision %d, and this is what is left; --export goes back", request.Namespace, deletion.Began)
	}
	// What was salvaged is the whole answer.
	if err == nil && len(f.entries) == 0 {
		err = f.addNamespace(ctx, request)
	}
	if err != nil || !request.Export {
		return err
	}
	// A CRD's deletion may have taken every object that it had here.
	known, err := f.Cluster.Known(ctx)
	if err != nil {
		return err
	}
	parents := sets.New[string]()
	for _, resource := range known {
		if crd, err := resource.CRD(); err == nil && resource.Namespaced && crd.Deleting {
			parents.Insert(Parents(f.Cluster, resource, "")...)
		}
	}
	for _, entry := range f.entries {
		if entry.Resource.Type == report.Orphaned {
			parents.Insert(Parents(f.Cluster, entry.Resource, "")...)
		}
	}
	// An export has no Events, so it does not miss those of another etcd.
	f.Coverage = f.Coverage.Where(func(gap report.Gap) bool { return gap.Resource != "events" })
	f.leaveOutRegenerated()
	return f.noteDeletions(ctx, parents)
}

func (f *Objects) addNamespace(ctx context.Context, request Request) error {
	own, notFound := Find(ctx, f.Cluster, Name{Resource: "namespaces", Name: request.Namespace})
	if notFound != nil && !errors.Is(notFound, ErrNotFound) {
		return notFound
	}
	if notFound == nil && f.passes(request.Filter, own) {
		f.entries = append(f.entries, own)
	}
	resources, err := f.Cluster.All(ctx)
	resources = slices.DeleteFunc(resources, func(r *cluster.Resource) bool { return !r.Namespaced })
	if err := cmp.Or(err, f.addAll(ctx, Of(request.Namespace, resources...), request)); err != nil || len(f.entries) > 0 {
		return err
	}
	return notFound
}

// passes keeps what the filter cannot judge, so that whoever shows it reports it.
func (f *Objects) passes(filter Filter, entry cluster.Entry) bool {
	matcher := Matcher{Selection: Selection{Filter: filter}}
	return matcher.Judge(NewReader(f.Cluster, f.Reveal), entry).Verdict != NoMatch
}

// rewind goes back to just before a namespace's deletion began, since that empties it first.
func (f *Objects) rewind(ctx context.Context, request Request, deletion Deletion, records []cluster.Entry) error {
	info, err := f.Cluster.View.Info(ctx)
	if err != nil || len(records) == 1 && deletion.ended {
		return err
	}
	if info.Salvaged && deletion.ended && records[len(records)-1].ModRevision <= info.HistoryFrom() {
		return f.salvageNamespace(ctx, request, deletion, records)
	}
	before, reached := deletion.Before(info.HistoryFrom())
	if !reached {
		f.Coverage.Add(deletion.Gap(info.HistoryFrom()))
	}
	target := f.Cluster.Target
	target.Revision = max(before, info.HistoryFrom())
	f.warn("namespace %s was DELETED, from revision %d on; this is what it held at revision %d", request.Namespace, deletion.Began, target.Revision)
	f.Cluster, err = cluster.Open(ctx, target)
	return err
}

// parentsOf returns the keys whose deletion would take objects of some resources. With no namespace,
// each that is being deleted is among them.
func parentsOf(ctx context.Context, c *cluster.Cluster, resources []*cluster.Resource, namespace string) (sets.Set[string], error) {
	parents := sets.New[string]()
	for _, resource := range resources {
		parents.Insert(Parents(c, resource, Namespace(resource, namespace))...)
	}
	if namespace != "" || !slices.ContainsFunc(resources, func(r *cluster.Resource) bool { return r.Namespaced }) {
		return parents, nil
	}
	err := c.Scan(ctx, source.Query{Prefix: c.Named("namespaces").Folder}, func(entry cluster.Entry) error {
		if LastDeletion(c, []cluster.Entry{entry}).Stands() {
			parents.Insert(string(entry.Key))
		}
		return nil
	})
	return parents, err
}

// noteDeletions adds a gap for each namespace or CRD, among these keys, whose deletion may have taken some of the objects.
func (f *Objects) noteDeletions(ctx context.Context, parents sets.Set[string]) error {
	histories, err := historiesOfGoing(ctx, f.Cluster, parents)
	if err != nil || len(histories) == 0 {
		return err
	}
	info, err := f.Cluster.View.Info(ctx)
	if err != nil {
		return err
	}
	for _, key := range sets.List(parents) {
		if deletion := LastDeletion(f.Cluster, histories[key]); deletion.Stands() {
			f.Coverage.Add(deletion.Gap(info.HistoryFrom()))
		}
	}
	return nil
}

// leaveOutRegenerated drops what would clash with, or double, what the cluster makes once the rest is there.
func (f *Objects) leaveOutRegenerated() {
	reader := NewReader(f.Cluster, f.Reveal)
	dependents, owners := NewDependents(reader, f.entries), map[string][]types.UID{}
	for _, entry := range f.entries {
		if !dependents.kinds.Has(entry.Resource.Kind) {
			continue
		}
		owner := IdentityOf(reader.Open(entry))
		for _, key := range dependents.Of(owner) {
			owners[key] = append(owners[key], owner.UID)
		}
	}
	all := len(f.entries)
	f.entries = slices.DeleteFunc(f.entries, func(entry cluster.Entry) bool {
		if entry.Resource.Type == report.Custom {
			return false
		}
		o := reader.Open(entry)
		controls := func(r metav1.OwnerReference) bool {
			return ptr.Deref(r.Controller, false) && slices.Contains(owners[o.Key], r.UID)
		}
		return o.Regenerated(owners[o.Key] != nil && slices.ContainsFunc(Owners(o), controls))
	})
	if left := all - len(f.entries); left > 0 {
		f.warn("left out %s that the cluster makes again by itself, such as events and a Deployment's Pods", report.Count(left, "object"))
	}
}
