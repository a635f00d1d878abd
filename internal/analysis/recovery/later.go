package recovery

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
	err := p.latest.Scan(ctx, source.Query{Key: key}, func(entry cluster.Entry) error {
		if entry.Resource != nil {
			p.inLatest[key] = p.latestOpener.item(entry)
		}
		return nil
	})
	return p.inLatest[key], err
}

// allNow returns the objects of a built-in resource in the newest state known.
func (p *planner) allNow(ctx context.Context, resource string) (items []*item, err error) {
	err = p.latest.Scan(ctx, source.Query{Prefix: p.latest.Named(resource).Folder}, func(entry cluster.Entry) error {
		items = append(items, p.latestOpener.item(entry))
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
	if old := volumeOf(it); p.ToNamespace == "" && old != "" && now.uid() != it.uid() {
		if now.text("spec", "volumeName") != old {
			p.warn(it.ObjectName, fmt.Sprintf("it has been created again WITHOUT its old volume %s; to get that data back, delete the new claim and make the plan again", old))
			p.losses = append(p.losses, "a claim exists WITHOUT its old volume")
		} else if now.text("status", "phase") != string(corev1.ClaimBound) {
			p.warn(it.ObjectName, "it has been created again and waits for its old volume, so apply.sh only hands that over")
			return nil
		}
	}
	if it.Resource == secrets && now.uid() != it.uid() && it.comeback != nil && !it.comeback.isToken &&
		!reflect.DeepEqual(now.stored().Object["data"], it.stored().Object["data"]) {
		p.warn(it.ObjectName, "it has been created again with OTHER values, and data that comes back may need the old ones")
		p.losses = append(p.losses, "a Secret exists with OTHER values")
	}
	it.omit(report.OmittedPresent, "they exist in the present state")
	return nil
}

// omitDoneLater leaves out the Jobs and Pods that succeeded after the plan's revision.
// A failure does not count, because the accident may have caused it.
func (p *planner) omitDoneLater(ctx context.Context) error {
	for _, c := range slices.Compact([]*cluster.Cluster{p.newest, p.latest}) {
		running, opener := map[string]*item{}, newOpener(c, p.Reveal)
		for _, it := range p.chosen {
			if it.comeback != nil && (it.Resource == jobs || it.Resource == pods) {
				running[c.Named(it.Resource).Key(it.Namespace, it.Name)] = it
			}
		}
		err := c.HistoryOf(ctx, sets.KeySet(running), func(entry cluster.Entry) error {
			it, later := running[string(entry.Key)], opener.item(entry)
			if entry.Deleted || bytes.Equal(entry.Value, it.entry.Value) && !it.succeeded {
				return nil
			}
			if hasSucceeded(later) && later.uid() == it.uid() {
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

func hasSucceeded(it *item) bool {
	return it.text("status", "completionTime") != "" || it.text("status", "phase") == string(corev1.PodSucceeded) && !it.deleting()
}

// warnIfStillDeleting tells of a namespace or a CRD that apply.sh cannot create yet.
func (p *planner) warnIfStillDeleting(ctx context.Context, it *item) error {
	if it.comeback == nil || it.Resource != namespaces && it.Resource != cluster.CRDResource {
		return nil
	}
	_, name := p.target(it)
	now, err := p.now(ctx, it.entry.Resource, "", name)
	if now.deleting() {
		p.warn(it.ObjectName, "it is still being deleted, with all that is left of its objects, and apply.sh stops until it is gone; first set their volumes to Retain")
	}
	return err
}
