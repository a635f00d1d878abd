package audit

import (
	"slices"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Introduced returns what a change of one resource's CRD adds to an audit: the findings of after,
// without each rule, key and path that before has. It includes what the change does to objects
// elsewhere that refer to the resource. Both audits must be of one revision, with the same
// resources and with Options.Objects.
func Introduced(before, after *Result, resource string) (findings []report.Finding) {
	census := after.Census(resource)
	changes := pairProfiles(before, after, census)
	for _, rule := range Rules() {
		switch {
		case rule.store != nil || rule.Gates.NotInPreflight:
		case rule.references != nil:
			findings = append(findings, newlyUnserved(rule, before, after, census)...)
		case rule.resource != nil:
			_, old := before.Finding(rule.ID, resource)
			if finding, raised := after.Finding(rule.ID, resource); raised && !old {
				findings = append(findings, finding)
			}
		default:
			matched := selectFrom(changes, func(p *Profile) bool {
				return rule.fields != nil && len(rule.fields(p)) > 0 || rule.fields == nil && slices.Contains(p.Rules, rule.ID)
			})
			if matched.Count > 0 {
				findings = append(findings, rule.finding(subject{census, after}, matched))
			}
		}
	}
	return findings
}

// pairProfiles returns a profile of what is new for each pair of profiles that an object has had.
func pairProfiles(before, after *Result, census *Census) (changes []*Profile) {
	type pairID struct {
		before, after *Profile
		rest          string // tells apart objects with map keys of their own
	}
	pairs := map[pairID]*Profile{}
	for i := after.Objects.Search(census.Of.Folder); i < after.Objects.Len(); i++ {
		item := after.Objects.At(i)
		if item.Profile.Resource != census.Of {
			break
		}
		old := Item{Profile: &Profile{}}
		if j := before.Objects.Search(string(item.Key)); j < before.Objects.Len() && slices.Equal(before.Objects.At(j).Key, item.Key) {
			old = before.Objects.At(j)
		}
		pair := pairID{before: old.Profile, after: item.Profile}
		if old.exact != nil || item.exact != nil {
			pair.rest = string(item.minus(old, census.CRD).signature(nil))
		}
		if pairs[pair] == nil {
			pairs[pair] = item.minus(old, census.CRD)
			changes = append(changes, pairs[pair])
		}
		pairs[pair].add(item.Key, item.Size)
	}
	return changes
}

func (item Item) minus(before Item, crd *schema.CRD) *Profile {
	rest, p, old := *item.Profile, item.Paths(), before.Paths()
	rest.Objects, rest.Bytes, rest.Keys = 0, 0, nil
	rest.Rules = without(rest.Rules, before.Profile.Rules, itself)
	rest.Lost = without(p.Lost, old.Lost, itself)
	rest.LostOnWrite = without(p.LostOnWrite, old.LostOnWrite, itself)
	rest.Effect.Pruned = without(p.Effect.Pruned, old.Effect.Pruned, itself)
	rest.Effect.Defaulted = without(p.Effect.Defaulted, old.Effect.Defaulted, func(d schema.Default) fieldpath.Path { return d.Path })
	rest.Violations = without(p.Violations, old.Violations, func(v schema.Violation) fieldpath.Path { return v.Path })
	rest.Paths, _ = rest.anyKey(crd.Version(rest.Version()))
	return &rest
}

func itself[T any](item T) T { return item }

func without[T any, ID comparable](items, old []T, identity func(T) ID) []T {
	had := make(map[ID]bool, len(old))
	for _, item := range old {
		had[identity(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return had[identity(item)] })
}

// newlyUnserved returns a finding per resource with references that the new CRD stops serving.
func newlyUnserved(rule Rule, before, after *Result, changed *Census) (findings []report.Finding) {
	breaks := func(reference decode.Owner) bool {
		return after.resourceOf(reference) == changed.Of && after.isUnserved(reference) && !before.isUnserved(reference)
	}
	broken := after.Select(func(p *Profile) bool { return slices.ContainsFunc(rule.references(p), breaks) })
	for _, name := range broken.Distinct(func(p *Profile) []string { return []string{p.Resource.Name} }) {
		inResource := func(p *Profile) bool { return p.Resource != nil && p.Resource.Name == name }
		holder := &Census{Resource: report.Resource{Name: name, Objects: after.Select(inResource).Count}}
		findings = append(findings, rule.finding(subject{holder, after}, selectFrom(broken.Profiles, inResource)))
	}
	return findings
}
