# One audit on a control-plane node. The Pod's log is the report in JSON, for etcdscope fleet.
apiVersion: batch/v1
kind: Job
metadata:
  name: etcdscope-audit
  namespace: kube-system
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 900
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      # etcd listens on the node's loopback address.
      hostNetwork: true
      # The label's value is empty with kubeadm, and "true" with k3s and RKE2.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        # Only root may read the client key.
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: audit
        image: etcdscope:0.1.0
        args:
        - audit
        - --output=json
        - --summary
        - --rate=20MB
        - --endpoints=https://127.0.0.1:2379
        - --cacert=/pki/ca.crt
        - --cert=/pki/client.crt
        - --key=/pki/client.key
        env:
        - {name: GOMEMLIMIT, value: 400MiB}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {cpu: "1", memory: 512Mi}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: ca, mountPath: /pki/ca.crt, readOnly: true}
        - {name: cert, mountPath: /pki/client.crt, readOnly: true}
        - {name: key, mountPath: /pki/client.key, readOnly: true}
      # kubeadm's paths. Single files, because the folders also hold the CAs' private keys.
      volumes:
      - name: tmp
        emptyDir: {}
      - name: ca
        hostPath: {path: /etc/kubernetes/pki/etcd/ca.crt, type: File}
      - name: cert
        hostPath: {path: /etc/kubernetes/pki/apiserver-etcd-client.crt, type: File}
      - name: key
        hostPath: {path: /etc/kubernetes/pki/apiserver-etcd-client.key, type: File}
