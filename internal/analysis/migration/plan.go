package migration

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// plan gathers the steps that are safe on what is known now. Where a later step depends on how
// an earlier one turns out, the plan ends and asks for another verification.
type plan struct {
	*subject
	remedy.Plan
	// checks holds every verdict, of skipped checks too: skipping one makes no step safe.
	checks  map[report.CheckID]report.Check
	webhook []string
	// dropped is set where objects that were migrated lack a field that they had.
	dropped bool
	// rehearsal is nil unless the webhook was asked.
	rehearsal *rehearsal
}

func (p *plan) fails(ids ...report.CheckID) bool {
	return slices.ContainsFunc(ids, func(id report.CheckID) bool { return p.checks[id].Result == report.Fail && !p.request.skips(id) })
}

func isLive(store report.Source) bool { return store.Type == "etcd" }

func (p *plan) verifyAgain(then string) {
	p.Say("Verify again%s. %s", newestState(p.cluster, p.audit.Source), then)
}

// newestState says what a later verification must read, where the same flags would show the old state again.
func newestState(c *cluster.Cluster, store report.Source) string {
	switch {
	case c.ThroughAPI:
	case c.NoBytes:
		return ", on objects that are saved after that"
	case !isLive(store):
		return ", on a new snapshot or the live etcd"
	case c.Revision != 0:
		return ", at the newest revision"
	}
	return ""
}

func (p *plan) make(ctx context.Context, result report.Result) ([]report.Step, error) {
	switch {
	case p.unseen.Has(report.Damaged):
		p.Say("The store is damaged, so change nothing yet. Verify another snapshot, or another member.")
	case p.unseen.Has(report.Salvaged):
		p.Say("Salvaged data passes no gate. Verify again without --salvage.")
	case p.unseen.Has(report.Elsewhere):
		p.Say("Verify the etcd that the API server's --etcd-servers-overrides names for this resource.")
	case p.Type == report.Orphaned:
		p.Say("Create the CRD again with the versions that its objects are stored at (%s), and they come back.", some(p.Select(anyObject).Versions()))
	case p.CRDError != "" && p.AsShown:
		p.Say("Save the CRD with its objects, and verify again.")
	case p.CRDError != "":
		p.Say("Keep every version until the CRD can be read. If it is encrypted, give --encryption-provider-config; if it is damaged, restore a backup.")
	case !remedy.Reachable(p.Of):
		p.Say("kubectl cannot name this resource, so there is no command to offer.")
	case p.Select(p.lacksType).Count > 0:
		p.removeKeys(ctx)
	case p.retiresTarget():
		p.Say("Make another version the storage version and migrate to it. Only then can %s go.", p.retire)
	case p.AsShown:
		p.makeSure(ctx)
	case result == report.Pass:
		p.Stop(p.Write(anyObject), false)
		p.DeleteOwnMigrations(p.Of)
		p.removeVersion()
	default:
		p.fix(ctx)
	}
	return p.Steps()
}

func (p *plan) fix(ctx context.Context) {
	write := p.Write(anyObject)
	m, exists := p.audit.Migrations.Current(p.Name)
	stopped := p.Stop(write, p.dropped || p.rehearsal.destroys())
	// A migration that runs would only trim the list again.
	if !stopped && !m.Running() {
		p.ListStoredVersions(write)
	}
	if p.dropped {
		p.showLoss()
	}
	if stopped {
		p.verifyAgain("What follows depends on how far the migration came.")
		return
	}
	stale := p.Select(p.stale).Count > 0
	repairs := p.fails(report.CheckFieldManagers, report.CheckOwnerReferences)
	migrate := stale && p.fails(report.CheckObjects, report.CheckStoredVersions, report.CheckMigrator)
	if p.Select(p.atRemovedVersion).Count > 0 && (migrate || repairs) {
		p.putBack(p.Select(p.atRemovedVersion).Versions())
		return
	}
	p.readTheRest()
	p.explainGone()
	if p.fails(report.CheckHelmRelease) {
		p.Say("While %s is still there, upgrade Helm release %s to a chart that uses %s.", p.retire, some(p.releasesAt(p.retire)), p.target)
	}
	if p.fails(report.CheckAdmission) {
		p.Say("Make those policies and webhooks name %s, and check that their expressions fit its fields.", p.target)
	}
	switch {
	case exists && m.Underway() && !p.request.skips(report.CheckMigrator):
		p.follow(m, write)
	case (migrate || p.retire == "" && p.fails(report.CheckObjects)) && p.Select(p.Stray).Count > 0:
		p.clearStrays(ctx)
	case migrate:
		p.migrate(ctx)
	case p.CRD != nil && repairs && p.repairNeedsPlan(ctx):
		p.offerPlan("The repair of managedFields and ownerReferences")
	case p.CRD != nil:
		before := p.Len()
		p.trim()
		if repairs {
			p.repair(ctx)
		}
		if p.Len() > before {
			p.verifyAgain("If something names the old version again, a client still writes it.")
		}
	}
}

