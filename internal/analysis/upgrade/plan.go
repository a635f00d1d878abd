package upgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// plan returns the steps to take while the old API server still runs.
func (g *gate) plan(ctx context.Context) ([]report.Step, error) {
	if g.audit.Coverage.Has(report.Damaged, report.Salvaged) {
		g.Say("The store is damaged or salvaged, so change nothing yet. Judge another snapshot, or another member.")
		return g.Steps()
	}
	for _, census := range g.audit.Resources {
		if objects := census.Select(g.cannotDecode); objects.Count > 0 {
			g.clear(ctx, census, objects)
		} else if _, damaged := g.audit.Finding(audit.Undecodable, census.Name); damaged {
			g.ListUndecodable(census.Of)
		}
		if _, removed := g.audit.Finding(removedVersion, census.Name); removed {
			g.Run(g.Cluster.Flags.Etcdscope("verify", census.Name), "No release can list %s until its CRD has the old version again. This gives the steps.", census.Name)
		}
	}
	for _, census := range g.audit.Resources {
		g.repointOwners(census)
	}
	if slices.ContainsFunc(g.audit.Findings, func(f report.Finding) bool { return f.Rule == audit.HelmRelease }) {
		g.Say("Upgrade each Helm release above to a chart without those versions, while they are served. Where it is too late, the helm-mapkubeapis plugin repairs the release.")
	}
	if g.gaps().Has(report.Sealed) {
		g.Say("Give --encryption-provider-config, so that the encrypted objects are read too.")
	}
	if g.gaps().Has(report.Elsewhere) {
		g.Say("Run this on the other etcd too, with --from.")
	}
	if g.Len() > 0 {
		g.Say("Run this again, on the live etcd or a new snapshot, before the upgrade.")
	}
	return g.Steps()
}

// clear plans for objects that the release cannot decode, by the way that loses least.
func (g *gate) clear(ctx context.Context, census *audit.Census, objects audit.Selection) {
	from, keys := g.from.Releases, remedy.Objects{Count: objects.Count, Keys: objects.Keys}
	readable := func(r catalog.Release) bool {
		return !slices.ContainsFunc(objects.Profiles, func(p *audit.Profile) bool {
			fate := catalog.FateOf(p.APIVersion, p.Kind, r)
			return fate != catalog.Current && fate != catalog.Converted
		})
	}
	rewrites := func(r catalog.Release) bool { return readable(r) && g.keepsReadable(census.Kind, r) }
	unlisted := slices.ContainsFunc(objects.Profiles, func(p *audit.Profile) bool {
		_, listed := catalog.Lookup(p.APIVersion, p.Kind)
		return !listed
	})
	switch {
	case unlisted || g.to < from.From:
		g.Say("%s cannot go back to %s as it is stored. Restore a backup from before the later release wrote it.", census.Name, g.to)
	case !from.Known() || from.Any(readable) != from.All(readable) || from.Any(rewrites) != from.All(rewrites):
		g.Say("The steps for %s depend on the release that runs now, which is %s. Give it with --from.", census.Name, from)
	case !from.All(readable):
		g.removeKeys(ctx, census, keys)
	case g.ServedNow(ctx, census.Of) == "":
		g.Say("The API of %s is switched off. %s does not read the objects unless it is on there, but it may be on by default.", census.Name, g.to)
		g.Say("To keep those objects, switch their API on, and run this again for steps by kubectl. Otherwise go on.")
		g.RemoveKeys(ctx, g.audit.Source, census.Of, keys)
	case from.All(rewrites):
		if writer := g.Check(census.Write(g.cannotDecode)); writer != nil {
			writer.PatchAll(fmt.Sprintf("at a version that %s reads", g.to))
		}
	default:
		g.stepOrDelete(ctx, census, keys, rewrites)
	}
}

// removeKeys takes out only what the running release cannot reach. The rest has a better way once LIST works again.
func (g *gate) removeKeys(ctx context.Context, census *audit.Census, all remedy.Objects) {
	if stuck := census.Write(g.cannotDecode).MissingType; stuck.Count > 0 {
		all = stuck
	}
	g.RemoveKeys(ctx, g.audit.Source, census.Of, all)
}

// keepsReadable reports whether the new release can decode what the release r writes.
func (g *gate) keepsReadable(kind string, r catalog.Release) bool {
	return !slices.ContainsFunc(catalog.StoredAs(kind, catalog.Only(r)), func(apiVersion string) bool {
		return catalog.FateOf(apiVersion, kind, g.to) == catalog.Undecodable
	})
}

// stepOrDelete is for objects that the running release itself writes at a version that the new one lacks.
func (g *gate) stepOrDelete(ctx context.Context, census *audit.Census, objects remedy.Objects, rewrites func(catalog.Release) bool) {
	for between := g.from.To + 1; between < g.to; between++ {
		if rewrites(between) {
			g.Say("Upgrade only as far as %s first. It reads these objects of %s, and can rewrite them at a version that %s reads. There, this prints the rewrite.",
				between, census.Name, g.to)
			return
		}
	}
	if writer := g.Check(census.Write(g.cannotDecode)); writer != nil {
		writer.Delete(ctx, g.audit.Source, objects, objects.Count == census.Objects,
			fmt.Sprintf("No release can convert the objects of %s for %s.", census.Name, g.to))
	}
}

func (g *gate) repointOwners(census *audit.Census) {
	byKind := map[string][]string{}
	owned := func(p *audit.Profile) bool { return len(g.lostOwners(p)) > 0 }
	for _, p := range census.Select(owned).Profiles {
		for _, owner := range g.lostOwners(p) {
			byKind[owner.Kind] = append(byKind[owner.Kind], owner.APIVersion)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		to, found := g.servedByBoth(kind)
		if !found {
			g.Say("Objects of %s are owned by a %s, of which no version is known to be served both now and by %s. Change or remove those ownerReferences after the upgrade.",
				census.Name, kind, g.to)
		} else if writer := g.Check(census.Write(owned)); writer != nil {
			writer.RepointOwners(kind, slices.Compact(slices.Sorted(slices.Values(byKind[kind]))), to)
		}
	}
}

// servedByBoth returns a version of a built-in kind that the cluster serves now, and will.
func (g *gate) servedByBoth(kind string) (apiVersion string, found bool) {
	for _, b := range catalog.All() {
		if b.Kind != kind || !g.from.Known() {
			continue
		}
		for _, apiVersion := range g.Cluster.Named(b.Name()).ServedAs {
			if !g.unserved(apiVersion, kind) {
				return apiVersion, true
			}
		}
	}
	return "", false
}
