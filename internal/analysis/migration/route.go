package migration

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration/repair"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// route is one CRD's way through a plan.
type route struct {
	*subject
	remedy.CRDMigration
	// first has what must come before any write. With a step in it, the CRD is left out.
	first remedy.Plan
	steps []report.Step
	// allowed words the losses that the user accepts.
	allowed   []string
	rehearsed bool
}

func (r *route) isLeftOut() bool { return r.first.Len() > 0 }

// leaveOut points at verify, which has the steps for what a script must not decide.
func (r *route) leaveOut(format string, args ...any) {
	r.first.Run(r.again(), "%s. This gives the next steps.", fmt.Sprintf(format, args...))
}

func (s *subject) allowsLoss(rule string) bool {
	return s.request.allows(report.CheckFields, s.Name) || s.request.Allowed.Has(rule, s.Name)
}

// allowsHolder reports whether verify may pass although something still needs the retired version.
func (s *subject) allowsHolder() bool {
	holders := []report.CheckID{
		report.CheckMigrator, report.CheckStoredVersions, report.CheckObjects, report.CheckFieldManagers,
		report.CheckOwnerReferences, report.CheckAdmission, report.CheckHelmRelease,
	}
	return slices.ContainsFunc(holders, func(id report.CheckID) bool { return s.request.allows(id, s.Name) })
}

func hasReadDefaults(p *audit.Profile) bool { return len(p.Effect.Defaulted) > 0 }

// oldManagers returns the versions that managedFields should no longer name.
func (s *subject) oldManagers() []string {
	write := s.Write(anyObject)
	versions := slices.Concat([]string{s.retire}, write.StaleVersions, write.UnfitManagers, s.Select(anyObject).Distinct(s.managersAt("")))
	slices.Sort(versions)
	return slices.DeleteFunc(slices.Compact(versions), func(version string) bool { return version == "" || version == s.target })
}

func (s *subject) managedAt(versions []string) audit.Selection {
	return s.Select(func(p *audit.Profile) bool {
		return slices.ContainsFunc(p.ManagerVersions(), func(version string) bool { return slices.Contains(versions, version) })
	})
}

// planObjects plans all but the dependents. bytes sums what the plan's rewrites add to etcd.
func (r *route) planObjects(ctx context.Context, pin bool, bytes *int64) error {
	crd := r.Census.CRD
	switch gaps := slices.Concat(r.unseen, r.unread); {
	case crd == nil || !remedy.Reachable(r.Of):
		r.leaveOut("Its CRD is gone, or cannot be read or named")
	case crd.Deleting:
		r.leaveOut("Its CRD is being deleted")
	case len(gaps) > 0:
		r.leaveOut("Not everything was read: %s", gaps)
	case r.retiresTarget():
		r.first.Say("Make another version the storage version. Only then can %s go.", r.retire)
	}
	if r.isLeftOut() {
		return nil
	}
	stale, old := r.Select(r.stale).Count > 0, r.oldManagers()
	r.CRDMigration = remedy.CRDMigration{
		CRD: crd, Job: r.job(crd, r.apiVersions(old)),
		// A stale object gets the storage version's defaults only as it is written.
		Pin:    pin && (stale || r.Select(hasReadDefaults).Count > 0),
		Trim:   stale || !slices.Equal(r.StoredVersions, []string{r.target}),
		Remove: r.Defines(r.retire) && r.Serves(r.target) && remedy.Applier(crd) == "" && !r.allowsHolder(),
	}
	if !stale && !r.Pin && r.managedAt(old).Count == 0 {
		return nil
	}
	r.Job.AllowUnowned = r.request.allows(report.CheckLostOwners, r.Name)
	write := r.acceptLosses(r.Write(anyObject))
	write.Converted = 0 // converting them is the purpose, and checkWebhook guards it
	if r.Writer = r.first.Check(write); r.Writer == nil {
		for _, fields := range []remedy.Fields{write.Lost, write.Pruned} {
			if fields.Objects > 0 {
				r.first.Say("If %s may go, give --allow %s.", some(fields.Paths), report.Allowance{Rule: fields.Rule, Resource: r.Name})
			}
		}
		return nil
	}
	switch *bytes += write.Bytes; {
	case !r.Serves(r.target):
		r.first.ServeStorageVersion(crd)
	case write.Room.Known && *bytes > write.Room.Bytes:
		r.first.MakeRoom()
	case crd.Webhook:
		return r.checkWebhook(ctx, write.StaleVersions)
	default:
		return r.checkSamples(ctx)
	}
	return nil
}

