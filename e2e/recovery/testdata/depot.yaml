{apiVersion: v1, kind: Namespace, metadata: {name: depot}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: first, namespace: depot}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: second, namespace: depot}}
---
{apiVersion: home.example.com/v1, kind: Lamp, metadata: {name: hall, namespace: depot}, spec: {serial: 7}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: import, namespace: depot}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: import, image: example.com/import}]}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: files}
spec: {storageClassName: files, persistentVolumeReclaimPolicy: Retain, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: disk-7}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files, namespace: depot}
spec: {storageClassName: files, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
