package object

import (
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Finished reports whether the object is a Job or a Pod that has ended. Created again, it would run again.
func (o *Object) Finished() bool {
	if o.Resource == nil {
		return false
	}
	switch o.Resource.Name {
	case "pods":
		phase, _, _ := unstructured.NestedString(o.stored, "status", "phase")
		return phase == string(corev1.PodSucceeded) || phase == string(corev1.PodFailed)
	case "jobs.batch":
		conditions, _, _ := unstructured.NestedSlice(o.stored, "status", "conditions")
		ends := []any{string(batchv1.JobComplete), string(batchv1.JobFailed), string(batchv1.JobSuccessCriteriaMet), string(batchv1.JobFailureTarget)}
		return slices.ContainsFunc(conditions, func(item any) bool {
			condition, _ := item.(map[string]any)
			return condition["status"] == string(corev1.ConditionTrue) && slices.Contains(ends, condition["type"])
		})
	}
	return false
}

// TokenOf returns the ServiceAccount that the object is a token Secret of, or "".
func (r *Recreation) TokenOf() string {
	if r.source.Resource.Name != secretsResource || r.Manifest.Object["type"] != string(corev1.SecretTypeServiceAccountToken) {
		return ""
	}
	return r.Manifest.GetAnnotations()[corev1.ServiceAccountNameKey]
}

// Hazards says what creating the manifest, as it is now, may set off or run into, in whatever order that is done.
func (r *Recreation) Hazards() []string {
	suspended, _, _ := unstructured.NestedBool(r.Manifest.Object, "spec", "suspend")
	switch name := r.source.Resource.Name; {
	case r.source.Finished():
		return []string{"it has finished, and would run again"}
	case name == "jobs.batch" && !suspended:
		return []string{"it had not finished, and runs again from its start"}
	case name == "pods" && metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: r.Owners}) == nil:
		return []string{"it has no controller, and runs again from its start"}
	case name == "cronjobs.batch" && !suspended:
		return []string{fmt.Sprintf("it fires again on its schedule, %s; set spec.suspend in its manifest if the data must be checked first", r.text("spec", "schedule"))}
	case name == "services":
		return r.serviceHazards()
	case r.TokenOf() != "":
		return []string{"it gets a new token, and the old one no longer works; hand the new one to whoever used it"}
	}
	return nil
}

func (r *Recreation) serviceHazards() (hazards []string) {
	old, _, _ := unstructured.NestedString(r.source.stored, "spec", "clusterIP")
	switch ip := r.text("spec", "clusterIP"); {
	case ip == "" && old != "":
		hazards = append(hazards, "it gets a new cluster IP, because the old one may be taken")
	case ip != "" && ip != corev1.ClusterIPNone:
		hazards = append(hazards, fmt.Sprintf("it asks for cluster IP %s, which may be taken; if so, remove clusterIP and clusterIPs from its manifest", ip))
	}
	var nodePorts []string
	ports, _, _ := unstructured.NestedSlice(r.Manifest.Object, "spec", "ports")
	for _, item := range ports {
		if port, _ := item.(map[string]any); port["nodePort"] != nil {
			nodePorts = append(nodePorts, fmt.Sprint(port["nodePort"]))
		}
	}
	if port, found, _ := unstructured.NestedFieldNoCopy(r.Manifest.Object, "spec", "healthCheckNodePort"); found {
		hazards = append(hazards, fmt.Sprintf("it asks for node port %v, which may be taken; if so, remove healthCheckNodePort from its manifest", port))
	}
	if len(nodePorts) > 0 {
		hazards = append(hazards, fmt.Sprintf("it asks for node port %s, which may be taken; if so, remove nodePort from its manifest", strings.Join(nodePorts, " and ")))
	}
	if r.text("spec", "type") == string(corev1.ServiceTypeLoadBalancer) {
		hazards = append(hazards, "it gets a new load balancer, whose address may differ")
	}
	return hazards
}

// hazardsWithoutPlan are those of a plain create, which the order and the later steps of a recovery avoid.
func (r *Recreation) hazardsWithoutPlan() (hazards []string) {
	if volume := r.text("spec", "volumeName"); volume != "" && r.source.Resource.Name == "persistentvolumeclaims" {
		hazards = append(hazards, fmt.Sprintf("it stays Pending while volume %s is gone, or names the old claim's UID", volume))
	}
	if account := r.TokenOf(); account != "" {
		hazards = append(hazards, fmt.Sprintf("it is deleted at once unless ServiceAccount %s is created first", account))
	}
	if len(r.Status) > 0 {
		hazards = append(hazards, "its status is left out, and its operator may not be able to build that again")
	}
	if len(r.Owners) > 0 {
		hazards = append(hazards, "its ownerReferences are left out, or it would be garbage-collected, so nothing owns it")
	}
	return hazards
}

func (r *Recreation) text(path ...string) string {
	text, _, _ := unstructured.NestedString(r.Manifest.Object, path...)
	return text
}
