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
