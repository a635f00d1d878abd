package cluster

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
)

// inAll has the built-ins of `kubectl get all`, in its order.
var inAll = []string{"pods", "replicationcontrollers", "services", "daemonsets.apps", "deployments.apps", "replicasets.apps",
	"statefulsets.apps", "horizontalpodautoscalers.autoscaling", "cronjobs.batch", "jobs.batch"}

// Categories returns the names, such as "all", under which kubectl gets the resource together with others.
// They are not known if its CRD cannot be read.
func (r *Resource) Categories() (names []string, known bool) {
	switch {
	case r.Type == report.Custom:
		crd, err := r.CRD()
		if err != nil {
			return nil, false
		}
		brief, err := crd.Brief()
		if err != nil {
			return nil, false
		}
		return brief.Spec.Names.Categories, true
	case slices.Contains(inAll, r.Name):
		return []string{"all"}, true
	case slices.Contains([]string{"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io"}, r.Group):
		return []string{"api-extensions"}, true
	}
	return nil, true
}

// Category returns the resources of a category, and those whose categories are not known.
func (c *Cluster) Category(ctx context.Context, name string) (members, doubtful []*Resource, err error) {
	resources, err := c.Known(ctx)
	for _, r := range resources {
		if names, known := r.Categories(); !known {
			doubtful = append(doubtful, r)
		} else if slices.Contains(names, name) {
			members = append(members, r)
		}
	}
	place := func(r *Resource) int {
		if i := slices.Index(inAll, r.Name); i >= 0 {
			return i
		}
		return len(inAll)
	}
	slices.SortStableFunc(members, func(a, b *Resource) int { return place(a) - place(b) })
	return members, doubtful, err
}
