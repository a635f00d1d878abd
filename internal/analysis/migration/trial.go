package migration

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration/repair"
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

// trials keeps the worst that a job does to objects in the sandbox, after the object's key. The CRD must have no webhook.
type trials struct {
	*subject
	patcher *repair.Patcher
	worst   repair.Trial
	err     error
}

func (s *subject) newTrials(start func(remedy.Job, *schema.CRD) (*repair.Patcher, error), job remedy.Job) *trials {
	patcher, err := start(job, s.CRD)
	if err != nil {
		return &trials{subject: s, worst: repair.Trial{Refusal: err.Error()}}
	}
	return &trials{subject: s, patcher: patcher}
}

func (t *trials) try(ctx context.Context, key string, atHand ...source.Record) {
	if t.patcher == nil || t.err != nil || t.worst.Harm != "" {
		return
	}
	namespace, name := t.Of.Split([]byte(key))
	var trial repair.Trial
	trial, t.err = t.patcher.Try(ctx, sandbox.NewStore(t.cluster, t.Of, atHand...), string(namespace), string(name))
	switch t.worst.Merges = t.worst.Merges || trial.Merges; {
	case trial.Harm != "":
		t.worst = repair.Trial{Harm: key + ": " + trial.Harm}
	case trial.Refusal != "" && t.worst.Refusal == "":
		t.worst.Refusal = key + ": " + trial.Refusal
	}
}

// ofSamples tries the first objects of each profile.
func (t *trials) ofSamples(ctx context.Context, objects audit.Selection) (repair.Trial, error) {
	for _, profile := range objects.Profiles {
		for _, key := range profile.Keys {
			t.try(ctx, key)
		}
	}
	return t.worst, cmp.Or(t.err, ctx.Err())
}

func (t *trials) ofAll(ctx context.Context) (repair.Trial, error) {
	isReadable := func(reader *query.Reader) func(query.Item) bool {
		return func(item query.Item) bool { return reader.Open(item.Entry).Err == nil }
	}
	_, err := query.Visit(ctx, t.cluster, query.Of("", t.Of), isReadable, func(item query.Item, readable bool) {
		if readable {
			t.try(ctx, string(item.Key), item.Record)
		}
	})
	return t.worst, cmp.Or(t.err, err)
}

// fewObjects is as many as a printed repair should take, at one kubectl each.
const fewObjects = 100

// findHarm tries a job on each object that could lose an owner: a profile does not tell the types of its values.
// It leaves many to a plan, whose script tries them, and then returns false.
func (p *plan) findHarm(ctx context.Context, job remedy.Job, objects audit.Selection) (trial repair.Trial, tried bool) {
	var err error
	switch unsampled := func(o *audit.Profile) bool { return len(o.Managers) > 0 && o.Objects > len(o.Keys) }; {
	case !slices.ContainsFunc(objects.Profiles, unsampled):
		trial, err = p.newTrials(repair.NewHarmFinder, job).ofSamples(ctx, objects)
	case p.total() <= fewObjects || p.AsShown:
		trial, err = p.newTrials(repair.NewHarmFinder, job).ofAll(ctx)
	default:
		return trial, false
	}
	p.Fail(err)
	return trial, true
}

// isPlain reports whether the printed repair of managedFields will do. That changes only the apiVersion of each entry.
func (p *plan) isPlain(ctx context.Context, versions []string) bool {
	managed := p.managedAt(versions)
	switch {
	case managed.Count == 0:
		return true
	case p.CRD.Webhook || managed.Count > fewObjects:
		return false
	}
	job := p.job(p.CRD, p.apiVersions(versions))
	job.AllowLoss = true // Check speaks of values
	trial, tried := p.findHarm(ctx, job, managed)
	return tried && trial.Harm == "" && !trial.Merges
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
	dependents := p.audit.Naming(p.Of, hasAny(p.ownersAt(p.retire)))
	if dependents.Count > fewObjects {
		return false
	}
	for _, name := range resourceNames(dependents) {
		census, err := p.censusOf(ctx, p.cluster.Named(name))
		if p.Fail(err); err != nil || len(census.Write(anyObject).UnfitManagers) > 0 {
			return false
		}
	}
	return !p.hasAppliedOwners(ctx, dependents)
}

// hasAppliedOwners reports whether an applier holds the ownerReferences of any dependent.
func (p *plan) hasAppliedOwners(ctx context.Context, dependents audit.Selection) (applied bool) {
	isRetired := func(r metav1.OwnerReference) bool {
		return r.Kind == p.Of.Kind && r.APIVersion == p.apiVersion(p.retire)
	}
	isApplied := func(reader *query.Reader) func(query.Item) bool {
		return func(item query.Item) bool {
			o := reader.Open(item.Entry)
			return slices.ContainsFunc(query.Owners(o), isRetired) && repair.AppliesOwners(o.Stored())
		}
	}
	for _, name := range resourceNames(dependents) {
		_, err := query.Visit(ctx, p.cluster, query.Of("", p.cluster.Named(name)), isApplied, func(_ query.Item, is bool) { applied = applied || is })
		p.Fail(err)
	}
	return applied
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
		trial, tried := p.tryRewrite(ctx, write)
		if !tried {
			p.offerPlan("A rewrite can erase managedFields, so each of these many objects is tried first. That")
			return true
		} else if trial.Harm == "" {
			return false
		}
		p.Say("A plain rewrite does harm. %s.", trial.Harm)
	}
	p.offerPlan("The migration must follow a repair of managedFields, and that")
	return true
}

func (p *plan) tryRewrite(ctx context.Context, write remedy.Write) (trial repair.Trial, tried bool) {
	job := p.job(p.CRD, p.apiVersions(write.UnfitManagers))
	job.AllowLoss = p.request.AcceptLoss
	return p.findHarm(ctx, job, p.Select(anyObject))
}
