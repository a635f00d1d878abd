package migration

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/version"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/schema"
)

const (
	builtinMigrationGroup = "storagemigration.k8s.io"
	addonMigrationGroup   = "migration.k8s.io"
	migrationPlural       = "storageversionmigrations"
)

// migrationAPI returns the StorageVersionMigration that suits, or "" where kubectl does better.
func (p *plan) migrationAPI(ctx context.Context) (group, version string) {
	m, exists := p.audit.Migrations.Newest(p.Name)
	// kubectl names the object at fault, where a second migration would only fail or hang again.
	unexplained := exists && (underway(m) || m.State == decode.MigrationFailed && len(p.causes(nil)) == 0)
	// The controllers write through the preferred version, and by server-side apply.
	unfit := p.CRD != nil && (preferredVersion(p.CRD) != p.target || p.Select(hasAny(p.managersAt(""))).Count > 0)
	if unexplained || unfit {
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
	// Objects that were not read are no reason to stop what the operator has started.
	if destroys := p.warnOfLoss(p.Census, anyObject) || p.dropped; destroys && !p.request.AcceptLoss {
		p.add(command("kubectl", "delete", "--ignore-not-found", migrationPlural+"."+group+"/"+m.Name),
			"Delete migration %s, whose writes can destroy such fields. A controller that has begun may go on until it is restarted.", m.Name)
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
