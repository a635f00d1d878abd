package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
)

// Restore is a namespace's objects, about to be created again.
type Restore map[kindAndName]bool

type kindAndName struct{ kind, name string }

// NewRestore notes which objects there are. It reads their keys only.
func NewRestore(entries []cluster.Entry) Restore {
	r := Restore{}
	for _, entry := range entries {
		if entry.Resource != nil {
			_, name := entry.Resource.Split(entry.Key)
			r[kindAndName{entry.Resource.Kind, string(name)}] = true
		}
	}
	return r
}

// Regenerates reports whether the cluster makes an object again by itself once the rest is
// restored, so that creating it too would clash with it or double it.
func (r Restore) Regenerates(o *Object) bool {
	if o.Resource == nil {
		return false
	}
	object := unstructured.Unstructured{Object: o.stored}
	switch o.Resource.Name {
	case "events":
		return true
	case "configmaps":
		return object.GetName() == "kube-root-ca.crt"
	case "serviceaccounts":
		return object.GetName() == "default" && o.stored["imagePullSecrets"] == nil &&
			o.stored["automountServiceAccountToken"] == nil && len(object.GetAnnotations()) == 0 && len(object.GetLabels()) == 0
	case "endpoints":
		return object.GetLabels()["endpoints.kubernetes.io/managed-by"] != "" ||
			object.GetAnnotations()["endpoints.kubernetes.io/last-change-trigger-time"] != ""
	case "pods", "replicasets.apps", "controllerrevisions.apps", "endpointslices.discovery.k8s.io", "jobs.batch":
		for _, owner := range object.GetOwnerReferences() {
			if owner.Controller != nil && *owner.Controller && r[kindAndName{owner.Kind, owner.Name}] {
				return true
			}
		}
	}
	return false
}
