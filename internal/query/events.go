package query

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Events returns the Events about an object, oldest first.
func Events(ctx context.Context, c *cluster.Cluster, o *object.Object) (events []corev1.Event, gaps report.Coverage, err error) {
	own := unstructured.Unstructured{Object: o.Stored()}
	unread := report.Gap{Cause: report.Unreadable, Resource: "events", Why: "could not be looked into, and might be about it"}
	answer, err := Visit(ctx, c, Of(own.GetNamespace(), c.Named("events")), func(r *Reader) func(Item) *corev1.Event {
		return func(item Item) *corev1.Event { return readEvent(r.Open(item.Entry)) }
	}, func(item Item, event *corev1.Event) {
		if event == nil {
			gaps.AddObjects(unread, 1, string(item.Key))
			return
		}
		// Some Events have no UID, and the kubelet gives a Node's name for it.
		about := event.InvolvedObject
		sameUID := about.UID == own.GetUID() || about.UID == "" || string(about.UID) == about.Name
		if sameUID && about.Kind == o.Kind && about.Name == own.GetName() && about.Namespace == own.GetNamespace() {
			events = append(events, *event)
		}
	})
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	gaps.Add(answer.Coverage.Of(report.Elsewhere)...)
	return events, gaps, err
}

// readEvent fills in the count and the last time from the fields of either API. It gives nil for a hidden Event too.
func readEvent(o *object.Object) *corev1.Event {
	event := &corev1.Event{}
	if o.Err != nil || o.Secrecy() == object.Secret || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Stored(), event) != nil {
		return nil
	}
	if event.Series != nil {
		event.Count, event.LastTimestamp.Time = event.Series.Count, event.Series.LastObservedTime.Time
	}
	event.LastTimestamp.Time = cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
	return event
}
