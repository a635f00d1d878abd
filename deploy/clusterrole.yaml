# The least that `etcdscope preflight --context` needs. Put the groups of your CRDs in the place of example.com.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: etcdscope
rules:
  - apiGroups: [example.com]
    resources: ["*"]
    verbs: [list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  # Whether a policy would deny the apply, or names a version that goes.
  - apiGroups: [admissionregistration.k8s.io]
    resources: ["*"]
    verbs: [list]
  - apiGroups: [storagemigration.k8s.io, migration.k8s.io]
    resources: [storageversionmigrations]
    verbs: [list]
  # Whether a namespace is gone, and whether a conversion webhook has a ready Pod.
  - apiGroups: ["", discovery.k8s.io]
    resources: [namespaces, services, endpoints, endpointslices]
    verbs: [list]
  # Add this where Helm holds the CRDs. etcdscope asks for Helm's releases alone, but the right covers every Secret.
  # - apiGroups: [""]
  #   resources: [secrets, configmaps]
  #   verbs: [list]
