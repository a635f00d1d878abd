package migration

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration/repair"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

// job is the repair of the managedFields at some apiVersions. crd is nil for a built-in resource.
func (s *subject) job(crd *schema.CRD, managers []string) remedy.Job {
	job := remedy.Job{Release: int(s.cluster.Release().From), Managers: managers}
	if crd != nil {
		job.StorageVersion = crd.StorageVersion
	}
	return job
}

type newPatcher func(remedy.Job, *schema.CRD) (*repair.Patcher, error)

// trySamples has the sandbox run a job on the first objects of each profile, and returns the worst that happens, after the object's key.
// The CRD must have no webhook.
func (s *subject) trySamples(ctx context.Context, start newPatcher, job remedy.Job, match func(*audit.Profile) bool) (worst repair.Trial, _ error) {
	patcher, err := start(job, s.CRD)
	if err != nil {
		worst.Refusal = err.Error()
		return worst, ctx.Err()
	}
	for _, profile := range s.Select(match).Profiles {
		for _, key := range profile.Keys {
			namespace, name := s.Of.Split([]byte(key))
			trial, err := patcher.Try(ctx, sandbox.NewStore(s.cluster, s.Of), string(namespace), string(name))
			switch {
			case err != nil:
				return repair.Trial{}, err
			case trial.Harm != "":
				return repair.Trial{Harm: key + ": " + trial.Harm}, nil
			case trial.Refusal != "" && worst.Refusal == "":
				worst.Refusal = key + ": " + trial.Refusal
			}
			worst.Merges = worst.Merges || trial.Merges
		}
	}
	return worst, nil
}

// fewObjects is as many as a printed repair should take, at one kubectl each.
const fewObjects = 100

// isPlain reports whether the printed repair of managedFields will do. That changes only the apiVersion of each entry.
func (p *plan) isPlain(ctx context.Context, versions []string) bool {
	managed := p.managedAt(versions)
	// An object with entries at two versions may have one manager twice, and only the samples are looked at.
	unseen := func(o *audit.Profile) bool {
		return len(slices.Compact(slices.Sorted(slices.Values(o.Managers)))) > 1 && o.Objects > len(o.Keys)
	}
	switch {
	case managed.Count == 0:
		return true
	case p.CRD.Webhook || managed.Count > fewObjects || slices.ContainsFunc(managed.Profiles, unseen):
		return false
	}
	job := p.job(p.CRD, p.apiVersions(versions))
	job.AllowLoss = true // Check speaks of values
	trial, err := p.trySamples(ctx, repair.NewHarmFinder, job, func(o *audit.Profile) bool { return slices.Contains(managed.Profiles, o) })
	p.Fail(err)
	return trial.Harm == "" && !trial.Merges
}

// repairNeedsPlan is false too where a write is not offered at all, which repair then explains.
func (p *plan) repairNeedsPlan(ctx context.Context) bool {
	check := remedy.Plan{Cluster: p.cluster, Loss: p.Loss}
	if !p.Serves(p.target) || check.Check(p.Write(hasAny(p.outdatedManagers))) == nil {
		return false
	}
	return p.fails(report.CheckOwnerReferences) && !p.hasPlainDependents(ctx) ||
		p.fails(report.CheckFieldManagers) && !p.isPlain(ctx, p.Select(anyObject).Distinct(p.outdatedManagers))
}

// hasPlainDependents reports whether the printed repair of ownerReferences will do.
// That would take a reference from its applier, and does not mend the dependent's own managedFields.
func (p *plan) hasPlainDependents(ctx context.Context) bool {
	dependents, reader := p.audit.Naming(p.Of, hasAny(p.ownersAt(p.retire))), query.NewReader(p.cluster, false)
	if dependents.Count > fewObjects {
		return false
	}
	for _, name := range resourceNames(dependents) {
		census, err := p.censusOf(ctx, p.cluster.Named(name))
		if p.Fail(err); err != nil || len(census.Write(anyObject).UnfitManagers) > 0 {
			return false
		}
	}
	for _, profile := range dependents.Profiles {
		for _, key := range profile.Keys {
			record, _, err := source.Get(ctx, p.cluster.View, key)
			if p.Fail(err); repair.AppliesOwners(reader.Open(cluster.Entry{Record: record, Resource: profile.Resource}).Stored()) {
				return false
			}
		}
	}
	return true
}

// mayEraseManagers is for a webhook. It may hand a new default to a manager's version, which cannot type it.
// Up to 1.36 the write then erases managedFields.
func (s *subject) mayEraseManagers(old []string) bool {
	return s.CRD.Version(s.target).HasDefaults() && s.managedAt(old).Count > 0
}

// heldBySandbox runs the rewrite that is about to be offered, and reports whether other steps take its place.
func (p *plan) heldBySandbox(ctx context.Context, write remedy.Write) bool {
	switch {
	case p.CRD == nil || !p.Serves(p.target):
		return false
	case p.CRD.Webhook:
		if !p.mayEraseManagers(write.StaleVersions) {
			return false
		}
	case p.isPlain(ctx, write.UnfitManagers):
		job := p.job(p.CRD, p.apiVersions(write.UnfitManagers))
		job.AllowLoss = p.request.AcceptLoss
		trial, err := p.trySamples(ctx, repair.NewHarmFinder, job, anyObject)
		if p.Fail(err); trial.Harm == "" {
			return false
		}
		p.Say("A plain rewrite does harm. %s.", trial.Harm)
	}
	p.offerPlan("The migration must follow a repair of managedFields, and that")
	return true
}
