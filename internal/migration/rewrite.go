package migration

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/version"

	"github.com/etcdscope/etcdscope/internal/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

const (
	builtinMigrationGroup = "storagemigration.k8s.io"
	addonMigrationGroup   = "migration.k8s.io"
	migrationPlural       = "storageversionmigrations"
)

// migrate plans the rewrite of every object.
func (p *plan) migrate(ctx context.Context) {
	switch {
	case p.Name == crdResource:
		p.add("", "kube-apiserver stores every CRD as v1beta1, whatever is written. No rewrite changes that, and none is needed.")
		return
	case p.Select(kindIsGone).Count > 0:
		p.add("", "Kubernetes has removed this kind, and has no version to migrate it to.")
		return
	case !p.safeToWrite(p.Census, anyObject) || p.Select(undecodable).Count > 0:
		return
	case p.dropped && !p.request.AcceptLoss:
		p.add("", "Do not migrate the rest before the conversion is known to keep those fields. If they may go, --accept-loss prints the migration.")
		return
	case len(p.webhook) > 0:
		p.mendWebhook()
		p.verifyAgain("The migration is offered once the store shows no such fault.")
		return
	case p.CRD != nil && !p.Serves(p.target) && !p.CRD.Webhook:
		p.add(p.patchCRD([]operation{{"replace", versionPath(p.CRD, p.target) + "/served", true}}),
			"Serve %s. A write through any other version is pruned by that version's schema too.", p.target)
		p.verifyAgain("The migration is offered next.")
		return
	}
	if p.CRD != nil && p.CRD.Webhook {
		p.keepCopy()
	}
	p.restoreNamespaces(anyObject)
	if group, apiVersion := p.migrationAPI(ctx); group != "" {
		p.startMigration(group, apiVersion)
	} else {
		p.add(rewriteCommand(p.Of), "Rewrite every object with an empty patch, which stores it as %s. kubectl may say \"no change\".", p.target)
	}
	if p.CRD != nil {
		p.verifyAgain("The trim of storedVersions and any repairs are offered once no object is stale.")
	} else {
		p.verifyAgain("If objects stay where they were, this API server stores them at that version.")
	}
}

func kindIsGone(p *audit.Profile) bool {
	removal, removed := catalog.Removal(p.APIVersion, p.Kind)
	return removed && removal.Replacement == ""
}

