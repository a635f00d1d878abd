package migration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/kitetest"
)

// migrating gives a CRD the condition that the migrator sets.
func migrating(crd, reason string) store {
	return store{kitesCRD: strings.Replace(crd, `"status":{`,
		`"status":{"conditions":[{"type":"StorageMigrating","status":"True","reason":"`+reason+`","message":"Migration m is running"}],`, 1)}
}

func migrationNamed(name, condition string) store {
	return store{migrations + name: storageMigration(name, "kites", condition)}
}

func alphaMigration(name, condition string) store {
	return store{migrations + name: strings.Replace(storageMigration(name, "kites", condition), "k8s.io/v1", "k8s.io/v1alpha1", 1)}
}

func TestTheMigratorOfEachRelease(t *testing.T) {
	stale := store{kites + "red": kite("v1beta1", "")}
	lossyCRD := kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+"))
	lossy := stale.and(store{kitesCRD: lossyCRD})
	stranded := store{"/registry/example.com/kites/gone/blue": object("example.com/v1beta1", "Kite", "blue", `,"namespace":"gone"`, "")}
	oldManagers := store{kites + "red": kite("v1beta1", strings.Replace(oldManager, "v1beta1", "v0", 1))}
	failed, running := migrationNamed("m", "Failed"), migrationNamed("m", "Running")
	const policyName = "etcdscope-stop-kites.example.com"
	policy := store{"/registry/validatingadmissionpolicies/" + policyName: object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", policyName, "", "")}
	addon := store{"/registry/migration.k8s.io/storageversionmigrations/m": strings.Replace(running[migrations+"m"], "storagemigration.k8s.io/v1", "migration.k8s.io/v1alpha1", 1)}
	api := map[catalog.Release]string{34: "v1alpha1", 35: "v1beta1", 36: "v1beta1", 37: "v1"}
	for name, c := range map[string]struct {
		release       catalog.Release
		values        store
		actions       string
		says, saysNot string
	}{
		"the trim is announced":        {36, stale, "migration wait", "trims storedVersions by itself", "condition=Succeeded"},
		"but not before it exists":     {35, stale, "migration wait", "", "by itself"},
		"a second trims at its start":  {37, stale.and(migrating(untrimmed, "MigrationSucceeded")), "migration wait", "as a second migration starts", ""},
		"a failure trimmed":            {37, stale.and(failed).and(migrating(trimmed, "MigrationFailed")), "list-version rewrite", "last migration failed", ""},
		"and was then deleted":         {37, stale.and(migrating(trimmed, "MigrationFailed")), "list-version rewrite", `["v1beta1","v1"]`, ""},
		"somebody trimmed":             {34, stale.and(store{kitesCRD: trimmed}), "list-version migration wait delete", "", "the migrator trim"},
		"a healthy second":             {37, stale.and(running).and(migrating(trimmed, "MigrationRunning")), "wait", "Keep v1beta1 in the CRD", "was deleted"},
		"one is queued":                {37, stale.and(running).and(migrationNamed("n", "Other")), "wait", "m is running", "has not started"},
		"a namespace is gone":          {36, stranded.and(failed), "namespace migration wait", "namespace that is gone", ""},
		"which no longer matters":      {37, stranded.and(failed), "rewrite", "", "namespace"},
		"old managers":                 {36, oldManagers.and(failed), "rewrite", "likely cause: 1 object with managedFields", ""},
		"which no longer matter":       {37, oldManagers.and(running), "wait", "", "likely cause"},
		"harm":                         {37, lossy.and(running).and(migrationNamed("n", "Other")), "deny delete wait list-version list", "remove it with: kubectl delete", ""},
		"harm on 1.34":                 {34, lossy.and(alphaMigration("m", "Running")), "deny wait list", "condition=Failed", ""},
		"harm that is done already":    {37, lossy.and(running), "deny wait list-version list", "Save a snapshot", ""},
		"harm by the add-on":           {30, lossy.and(addon), "deny list", "object != oldObject", ""},
		"where no policy can be made":  {29, lossy.and(addon), "list", "Scale the Deployment", ""},
		"harm by one that was deleted": {37, lossy.and(migrating(lossyCRD, "MigrationRunning")), "deny list", "was deleted as it ran", ""},
		"and its policy stays":         {37, lossy.and(migrating(lossyCRD, "MigrationRunning")).and(policy), "list", "", ""},
		"once stopped":                 {37, lossy.and(failed).and(policy), "delete list", policyName, ""},
		"our own is left":              {34, alphaMigration("kites.example.com-9", "Succeeded").and(alphaMigration("theirs", "Succeeded")).and(store{kitesCRD: trimmed}), "delete", "/kites.example.com-9", "/theirs"},
		"an old one blocks a new one":  {37, stale.and(alphaMigration("a", "Succeeded")), "rewrite", "", ""},
		"and one that waits":           {37, stale.and(alphaMigration("a", "Succeeded")).and(migrationNamed("m", "Other")), "", "so no migration starts", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if version := api[c.release]; version != "" {
				c.values = c.values.and(serving(version))
			}
			target := park(t, c.values)
			target.Kubernetes = c.release
			list := checklist(t, target, "kites", request{})
			if mentions(t, list, c.says); actions(list.Next) != c.actions || c.saysNot != "" && strings.Contains(fmt.Sprint(list), c.saysNot) {
				t.Errorf("%q, want %q and no %q: %+v", actions(list.Next), c.actions, c.saysNot, list)
			}
		})
	}
}

func TestATrimIsAnErrorUnlessItsMigrationRuns(t *testing.T) {
	stale := store{kites + "red": kite("v1beta1", "")}
	for name, c := range map[string]struct {
		values store
		want   report.Result
	}{
		"running":         {migrating(trimmed, "MigrationRunning").and(migrationNamed("m", "Running")), report.Pass},
		"failed":          {migrating(trimmed, "MigrationFailed").and(migrationNamed("m", "Failed")), report.Fail},
		"deleted":         {migrating(trimmed, "MigrationRunning"), report.Fail},
		"trimmed by hand": {store{kitesCRD: trimmed}.and(migrationNamed("m", "Running")), report.Fail},
	} {
		result, err := audit.Run(t.Context(), clustertest.Open(t, park(t, stale.and(c.values))), audit.Options{})
		if testkit.Check(t, err); audit.Gate(result.Report(), report.Error) != c.want {
			t.Errorf("%s: want %s: %+v", name, c.want, result.Findings)
		}
	}
}
