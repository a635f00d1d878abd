//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"strings"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

// startMigration starts one as an operator would, and returns its name for kubectl.
func (f timers) startMigration(name string) string {
	apiVersion, version := "v1", ""
	if f.Release == kubetest.V134 {
		apiVersion, version = "v1alpha1", ", version: v1"
	}
	f.apply("operator", fmt.Sprintf(`apiVersion: storagemigration.k8s.io/%s
kind: StorageVersionMigration
metadata: {name: %s}
spec: {resource: {group: %s, resource: timers%s}}
`, apiVersion, name, f.group, version))
	return "storageversionmigration/" + name
}

func (f timers) storedVersions() string {
	return f.run("kubectl get crd " + f.name + " -o 'jsonpath={.status.storedVersions[*]}'")
}

// updates is an admission rule that matches every update of a Timer.
func (f timers) updates() string {
	return fmt.Sprintf(`{apiGroups: [%s], apiVersions: ["*"], resources: [timers], operations: [UPDATE]}`, f.group)
}

// slowWrites makes each update wait for a webhook that never answers, until the returned function is called.
func (f timers) slowWrites() (stop func()) {
	silent, err := (&net.ListenConfig{}).Listen(f.t.Context(), "tcp", "127.0.0.1:0")
	testkit.Check(f.t, err)
	f.apply("operator", fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %s}
webhooks:
- {name: %s, clientConfig: {url: "https://%s/"}, rules: [%s], timeoutSeconds: 8, failurePolicy: Ignore, sideEffects: None, admissionReviewVersions: [v1]}
`, f.namespace, f.name, silent.Addr(), f.updates()))
	return func() {
		f.run("kubectl delete validatingwebhookconfiguration " + f.namespace)
		testkit.Check(f.t, silent.Close())
	}
}

func (f timers) says(command string, status int, texts ...string) {
	f.t.Helper()
	output := strings.Join(strings.Fields(f.exits(status, command)), " ")
	for _, text := range texts {
		if !strings.Contains(output, text) {
			f.t.Errorf("%s does not say %q:\n%s", command, text, output)
		}
	}
}

// failedMigration has a policy of the cluster's own refuse one object.
func failedMigration(f timers) {
	policy := testkit.Write(f.t, "policy.yaml", fmt.Appendf(nil, `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %s}
spec: {matchConstraints: {resourceRules: [%s]}, validations: [{expression: 'object.metadata.name != "timer-7"', message: frozen}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, f.namespace, f.updates()))
	touch := "kubectl patch " + f.name + " timer-7 -n " + f.namespace + " --type=merge -p {} --dry-run=server"
	f.run("kubectl create -f " + policy)
	f.Await(f.t, touch+" 2>&1 | grep frozen")
	f.startMigration("doomed")
	f.says("etcdscope verify "+f.name+" --wait 3m", 3, "doomed failed")

	if f.Release == kubetest.V137 {
		if listed := f.storedVersions(); listed != "v1" {
			f.t.Fatalf("the migrator left storedVersions at %q, so what we say of it is wrong", listed)
		}
		f.says("etcdscope audit --fail-on error "+f.name, 3, "the last migration failed", "trims storedVersions also after a failure")
		f.run(f.verify("etcdscope verify " + f.name).Next[0].Command.String())
	}
	next := testkit.Write(f.t, "next.yaml", []byte(f.crd("v1")))
	f.says("kubectl apply --server-side --force-conflicts -f "+next, 1, "status.storedVersions")

	f.run("kubectl delete -f " + policy)
	f.Await(f.t, touch)
	f.follow("etcdscope verify " + f.name + " --retire v1alpha1")
	f.works()
}

// destructiveMigration is stopped by the printed steps, and ends once the schema keeps the field.
func destructiveMigration(f timers) {
	const field = "every: {type: string}, "
	keeps := f.crd("v1alpha1", "v1")
	last := strings.LastIndex(keeps, field)
	f.apply("installer", keeps[:last]+keeps[last+len(field):])
	stopSlowing := f.slowWrites()
	migration := f.startMigration("harmful")
	f.Await(f.t, "etcdscope ls "+f.name+" --stored-as v1 | grep timer-")

	f.runSteps(f.verify("etcdscope verify " + f.name))
	stopSlowing()
	f.run("kubectl wait --for=condition=Failed --timeout=1m " + migration)
	list := f.verify("etcdscope verify " + f.name)
	saved := list.Objects - list.Migrated
	if listed := f.storedVersions(); saved == 0 || listed != "v1alpha1 v1" {
		f.t.Fatalf("%d objects are left, and storedVersions is %q", saved, listed)
	}
	f.run("kubectl label " + f.name + " fresh -n " + f.namespace + " others=write")

	f.apply("installer", keeps)
	f.Await(f.t, "kubectl get "+f.name+" -n "+f.namespace+" -o json | grep 5m")
	f.follow("etcdscope verify " + f.name)
	if kept := strings.Count(f.run("kubectl get "+f.name+" -n "+f.namespace+" -o 'jsonpath={.items[*].spec}'"), `"5m"`); kept != saved {
		f.t.Errorf("%d objects kept their field, want the %d that the migration had not reached", kept, saved)
	}
	f.run("! kubectl get validatingadmissionpolicies,validatingadmissionpolicybindings | grep " + f.name)
}

// secondMigration is healthy, though the migrator trims storedVersions as it starts.
func secondMigration(f timers) {
	f.run("kubectl wait --for=condition=Running=false --timeout=3m " + f.startMigration("first"))
	f.apply("installer", f.crd("v1alpha1", "v1", "v2"))
	f.Await(f.t, "kubectl annotate --overwrite "+f.name+" fresh -n "+f.namespace+" try=$$ && etcdscope ls "+f.name+" --stored-as v2 | grep fresh")
	stopSlowing := f.slowWrites()
	f.run("kubectl wait --for=condition=Running --timeout=3m " + f.startMigration("second"))
	f.startMigration("third")
	if listed := f.storedVersions(); listed != "v2" {
		f.t.Fatalf("the migrator left storedVersions at %q, so what we say of it is wrong", listed)
	}
	f.says("etcdscope audit --fail-on error "+f.name, 0, "second is running", "as a CRD's second migration starts")
	stopSlowing()
	f.run("etcdscope verify " + f.name + " --wait 3m")
}