// safeToWrite reports whether writing these objects keeps every stored field, and says so first if not.
func (p *plan) safeToWrite(census *audit.Census, written func(*audit.Profile) bool) bool {
	first := len(p.steps)
	for _, hazard := range []struct {
		rule, remedy string
		paths        func(*audit.Profile) []string
	}{
		{"lost-on-rewrite", "Add them to the storage version's schema, or convert them with a webhook.", func(o *audit.Profile) []string { return o.Lost }},
		{"pruned-on-read", "No reader sees them today; put them back in the schema.", func(o *audit.Profile) []string { return o.Effect.Pruned }},
	} {
		objects := census.Select(func(o *audit.Profile) bool { return written(o) && len(hazard.paths(o)) > 0 })
		if objects.Count == 0 {
			continue
		}
		var fields []string
		for _, path := range objects.Distinct(hazard.paths) {
			if field := report.Dotted(report.AnyItem(path)); !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
		remedy := hazard.remedy + " If they may go, --accept-loss prints the write."
		if p.request.AcceptLoss {
			remedy = "Keep a snapshot, for --accept-loss was given."
		}
		p.add(etcdscope(p.request.SourceFlags, "ls", census.Name, "--finding", hazard.rule), "A write would destroy fields in %s of %s: %s. %s This lists the objects.",
			report.Count(objects.Count, "object"), census.Name, some(fields), remedy)
	}
	if unread := census.Select((*audit.Profile).Unread); unread.Count > 0 && census.CRD != nil {
		p.add("", "What a write does to the fields of %s cannot be told: %s. --accept-loss takes that risk.", census.Name, describeUnread(unread))
	}
	return len(p.steps) == first || p.request.AcceptLoss
}

func (p *plan) mendWebhook() {
	p.add("", "Mend the webhook, which every rewrite needs: %s.", strings.Join(p.webhook, "; "))
}

func (p *plan) keepCopy() {
	const why = "What the conversion webhook does to fields cannot be foreseen. "
	if p.audit.Source.Type == "etcd" {
		path := fmt.Sprintf("before-%s-%d.db", p.Name, p.audit.Source.Revision)
		p.add(etcdscope(p.request.SourceFlags, "snapshot", path), why+"Save a snapshot, and give it to the next verify as --before.")
	} else {
		p.add("", why+"Keep a fresh snapshot, and give it to the next verify as --before.")
	}
}

func (p *plan) restoreNamespaces(written func(*audit.Profile) bool) {
	names := p.Select(written).Distinct(goneNamespace)
	if len(names) == 0 {
		return
	}
	var namespaces []object
	for _, name := range names {
		namespaces = append(namespaces, object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": name}})
	}
	p.add(applyCommand(object{"apiVersion": "v1", "kind": "List", "items": namespaces}),
		"Create namespace %s again: objects outlived it, and cannot be written without it. Deleting it later deletes them.", some(names))
}

// migrationAPI returns the StorageVersionMigration that suits, or "" where kubectl does better.
func (p *plan) migrationAPI(ctx context.Context) (group, version string) {
	m, exists := p.audit.Migrations.Newest(p.Name)
	// kubectl names the object at fault, where a second migration would only fail again.
	unexplained := exists && m.State == decode.MigrationFailed && len(p.causes(nil)) == 0
	// The controllers write through the preferred version, and by server-side apply.
	unfit := p.CRD != nil && (preferredVersion(p.CRD) != p.target || p.Select(hasAny(p.managersAt(""))).Count > 0)
	if unexplained || unfit || exists && underway(m) {
		return "", ""
	}
	for _, version := range []string{"v1", "v1beta1", "v1alpha1"} {
		served, err := serves(ctx, p.cluster, builtinMigrationGroup, version)
		if err != nil {
			p.err = err
		}
		if served {
			return builtinMigrationGroup, version
		}
	}
	if addon := p.cluster.Named(migrationPlural + "." + addonMigrationGroup); addon != nil {
		if crd, err := addon.CRD(); err == nil && preferredVersion(crd) == "v1alpha1" {
			return addonMigrationGroup, "v1alpha1"
		}
	}
	return "", ""
}

func preferredVersion(crd *schema.CRD) (preferred string) {
	for _, v := range crd.Versions {
		if v.Served && (preferred == "" || version.CompareKubeAwareVersionStrings(v.Name, preferred) > 0) {
			preferred = v.Name
		}
	}
	return preferred
}

func (p *plan) startMigration(group, version string) {
	resource := object{"group": p.Of.Group, "resource": p.Of.Plural}
	if version == "v1alpha1" {
		resource["version"] = p.target
	}
	name := p.migrationName()
	p.add(applyCommand(object{
		"apiVersion": group + "/" + version, "kind": "StorageVersionMigration",
		"metadata": object{"name": name}, "spec": object{"resource": resource},
	}), "Have the cluster rewrite every object as %s.", p.target)
	p.add(waitCommand(group, name), "Wait for it. On a live etcd, verify with --wait 10m shows its progress and stops if it fails.")
}

// migrationName is new, because a migration that has ended never runs again.
func (p *plan) migrationName() string {
	const longestStem = 200
	stem := strings.TrimRight(p.Name[:min(len(p.Name), longestStem)], ".-")
	for number := p.audit.Source.Revision; ; number++ {
		name := fmt.Sprintf("%s-%d", stem, number)
		if !slices.ContainsFunc(p.audit.Migrations.All, func(m cluster.Migration) bool { return m.Name == name }) {
			return name
		}
	}
}

func waitCommand(group, name string) string {
	return command("kubectl", "wait", "--for=condition=Succeeded", "--timeout=10m", migrationPlural+"."+group+"/"+name)
}

// follow plans for a migration that has not ended.
func (p *plan) follow(m cluster.Migration) {
	group, _ := cluster.SplitAPIVersion(m.APIVersion)
	if !p.safeToWrite(p.Census, anyObject) {
		p.add(command("kubectl", "delete", "--ignore-not-found", migrationPlural+"."+group+"/"+m.Name),
			"Delete migration %s, which makes such writes. A controller that has begun may go on until it is restarted.", m.Name)
		return
	}
	if len(p.webhook) > 0 {
		p.mendWebhook()
	}
	p.restoreNamespaces(anyObject)
	why := "Wait for the migration. On a live etcd, verify with --wait 10m shows its progress."
	if m.State == decode.MigrationPending {
		why += " If it never starts, no controller runs it: switch that on, or verify with --skip migrator for other steps."
	}
	p.add(waitCommand(group, m.Name), "%s", why)
	p.verifyAgain("What follows depends on how it ends.")
}
