package migration

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

func (s *subject) outdatedManagers(p *audit.Profile) []string {
	return slices.Concat(s.managersAt(s.retire)(p), s.managersAt("")(p), p.UnfitManagers())
}

// repair points managedFields and ownerReferences at a version that stays.
func (p *plan) repair(ctx context.Context) {
	to := p.target
	if !p.Serves(to) {
		to = p.CRD.PreferredVersion()
	}
	if to == "" || to == p.retire {
		p.ServeStorageVersion(p.CRD)
		return
	}
	if p.fails(report.CheckFieldManagers) {
		outdated := p.outdatedManagers
		if p.AsShown && p.CRD.Webhook && !p.request.AcceptLoss {
			p.Say("Have each manager apply at %s. A patch of managedFields would leave each field that the webhook renames with no owner; --accept-loss prints it.", to)
		} else if writer := p.Check(p.Write(hasAny(outdated))); writer != nil {
			writer.RepointManagers(p.apiVersions(p.Select(anyObject).Distinct(outdated)), p.apiVersion(to))
		}
	}
	if p.fails(report.CheckOwnerReferences) {
		owners := p.ownersAt(p.retire)
		dependents := p.audit.Naming(p.Of, hasAny(owners))
		if p.AsShown && !p.request.AcceptLoss && p.hasAppliedOwners(ctx, dependents) {
			p.Say("Have each applier apply its ownerReferences at %s. A patch would take them from it; --accept-loss prints that.", to)
			return
		}
		for _, name := range resourceNames(dependents) {
			census, err := p.censusOf(ctx, p.cluster.Named(name))
			if err != nil {
				p.Fail(err)
			} else if writer := p.Check(census.Write(hasAny(owners))); writer != nil {
				writer.RepointOwners(p.Of.Kind, p.apiVersions(dependents.Distinct(owners)), p.apiVersion(to))
			}
		}
	}
}

func (s *subject) apiVersions(versions []string) (apiVersions []string) {
	for _, version := range versions {
		apiVersions = append(apiVersions, s.apiVersion(version))
	}
	return apiVersions
}

// censusOf looks into the objects of another resource, of which the audit may have read only the metadata.
func (s *subject) censusOf(ctx context.Context, resource *cluster.Resource) (*audit.Census, error) {
	if census := s.audit.Census(resource.Name); census != nil {
		return census, nil
	}
	result, err := audit.Run(ctx, s.cluster, audit.Options{Resources: []*cluster.Resource{resource}, SkipReferences: true, SkipClock: true})
	if err != nil {
		return nil, err
	}
	return censusIn(result, resource), nil
}
