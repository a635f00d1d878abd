package remedy

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

const (
	policyResource  = "validatingadmissionpolicies.admissionregistration.k8s.io"
	bindingResource = "validatingadmissionpolicybindings.admissionregistration.k8s.io"
	policyPrefix    = "etcdscope-stop-"

	// The built-in controller names itself in each write.
	notTheBuiltinMigrator = `!has(request.options.fieldManager) || request.options.fieldManager != "storage-version-migrator-controller"`
	// The add-on does not, but its writes are the ones that change nothing.
	changesSomething = "object != oldObject"
)

func policyName(resource *cluster.Resource) string { return policyPrefix + stem(resource) }

func policyNames(ctx context.Context, c *cluster.Cluster) (names []string, err error) {
	folder := c.Named(policyResource).Folder
	err = c.View.Scan(ctx, source.Query{Prefix: folder, KeysOnly: true}, source.Each(func(record source.Record) error {
		names = append(names, string(record.Key[len(folder):]))
		return nil
	}))
	return names, err
}

func (m Migrator) underway(resource *cluster.Resource) []cluster.Migration {
	return slices.DeleteFunc(slices.Clone(m.All), func(other cluster.Migration) bool { return other.Target() != resource.Name || !other.Underway() })
}

// Stop adds the steps that stop the migrations of a resource if their writes do harm, and reports
// whether it added any; the plan should then end. Where no harm can come any more, it removes
// the policy that an earlier plan made. lost says that migrated objects have lost a field.
func (p *Plan) Stop(w Write, lost bool) bool {
	m, of := p.Migrator, w.Resource
	migrations, inPlace := m.underway(of), slices.Contains(m.policies, policyName(of))
	// Objects that were not read are no reason to stop what the operator has started.
	harmful := (w.Destroys() || lost) && p.Loss != LossAccepted && (len(migrations) > 0 || m.Deleted(of))
	if !harmful && inPlace {
		p.Run(removePolicy(of), "Remove the policy that stopped a migration of %s.", of.Name)
	}
	if !harmful || inPlace && len(migrations) == 0 {
		return false
	}
	p.denyWrites(of, slices.ContainsFunc(migrations, func(other cluster.Migration) bool { return groupOf(other) == addonGroup }))
	p.Say("Save a snapshot of the live etcd at once. Until the next compaction, its history holds what the migrated objects have lost.")
	for _, migration := range migrations {
		if migration.Pending() {
			p.Run(deleteMigration(migration), "Delete migration %s, which has not started.", migration.Name)
		}
	}
	for _, migration := range migrations {
		if migration.Running() && groupOf(migration) == builtinGroup {
			p.awaitFailure(migration, w)
		}
	}
	p.WarnOfLoss(w)
	return true
}

func (p *Plan) denyWrites(of *cluster.Resource, addon bool) {
	const why = "Stop the migration of %s now: its writes destroy fields, and deleting a running migration does not stop it. "
	expression := notTheBuiltinMigrator
	if addon {
		if !p.Migrator.surely(admissionPolicies) {
			p.Say(why+"Scale the Deployment of kube-storage-version-migrator to 0, and then delete the migration.", of.Name)
			return
		}
		expression = changesSomething
	}
	name := policyName(of)
	manifest := func(kind string, spec object) object {
		return object{"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": object{"name": name}, "spec": spec}
	}
	rule := object{"apiGroups": []string{of.Group}, "apiVersions": []string{"*"}, "resources": []string{of.Plural}, "operations": []string{"UPDATE"}}
	p.Run(apply(
		manifest("ValidatingAdmissionPolicy", object{
			"matchConstraints": object{"resourceRules": []object{rule}},
			"validations":      []object{{"expression": expression, "message": "stopped, because this migration destroys fields"}},
		}),
		manifest("ValidatingAdmissionPolicyBinding", object{"policyName": name, "validationActions": []string{"Deny"}}),
	), why+"This policy denies the migrator's writes. When the migration has failed, remove it with: %s", of.Name, removePolicy(of))
}

func removePolicy(of *cluster.Resource) report.Command {
	return kubectl("delete", "--ignore-not-found", bindingResource+","+policyResource, policyName(of))
}

func (p *Plan) awaitFailure(migration cluster.Migration, w Write) {
	const why = "Wait for migration %s to fail at its next write."
	if !p.Migrator.endsRunning(migration) {
		p.Run(awaitCondition(migration, "Failed"), why+"%s", migration.Name, p.Migrator.afterFailure())
		return
	}
	p.Run(p.Migrator.await(migration), why, migration.Name)
	if crd, err := w.Resource.CRD(); err == nil && len(w.StaleVersions) > 0 {
		p.Run(p.SetStoredVersions(crd, append(slices.Clone(w.StaleVersions), crd.StorageVersion)...),
			"Put %s back in storedVersions. The migrator trims that list also after a failure.", some(w.StaleVersions))
	}
}

func (m Migrator) afterFailure() string {
	if m.mayTrim(builtinGroup) {
		return " The migrator may then trim storedVersions, and verify prints the repair."
	}
	return ""
}
