package remedy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

const (
	builtinGroup = "storagemigration.k8s.io"
	addonGroup   = "migration.k8s.io"
	alpha        = "v1alpha1"
)

// The releases in which a behaviour began.
const (
	admissionPolicies catalog.Release = 30 // ValidatingAdmissionPolicy is served
	trimsByItself     catalog.Release = 36 // the built-in migrator trims storedVersions, and then sets Running to false
	mergePatches      catalog.Release = 37 // it no longer writes by server-side apply
	needsNoNamespace  catalog.Release = 37 // an object can be updated after its namespace is gone
)

// Migrator is the controller that runs a cluster's StorageVersionMigrations, with the migrations that are stored.
type Migrator struct {
	cluster.Migrations
	group, version string // of its API; empty if the cluster serves none
	releases       catalog.Releases
	revision       int64
	policies       []string // the names of the ValidatingAdmissionPolicies
}

// FindMigrator prefers the built-in migrator, at its newest API, to kube-storage-version-migrator.
func FindMigrator(ctx context.Context, c *cluster.Cluster, migrations cluster.Migrations) (_ Migrator, err error) {
	m := Migrator{Migrations: migrations, releases: c.Release().Releases, revision: c.View.Revision()}
	if m.group, m.version, err = migrationAPI(ctx, c); err != nil {
		return Migrator{}, err
	}
	if m.releases.From == 0 && m.group == builtinGroup {
		m.releases = catalog.Serving(m.group + "/" + m.version)
	}
	m.policies, err = policyNames(ctx, c)
	return m, err
}

func migrationAPI(ctx context.Context, c *cluster.Cluster) (group, version string, err error) {
	for _, version := range []string{"v1", "v1beta1", alpha} {
		if served, err := c.Serves(ctx, builtinGroup, version); served || err != nil {
			return builtinGroup, version, err
		}
	}
	if addon := c.Named(migrationResource(addonGroup)); addon != nil {
		if crd, err := addon.CRD(); err == nil && crd.PreferredVersion() == alpha {
			return addonGroup, alpha, nil
		}
	}
	return "", "", nil
}

func migrationResource(group string) string { return "storageversionmigrations." + group }

func groupOf(m cluster.Migration) string {
	group, _ := cluster.SplitAPIVersion(m.APIVersion)
	return group
}

// surely reports whether every release that the cluster may run has a behaviour.
func (m Migrator) surely(since catalog.Release) bool { return m.releases.From >= since }

// mayTrim reports whether a migration of this API group may trim storedVersions by itself.
func (m Migrator) mayTrim(group string) bool {
	return group == builtinGroup && m.releases.To >= trimsByItself
}

// Blocker returns a migration that the API server can no longer decode. It keeps every other from starting.
func (m Migrator) Blocker() (cluster.Migration, bool) {
	i := slices.IndexFunc(m.All, func(old cluster.Migration) bool { return old.APIVersion == builtinGroup+"/"+alpha })
	if i < 0 || m.group != builtinGroup || m.version == alpha {
		return cluster.Migration{}, false
	}
	return m.All[i], true
}

// Obstacles returns what in the store would make a migration of these objects fail or hang, on this release.
func (m Migrator) Obstacles(w Write) (causes []string) {
	if old, found := m.Blocker(); found {
		causes = append(causes, fmt.Sprintf("migration %s is stored as %s, which this release cannot decode, so no migration starts", old.Name, alpha))
	}
	if len(w.GoneNamespaces) > 0 && !m.surely(needsNoNamespace) {
		causes = append(causes, fmt.Sprintf("objects in a namespace that is gone (%s)", some(w.GoneNamespaces)))
	}
	if w.Undecodable > 0 {
		causes = append(causes, report.Count(w.Undecodable, "object")+" that the API server cannot decode")
	}
	if len(w.RemovedVersions) > 0 {
		causes = append(causes, fmt.Sprintf("objects at %s, which the CRD no longer defines", some(w.RemovedVersions)))
	}
	if m.failsOnManagers(w) {
		causes = append(causes, report.Count(w.OldManagers, "object")+" with managedFields at a version that the CRD no longer defines")
	}
	return causes
}

// failsOnManagers holds for a controller that writes by server-side apply.
func (m Migrator) failsOnManagers(w Write) bool {
	return w.OldManagers > 0 && m.group != addonGroup && !m.surely(mergePatches)
}

// Deleted reports whether a CRD says that a migration is running, and that migration is gone.
// The controller goes on to the last object, and never clears the condition.
func (m Migrator) Deleted(resource *cluster.Resource) bool {
	name := runningByCRD(resource)
	return name != "" && len(m.Unread) == 0 && len(m.underway(resource)) == 0 &&
		!slices.ContainsFunc(m.All, func(other cluster.Migration) bool { return other.Name == name })
}

// Unfinished reports whether the resource's migration has not ended, or its trim of storedVersions is still to come.
func Unfinished(m cluster.Migration, resource *cluster.Resource) bool {
	return m.Underway() || runningByCRD(resource) == m.Name
}

// runningByCRD returns the name of the migration that a resource's CRD says is running, or "".
func runningByCRD(resource *cluster.Resource) string {
	crd, err := resource.CRD()
	if err != nil || crd.Migrating.Reason != schema.MigrationRunning {
		return ""
	}
	message, _ := cluster.SplitMigrationMessage(crd.Migrating.Message)
	return strings.TrimSuffix(strings.TrimPrefix(message, "Migration "), " is running")
}

// suits reports whether a new migration would do better than kubectl.
func (m Migrator) suits(w Write) bool {
	last, exists := m.Current(w.Resource.Name)
	_, blocked := m.Blocker()
	switch {
	case m.group == "" || blocked || m.failsOnManagers(w):
		return false
	case m.group == builtinGroup && w.Resource.Kind == "Event":
		return false // it takes its objects from the garbage collector, which ignores Events
	case exists && (last.Underway() || last.Failed() && len(m.Obstacles(w)) == 0):
		return false // it would fail or hang again, and kubectl names the object at fault
	}
	crd, err := w.Resource.CRD()
	if err != nil {
		return true
	}
	if m.mayTrim(m.group) && (len(w.unlisted(crd)) > 0 || crd.Migrating.Reason == schema.MigrationFailed) {
		return false // it would trim storedVersions again as it starts
	}
	// The controllers write through the preferred version, whose schema could prune the objects.
	return crd.PreferredVersion() == crd.StorageVersion
}
