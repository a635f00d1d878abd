package recovery

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// now returns an object of the newest state known, or nil. The resource is one of the past state.
func (p *planner) now(ctx context.Context, resource *cluster.Resource, namespace, name string) (*item, error) {
	key := resource.Key(namespace, name)
	if rest, ok := strings.CutPrefix(key, p.past.Prefixes[0]+"/"); ok {
		key = p.latest.Prefixes[0] + "/" + rest
	}
	if it, known := p.inLatest[key]; known {
		return it, nil
	}
	p.inLatest[key] = nil
	decoder := p.latest.Decoder()
	err := p.latest.Scan(ctx, source.Query{Key: key}, func(entry cluster.Entry) error {
		if entry.Resource != nil {
			p.inLatest[key] = newItem(decoder, entry, p.Reveal)
		}
		return nil
	})
	return p.inLatest[key], err
}

// allNow returns the objects of a built-in resource in the newest state known.
func (p *planner) allNow(ctx context.Context, resource string) (items []*item, err error) {
	decoder := p.latest.Decoder()
	err = p.latest.Scan(ctx, source.Query{Prefix: p.latest.Named(resource).Folder}, func(entry cluster.Entry) error {
		items = append(items, newItem(decoder, entry, p.Reveal))
		return nil
	})
	return items, err
}

// omitIfPresent leaves out what the present state has, and is going to keep.
func (p *planner) omitIfPresent(ctx context.Context, it *item) error {
	if p.Present == nil || it.staysAway() || it.omission == report.OmittedUnsafe {
		return nil
	}
	namespace, name := p.target(it)
	now, err := p.now(ctx, it.entry.Resource, namespace, name)
	if err != nil || now == nil || now.deleting() {
		return err
	}
	// The objects of a namespace or a CRD that is being deleted show no sign of it until their turn comes.
	for resource, parent := range map[string]string{namespaces: namespace, cluster.CRDResource: it.Resource} {
		if found, err := p.now(ctx, p.past.Named(resource), "", parent); err != nil || found.deleting() {
			return err
		}
	}
	if old := it.text("spec", "volumeName"); it.Resource == claims && p.ToNamespace == "" && old != "" && now.stored.GetUID() != it.stored.GetUID() {
		if now.text("spec", "volumeName") != old {
			p.warn(it.ObjectName, fmt.Sprintf("it has been created again WITHOUT its old volume %s; to get that data back, delete the new claim and make the plan again", old))
		} else if now.text("status", "phase") != string(corev1.ClaimBound) {
			p.warn(it.ObjectName, "it has been created again and waits for its old volume, so apply.sh only hands that over")
			return nil
		}
	}
	if it.Resource == secrets && now.stored.GetUID() != it.stored.GetUID() && it.recreation != nil && it.recreation.TokenOf() == "" &&
		!reflect.DeepEqual(now.stored.Object["data"], it.stored.Object["data"]) {
		p.warn(it.ObjectName, "it has been created again with OTHER values, and data that comes back may need the old ones")
	}
	it.omit(report.OmittedPresent, "they exist in the present state")
	return nil
}

// omitIfDoneLater leaves out a Job or a Pod that succeeded after the plan's revision.
// A failure does not count, because the accident may have caused it.
func (p *planner) omitIfDoneLater(ctx context.Context, it *item) error {
	if it.recreation == nil || it.Resource != jobs && it.Resource != pods {
		return nil
	}
	for _, c := range slices.Compact([]*cluster.Cluster{p.newest, p.latest}) {
		decoder := c.Decoder()
		err := c.History(ctx, source.Query{Key: c.Named(it.Resource).Key(it.Namespace, it.Name)}, func(entry cluster.Entry) error {
			later := newItem(decoder, entry, p.Reveal)
			succeeded := later.text("status", "completionTime") != "" || later.text("status", "phase") == string(corev1.PodSucceeded) && !later.deleting()
			if succeeded && later.stored.GetUID() == it.stored.GetUID() {
				it.omit(report.OmittedFinished, "it finished after this revision, and would run again")
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// warnIfStillDeleting tells of a namespace or a CRD that apply.sh cannot create yet.
func (p *planner) warnIfStillDeleting(ctx context.Context, it *item) error {
	if it.recreation == nil || it.Resource != namespaces && it.Resource != cluster.CRDResource {
		return nil
	}
	_, name := p.target(it)
	now, err := p.now(ctx, it.entry.Resource, "", name)
	if now.deleting() {
		p.warn(it.ObjectName, "it is still being deleted, with all that is left of its objects, and apply.sh stops until it is gone; first set their volumes to Retain")
	}
	return err
}
