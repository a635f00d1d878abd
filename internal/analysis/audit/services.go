package audit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// typed decodes a record of a built-in. It gives nil for one that cannot be read, which is a finding of its own.
func typed[T any](decoder *decode.Decoder, record source.Record) *T {
	return typedValue[T](decoder.Read(record.Key, record.Value))
}

func typedValue[T any](value *decode.Value) *T {
	if object, ok := any(value.Typed()).(*T); ok {
		return object
	}
	stored, _, err := value.Object()
	object := new(T)
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(stored, object) != nil {
		return nil
	}
	return object
}

// eachTyped visits the objects in a folder, with nil for each that cannot be read.
func eachTyped[T any](ctx context.Context, r *Result, folder string, visit func(*T)) error {
	decoder := r.cluster.Decoder()
	return r.cluster.View.Scan(ctx, source.Query{Prefix: folder}, source.Each(func(record source.Record) error {
		visit(typed[T](decoder, record))
		return nil
	}))
}

// serviceFault says why the API server cannot call a Service, as "Service a/b is gone". It is "" if the store shows no cause.
func (r *Result) serviceFault(ctx context.Context, namespace, name string, port int32) (string, error) {
	services := r.cluster.Named("services")
	// In a damaged store the Service may be on a page that cannot be read.
	if r.Coverage.About(services.Name).Has(report.Damaged, report.Elsewhere) {
		return "", nil
	}
	subject := fmt.Sprintf("Service %s/%s", namespace, name)
	record, found, err := source.Get(ctx, r.cluster.View, services.Key(namespace, name))
	if !found && r.cluster.MayLack(services) {
		return "", err
	}
	if err != nil || !found {
		return subject + " is gone", err
	}
	switch service := typed[corev1.Service](r.cluster.Decoder(), record); {
	case service == nil || service.Spec.Type == corev1.ServiceTypeExternalName: // the API server dials that name itself
		return "", nil
	case len(service.Spec.Ports) > 0 && !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port }):
		return fmt.Sprintf("%s has no port %d", subject, port), nil
	}
	if ready, err := r.mayHaveReadyPod(ctx, namespace, name); ready || err != nil {
		return "", err
	}
	return subject + " has no ready Pod", nil
}

// mayHaveReadyPod looks at Endpoints and at EndpointSlices, since a cluster may keep either alone.
//
//nolint:staticcheck // Endpoints are deprecated, and still stored
func (r *Result) mayHaveReadyPod(ctx context.Context, namespace, name string) (ready bool, err error) {
	endpoints, endpointSlices := r.cluster.Named("endpoints"), r.cluster.Named("endpointslices.discovery.k8s.io")
	record, listed, err := source.Get(ctx, r.cluster.View, endpoints.Key(namespace, name))
	if err != nil {
		return false, err
	}
	if listed {
		stored := typed[corev1.Endpoints](r.cluster.Decoder(), record)
		if stored == nil || slices.ContainsFunc(stored.Subsets, func(s corev1.EndpointSubset) bool { return len(s.Addresses) > 0 }) {
			return true, nil
		}
	}
	err = eachTyped(ctx, r, endpointSlices.FolderOf(namespace), func(slice *discoveryv1.EndpointSlice) {
		ready = ready || slice == nil || slice.Labels[discoveryv1.LabelServiceName] == name && slices.ContainsFunc(slice.Endpoints, takesRequests)
	})
	if err != nil || ready || listed {
		return ready, err
	}
	if r.cluster.MayLack(endpoints) || r.cluster.MayLack(endpointSlices) {
		return true, nil
	}
	// A store with no slice at all is not where the cluster keeps them.
	_, kept, err := source.First(ctx, r.cluster.View, source.Query{Prefix: endpointSlices.Folder})
	return !kept || r.Coverage.About(endpoints.Name).Has(report.Elsewhere), err
}

// takesRequests follows kube-proxy, which falls back on a Pod that still serves while it ends.
func takesRequests(endpoint discoveryv1.Endpoint) bool {
	return ptr.Deref(endpoint.Conditions.Ready, true) || ptr.Deref(endpoint.Conditions.Serving, false)
}
