apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: "{{ .Release.Namespace }}"}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec: {containers: [{name: cart, image: "example.com/cart:{{ .Values.tag }}"}]}
