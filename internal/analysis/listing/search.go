package listing

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
)

// Found has the verdict on each key.
type Found map[string]Verdict

func search(ctx context.Context, c *cluster.Cluster, prefixes []string, judge func(*decode.Decoder, cluster.Entry) Verdict) (Found, error) {
	found := Found{}
	for _, prefix := range prefixes {
		err := visit(ctx, c, prefix, func(decoder *decode.Decoder) func(cluster.Entry) (judged, bool) {
			return func(entry cluster.Entry) (judged, bool) {
				if entry.Resource == nil {
					return judged{}, false
				}
				verdict := judge(decoder, entry)
				return judged{key: string(entry.Key), verdict: verdict}, verdict != NoMatch
			}
		}, func(j judged) { found[j.key] = j.verdict })
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Search applies a filter's Selector and Grep to the masked objects under some prefixes.
func Search(ctx context.Context, c *cluster.Cluster, prefixes []string, filter Filter) (Found, error) {
	return search(ctx, c, prefixes, func(decoder *decode.Decoder, entry cluster.Entry) Verdict {
		return filter.judge(object.Open(decoder, entry, false))
	})
}

// Owned finds, under some prefixes, the objects whose ownerReferences name the owner's UID. A Node has its Pods too.
func Owned(ctx context.Context, c *cluster.Cluster, prefixes []string, owner *object.Object) (Found, error) {
	own := unstructured.Unstructured{Object: owner.Stored()}
	uid, pods, isNode := own.GetUID(), c.Named("pods"), owner.Resource == c.Named("nodes")
	return search(ctx, c, prefixes, func(decoder *decode.Decoder, entry cluster.Entry) Verdict {
		mayRunThere := isNode && entry.Resource == pods
		if value := decoder.Peek(entry.Key, entry.Value); !mayRunThere && value.Sealed == "" && value.Err == nil && !bytes.Contains(value.Plain, []byte(uid)) {
			return NoMatch
		}
		o := object.Open(decoder, entry, false)
		node, _, _ := unstructured.NestedString(o.Stored(), "spec", "nodeName")
		switch {
		case mayRunThere && node == own.GetName(), slices.ContainsFunc(Owners(o), func(r metav1.OwnerReference) bool { return r.UID == uid }):
			return Match
		case o.Err != nil, o.Hidden() && o.Missing != "":
			return Unread
		case mayRunThere && node == object.Hidden:
			return Masked
		}
		return NoMatch
	})
}

// Owners returns an object's ownerReferences.
func Owners(o *object.Object) []metav1.OwnerReference {
	return (&unstructured.Unstructured{Object: o.Stored()}).GetOwnerReferences()
}

// Events returns the Events about an object, oldest first, and counts those that could not be looked into.
func Events(ctx context.Context, c *cluster.Cluster, o *object.Object) (events []corev1.Event, unread int, err error) {
	own := unstructured.Unstructured{Object: o.Stored()}
	err = visit(ctx, c, c.Named("events").FolderOf(own.GetNamespace()), func(decoder *decode.Decoder) func(cluster.Entry) (*corev1.Event, bool) {
		return func(entry cluster.Entry) (*corev1.Event, bool) {
			stored, event := object.Open(decoder, entry, false), &corev1.Event{}
			if stored.Err != nil || stored.Secrecy() == object.Secret || runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Stored(), event) != nil {
				return nil, true
			}
			// Some Events have no UID, and the kubelet gives a Node's name for it.
			about := event.InvolvedObject
			sameUID := about.UID == own.GetUID() || about.UID == "" || string(about.UID) == about.Name
			return event, sameUID && about.Kind == o.Kind && about.Name == own.GetName() && about.Namespace == own.GetNamespace()
		}
	}, func(event *corev1.Event) {
		if event == nil {
			unread++
			return
		}
		if event.Series != nil {
			event.Count, event.LastTimestamp.Time = event.Series.Count, event.Series.LastObservedTime.Time
		}
		event.LastTimestamp.Time = cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
		events = append(events, *event)
	})
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events, unread, err
}

// Rows returns kubectl's cells for each live object of a resource in a namespace, or in all, by key. Hidden values stay so.
func Rows(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource, namespace string, clock cluster.Clock) (map[string][]string, error) {
	type row struct {
		key   string
		cells []string
	}
	rows := map[string][]string{}
	err := visit(ctx, c, resource.FolderOf(namespace), func(decoder *decode.Decoder) func(cluster.Entry) (row, bool) {
		table := NewKubectlTable(resource, clock)
		return func(entry cluster.Entry) (row, bool) {
			if entry.Resource != resource {
				return row{}, false
			}
			return row{string(entry.Key), table.Cells(decoder, entry, false)}, true
		}
	}, func(r row) { rows[r.key] = r.cells })
	return rows, err
}
