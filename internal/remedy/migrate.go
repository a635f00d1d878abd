package remedy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Rewrite has every object written again: by a migration where one suits, and otherwise by PatchAll.
// version is a served version of the resource, which the oldest APIs ask for. It is "" if none is known.
func (w *Writer) Rewrite(version, goal string) {
	p, m, of := w.plan, w.plan.Migrator, w.write.Resource
	if !m.suits(w.write) || m.version == alpha && version == "" {
		w.PatchAll(goal)
		return
	}
	started, manifest := m.newMigration(of, version)
	p.makeRoom(w.write)
	w.prepare()
	p.Run(apply(manifest), "%sHave the cluster rewrite every object of %s %s.", m.trimWarning(m.group, w.write), of.Name, goal)
	p.Run(m.await(started), "Wait for it to end.")
	if started.APIVersion == builtinGroup+"/"+alpha {
		// Without the record of a failure, the next plan would start the same migration again.
		succeeded := kubectl("wait", "--for=condition=Succeeded", "--timeout=0", migrationResource(builtinGroup)+"/"+started.Name)
		p.Run(succeeded.And(deleteMigration(started)), "Delete it if it has succeeded. "+whyDeleteAlpha+" If it has not, run etcdscope again.")
	}
}

func (m Migrator) newMigration(of *cluster.Resource, version string) (started cluster.Migration, manifest object) {
	resource := object{"group": of.Group, "resource": of.Plural}
	if m.version == alpha {
		resource["version"] = version
	}
	started.Name, started.APIVersion = m.newName(of), m.group+"/"+m.version
	return started, object{
		"apiVersion": started.APIVersion, "kind": "StorageVersionMigration",
		"metadata": object{"name": started.Name}, "spec": object{"resource": resource},
	}
}

// Await adds the step that waits for a migration that somebody has started. more may be "".
func (p *Plan) Await(m cluster.Migration, w Write, more string) {
	p.RestoreNamespaces(w)
	p.Run(p.Migrator.await(m), "%sWait for migration %s to end.%s", p.Migrator.trimWarning(groupOf(m), w), m.Name, more)
}

func (m Migrator) trimWarning(group string, w Write) string {
	crd, err := w.Resource.CRD()
	if err != nil || !m.mayTrim(group) || len(w.StaleVersions) == 0 {
		return ""
	}
	when := "also after a failure"
	if len(w.unlisted(crd)) > 0 || crd.Migrating.Reason == schema.MigrationSucceeded {
		when = "as a second migration starts, and after a failure"
	}
	return fmt.Sprintf("Keep %s in the CRD until verify passes. From Kubernetes %s the migrator trims storedVersions by itself, %s, and then nothing stops the removal of a version that is in use. ",
		some(w.StaleVersions), trimsByItself, when)
}

func (m Migrator) await(migration cluster.Migration) report.Command {
	if m.endsRunning(migration) {
		return awaitCondition(migration, "Running=false")
	}
	return awaitCondition(migration, "Succeeded")
}

// endsRunning reports whether the controller sets Running to false at any end, after its trim of storedVersions.
func (m Migrator) endsRunning(migration cluster.Migration) bool {
	return groupOf(migration) == builtinGroup && m.surely(trimsByItself)
}

func awaitCondition(m cluster.Migration, condition string) report.Command {
	return kubectl("wait", "--for=condition="+condition, "--timeout=10m", migrationResource(groupOf(m))+"/"+m.Name)
}

func deleteMigration(m cluster.Migration) report.Command {
	return kubectl("delete", "--ignore-not-found", migrationResource(groupOf(m))+"/"+m.Name)
}

const whyDeleteAlpha = "Later releases cannot decode a " + alpha + " migration, and then start no other."

// DeleteOwnMigrations adds the deletion of each v1alpha1 migration of a resource that Rewrite printed and that is left.
func (p *Plan) DeleteOwnMigrations(resource *cluster.Resource) {
	own := regexp.MustCompile("^" + regexp.QuoteMeta(stem(resource)) + `-\d+$`)
	for _, m := range p.Migrator.All {
		if p.Migrator.version == alpha && m.APIVersion == builtinGroup+"/"+alpha && !m.Underway() && own.MatchString(m.Name) {
			p.Run(deleteMigration(m), "Delete migration %s, which has ended. "+whyDeleteAlpha, m.Name)
		}
	}
}

// stem is a resource's name, short enough to be part of an object's name.
func stem(resource *cluster.Resource) string {
	const longest = 200
	return strings.TrimRight(resource.Name[:min(len(resource.Name), longest)], ".-")
}

// newName is one that no migration has, because a migration that has ended never runs again.
func (m Migrator) newName(resource *cluster.Resource) string {
	for number := m.revision; ; number++ {
		name := fmt.Sprintf("%s-%d", stem(resource), number)
		if !slices.ContainsFunc(m.All, func(other cluster.Migration) bool { return other.Name == name }) {
			return name
		}
	}
}

// unlisted returns the versions that objects are stored at, and that storedVersions lacks.
func (w Write) unlisted(crd *schema.CRD) []string {
	return slices.DeleteFunc(slices.Clone(w.StaleVersions), func(name string) bool { return slices.Contains(crd.StoredVersions, name) })
}

// ListStoredVersions adds the patch that puts back in storedVersions each version that objects are stored at.
func (p *Plan) ListStoredVersions(w Write) {
	if crd, err := w.Resource.CRD(); err == nil && len(w.unlisted(crd)) > 0 {
		p.Run(p.SetStoredVersions(crd, slices.Concat(w.unlisted(crd), crd.StoredVersions)...),
			"Put %s back in storedVersions. Objects are stored at it, and only that list keeps the API server from letting it go.", some(w.unlisted(crd)))
	}
}
