package upgrade

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/report"
)

var unservedManager = audit.Rule{
	ID: "unserved-field-manager", Severity: report.Info, Section: report.WorthALook,
	Raised: "A built-in whose `managedFields` name a version that the release does not serve.",
}

var droppedField = audit.Rule{
	ID: "dropped-field", Severity: report.Warning, Section: report.StoredNotSeen, Gates: audit.Gates{Preflight: true},
	Raised: "A built-in that holds a field which Kubernetes has removed from its type.",
}

// Rules describes the rules that only this gate raises.
func Rules() []audit.Rule { return []audit.Rule{droppedField, unservedManager} }

// finding returns none if no object matches.
func finding(rule audit.Rule, census *audit.Census, objects audit.Selection, message string, hint report.Text) []report.Finding {
	if objects.Count == 0 {
		return nil
	}
	f := rule.Finding(census.Name, fmt.Sprintf("%d of %s: %s", objects.Count, report.Count(census.Objects, "object"), message), hint)
	f.Count, f.Keys = objects.Count, objects.Keys
	return []report.Finding{f}
}

// unlisted finds the versions that no known release has. An audit leaves those alone on the newest
// release, since the cluster could run a later one. Here the release is named.
func (g *gate) unlisted(census *audit.Census) []report.Finding {
	objects := census.Select(func(p *audit.Profile) bool { return g.cannotDecode(p) && !p.LacksType(catalog.Only(g.to)) })
	return finding(audit.RuleNamed(audit.MissingType), census, objects,
		fmt.Sprintf("Kubernetes %s has no version %s, and cannot decode them", g.to, report.Some(objects.Versions(), 3)),
		report.Textf("a later release wrote them, or they are damaged"))
}

func (g *gate) unserved(apiVersion, kind string) bool {
	v, builtin := catalog.Lookup(apiVersion, kind)
	return builtin && !v.ServedBy(g.to)
}

// lostOwners returns the built-in types in the objects' ownerReferences that the release does not serve.
func (g *gate) lostOwners(p *audit.Profile) (owners []audit.Reference) {
	for _, owner := range p.Owners {
		if g.unserved(owner.APIVersion, owner.Kind) && catalog.FateOf(p.APIVersion, p.Kind, g.to) != catalog.Ignored {
			owners = append(owners, owner)
		}
	}
	return owners
}

func (g *gate) unservedOwners(census *audit.Census) []report.Finding {
	objects := census.Select(func(p *audit.Profile) bool { return len(g.lostOwners(p)) > 0 })
	owners := objects.Distinct(func(p *audit.Profile) (names []string) {
		for _, owner := range g.lostOwners(p) {
			names = append(names, owner.APIVersion+" "+owner.Kind)
		}
		return names
	})
	return finding(audit.RuleNamed("unserved-owner"), census, objects,
		fmt.Sprintf("an ownerReference names %s, which %s does not serve; garbage collection skips them, or takes them for orphans and deletes them", report.Some(owners, 3), g.to),
		report.Textf("point the ownerReferences at a version that both releases serve"))
}

func (g *gate) unservedManagers(census *audit.Census) []report.Finding {
	unserved := func(p *audit.Profile) (apiVersions []string) {
		for _, apiVersion := range p.Managers {
			if g.reads(p) && g.unserved(apiVersion, p.Kind) {
				apiVersions = append(apiVersions, apiVersion)
			}
		}
		return apiVersions
	}
	objects := census.Select(func(p *audit.Profile) bool { return len(unserved(p)) > 0 })
	return finding(unservedManager, census, objects,
		fmt.Sprintf("managedFields name %s, which %s does not serve", report.Some(objects.Distinct(unserved), 3), g.to),
		report.Textf("a client wrote through that version, and must use a newer one; a write can drop the entry, and with it the client's claim to its fields"))
}

// droppedSince has the first release without a field, by its kind and place, or by its place in any kind.
var droppedSince = map[string]catalog.Release{
	".metadata.#15":    25, // clusterName
	".metadata.#16":    16, // initializers
	"Service.spec.#16": 22, // topologyKeys
}

// droppedFields knows only the newest release's types, and protobuf keeps no names.
func (g *gate) droppedFields(census *audit.Census) []report.Finding {
	objects := census.Select(func(p *audit.Profile) bool { return len(p.UnknownFields) > 0 && g.reads(p) && g.from.From < g.to })
	places := objects.Distinct(func(p *audit.Profile) []string { return p.UnknownFields })
	rule := droppedField
	// The upgrade changes nothing for a field that the running release drops already.
	rule.Gates.Preflight = slices.ContainsFunc(places, func(place string) bool {
		since := cmp.Or(droppedSince[census.Kind+place], droppedSince[place])
		return since == 0 || g.from.From < since
	})
	return finding(rule, census, objects,
		fmt.Sprintf("Kubernetes %s has no field for %s (protobuf numbers) and reads them without it, which can change their meaning: %s",
			catalog.Newest, report.Some(places, 3), report.Some(objects.Keys, 3)),
		report.Textf("compare `kubectl get` with `%s`; an earlier release may drop the field already", g.Cluster.Flags.Etcdscope("get", census.Name)))
}

// reads reports whether the release decodes these built-in objects.
func (g *gate) reads(p *audit.Profile) bool {
	fate := catalog.FateOf(p.APIVersion, p.Kind, g.to)
	return fate == catalog.Current || fate == catalog.Converted
}
