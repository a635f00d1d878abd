package remedy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

const (
	builtinMigrationGroup = "storagemigration.k8s.io"
	addonMigrationGroup   = "migration.k8s.io"
	migrationPlural       = "storageversionmigrations"
	alpha                 = "v1alpha1"
)

// Migrator is the controller that runs a cluster's StorageVersionMigrations, with the migrations that are stored.
type Migrator struct {
	cluster.Migrations
	group, version string // of its API; empty if the cluster serves none
	revision       int64
}

// FindMigrator prefers the built-in migrator, at its newest API, to kube-storage-version-migrator.
func FindMigrator(ctx context.Context, c *cluster.Cluster, migrations cluster.Migrations) (Migrator, error) {
	m := Migrator{Migrations: migrations, revision: c.View.Revision()}
	for _, version := range []string{"v1", "v1beta1", alpha} {
		if served, err := c.Serves(ctx, builtinMigrationGroup, version); served || err != nil {
			m.group, m.version = builtinMigrationGroup, version
			return m, err
		}
	}
	if addon := c.Named(migrationPlural + "." + addonMigrationGroup); addon != nil {
		if crd, err := addon.CRD(); err == nil && crd.PreferredVersion() == alpha {
			m.group, m.version = addonMigrationGroup, alpha
		}
	}
	return m, nil
}

// Obstacles returns what in the store would make a migration of these objects fail or hang.
func (m Migrator) Obstacles(w Write) (causes []string) {
	if len(w.GoneNamespaces) > 0 {
		causes = append(causes, fmt.Sprintf("objects in a namespace that is gone (%s)", some(w.GoneNamespaces)))
	}
	if w.Undecodable > 0 {
		causes = append(causes, report.Count(w.Undecodable, "object")+" that the API server cannot decode")
	}
	if len(w.RemovedVersions) > 0 {
		causes = append(causes, fmt.Sprintf("objects at %s, which the CRD no longer defines", some(w.RemovedVersions)))
	}
	// The controller writes by server-side apply.
	if w.OldManagers > 0 {
		causes = append(causes, report.Count(w.OldManagers, "object")+" with managedFields at a version that the CRD no longer defines")
	}
	return causes
}

// suits reports whether a new migration would do better than kubectl.
func (m Migrator) suits(w Write) bool {
	last, exists := m.Newest(w.Resource.Name)
	// kubectl names the object at fault, where a second migration would only fail or hang again.
	if m.group == "" || exists && (last.Underway() || last.State == decode.MigrationFailed && len(m.Obstacles(w)) == 0) {
		return false
	}
	// The controllers write through the preferred version, whose schema could prune the objects.
	crd, err := w.Resource.CRD()
	return err != nil || crd.PreferredVersion() == crd.StorageVersion && w.OldManagers == 0
}

// Rewrite has every object written again: by a migration where one suits, and otherwise by PatchAll.
// version is the one to write through, for the APIs that ask.
func (w *Writer) Rewrite(m Migrator, version, goal string) {
	if !m.suits(w.write) {
		w.PatchAll(goal)
		return
	}
	of := w.write.Resource
	resource := object{"group": of.Group, "resource": of.Plural}
	if m.version == alpha {
		resource["version"] = version
	}
	name := m.newName(of)
	w.plan.RestoreNamespaces(w.write)
	w.plan.Run(apply(object{
		"apiVersion": m.group + "/" + m.version, "kind": "StorageVersionMigration",
		"metadata": object{"name": name}, "spec": object{"resource": resource},
	}), "Have the cluster rewrite every object of %s %s.", of.Name, goal)
	w.plan.Run(awaitSuccess(m.group, name), "Wait for it. On a live etcd, verify with --wait 10m shows its progress and stops if it fails.")
}

// newName is one that no migration has, because a migration that has ended never runs again.
func (m Migrator) newName(resource *cluster.Resource) string {
	const longestStem = 200
	stem := strings.TrimRight(resource.Name[:min(len(resource.Name), longestStem)], ".-")
	for number := m.revision; ; number++ {
		name := fmt.Sprintf("%s-%d", stem, number)
		if !slices.ContainsFunc(m.All, func(other cluster.Migration) bool { return other.Name == name }) {
			return name
		}
	}
}

func awaitSuccess(group, name string) report.Command {
	return kubectl("wait", "--for=condition=Succeeded", "--timeout=10m", migrationPlural+"."+group+"/"+name)
}

// AwaitMigration is a command that waits for a migration.
func AwaitMigration(m cluster.Migration) report.Command {
	group, _ := cluster.SplitAPIVersion(m.APIVersion)
	return awaitSuccess(group, m.Name)
}

// DeleteMigration is a command that deletes a migration.
func DeleteMigration(m cluster.Migration) report.Command {
	group, _ := cluster.SplitAPIVersion(m.APIVersion)
	return kubectl("delete", "--ignore-not-found", migrationPlural+"."+group+"/"+m.Name)
}
