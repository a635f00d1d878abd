{apiVersion: home.example.com/v1, kind: Lamp, metadata: {name: desk, namespace: shop}, spec: {serial: 9007199254740993}}
---
{apiVersion: v1, kind: Secret, metadata: {name: bulb, namespace: shop}, stringData: {password: hunter2}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {db: db.shop.svc, script: "one\n---\ntwo\n"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: shop}}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {name: a-token, namespace: shop, annotations: {kubernetes.io/service-account.name: robot}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "-x $(touch ran) `touch ran` '\" |*\nnext", namespace: shop}}
---
{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}, spec: {type: NodePort, selector: {app: cart}, ports: [{port: 80, nodePort: 30080}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: example.com/migrate}]}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: shop}
spec:
  schedule: "0 0 29 2 *"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: example.com/report}]}}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: kept}
spec: {storageClassName: kept, persistentVolumeReclaimPolicy: Retain, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: kept}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: lost}
spec: {storageClassName: lost, persistentVolumeReclaimPolicy: Delete, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: lost}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cache, namespace: shop}
spec: {storageClassName: lost, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: example.com/db}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: kept, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
