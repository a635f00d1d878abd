//go:build e2e

// Package e2e runs the commands that verify prints against a real control plane.
package e2e

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

func TestRetireByStorageVersionMigration(t *testing.T) {
	for _, release := range []kubetest.Release{kubetest.V134, kubetest.V137} {
		t.Run(string(release), func(t *testing.T) {
			cluster := kubetest.Start(t, kubetest.Options{Release: release, Controllers: true, Migrator: true})
			scenarios(t, "StorageVersionMigration", cluster)
			halfMigrated(t, cluster, "failed").scenario("a failed migration", failedMigration)
			halfMigrated(t, cluster, "lossy").scenario("a destructive migration", destructiveMigration)
			if release == kubetest.V137 {
				halfMigrated(t, cluster, "second").scenario("a second migration", secondMigration)
			}
		})
	}
}

func TestRetireByKubectl(t *testing.T) {
	cluster := kubetest.Start(t, kubetest.Options{Controllers: true})
	scenarios(t, "kubectl patch -f -", cluster)

	halfMigrated(t, cluster, "dangling").scenario("references to a version that is gone", func(f timers) {
		// Another tool migrates, while verify waits for it.
		f.run("etcdscope verify " + f.name + " --skip stored-versions --wait 5m & sleep 3; kubectl get " + f.name + " -A -o json | kubectl replace -f - && wait $!")
		f.forceRemoval()
		f.Await(f.t, f.applyAs("team", "5m")+" --dry-run=server 2>&1 | grep 'invalid group/version'")
		f.follow("etcdscope verify " + f.name)
		f.works()
	})
}

func scenarios(t *testing.T, rewrite string, cluster *kubetest.Cluster) {
	migrate := func(f timers, rewrite string) {
		ran := f.follow("etcdscope verify " + f.name + " --retire v1alpha1")
		position := func(part string) int {
			return slices.IndexFunc(ran, func(command string) bool { return strings.Contains(command, part) })
		}
		if at := position(rewrite); at < 0 || position("managedFields") < at {
			f.t.Errorf("want %q and then the repair of managedFields, ran:\n%s", rewrite, strings.Join(ran, "\n"))
		}
		f.works()
	}
	halfMigrated(t, cluster, "half").scenario("half migrated", func(f timers) {
		f.strand()
		next := testkit.Write(f.t, "next.yaml", []byte(f.crd("v1")))
		f.exits(3, "etcdscope preflight --server-side "+next)
		f.exits(1, "kubectl apply --server-side --force-conflicts -f "+next)
		migrate(f, rewrite)
		f.run("etcdscope preflight --server-side " + next)
		if f.Release == kubetest.V134 {
			f.run("! etcdscope ls storageversionmigrations | grep " + f.name) // it would stop every migration on 1.37
		}
	})
	halfMigrated(t, cluster, "broken").scenario("broken", func(f timers) {
		f.forceRemoval()
		f.Await(f.t, "! kubectl get "+f.name+" -n broken timer-1 --request-timeout=10s")
		if f.Release == kubetest.V137 {
			migrate(f, "kubectl patch -f -") // a migration would trim the version that was just put back
		} else {
			migrate(f, rewrite)
		}
	})
}

func (f timers) exits(want int, command string) string {
	f.t.Helper()
	output, status := f.Shell(f.t, command)
	if status != want || strings.Contains(output, "CANARY") {
		f.t.Fatalf("%s\nexit status %d, want %d and no Secret:\n%s", command, status, want, output)
	}
	return output
}

func (f timers) run(command string) string {
	f.t.Helper()
	return f.exits(0, command)
}

func (f timers) verify(command string) report.Checklist {
	f.t.Helper()
	output, _ := f.Shell(f.t, command+" -o json")
	var doc report.Verification
	if err := json.Unmarshal([]byte(output), &doc); err != nil {
		f.t.Fatalf("%v:\n%s", err, output)
	}
	return doc.Resources[0]
}

func (f timers) runSteps(list report.Checklist) (ran []string) {
	f.t.Helper()
	for _, step := range list.Next {
		f.t.Log(step.Why)
		if command := step.Command.String(); command != "" {
			f.run(command)
			ran = append(ran, command)
		}
	}
	return ran
}

// follow runs exactly what a verify command prints, until it has passed.
func (f timers) follow(verify string) (ran []string) {
	const mostRounds = 4 // put back, migrate, trim and repair, remove
	for range mostRounds {
		list := f.verify(verify)
		if ran = append(ran, f.runSteps(list)...); list.Result == report.Pass {
			if strings.Contains(verify, "--retire") {
				f.says(verify, 0, "in the chart or manifest of field manager installer")
				// A patch that put a version back has taken the list from its applier.
				force := slices.ContainsFunc(ran, func(command string) bool {
					return strings.Contains(command, "/spec/versions/") && strings.Contains(command, `"add"`)
				})
				f.Kubectl(f.t, f.crd("v1"), "apply", "--server-side", "--field-manager", "installer", "--force-conflicts="+strconv.FormatBool(force), "-f", "-")
			}
			return ran
		}
		// A person takes longer between rounds than the API server does to load a CRD.
		f.Await(f.t, "kubectl get "+f.name+" -A --request-timeout=20s")
	}
	f.t.Fatalf("verify still fails after:\n%s", strings.Join(ran, "\n"))
	return nil
}

func (f timers) applyAs(manager, every string) string {
	manifest := testkit.Write(f.t, "timer.yaml", []byte(f.timer("v1", f.namespace, "timer-0", "{every: "+every+"}")))
	return "kubectl apply --server-side --field-manager " + manager + " -f " + manifest
}

// works shows that the old version is gone, and that nothing misses it.
func (f timers) works() {
	t := f.t
	f.Await(t, "! kubectl get --raw /apis/"+f.group+"/v1alpha1/timers")
	if versions := f.run("kubectl get crd " + f.name + " -o 'jsonpath={.spec.versions[*].name}'"); versions != "v1" {
		t.Errorf("the CRD has versions %q", versions)
	}
	if list := f.run("kubectl get " + f.name + " -n " + f.namespace + " -o 'jsonpath={.items[*].spec}'"); strings.Count(list, `"5m"`) != objects || !strings.Contains(list, "kept") {
		t.Errorf("LIST lacks fields: %s", list)
	}
	if conflict := f.exits(1, f.applyAs("stranger", "1m")); !strings.Contains(conflict, `conflict with "team"`) {
		t.Errorf("team no longer owns its field: %s", conflict)
	}
	f.run(f.applyAs("team", "10m"))
	owners := f.run("kubectl get secrets,roles -n " + f.namespace + " -o 'jsonpath={.items[*].metadata.ownerReferences[*].apiVersion}'")
	if want := f.group + "/v1"; owners != want+" "+want {
		t.Errorf("the owners are %q", owners)
	}
	f.run("etcdscope verify " + f.name + " && test ! -e pwned")
}
