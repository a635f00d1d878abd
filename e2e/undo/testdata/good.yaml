apiVersion: apps/v1
kind: Deployment
metadata: {name: cart}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      containers:
        - name: cart
          image: example.com/cart:1
          env: [{name: A, value: "1"}, {name: B, value: "1"}, {name: C, value: "1"}]
          ports: [{containerPort: 80}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {timeout: "30", retries: "3", early: good, late: good, dropped: good}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
data: {a: good}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: CANARY-good}
---
apiVersion: home.example.com/v1
kind: Lamp
metadata: {name: desk}
spec: {serial: 9007199254740993, color: red, scenes: [day, night], bulbs: [{socket: 1, watts: 40}, {socket: 2, watts: 40}]}
