package catalog

import "slices"

// Removed says when Kubernetes stopped serving a kind at some version.
type Removed struct {
	// Release is the first one without it, such as "1.25".
	Release string
	// Replacement is the apiVersion to use today, or "" if the kind is gone.
	Replacement string
}

// Removal reports whether Kubernetes 1.37 no longer serves kind at apiVersion.
func Removal(apiVersion, kind string) (Removed, bool) {
	for i := range removals {
		if r := &removals[i]; r.apiVersion == apiVersion && slices.Contains(r.kinds, kind) {
			return Removed{r.release, r.replacement}, true
		}
	}
	return Removed{}, false
}

var removals = []struct {
	apiVersion, release, replacement string
	kinds                            []string
}{
	{"admissionregistration.k8s.io/v1alpha1", "1.14", "", []string{"InitializerConfiguration"}},
	{"admissionregistration.k8s.io/v1alpha1", "1.32", "admissionregistration.k8s.io/v1", []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}},
	{"admissionregistration.k8s.io/v1beta1", "1.22", "admissionregistration.k8s.io/v1", []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}},
	{"admissionregistration.k8s.io/v1beta1", "1.34", "admissionregistration.k8s.io/v1", []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}},
	{"apiextensions.k8s.io/v1beta1", "1.22", "apiextensions.k8s.io/v1", []string{"CustomResourceDefinition"}},
	{"apiregistration.k8s.io/v1beta1", "1.22", "apiregistration.k8s.io/v1", []string{"APIService"}},
	{"apps/v1beta1", "1.16", "apps/v1", []string{"ControllerRevision", "Deployment", "StatefulSet"}},
	{"apps/v1beta2", "1.16", "apps/v1", []string{"ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"}},
	{"auditregistration.k8s.io/v1alpha1", "1.19", "", []string{"AuditSink"}},
	{"autoscaling/v2beta1", "1.25", "autoscaling/v2", []string{"HorizontalPodAutoscaler"}},
	{"autoscaling/v2beta2", "1.26", "autoscaling/v2", []string{"HorizontalPodAutoscaler"}},
	{"batch/v1beta1", "1.25", "batch/v1", []string{"CronJob"}},
	{"batch/v2alpha1", "1.21", "batch/v1", []string{"CronJob"}},
	{"certificates.k8s.io/v1alpha1", "1.35", "certificates.k8s.io/v1", []string{"PodCertificateRequest"}},
	{"certificates.k8s.io/v1alpha1", "1.37", "certificates.k8s.io/v1", []string{"ClusterTrustBundle"}},
	{"certificates.k8s.io/v1beta1", "1.22", "certificates.k8s.io/v1", []string{"CertificateSigningRequest"}},
	{"coordination.k8s.io/v1alpha1", "1.32", "coordination.k8s.io/v1beta1", []string{"LeaseCandidate"}},
	{"coordination.k8s.io/v1beta1", "1.22", "coordination.k8s.io/v1", []string{"Lease"}},
	{"discovery.k8s.io/v1alpha1", "1.21", "discovery.k8s.io/v1", []string{"EndpointSlice"}},
	{"discovery.k8s.io/v1beta1", "1.25", "discovery.k8s.io/v1", []string{"EndpointSlice"}},
	{"events.k8s.io/v1beta1", "1.25", "events.k8s.io/v1", []string{"Event"}},
	{"extensions/v1beta1", "1.16", "apps/v1", []string{"DaemonSet", "Deployment", "ReplicaSet"}},
	{"extensions/v1beta1", "1.16", "networking.k8s.io/v1", []string{"NetworkPolicy"}},
	{"extensions/v1beta1", "1.16", "", []string{"PodSecurityPolicy"}},
	{"extensions/v1beta1", "1.22", "networking.k8s.io/v1", []string{"Ingress"}},
	{"flowcontrol.apiserver.k8s.io/v1alpha1", "1.21", "flowcontrol.apiserver.k8s.io/v1", []string{"FlowSchema", "PriorityLevelConfiguration"}},
	{"flowcontrol.apiserver.k8s.io/v1beta1", "1.26", "flowcontrol.apiserver.k8s.io/v1", []string{"FlowSchema", "PriorityLevelConfiguration"}},
	{"flowcontrol.apiserver.k8s.io/v1beta2", "1.29", "flowcontrol.apiserver.k8s.io/v1", []string{"FlowSchema", "PriorityLevelConfiguration"}},
	{"flowcontrol.apiserver.k8s.io/v1beta3", "1.32", "flowcontrol.apiserver.k8s.io/v1", []string{"FlowSchema", "PriorityLevelConfiguration"}},
	{"networking.k8s.io/v1alpha1", "1.29", "", []string{"ClusterCIDR"}},
	{"networking.k8s.io/v1alpha1", "1.33", "networking.k8s.io/v1", []string{"IPAddress", "ServiceCIDR"}},
	{"networking.k8s.io/v1beta1", "1.22", "networking.k8s.io/v1", []string{"Ingress", "IngressClass"}},
	{"networking.k8s.io/v1beta1", "1.37", "networking.k8s.io/v1", []string{"IPAddress", "ServiceCIDR"}},
	{"node.k8s.io/v1alpha1", "1.24", "node.k8s.io/v1", []string{"RuntimeClass"}},
	{"node.k8s.io/v1beta1", "1.25", "node.k8s.io/v1", []string{"RuntimeClass"}},
	{"policy/v1beta1", "1.25", "policy/v1", []string{"PodDisruptionBudget"}},
	{"policy/v1beta1", "1.25", "", []string{"PodSecurityPolicy"}},
	{"rbac.authorization.k8s.io/v1alpha1", "1.23", "rbac.authorization.k8s.io/v1", []string{"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}},
	{"rbac.authorization.k8s.io/v1beta1", "1.22", "rbac.authorization.k8s.io/v1", []string{"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}},
	{"resource.k8s.io/v1alpha1", "1.27", "resource.k8s.io/v1", []string{"ResourceClaim", "ResourceClaimTemplate"}},
	{"resource.k8s.io/v1alpha1", "1.27", "", []string{"PodScheduling", "ResourceClass"}},
	{"resource.k8s.io/v1alpha2", "1.31", "resource.k8s.io/v1", []string{"ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"}},
	{"resource.k8s.io/v1alpha2", "1.31", "", []string{"PodSchedulingContext", "ResourceClaimParameters", "ResourceClass", "ResourceClassParameters"}},
	{"resource.k8s.io/v1alpha3", "1.32", "", []string{"PodSchedulingContext"}},
	{"resource.k8s.io/v1alpha3", "1.34", "resource.k8s.io/v1", []string{"DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"}},
	{"scheduling.k8s.io/v1alpha1", "1.23", "scheduling.k8s.io/v1", []string{"PriorityClass"}},
	{"scheduling.k8s.io/v1alpha1", "1.36", "scheduling.k8s.io/v1beta1", []string{"Workload"}},
	{"scheduling.k8s.io/v1alpha2", "1.37", "scheduling.k8s.io/v1beta1", []string{"PodGroup", "Workload"}},
	{"scheduling.k8s.io/v1beta1", "1.22", "scheduling.k8s.io/v1", []string{"PriorityClass"}},
	{"settings.k8s.io/v1alpha1", "1.20", "", []string{"PodPreset"}},
	{"storage.k8s.io/v1alpha1", "1.24", "storage.k8s.io/v1", []string{"CSIStorageCapacity", "VolumeAttachment"}},
	{"storage.k8s.io/v1alpha1", "1.35", "storage.k8s.io/v1", []string{"VolumeAttributesClass"}},
	{"storage.k8s.io/v1beta1", "1.22", "storage.k8s.io/v1", []string{"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"}},
	{"storage.k8s.io/v1beta1", "1.27", "storage.k8s.io/v1", []string{"CSIStorageCapacity"}},
	{"storage.k8s.io/v1beta1", "1.37", "storage.k8s.io/v1", []string{"VolumeAttributesClass"}},
	{"storagemigration.k8s.io/v1alpha1", "1.35", "storagemigration.k8s.io/v1", []string{"StorageVersionMigration"}},
}
