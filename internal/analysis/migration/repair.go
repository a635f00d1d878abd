package migration

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// repair points managedFields and ownerReferences at a version that stays.
func (p *plan) repair(ctx context.Context) {
	to := p.target
	if !p.Serves(to) {
		to = preferredVersion(p.CRD)
	}
	if to == "" || to == p.retire || prunesOnTheWay(p.Census) {
		p.serveTarget()
		return
	}
	if p.fails(report.CheckFieldManagers) {
		p.repairManagers(to)
	}
	if p.fails(report.CheckOwnerReferences) {
		dependents := p.audit.Select(hasAny(p.ownersAt(p.retire)))
		for _, name := range resourceNames(dependents) {
			p.repairOwners(ctx, p.cluster.Named(name), p.apiVersions(dependents.Distinct(p.ownersAt(p.retire))), to)
		}
	}
}

func (p *plan) apiVersions(versions []string) (apiVersions []string) {
	for _, version := range versions {
		apiVersions = append(apiVersions, p.apiVersion(version))
	}
	return apiVersions
}

func (p *plan) repairManagers(to string) {
	outdated := func(o *audit.Profile) []string { return slices.Concat(p.managersAt(p.retire)(o), p.managersAt("")(o)) }
	if !p.safeToWrite(p.Census, hasAny(outdated)) {
		return
	}
	p.restoreNamespaces(hasAny(outdated))
	from := p.Select(anyObject).Distinct(outdated)
	why := "Point the managedFields entries at %s instead of %s. Managers keep their fields"
	if p.CRD.Webhook {
		why += ", but for those that the webhook renames, until they apply again"
	}
	p.add(repointCommand(p.Of, "managedFields", "", p.apiVersions(from), p.apiVersion(to)), why+".", to, some(from))
}

func (p *plan) repairOwners(ctx context.Context, dependent *cluster.Resource, from []string, to string) {
	if !reachable(dependent) {
		p.add("", "Objects of %s have such owners too, and kubectl cannot reach them. If their CRD is gone, create it again.", dependent.Name)
		return
	}
	if dependent.Type == report.Custom {
		census, err := p.censusOf(ctx, dependent)
		if err != nil {
			p.err = err
			return
		}
		if census.CRD == nil || census.Migration == report.Broken {
			p.add(etcdscope(p.request.SourceFlags, "verify", dependent.Name), "Objects of %s have such owners, and cannot be listed. Mend that first.", dependent.Name)
			return
		}
		if prunesOnTheWay(census) {
			p.add("", "Objects of %s have such owners. Serve their storage version first, for a write through another could prune them.", dependent.Name)
			return
		}
		if !p.safeToWrite(census, hasAny(p.ownersAt(p.retire))) {
			return
		}
	}
	p.add(repointCommand(dependent, "ownerReferences", p.Of.Kind, from, p.apiVersion(to)),
		"Point the ownerReferences in %s at %s. Garbage collection then deletes any object whose owners are gone.", dependent.Name, to)
}

// censusOf looks into the objects of another resource, of which the audit may have read only the metadata.
func (p *plan) censusOf(ctx context.Context, resource *cluster.Resource) (*audit.Census, error) {
	if census := p.audit.Census(resource.Name); census != nil {
		return census, nil
	}
	result, err := audit.Run(ctx, p.cluster, audit.Options{Resources: []*cluster.Resource{resource}, SkipReferences: true})
	if err != nil {
		return nil, err
	}
	return result.Census(resource.Name), nil
}
