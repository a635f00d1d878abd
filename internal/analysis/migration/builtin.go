package migration

import (
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
)

// storageVersionOf returns the version at which the cluster's release stores a resource that has no CRD.
func storageVersionOf(resource *cluster.Resource) (string, error) {
	const giveTo = "say where its objects should be, such as --to v1"
	releases := resource.Release.Releases
	stored := catalog.StoredAs(resource.Kind, releases)
	switch {
	case resource.Type != report.Builtin || resource.Internal || catalog.Versions(resource.Kind) == nil:
		return "", fault.Errorf(giveTo, "%s has no CRD to name its storage version", resource.Name)
	case !releases.Known():
		return "", fault.Errorf("give the release with --kubernetes, or "+giveTo, "where %s is stored depends on the cluster's release, which is %s", resource.Name, releases)
	case stored == nil:
		return "", fault.Errorf("its objects are only leftovers, and need no migration", "Kubernetes %s does not have %s", releases, resource.Name)
	case len(stored) > 1 && !releases.Exact():
		return "", fault.Errorf("give the release with --kubernetes, or "+giveTo, "Kubernetes %s stores %s as one of %s", releases, resource.Name, some(stored))
	case len(stored) > 1:
		return "", fault.Errorf(giveTo, "it is not known as which of %s Kubernetes %s stores %s", some(stored), releases, resource.Name)
	}
	_, version := cluster.SplitAPIVersion(stored[0])
	return version, nil
}

func (s *subject) lacksType(p *audit.Profile) bool { return p.LacksType(s.Of.Release.Releases) }

// removeKeys plans for objects that the API server has no type for. It offers no deletion on a guess.
func (p *plan) removeKeys(ctx context.Context) {
	releases := p.Of.Release.Releases
	if slices.ContainsFunc(p.Select(p.lacksType).Profiles, func(o *audit.Profile) bool { return !o.SurelyLacksType(releases) }) {
		p.Say("Only some of the releases %s cannot decode these objects. Verify again with --kubernetes.", releases)
		return
	}
	tooNew := func(o *audit.Profile) bool {
		v, listed := catalog.Lookup(o.APIVersion, o.Kind)
		return !listed || v.Added > releases.To
	}
	if slices.ContainsFunc(p.Select(p.lacksType).Profiles, tooNew) {
		p.Say("A release after %s wrote objects of %s, and reads them. Running that release loses nothing.", releases, p.Name)
	}
	p.RemoveKeys(ctx, p.audit.Source, p.Of, p.Write(anyObject).MissingType)
	p.verifyAgain("An API server that did not start or get ready needs a restart.")
}