// acceptLosses takes out of a write what the user allows, and notes it.
func (r *route) acceptLosses(write remedy.Write) remedy.Write {
	// A job compares what readers see, so a field that is pruned on read is no loss to it.
	r.Job.AllowLoss = r.request.allows(report.CheckFields, r.Name) ||
		write.Lost.Objects > 0 && r.allowsLoss(write.Lost.Rule) ||
		r.Census.CRD.Webhook && r.request.allows(report.CheckConversion, r.Name)
	for _, fields := range []*remedy.Fields{&write.Lost, &write.Pruned} {
		if fields.Objects > 0 && r.allowsLoss(fields.Rule) {
			r.allowed = append(r.allowed, fmt.Sprintf("%s: the write destroys %s in %s", fields.Rule, some(fields.Paths), report.Count(fields.Objects, "object")))
			*fields = remedy.Fields{}
		}
	}
	return write
}

func (r *route) checkSamples(ctx context.Context) error {
	trial, err := r.newTrials(repair.NewPatcher, r.Job).ofSamples(ctx, r.Select(anyObject))
	if trial.Harm+trial.Refusal != "" {
		r.first.Say("%s%s. Repair that object or the CRD's schema first.", trial.Harm, trial.Refusal)
	}
	return err
}

// checkWebhook needs the conversion to be tried: here with --webhook, and by the script where the old version is served.
func (r *route) checkWebhook(ctx context.Context, stale []string) error {
	r.Trips = slices.DeleteFunc(slices.Clone(stale), func(version string) bool { return !r.Serves(version) })
	switch {
	case len(r.WebhookFaults) > 0:
		r.leaveOut("Every write needs the conversion webhook, and %s", r.WebhookFaults[0])
	case len(stale) == 0:
	case r.request.Webhook != "":
		whole := *r.subject
		whole.retire = "" // the plan moves the objects of every version
		rehearsal, err := whole.rehearseIfAsked(ctx)
		switch r.rehearsed = true; {
		case err != nil:
			return err
		case rehearsal.result() == report.Pass:
		case r.Job.AllowLoss && rehearsal.destroys():
			r.allowed = append(r.allowed, "conversion: "+rehearsal.String())
		default:
			r.first.Say("The conversion did not pass its rehearsal: %s. Repair the webhook. If a loss is intended, give --allow %s.",
				rehearsal, report.Allowance{Rule: string(report.CheckFields), Resource: r.Name})
		}
	case len(r.Trips) < len(stale) && !r.Job.AllowLoss:
		r.first.Say("Objects are stored at a version that is not served, so apply.sh cannot try their conversion. Serve it again, or give migrate --webhook.")
		r.first.HowToRehearse(r.Census.CRD, r.again())
	}
	return nil
}

