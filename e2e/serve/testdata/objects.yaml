{apiVersion: home.example.com/v1beta1, kind: Lamp, metadata: {name: desk, namespace: shop, labels: {room: office}}, spec: {watts: 9007199254740993}}
---
{apiVersion: home.example.com/v1, kind: Lamp, metadata: {name: floor, namespace: shop}, spec: {colour: red, watts: 40}}
---
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {node-role.kubernetes.io/worker: ""}}
spec: {unschedulable: true}
status: {conditions: [{type: Ready, status: "True"}], nodeInfo: {kubeletVersion: v1.37.0}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cart-1, namespace: shop, labels: {app: cart}}, spec: {nodeName: node-1, containers: [{name: cart, image: "cart:1"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cart-2, namespace: shop, labels: {app: cart}}, spec: {containers: [{name: cart, image: "cart:1"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: debug, namespace: shop}, spec: {hostNetwork: true, containers: [{name: sh, image: sh}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  template: {metadata: {labels: {app: cart}}, spec: {containers: [{name: cart, image: "cart:1", resources: {limits: {cpu: "0.5"}}}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: shop}
spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: report}]}}}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: cart, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cart}
  maxReplicas: 3
  metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]
---
{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}, spec: {selector: {app: cart}, ports: [{port: 80, targetPort: http}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {html: "<b>&</b>"}, binaryData: {blob: AP8K}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {password: hunter2}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: small, namespace: default}, spec: {limits: [{type: Container, max: {cpu: "1"}}]}}
---
{apiVersion: v1, kind: Event, metadata: {name: cart-1.1, namespace: shop}, involvedObject: {kind: Pod, namespace: shop, name: cart-1}, reason: BackOff, type: Warning, message: It restarts.}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: viewer, namespace: shop}, rules: [{apiGroups: [""], resources: [pods, pods/log], verbs: [get, list]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewers, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: viewer}
subjects: [{kind: User, name: ann}, {kind: ServiceAccount, name: default}]
