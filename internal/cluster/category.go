package cluster

import (
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
)

// InAll has the built-ins of `kubectl get all`, in its order.
var InAll = []string{"pods", "replicationcontrollers", "services", "daemonsets.apps", "deployments.apps", "replicasets.apps",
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
	case slices.Contains(InAll, r.Name):
		return []string{"all"}, true
	case slices.Contains([]string{"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io"}, r.Group):
		return []string{"api-extensions"}, true
	}
	return nil, true
}
