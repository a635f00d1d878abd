apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, labels: {bad: "yes"}}
spec:
  strategy: {type: RollingUpdate}
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      containers:
        - name: cart
          image: example.com/cart:bad
          env: [{name: A, value: bad}, {name: C, value: "1"}]
          ports: [{containerPort: 8080}]
          livenessProbe: {tcpSocket: {port: 1}}
        - {name: extra, image: example.com/extra}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {timeout: "0", early: bad, late: bad, added: bad, dropped: good}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
data: {a: bad}
immutable: true
---
apiVersion: v1
kind: ConfigMap
metadata: {name: stray}
data: {a: bad}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: CANARY-bad}
---
apiVersion: home.example.com/v1
kind: Lamp
metadata: {name: desk}
spec: {serial: 1, scenes: [bad], bulbs: [{socket: 2, watts: 900}]}
