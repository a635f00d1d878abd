//go:build e2e

package migrate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

func TestAGroupByOnePlan(t *testing.T) {
	for _, release := range []kubetest.Release{kubetest.V134, kubetest.V137} {
		t.Run(string(release), func(t *testing.T) {
			g := start(t, kubetest.Options{Release: release, Controllers: true, Migrator: true})
			g.halfWay(kinds)
			g.addDependent("v1beta1")
			g.Kubectl(t, strings.ReplaceAll(g.crd("Probe", "v1"), "example.com", "example.org"), "apply", "-f", "-")
			// One manager has written through both versions.
			g.run(`kubectl patch ants.v1beta1.example.com o0 --type=merge -p '{"spec":{"note":"a"}}' --field-manager=twice &&
				kubectl label ants.v1.example.com o0 a=b --field-manager=twice`, 0)

			g.run("etcdscope migrate plan --group example.com --retire v1beta1", 0, "chart or manifest of Helm release default/chart")
			revision := g.run("kubectl get hooks,gates -o jsonpath={..resourceVersion}", 0)
			g.run("sh plan/apply.sh --dry-run && test ! -e plan/before.db", 0, "would repair the managedFields of hooks.example.com: 4", "would trim")
			g.run("etcdscope migrate pin gates --pin-defaults && sh pin/apply.sh --dry-run", 0, "would rewrite gates.example.com: 4")
			g.run("kubectl get hooks,gates -o jsonpath={..resourceVersion}", 0, strings.TrimSpace(revision))

			g.interrupt("*patch*-f*--type=json*", 5)
			g.run("etcdscope verify --group example.com --retire v1beta1 >/dev/null", 3)
			g.awaitMigrator()
			g.interrupt("*create*storageversionmigration*", 1)
			g.run("sh plan/apply.sh", 0, "succeeded: storagemigration.k8s.io", "PASS")
			if again := g.run("sh plan/apply.sh --remove-version", 0); strings.Contains(again, "done, repair") || strings.Contains(again, "created: ") {
				t.Error("the second run wrote objects")
			}
			g.run("sh plan/apply.sh", 0, "it was finished and has changed since")
			if release == kubetest.V134 {
				g.run("kubectl get storageversionmigrations", 0, "No resources")
			}

			g.run("etcdscope evidence create proof.tar.gz --group example.com --before plan/before.db", 0)
			g.install([]string{"Chart", "Ant"}, "v1")
			g.run("kubectl get crds -o jsonpath={..versions[*].name}", 0, strings.TrimSpace(strings.Repeat("v1 ", len(kinds))))
			g.ownersWork()
		})
	}
}

// awaitMigrator waits until the controller can migrate the newest CRD. It learns of new ones only twice a minute.
func (g group) awaitMigrator() {
	g.t.Helper()
	api, version := "v1", ""
	if g.Release == kubetest.V134 {
		api, version = "v1alpha1", ", version: v1"
	}
	g.write("probe.yaml", fmt.Sprintf("{apiVersion: storagemigration.k8s.io/%s, kind: StorageVersionMigration, metadata: {name: probe}, "+
		"spec: {resource: {group: example.org, resource: probes%s}}}", api, version))
	g.Await(g.t, fmt.Sprintf("cd %q && kubectl replace --force -f probe.yaml && kubectl wait -f probe.yaml --for=condition=Succeeded --timeout=15s", g.work))
	g.run("kubectl delete -f probe.yaml", 0)
}

// interrupt kills the script just after the count-th call of kubectl that matches a pattern.
func (g group) interrupt(pattern string, count int) {
	g.t.Helper()
	g.write("shim/kubectl", fmt.Sprintf(`#!/bin/sh
PATH=${PATH#*:}
kubectl "$@" || exit
case "$*" in %s) echo >>calls; [ "$(wc -l <calls)" -lt %d ] || kill "$SCRIPT" ;; esac
`, pattern, count))
	testkit.Check(g.t, os.Chmod(filepath.Join(g.work, "shim/kubectl"), 0o700))
	g.run(`: >calls && PATH=$PWD/shim:$PATH sh -c 'export SCRIPT=$$; exec sh plan/apply.sh'`, 1)
}

func (g group) addDependent(version string) {
	g.t.Helper()
	uid := g.Kubectl(g.t, "", "get", "cat", "o0", "-o", "jsonpath={.metadata.uid}")
	g.apply("keeper", fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: bowl, "+
		"ownerReferences: [{apiVersion: example.com/%s, kind: Cat, name: o0, uid: %s}]}}", version, uid), 0)
}

