package object

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Regenerated reports whether the cluster makes the object again by itself once the rest is restored,
// so that creating it too would clash with it or double it. controlled says that its controller is restored.
func (o *Object) Regenerated(controlled bool) bool {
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
		return controlled
	}
	return false
}
