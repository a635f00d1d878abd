// Package catalog lists what Kubernetes has built in: names, key folders and removed API versions.
package catalog

// Builtin is a resource that kube-apiserver keeps in etcd without a CRD.
type Builtin struct {
	Group, Plural, Singular, Kind string
	ShortNames                    []string
	// Folder is where its keys are under the prefix, such as "pods" or "services/specs".
	Folder     string
	Namespaced bool
	// Internal marks the API server's own records, which no client can ask for.
	Internal bool
}

// Name returns the name that kubectl uses, such as "pods" or "deployments.apps".
func (b Builtin) Name() string {
	if b.Group == "" {
		return b.Plural
	}
	return b.Plural + "." + b.Group
}

// All returns one entry per folder, for every release up to 1.37. Callers must not change it.
func All() []Builtin { return builtins }

var builtins = []Builtin{
	{Plural: "configmaps", Singular: "configmap", Kind: "ConfigMap", ShortNames: []string{"cm"}, Folder: "configmaps", Namespaced: true},
	{Plural: "endpoints", Singular: "endpoints", Kind: "Endpoints", ShortNames: []string{"ep"}, Folder: "services/endpoints", Namespaced: true},
	{Plural: "events", Singular: "event", Kind: "Event", ShortNames: []string{"ev"}, Folder: "events", Namespaced: true},
	{Plural: "limitranges", Singular: "limitrange", Kind: "LimitRange", ShortNames: []string{"limits"}, Folder: "limitranges", Namespaced: true},
	{Plural: "namespaces", Singular: "namespace", Kind: "Namespace", ShortNames: []string{"ns"}, Folder: "namespaces"},
	{Plural: "nodes", Singular: "node", Kind: "Node", ShortNames: []string{"no"}, Folder: "minions"},
	{Plural: "persistentvolumeclaims", Singular: "persistentvolumeclaim", Kind: "PersistentVolumeClaim", ShortNames: []string{"pvc"}, Folder: "persistentvolumeclaims", Namespaced: true},
	{Plural: "persistentvolumes", Singular: "persistentvolume", Kind: "PersistentVolume", ShortNames: []string{"pv"}, Folder: "persistentvolumes"},
	{Plural: "pods", Singular: "pod", Kind: "Pod", ShortNames: []string{"po"}, Folder: "pods", Namespaced: true},
	{Plural: "podtemplates", Singular: "podtemplate", Kind: "PodTemplate", Folder: "podtemplates", Namespaced: true},
	{Plural: "replicationcontrollers", Singular: "replicationcontroller", Kind: "ReplicationController", ShortNames: []string{"rc"}, Folder: "controllers", Namespaced: true},
	{Plural: "resourcequotas", Singular: "resourcequota", Kind: "ResourceQuota", ShortNames: []string{"quota"}, Folder: "resourcequotas", Namespaced: true},
	{Plural: "secrets", Singular: "secret", Kind: "Secret", Folder: "secrets", Namespaced: true},
	{Plural: "serviceaccounts", Singular: "serviceaccount", Kind: "ServiceAccount", ShortNames: []string{"sa"}, Folder: "serviceaccounts", Namespaced: true},
	{Plural: "services", Singular: "service", Kind: "Service", ShortNames: []string{"svc"}, Folder: "services/specs", Namespaced: true},

	{Group: "admissionregistration.k8s.io", Plural: "initializerconfigurations", Singular: "initializerconfiguration", Kind: "InitializerConfiguration", Folder: "initializerconfigurations"},
	{Group: "admissionregistration.k8s.io", Plural: "mutatingadmissionpolicies", Singular: "mutatingadmissionpolicy", Kind: "MutatingAdmissionPolicy", Folder: "mutatingadmissionpolicies"},
	{Group: "admissionregistration.k8s.io", Plural: "mutatingadmissionpolicybindings", Singular: "mutatingadmissionpolicybinding", Kind: "MutatingAdmissionPolicyBinding", Folder: "mutatingadmissionpolicybindings"},
	{Group: "admissionregistration.k8s.io", Plural: "mutatingwebhookconfigurations", Singular: "mutatingwebhookconfiguration", Kind: "MutatingWebhookConfiguration", Folder: "mutatingwebhookconfigurations"},
	{Group: "admissionregistration.k8s.io", Plural: "validatingadmissionpolicies", Singular: "validatingadmissionpolicy", Kind: "ValidatingAdmissionPolicy", Folder: "validatingadmissionpolicies"},
	{Group: "admissionregistration.k8s.io", Plural: "validatingadmissionpolicybindings", Singular: "validatingadmissionpolicybinding", Kind: "ValidatingAdmissionPolicyBinding", Folder: "validatingadmissionpolicybindings"},
	{Group: "admissionregistration.k8s.io", Plural: "validatingwebhookconfigurations", Singular: "validatingwebhookconfiguration", Kind: "ValidatingWebhookConfiguration", Folder: "validatingwebhookconfigurations"},

	{Group: "apiextensions.k8s.io", Plural: "customresourcedefinitions", Singular: "customresourcedefinition", Kind: "CustomResourceDefinition", ShortNames: []string{"crd", "crds"}, Folder: "apiextensions.k8s.io/customresourcedefinitions"},

	{Group: "apiregistration.k8s.io", Plural: "apiservices", Singular: "apiservice", Kind: "APIService", Folder: "apiregistration.k8s.io/apiservices"},

	{Group: "apps", Plural: "controllerrevisions", Singular: "controllerrevision", Kind: "ControllerRevision", Folder: "controllerrevisions", Namespaced: true},
	{Group: "apps", Plural: "daemonsets", Singular: "daemonset", Kind: "DaemonSet", ShortNames: []string{"ds"}, Folder: "daemonsets", Namespaced: true},
	{Group: "apps", Plural: "deployments", Singular: "deployment", Kind: "Deployment", ShortNames: []string{"deploy"}, Folder: "deployments", Namespaced: true},
	{Group: "apps", Plural: "replicasets", Singular: "replicaset", Kind: "ReplicaSet", ShortNames: []string{"rs"}, Folder: "replicasets", Namespaced: true},
	{Group: "apps", Plural: "statefulsets", Singular: "statefulset", Kind: "StatefulSet", ShortNames: []string{"sts"}, Folder: "statefulsets", Namespaced: true},

	{Group: "auditregistration.k8s.io", Plural: "auditsinks", Singular: "auditsink", Kind: "AuditSink", Folder: "auditsinks"},

	{Group: "autoscaling", Plural: "horizontalpodautoscalers", Singular: "horizontalpodautoscaler", Kind: "HorizontalPodAutoscaler", ShortNames: []string{"hpa"}, Folder: "horizontalpodautoscalers", Namespaced: true},

	{Group: "batch", Plural: "cronjobs", Singular: "cronjob", Kind: "CronJob", ShortNames: []string{"cj"}, Folder: "cronjobs", Namespaced: true},
	{Group: "batch", Plural: "jobs", Singular: "job", Kind: "Job", Folder: "jobs", Namespaced: true},

	{Group: "certificates.k8s.io", Plural: "certificatesigningrequests", Singular: "certificatesigningrequest", Kind: "CertificateSigningRequest", ShortNames: []string{"csr"}, Folder: "certificatesigningrequests"},
	{Group: "certificates.k8s.io", Plural: "clustertrustbundles", Singular: "clustertrustbundle", Kind: "ClusterTrustBundle", Folder: "clustertrustbundles"},
	{Group: "certificates.k8s.io", Plural: "podcertificaterequests", Singular: "podcertificaterequest", Kind: "PodCertificateRequest", Folder: "podcertificaterequests", Namespaced: true},

	{Group: "coordination.k8s.io", Plural: "leases", Singular: "lease", Kind: "Lease", Folder: "leases", Namespaced: true},
	{Group: "coordination.k8s.io", Plural: "leasecandidates", Singular: "leasecandidate", Kind: "LeaseCandidate", Folder: "leasecandidates", Namespaced: true},

	{Group: "discovery.k8s.io", Plural: "endpointslices", Singular: "endpointslice", Kind: "EndpointSlice", Folder: "endpointslices", Namespaced: true},

	{Group: "flowcontrol.apiserver.k8s.io", Plural: "flowschemas", Singular: "flowschema", Kind: "FlowSchema", Folder: "flowschemas"},
	{Group: "flowcontrol.apiserver.k8s.io", Plural: "prioritylevelconfigurations", Singular: "prioritylevelconfiguration", Kind: "PriorityLevelConfiguration", Folder: "prioritylevelconfigurations"},

	{Group: "internal.apiserver.k8s.io", Plural: "storageversions", Singular: "storageversion", Kind: "StorageVersion", Folder: "storageversions"},

	{Group: "lifecycle.k8s.io", Plural: "evictions", Singular: "eviction", Kind: "Eviction", Folder: "evictions", Namespaced: true},
	{Group: "lifecycle.k8s.io", Plural: "evictionrequests", Singular: "evictionrequest", Kind: "EvictionRequest", Folder: "evictionrequests", Namespaced: true},

	{Group: "networking.k8s.io", Plural: "clustercidrs", Singular: "clustercidr", Kind: "ClusterCIDR", ShortNames: []string{"cc"}, Folder: "clustercidrs"},
	{Group: "networking.k8s.io", Plural: "ingresses", Singular: "ingress", Kind: "Ingress", ShortNames: []string{"ing"}, Folder: "ingress", Namespaced: true},
	{Group: "networking.k8s.io", Plural: "ingressclasses", Singular: "ingressclass", Kind: "IngressClass", Folder: "ingressclasses"},
	{Group: "networking.k8s.io", Plural: "ipaddresses", Singular: "ipaddress", Kind: "IPAddress", ShortNames: []string{"ip"}, Folder: "ipaddresses"},
	{Group: "networking.k8s.io", Plural: "networkpolicies", Singular: "networkpolicy", Kind: "NetworkPolicy", ShortNames: []string{"netpol"}, Folder: "networkpolicies", Namespaced: true},
	{Group: "networking.k8s.io", Plural: "servicecidrs", Singular: "servicecidr", Kind: "ServiceCIDR", Folder: "servicecidrs"},

	{Group: "node.k8s.io", Plural: "runtimeclasses", Singular: "runtimeclass", Kind: "RuntimeClass", Folder: "runtimeclasses"},

	{Group: "policy", Plural: "poddisruptionbudgets", Singular: "poddisruptionbudget", Kind: "PodDisruptionBudget", ShortNames: []string{"pdb"}, Folder: "poddisruptionbudgets", Namespaced: true},
	{Group: "policy", Plural: "podsecuritypolicies", Singular: "podsecuritypolicy", Kind: "PodSecurityPolicy", ShortNames: []string{"psp"}, Folder: "podsecuritypolicy"},

	{Group: "rbac.authorization.k8s.io", Plural: "clusterroles", Singular: "clusterrole", Kind: "ClusterRole", Folder: "clusterroles"},
	{Group: "rbac.authorization.k8s.io", Plural: "clusterrolebindings", Singular: "clusterrolebinding", Kind: "ClusterRoleBinding", Folder: "clusterrolebindings"},
	{Group: "rbac.authorization.k8s.io", Plural: "roles", Singular: "role", Kind: "Role", Folder: "roles", Namespaced: true},
	{Group: "rbac.authorization.k8s.io", Plural: "rolebindings", Singular: "rolebinding", Kind: "RoleBinding", Folder: "rolebindings", Namespaced: true},

	{Group: "resource.k8s.io", Plural: "deviceclasses", Singular: "deviceclass", Kind: "DeviceClass", Folder: "deviceclasses"},
	{Group: "resource.k8s.io", Plural: "devicetaintrules", Singular: "devicetaintrule", Kind: "DeviceTaintRule", Folder: "devicetaintrules"},
	{Group: "resource.k8s.io", Plural: "podschedulings", Singular: "podscheduling", Kind: "PodScheduling", Folder: "podschedulings", Namespaced: true},
	{Group: "resource.k8s.io", Plural: "podschedulingcontexts", Singular: "podschedulingcontext", Kind: "PodSchedulingContext", Folder: "podschedulingcontexts", Namespaced: true},
	{Group: "resource.k8s.io", Plural: "resourceclaims", Singular: "resourceclaim", Kind: "ResourceClaim", Folder: "resourceclaims", Namespaced: true},
	{Group: "resource.k8s.io", Plural: "resourceclaimparameters", Singular: "resourceclaimparameters", Kind: "ResourceClaimParameters", Folder: "resourceclaimparameters", Namespaced: true},
	{Group: "resource.k8s.io", Plural: "resourceclaimtemplates", Singular: "resourceclaimtemplate", Kind: "ResourceClaimTemplate", Folder: "resourceclaimtemplates", Namespaced: true},
	{Group: "resource.k8s.io", Plural: "resourceclasses", Singular: "resourceclass", Kind: "ResourceClass", Folder: "resourceclasses"},
	{Group: "resource.k8s.io", Plural: "resourceclassparameters", Singular: "resourceclassparameters", Kind: "ResourceClassParameters", Folder: "resourceclassparameters", Namespaced: true},
	{Group: "resource.k8s.io", Plural: "resourcepoolstatusrequests", Singular: "resourcepoolstatusrequest", Kind: "ResourcePoolStatusRequest", Folder: "resourcepoolstatusrequests"},
	{Group: "resource.k8s.io", Plural: "resourceslices", Singular: "resourceslice", Kind: "ResourceSlice", Folder: "resourceslices"},

	{Group: "scheduling.k8s.io", Plural: "compositepodgroups", Singular: "compositepodgroup", Kind: "CompositePodGroup", Folder: "compositepodgroups", Namespaced: true},
	{Group: "scheduling.k8s.io", Plural: "podgroups", Singular: "podgroup", Kind: "PodGroup", Folder: "podgroups", Namespaced: true},
	{Group: "scheduling.k8s.io", Plural: "priorityclasses", Singular: "priorityclass", Kind: "PriorityClass", ShortNames: []string{"pc"}, Folder: "priorityclasses"},
	{Group: "scheduling.k8s.io", Plural: "workloads", Singular: "workload", Kind: "Workload", Folder: "workloads", Namespaced: true},

	{Group: "settings.k8s.io", Plural: "podpresets", Singular: "podpreset", Kind: "PodPreset", Folder: "podpresets", Namespaced: true},

	{Group: "storage.k8s.io", Plural: "csidrivers", Singular: "csidriver", Kind: "CSIDriver", Folder: "csidrivers"},
	{Group: "storage.k8s.io", Plural: "csinodes", Singular: "csinode", Kind: "CSINode", Folder: "csinodes"},
	{Group: "storage.k8s.io", Plural: "csistoragecapacities", Singular: "csistoragecapacity", Kind: "CSIStorageCapacity", Folder: "csistoragecapacities", Namespaced: true},
	{Group: "storage.k8s.io", Plural: "storageclasses", Singular: "storageclass", Kind: "StorageClass", ShortNames: []string{"sc"}, Folder: "storageclasses"},
	{Group: "storage.k8s.io", Plural: "volumeattachments", Singular: "volumeattachment", Kind: "VolumeAttachment", Folder: "volumeattachments"},
	{Group: "storage.k8s.io", Plural: "volumeattributesclasses", Singular: "volumeattributesclass", Kind: "VolumeAttributesClass", ShortNames: []string{"vac"}, Folder: "volumeattributesclasses"},

	{Group: "storagemigration.k8s.io", Plural: "storageversionmigrations", Singular: "storageversionmigration", Kind: "StorageVersionMigration", Folder: "storageversionmigrations"},

	{Plural: "masterleases", Singular: "masterlease", Kind: "Endpoints", Folder: "masterleases", Internal: true},
	{Plural: "peerserverleases", Singular: "peerserverlease", Kind: "Endpoints", Folder: "peerserverleases", Internal: true},
	{Plural: "ranges", Singular: "range", Kind: "RangeAllocation", Folder: "ranges", Internal: true},
}
