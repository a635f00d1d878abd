apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lamps.home.example.com}
spec:
  group: home.example.com
  scope: Namespaced
  names: {plural: lamps, singular: lamp, kind: Lamp}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lamp-system}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator, namespace: lamp-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "lamp:operator"}
rules: [{apiGroups: [home.example.com], resources: [lamps], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "lamp:operator"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "lamp:operator"}
subjects: [{kind: ServiceAccount, name: operator, namespace: lamp-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator, namespace: lamp-system}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec: {serviceAccountName: operator, containers: [{name: operator, image: example.com/operator}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
