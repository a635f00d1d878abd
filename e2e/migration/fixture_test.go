//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

// objects is more than the keys that a check names.
const objects = 24

// hostileName is legal for a Role.
const hostileName = "--all 'x' \"y\"\n$(touch pwned)\x1b[2J"

// timers is a CRD in a group and a namespace of its own, so that scenarios can share a cluster.
type timers struct {
	*kubetest.Cluster
	t                      *testing.T
	namespace, group, name string
}

// crd returns the manifest with these versions, of which the last is the storage version.
func (f timers) crd(versions ...string) string {
	manifest := fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: Namespaced
  names: {plural: timers, kind: Timer}
  versions:
`, f.name, f.group)
	for i, version := range versions {
		manifest += fmt.Sprintf(`  - name: %s
    served: true
    storage: %t
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {every: {type: string}, note: {type: string}}}
`, version, i == len(versions)-1)
	}
	return manifest
}

func (f timers) timer(version, namespace, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s/%s\nkind: Timer\nmetadata: {namespace: %s, name: %s}\nspec: %s\n", f.group, version, namespace, name, spec)
}

func (f timers) apply(manager, manifest string) {
	f.t.Helper()
	f.Kubectl(f.t, manifest, "apply", "--server-side", "--field-manager", manager, "-f", "-")
}

// halfMigrated leaves objects and the managedFields of two managers at v1alpha1, with v1 as the storage version.
func halfMigrated(t *testing.T, cluster *kubetest.Cluster, namespace string) timers {
	f := timers{cluster, t, namespace, namespace + ".example.com", "timers." + namespace + ".example.com"}
	f.Kubectl(t, "", "create", "namespace", namespace)
	f.apply("installer", f.crd("v1alpha1"))
	f.Await(t, "kubectl get "+f.name)
	var all strings.Builder
	for i := range objects {
		all.WriteString(f.timer("v1alpha1", namespace, fmt.Sprint("timer-", i), "{every: 5m}"))
	}
	f.apply("team", all.String())
	f.Kubectl(t, "", "patch", f.name, "timer-0", "-n", namespace, "--type=merge", "-p", `{"spec":{"note":"kept"}}`)
	f.apply("installer", f.crd("v1alpha1", "v1"))
	// The API server takes a moment to start writing the new version.
	fresh := testkit.Write(t, "fresh.yaml", []byte(f.timer("v1", namespace, "fresh", "{every: 1h}")))
	f.Await(t, fmt.Sprintf("kubectl replace --force -f %s && etcdscope ls %s --stored-as v1 | grep fresh", fresh, f.name))
	return f
}

// scenario runs beside the others, once a Timer has dependents that name it at v1alpha1.
func (f timers) scenario(name string, run func(timers)) {
	f.t.Run(name, func(t *testing.T) {
		t.Parallel()
		f.t = t
		f.awaitCollector()
		f.addDependents()
		f.awaitCollector()
		run(f)
	})
}

// awaitCollector waits until the garbage collector knows Timers and has caught up. If a version
// goes while it looks for an owner there, it takes the 404 for the owner's and deletes the dependents.
func (f timers) awaitCollector() {
	f.Kubectl(f.t, fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata: {name: litter, namespace: %s, ownerReferences: [{apiVersion: %s/v1, kind: Timer, name: nobody, uid: %[1]s}]}
`, f.namespace, f.group), "create", "-f", "-")
	f.Await(f.t, "kubectl wait --for=delete --timeout=1m configmap/litter -n "+f.namespace)
}

func (f timers) addDependents() {
	uid := f.Kubectl(f.t, "", "get", f.name, "timer-0", "-n", f.namespace, "-o", "jsonpath={.metadata.uid}")
	owned := fmt.Sprintf("namespace: %s, ownerReferences: [{apiVersion: %s/v1alpha1, kind: Timer, name: timer-0, uid: %s}]", f.namespace, f.group, uid)
	f.Kubectl(f.t, fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {name: token, %s}
stringData: {token: CANARY-token}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %q, %[1]s}
`, owned, hostileName), "create", "-f", "-")
}

// strand leaves an object in a namespace that is gone, as a forced deletion does.
func (f timers) strand() {
	gone := f.namespace + "-gone"
	f.Kubectl(f.t, "", "create", "namespace", gone)
	f.apply("team", f.timer("v1alpha1", gone, "stranded", "{every: 5m}"))
	_, err := f.Etcd.Client.Delete(f.t.Context(), "/registry/namespaces/"+gone)
	testkit.Check(f.t, err)
}

// forceRemoval does what people do when the API server refuses to drop a version.
func (f timers) forceRemoval() {
	f.Kubectl(f.t, "", "patch", "crd", f.name, "--subresource=status", "--type=merge", "-p", `{"status":{"storedVersions":["v1"]}}`)
	f.apply("installer", f.crd("v1"))
}