// ownersWork shows that each applier holds its own field, and no other.
func (g group) ownersWork() {
	g.t.Helper()
	const all = (12 - 1) * objects
	var names []string
	for _, kind := range kinds {
		names = append(names, plural(kind))
	}
	get := "kubectl get " + strings.Join(names, ",") + " -o jsonpath="
	conflicts := g.apply("stranger", each(kinds, "v1", "FIELD: 1"), 1)
	if count := strings.Count(conflicts, `conflict with "team"`); count != all {
		g.t.Errorf("%d conflicts with team:\n%s", count, conflicts)
	}
	g.apply("stranger", each([]string{"Gate", "Hook"}, "v1", "access: shut"), 0)
	g.apply("team", each(kinds, "v1", ""), 0)
	if specs := g.run(get+"{..items[*].spec}", 0); strings.Count(specs, ":7") != all || strings.Count(specs, `"size":7`) != all {
		g.t.Errorf("team could not remove its field, or took another's: %s", specs)
	}
	g.run(`kubectl get ant o0 -o 'jsonpath={.metadata.managedFields[?(@.manager=="twice")].fieldsV1}'`, 0, "f:note", "f:labels")
	g.run("kubectl get secret bowl -o jsonpath={..ownerReferences[*].apiVersion}@{..managedFields[*].manager}@", 0, "example.com/v1@keeper@")
	g.apply("keeper", "{apiVersion: v1, kind: Secret, metadata: {name: bowl}}", 0)
	g.run("kubectl get secret bowl -o jsonpath=@{..ownerReferences}@", 0, "@@")
}

// TestWithNoController also has the ways in which a plan must stop.
func TestWithNoController(t *testing.T) {
	g := start(t, kubetest.Options{Release: kubetest.V137})
	g.drops.Store(true)
	g.halfWay([]string{"Hook", "Gate"})
	g.run("etcdscope snapshot old.db && etcdscope migrate plan --all --retire v1beta1 -f old.db", 0, "asks for a new snapshot")

	// A webhook that drops a field gets no object to convert, and a file allows no trim.
	g.run("sh plan/apply.sh", 3, "would lose values of 4 objects, such as .spec.keep", "Save a new snapshot")
	g.run("etcdscope ls hooks --stored-as v1beta1 && kubectl get crds -o jsonpath={..storedVersions}", 0, "o3", `["v1beta1","v1"] ["v1beta1","v1"]`)
	g.run("etcdscope migrate none hooks --webhook "+g.webhook.Address, 3, "4 of 4 would lose", ".spec.keep")
	g.run("etcdscope snapshot new.db && etcdscope migrate next gates -f new.db && sh next/apply.sh && etcdscope verify gates --retire v1beta1", 0)

	// verify leaves the renamed field to a plan. No controller runs its migration, so kubectl takes over.
	g.repairWebhook()
	g.run("etcdscope verify hooks --retire v1beta1", 3, "etcdscope migrate migrate-hooks-")
	g.run("etcdscope migrate hooks hooks --retire v1beta1 && sh hooks/apply.sh", 0, "no controller has started it", "PASS")
	g.run("kubectl get hooks.v1.example.com -o jsonpath={..retentionDays} && kubectl get crds -o jsonpath=@{..categories}@", 0, "7 7 7 7@@")

	// A default is added, and then changed.
	withNote := func(text string) string {
		return strings.ReplaceAll(g.crd("Gate", "v1"), "note: {type: string}", "note: {type: string, default: "+text+"}")
	}
	g.Kubectl(t, withNote("first"), "apply", "-f", "-")
	g.Await(t, "kubectl get gate o0 -o yaml | grep first")
	g.write("next.yaml", withNote("second"))
	pin := "etcdscope migrate pin-gates.example.com gates.example.com --pin-defaults"
	g.run("etcdscope preflight next.yaml", 3, "default-changed", pin, "sh pin-gates.example.com/apply.sh")
	g.run(pin+" && sh pin-gates.example.com/apply.sh && etcdscope preflight next.yaml && etcdscope get gate o3 -o json", 0, `"note": "first"`)
}

// repairWebhook leaves the API server with a cache of objects that lack their field.
func (g group) repairWebhook() {
	g.t.Helper()
	const cached = "kubectl get --raw '/apis/example.com/v1/hooks?resourceVersion=0'"
	g.Await(g.t, cached+" | grep o3")
	g.drops.Store(false)
	g.run(cached+" >cached && ! grep retentionDays cached", 0)
}

