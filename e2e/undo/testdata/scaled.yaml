apiVersion: apps/v1
kind: StatefulSet
metadata: {name: scaled}
spec:
  replicas: 1
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector: {matchLabels: {app: scaled}}
  template:
    metadata: {labels: {app: scaled}}
    spec: {containers: [{name: db, image: example.com/db}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: scaled}
spec:
  maxReplicas: 1
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: scaled}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: example.com, volumeHandle: disk}
  claimRef: {namespace: default, name: old-claim}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pointers}
data: {late: old-late}
---
apiVersion: v1
kind: Endpoints
metadata: {name: by-hand}