func (p *plan) clearStrays(ctx context.Context) {
	if stray := p.Select(wrongScope); stray.Count > 0 {
		p.Run(p.cluster.Flags.Etcdscope("get", stray.Keys[0]),
			"Objects are left from a CRD of the other scope. Save each that you need, as this shows one, and create it again afterwards.")
		p.RemoveKeys(ctx, p.audit.Source, p.Of, remedy.Objects{Count: stray.Count, Keys: stray.Keys})
	}
	if p.Select(p.OfAnotherKind).Count > 0 {
		p.Run(p.cluster.Flags.Etcdscope("ls", p.Name).With("--finding", audit.WrongKind),
			"Save the objects of another kind. Then delete them, or patch their kind to %s, which prunes them by the CRD's schema. This lists them.", p.CRD.Kind)
	}
	p.verifyAgain("Any migration is offered once every object fits the CRD.")
}

func (p *plan) showLoss() {
	var diff report.Command
	if p.request.Before != nil {
		diff = p.cluster.Flags.Diff(p.request.Before.Flags)
	}
	p.Run(diff, "%s. Keep BEFORE, which may hold the only copy. diff shows the values, to be written back with kubectl.", p.checks[report.CheckFields].Message)
}

// putBack ends the plan, because what a rewrite would lose can only be told once the version is back.
func (p *plan) putBack(versions []string) {
	why := "Put %s back in the CRD, so that LIST works again. This entry is not served, and its schema prunes nothing. If you have the old release's entry, use that: it has the defaults."
	if p.CRD.Webhook {
		why += " The conversion webhook must still know the version."
	}
	p.Run(p.AddVersions(p.CRD, versions), why+"%s", some(versions), remedy.ApplierNote(p.CRD))
	p.verifyAgain("The migration is offered once it is known to lose no field.")
}

func (p *plan) readTheRest() {
	if p.Select(undecodable).Count > 0 {
		p.ListUndecodable(p.Of)
	}
	unknown := func(id report.CheckID) bool { return len(p.checks[id].Coverage) > 0 && !p.request.skips(id) }
	sealed := func(o *audit.Profile) bool { return o.Sealed != "" }
	switch {
	case p.Select(sealed).Count > 0:
		p.Say("Verify again with an --encryption-provider-config that opens the encrypted objects, and with --kms for what a KMS encrypts. Until they are read, keep every version and leave storedVersions alone.")
	case unknown(report.CheckOwnerReferences) && p.checks[report.CheckOwnerReferences].Coverage.Has(report.Elsewhere):
		p.Say("Another etcd keeps objects that might have such an owner. Look through kubectl, and record that with --skip owner-references.")
	case unknown(report.CheckOwnerReferences) || unknown(report.CheckMigrator):
		p.Say("Verify again with --encryption-provider-config, and --kms for a KMS, if what was not read is encrypted. If it cannot be read, look through kubectl, and record that with --skip.")
	case unknown(report.CheckHelmRelease) && p.retire != "":
		p.Say("Look with helm at the releases that could not be read, and record that with --skip helm-release.")
	case p.checks[report.CheckFields].Coverage.Where(isUnread) != nil && unknown(report.CheckFields) && !p.dropped:
		p.Say("Verify again with an undamaged snapshot of this cluster, from shortly before the migration, as --before. Any --webhook must answer.")
	}
}

func (p *plan) trim() {
	if p.fails(report.CheckStoredVersions) && p.Select(p.migrated).Count == p.total() {
		p.Run(p.SetStoredVersions(p.CRD, p.target),
			"Every object is stored as %s, so trim storedVersions. The patch is refused if the CRD has changed since.", p.target)
	}
}

func (p *plan) removeVersion() {
	held := func(id report.CheckID) bool { return p.checks[id].Result != report.Pass }
	switch {
	case p.retire == "" || !p.Defines(p.retire):
		return
	case held(report.CheckObjects) || held(report.CheckStoredVersions) || held(report.CheckFieldManagers),
		p.checks[report.CheckOwnerReferences].Result == report.Fail, p.checks[report.CheckAdmission].Result == report.Fail:
		p.Say("Keep %s in the CRD: a skipped check would not have passed.", p.retire)
		return
	}
	if p.request.skips(report.CheckOwnerReferences) {
		p.Say("Be sure that no ownerReference names %s, which was not checked: once it is gone, garbage collection may delete such dependents.", p.retire)
	}
	if p.Serves(p.retire) && !slices.ContainsFunc(p.CRD.Versions, func(v *schema.Version) bool { return v.Served && v.Name != p.retire }) {
		p.ServeStorageVersion(p.CRD)
		p.verifyAgain("Only " + p.retire + " is served now, so its removal would cut off every client.")
		return
	}
	if releases := p.releasesAt(p.retire); len(releases) > 0 {
		p.Say("While %s is still there, upgrade Helm release %s to a chart that uses %s.", p.retire, some(releases), p.target)
	}
	unseenReaders := ""
	if p.Serves(p.retire) {
		unseenReaders = " It is still served, and etcd does not show who reads it: ask the API server's audit log first."
	}
	if applier := remedy.Applier(p.CRD); applier != "" {
		p.Say("Remove %s in the chart or manifest of %s, which holds this CRD, and apply that once preflight passes it.%s", p.retire, applier, unseenReaders)
		return
	}
	p.Run(p.RemoveVersion(p.CRD, p.retire), "Remove %s from the CRD, here and in the manifest or chart that it comes from.%s", p.retire, unseenReaders)
}