// planDependents plans the repair of the ownerReferences that name a version which goes, or is not served.
func (r *route) planDependents(ctx context.Context, all []*route) error {
	if r.isLeftOut() {
		return nil
	}
	r.Dependents = nil
	owners := r.outdatedOwners
	dependents := r.audit.Naming(r.Of, hasAny(owners))
	if dependents.Count > 0 && !r.Serves(r.target) {
		r.first.ServeStorageVersion(r.Census.CRD)
	}
	for _, name := range resourceNames(dependents) {
		census, err := r.censusOf(ctx, r.cluster.Named(name))
		if err != nil {
			return err
		}
		write, job := census.Write(hasAny(owners)), r.job(census.CRD, nil)
		job.Owners = remedy.OwnersJob{Kind: r.Of.Kind, From: r.apiVersions(dependents.Distinct(owners)), To: r.apiVersion(r.target)}
		for _, version := range write.UnfitManagers {
			job.Managers = append(job.Managers, census.Of.Group+"/"+version)
		}
		// The script has written the objects of another route by then, or does not come to this step.
		if slices.ContainsFunc(all, func(other *route) bool { return other.Name == name && !other.isLeftOut() && other.Writer != nil }) {
			write.Converted, write.Lost, write.Pruned = 0, remedy.Fields{}, remedy.Fields{}
		}
		if writer := r.first.Check(write); writer != nil {
			r.Dependents = append(r.Dependents, remedy.Dependents{Writer: writer, Job: job})
		}
	}
	return nil
}

func (s *subject) outdatedOwners(p *audit.Profile) []string {
	return slices.Concat(s.ownersAt(s.retire)(p), s.ownersAt("")(p))
}

func (r *route) summary(whole remedy.Migration) report.PlannedMigration {
	doc := report.PlannedMigration{
		Name: r.Name, Target: r.target, Objects: r.total(), Stale: r.Select(r.stale).Count, LeftOut: r.isLeftOut(), Next: r.steps,
	}
	if doc.LeftOut {
		return doc
	}
	doc.Allowed, doc.Yours = r.allowed, r.yours(whole.Live)
	will := func(needed bool, format string, args ...any) {
		if needed {
			doc.Does = append(doc.Does, fmt.Sprintf(format, args...))
		}
	}
	managed, dependents := r.managedAt(r.oldManagers()).Count, r.audit.Naming(r.Of, hasAny(r.outdatedOwners))
	will(len(r.Trips) > 0 && !r.Job.AllowLoss, "try the conversion of every object there and back, by a dry run, and write none if one loses a value")
	will(len(r.Trips) > 0 && r.Job.AllowLoss && !r.rehearsed, "convert every object, even where the webhook loses a value")
	will(managed > 0, "point the managedFields of %s at %s, with every owner", report.Count(managed, "object"), r.target)
	will(whole.ByMigrator(&r.CRDMigration), "run a StorageVersionMigration")
	will(doc.Stale > 0 && !whole.ByMigrator(&r.CRDMigration), "rewrite every object, by kubectl")
	will(r.Pin, "write the read-time defaults into the objects")
	will(dependents.Count > 0, "point the ownerReferences of %s (%s) at %s; garbage collection then deletes any whose owners are gone",
		report.Count(dependents.Count, "object"), some(resourceNames(dependents)), r.target)
	will(r.Trim && whole.Live, "trim storedVersions to [%s], once etcd shows every object there", r.target)
	will(r.Trim && !whole.Live && doc.Stale == 0, "trim storedVersions to [%s], unless the CRD has changed since this file", r.target)
	return doc
}

// yours says what still holds a retired version after the script.
func (r *route) yours(live bool) (steps []string) {
	if !r.Defines(r.retire) {
		return nil
	}
	if releases := r.releasesAt(r.retire); len(releases) > 0 {
		steps = append(steps, fmt.Sprintf("upgrade Helm release %s to a chart that uses %s; it holds %s", some(releases), r.target, r.retire))
	}
	if check := r.admission(r.retire); check.Result == report.Fail {
		steps = append(steps, "make admission control name "+r.target+": "+check.Message)
	}
	switch applier := remedy.Applier(r.Census.CRD); {
	case applier != "":
		return append(steps, fmt.Sprintf("remove %s in the chart or manifest of %s, which holds this CRD", r.retire, applier))
	case r.Remove && live:
		return append(steps, fmt.Sprintf("remove %s in the CRD's manifest, or by apply.sh %s", r.retire, remedy.RemoveOption.Flag))
	}
	return append(steps, "remove "+r.retire+" in the CRD's manifest")
}