// TestAPrintedRewriteUsesTheWebhookOfToday has no plan: the objects have no managers, and the webhook passes its rehearsal.
func TestAPrintedRewriteUsesTheWebhookOfToday(t *testing.T) {
	g := start(t, kubetest.Options{})
	g.drops.Store(true)
	g.install([]string{"Hook"}, "v1beta1")
	g.apply("team", each([]string{"Hook"}, "v1beta1", "FIELD: 7"), 0)
	g.run(`kubectl get hooks.v1beta1.example.com -o json | kubectl patch -f - --type=merge -p '{"metadata":{"managedFields":[{}]}}'`, 0)
	g.install([]string{"Hook"}, "v1beta1", "v1")
	g.repairWebhook()
	var verdict report.Verification
	testkit.Check(t, json.Unmarshal([]byte(g.run("etcdscope verify hooks -o json --webhook "+g.webhook.Address, 3)), &verdict))
	for _, step := range verdict.Resources[0].Next {
		if command := step.Command.String(); command != "" {
			g.run(command, 0)
		}
	}
	g.run("etcdscope ls hooks --stored-as v1 && kubectl get hooks.v1.example.com -o jsonpath={..retentionDays}", 0, "o3", "7 7 7 7")
}

// TestAMigrationThatFails runs on 1.37, whose controller trims storedVersions after a failure too. A Bee has an Ant for its owner.
func TestAMigrationThatFails(t *testing.T) {
	g := start(t, kubetest.Options{Release: kubetest.V137})
	pair := []string{"Ant", "Bee"}
	g.install(pair, "v1beta1")
	g.apply("team", each(pair, "v1beta1", "FIELD: 7"), 0)
	g.apply("keeper", "{apiVersion: example.com/v1beta1, kind: Bee, metadata: {name: o0, ownerReferences: [{apiVersion: example.com/v1beta1, "+
		"kind: Ant, name: o0, uid: "+g.Kubectl(t, "", "get", "ant", "o0", "-o", "jsonpath={.metadata.uid}")+"}]}}", 0)
	// With no manager to repair, the first write of this object is the migration's.
	g.run(`kubectl patch bee o2 --type=merge -p '{"metadata":{"managedFields":[{}]}}'`, 0)
	g.install(pair, "v1beta1", "v1")
	g.Kubectl(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: deny}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: ['*'], operations: [UPDATE], resources: [bees]}]},
  validations: [{expression: "object.metadata.name != 'o2'", reason: Forbidden}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: deny}, spec: {
  policyName: deny, validationActions: [Deny]}}`, "create", "-f", "-")
	// Controllers that start now know the CRDs at once.
	g.Restart(t, kubetest.Options{Release: kubetest.V137, Controllers: true})
	const write, stored = "kubectl label bee o2 a=b --dry-run=server", "kubectl get crd bees.example.com -o jsonpath={.status.storedVersions}"
	g.Await(t, write+" 2>&1 | grep denied")

	g.run("etcdscope migrate plan --all --retire v1beta1", 0)
	g.interrupt("*create*storageversionmigration*", 1)
	// A migration waits for its cache to see a newer write, or for a bookmark a minute later.
	g.Await(t, "kubectl label ant/o3 bee/o3 --overwrite tick=$$ >/dev/null && "+stored+" | grep -v v1beta1")
	// The old version is back before any step that could give the CRD up.
	g.interrupt("*get*bees.v1.example.com*", 1)
	g.run(stored, 0, `["v1beta1","v1"]`)

	g.run("sh plan/apply.sh --remove-version", 3, "bees.example.com: its migration has failed")
	g.run("sh plan/apply.sh --dry-run", 0, "would rewrite bees.example.com")
	g.run("sh plan/apply.sh --remove-version", 3, `"o2" is forbidden`, "cannot rewrite its objects")
	g.run(stored+" && kubectl get ants.v1beta1.example.com", 0, `["v1beta1","v1"]`)

	g.run("kubectl delete validatingadmissionpolicybinding deny", 0)
	g.Await(t, write)
	g.run("sh plan/apply.sh --remove-version", 0, "done, repair the ownerReferences of bees.example.com", "PASS")
	g.run("kubectl get crds -o jsonpath=@{..versions[*].name}@", 0, "@v1 v1@")
}
