package audit

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Census is the count of one resource, with what it was counted from.
type Census struct {
	report.Resource
	Of  *cluster.Resource
	CRD *schema.CRD // nil unless the resource is custom and its CRD can be read
	// WebhookFaults says why the API server cannot call the conversion webhook, as far as the store shows.
	WebhookFaults []string
	// FailsAt is the stored version that the API server names in the error of a LIST.
	FailsAt string

	profiles  []*Profile // in every namespace
	outages   []string   // the admission webhooks or aggregated APIs among them that do not answer
	lapses    []string   // what in admission control names only a version that the CRD lacks
	room      remedy.Room
	encrypted bool // at least one object is
}

// Select gathers the resource's objects, in every namespace, whose profile matches.
func (c *Census) Select(match func(*Profile) bool) Selection { return selectFrom(c.profiles, match) }

// Stale reports whether objects are known to be stored at another version than the storage version.
func (c *Census) Stale(p *Profile) bool {
	return c.CRD != nil && !c.AsShown && !p.Unread() && p.Version() != c.CRD.StorageVersion
}

// mayBeStale is Stale, and holds for every object of a source that does not tell.
func (c *Census) mayBeStale(p *Profile) bool { return c.AsShown || c.Stale(p) }

// OfAnotherKind reports whether objects are known to have another kind than the CRD's.
func (c *Census) OfAnotherKind(p *Profile) bool {
	return c.CRD != nil && !p.Unread() && p.Kind != c.CRD.Kind
}

// Stray reports whether objects are left from a CRD of another scope or kind, so that no rewrite succeeds.
func (c *Census) Stray(p *Profile) bool { return p.WrongScope || c.OfAnotherKind(p) }

// Serves reports whether the CRD serves a version.
func (c *Census) Serves(version string) bool {
	return c.Defines(version) && c.CRD.Version(version).Served
}

// Defines reports whether the CRD has a version, served or not.
func (c *Census) Defines(version string) bool { return c.CRD != nil && c.CRD.Version(version) != nil }

func (r *Result) count() {
	byResource := map[*cluster.Resource][]*Profile{}
	for _, p := range r.Profiles {
		byResource[p.Resource] = append(byResource[p.Resource], p)
	}
	r.byKind = map[groupKind]*cluster.Resource{}
	for _, resource := range r.known {
		if resource.Type == report.Custom {
			r.byKind[groupKind{resource.Group, resource.Kind}] = resource
		}
	}
	r.naming = r.referrers()
	for _, resource := range r.known {
		profiles := byResource[resource]
		inUse := slices.ContainsFunc(profiles, func(p *Profile) bool { return p.Listed })
		if r.options.covers(resource) && (inUse || resource.Type == report.Custom || resource.Elsewhere || len(r.options.Resources) > 0) {
			r.Resources = append(r.Resources, r.newCensus(resource, profiles, r.naming[resource]))
		}
	}
}

func (r *Result) newCensus(resource *cluster.Resource, profiles, owned []*Profile) *Census {
	c := &Census{Of: resource, profiles: profiles, room: r.room()}
	c.Name, c.Kind, c.Type, c.Elsewhere = resource.Name, resource.Kind, resource.Type, resource.Elsewhere
	c.AsShown, c.FailsAt = resource.NoBytes, r.storedAsInError(resource.Name)
	switch {
	case c.Type == report.Custom:
		var err error
		if c.CRD, err = resource.CRD(); err != nil {
			c.CRDError = err.Error()
		}
	case c.Type == report.Orphaned && r.Coverage.Has(report.Damaged):
		c.Type, c.CRDError = report.Custom, "it is missing, and may have been lost to the store's damage"
	case c.Type == report.Orphaned && r.cluster.Partial:
		c.Type, c.CRDError = report.Custom, "it was not saved with these objects"
	}
	if c.CRD != nil {
		c.StorageVersion, c.StoredVersions = c.CRD.StorageVersion, c.CRD.StoredVersions
	}
	c.encrypted = slices.ContainsFunc(profiles, func(p *Profile) bool { return p.Encryption.Provider != "" })
	r.countVersions(c, owned)
	if c.Type == report.Custom {
		c.Migration = c.migration(r.Coverage.Has(report.Damaged))
	}
	return c
}

func (r *Result) countVersions(c *Census, owned []*Profile) {
	versions := map[string]*report.Version{}
	at := func(name string) *report.Version {
		if versions[name] == nil {
			versions[name] = &report.Version{Name: name, Defined: c.Defines(name), Served: c.Serves(name)}
		}
		return versions[name]
	}
	for _, p := range c.Select(func(p *Profile) bool { return p.Listed }).Profiles {
		c.Objects += p.Objects
		c.Bytes += p.Bytes
		if p.Unread() {
			c.Unknown += p.Objects
			continue
		}
		c.Kind = cmp.Or(c.Kind, p.Kind)
		version := at(p.Version())
		if !c.AsShown {
			version.Objects += p.Objects
		}
		if c.Type == report.Builtin || c.Type == report.Aggregated {
			version.Defined, version.Served, version.Role = r.builtinRole(p)
		}
		for name := range sets.New(p.ManagerVersions()...) {
			at(name).FieldManagers += p.Objects
		}
	}
	if c.CRD != nil {
		for _, version := range c.CRD.Versions {
			at(version.Name)
		}
		for _, p := range owned {
			for name := range sets.New(VersionsOf(c.Of, p.Owners)...) {
				at(name).OwnerReferences += p.Objects
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		if c.CRD != nil {
			versions[name].Role = c.role(*versions[name])
		}
		c.Versions = append(c.Versions, *versions[name])
	}
}

func (c *Census) role(v report.Version) report.VersionRole {
	switch {
	case !v.Defined:
		return report.VersionGone
	case v.Name == c.StorageVersion:
		return report.VersionCurrent
	}
	return report.VersionOld
}

func (c *Census) migration(damaged bool) report.Migration {
	some := func(match func(*Profile) bool) bool { return slices.ContainsFunc(c.profiles, match) }
	switch {
	case some(c.atRemovedVersion) || c.FailsAt != "" && !c.Defines(c.FailsAt):
		return report.Broken
	case some(c.Stale):
		return report.Incomplete
	case c.CRD == nil || damaged || c.Of.Elsewhere || c.AsShown || some((*Profile).Unread):
		return report.MigrationUnknown
	case !c.trimmed():
		return report.Untrimmed
	}
	return report.Complete
}

func (c *Census) trimmed() bool { return slices.Equal(c.StoredVersions, []string{c.StorageVersion}) }

func (c *Census) atRemovedVersion(p *Profile) bool { return c.Stale(p) && !c.Defines(p.Version()) }
