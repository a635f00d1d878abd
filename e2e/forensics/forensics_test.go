//go:build e2e

// Package forensics follows the recipes of docs/forensics.md on a real control plane.
package forensics

import (
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

const lampCRD = `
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
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {serial: {type: integer}, colour: {type: string, default: white}}}
          status: {type: object, properties: {lit: {type: boolean}}}
`

const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: blue}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data: {enabled: "yes", mode: "0755", script: "echo one\n\techo two  \n"}
binaryData: {blob: AP8K}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {password: hunter2}}
---
{apiVersion: home.example.com/v1, kind: Lamp, metadata: {name: desk, namespace: shop}, spec: {serial: 9007199254740993}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec: {containers: [{name: cart, image: example.com/cart, resources: {limits: {cpu: 500m}}}]}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {type: NodePort, selector: {app: cart}, ports: [{port: 80, targetPort: http}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: report, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: example.com/report}]}}}
`

// content prints what the user wrote into the namespace, without what the server assigns.
const content = `kubectl get -n shop configmap/settings secret/login lamp/desk deployment/cart service/cart job/report namespace/shop -o jsonpath=` +
	`'{range .items[*]}{.kind} {.metadata.labels.team} {.data} {.binaryData} {.spec.serial} {.spec.replicas} {.spec.ports} {.spec.template.spec}{"\n"}{end}'`

func TestRestore(t *testing.T) {
	c := kubetest.Start(t, kubetest.Options{Controllers: true, APIServerFlags: []string{"--etcd-compaction-interval=0"}})
	const established = "kubectl get lamps"
	c.Kubectl(t, lampCRD, "apply", "-f", "-")
	c.Await(t, established)
	c.Kubectl(t, shop, "apply", "-f", "-")
	want := c.Expect(t, content, 0, "9007199254740993", "aHVudGVyMg==")
	restored := func(t *testing.T) {
		t.Helper()
		if got := c.Expect(t, content, 0); got != want {
			t.Fatalf("restored:\n%s\nwant:\n%s", got, want)
		}
	}

	for _, object := range []string{"configmap settings", "lamp desk"} {
		t.Run(object, func(t *testing.T) {
			c.Expect(t, "kubectl delete -n shop "+object, 0)
			c.Expect(t, "etcdscope get "+object, 1, "was deleted")
			c.Expect(t, "etcdscope get "+object+" --export | kubectl create -f -", 0, "DELETED", "created")
			restored(t)
			c.Expect(t, "etcdscope history "+object, 0, "created by kubectl-client-side-apply", "DELETED", "CREATED AGAIN by kubectl-create")
		})
	}
	t.Run("who changed it", func(t *testing.T) {
		c.Expect(t, "kubectl label -n shop deployment cart tier=web --field-manager=alice", 0)
		c.Expect(t, "etcdscope history deployment cart", 0, "edited by alice", `+ .metadata.labels: {"tier":"web"}`)
	})
	t.Run("namespace", func(t *testing.T) {
		c.Expect(t, "kubectl delete namespace shop --timeout=2m", 0)
		c.Expect(t, "etcdscope ls --deleted -n shop", 0, "settings", "login", "desk", "cart", "report")
		c.Expect(t, "etcdscope recover shop -n shop --reveal && sh shop/apply.sh", 0, "finished:")
		restored(t)
	})
	t.Run("CRD and its objects", func(t *testing.T) {
		c.Expect(t, "kubectl delete crd lamps.home.example.com --timeout=2m", 0)
		c.Expect(t, "etcdscope ls --deleted", 0, "desk")
		c.Expect(t, "etcdscope recover lamps --group home.example.com && sh lamps/apply.sh", 0, "finished: 2 created")
		restored(t)
	})
}
