package audit

import (
	"slices"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/remedy"
)

// Write gives remedy what it needs to judge a write of the objects that match. It ignores the audit's namespace.
func (c *Census) Write(written func(*Profile) bool) remedy.Write {
	count := func(match func(*Profile) bool) int { return c.Select(match).Count }
	fields := func(rule string, of func(*Profile) []fieldpath.Path) remedy.Fields {
		objects := c.Select(func(p *Profile) bool { return written(p) && len(of(p)) > 0 })
		return remedy.Fields{Rule: rule, Objects: objects.Count, Paths: objects.Distinct(func(p *Profile) (paths []string) {
			for _, path := range of(p) {
				paths = append(paths, path.AnyItem().String())
			}
			return paths
		})}
	}
	undefined := func(version string) bool { return c.CRD != nil && !c.Defines(version) }
	missing := c.Select(func(p *Profile) bool { return p.LacksType(c.Of.Release.Releases) })
	// A source of objects does not show which are stale, so there the CRD's own claim counts.
	converted := func(p *Profile) bool {
		return c.CRD != nil && c.CRD.Webhook && (c.Stale(p) || c.AsShown && !c.trimmed())
	}
	var bytes int64
	for _, p := range c.Select(written).Profiles {
		bytes += p.Bytes
	}
	return remedy.Write{
		Resource:        c.Of,
		Bytes:           bytes,
		Room:            c.room,
		MissingType:     remedy.Objects{Count: missing.Count, Keys: missing.Keys},
		Lost:            fields(LostOnRewrite, func(p *Profile) []fieldpath.Path { return p.Lost }),
		Pruned:          fields(PrunedOnRead, func(p *Profile) []fieldpath.Path { return p.Effect.Pruned }),
		Converted:       count(func(p *Profile) bool { return written(p) && converted(p) }),
		Strays:          count(func(p *Profile) bool { return written(p) && c.Stray(p) }),
		GoneNamespaces:  c.Select(written).Distinct(func(p *Profile) []string { return []string{p.GoneNamespace} }),
		Sealed:          count(func(p *Profile) bool { return p.Sealed != "" }),
		Undecodable:     count(func(p *Profile) bool { return p.Error != "" }),
		Undecryptable:   count(func(p *Profile) bool { return p.Undecryptable != "" }),
		StaleVersions:   c.Select(func(p *Profile) bool { return c.Stale(p) && c.Defines(p.Version()) }).Versions(),
		RemovedVersions: c.Select(c.atRemovedVersion).Versions(),
		UnfitManagers:   c.managersToRepoint(),
		OldManagers:     count(func(p *Profile) bool { return slices.ContainsFunc(p.ManagerVersions(), undefined) }),
	}
}

// managersToRepoint returns the versions in the managedFields of objects that one of them cannot type, now or after a write.
// Removed versions go with them, since an object's entries can only be repaired all at once.
func (c *Census) managersToRepoint() []string {
	if c.CRD == nil {
		return nil
	}
	old := func(p *Profile) []string {
		return slices.DeleteFunc(p.ManagerVersions(), func(version string) bool { return version == c.StorageVersion })
	}
	var narrow []string
	for _, version := range c.Select(c.mayBeStale).Distinct(old) {
		if c.Defines(version) && c.CRD.Version(c.StorageVersion).HasDefaultUnfitFor(c.CRD.Version(version)) {
			narrow = append(narrow, version)
		}
	}
	isNarrow := func(version string) bool { return slices.Contains(narrow, version) }
	return c.Select(func(p *Profile) bool {
		return len(p.UnfitManagers()) > 0 || c.mayBeStale(p) && slices.ContainsFunc(old(p), isNarrow)
	}).Distinct(old)
}

// room counts free pages as room, since new writes use them first.
func (r *Result) room() remedy.Room {
	if r.Source.IsObjects() {
		return remedy.Room{}
	}
	if r.info.NoSpace {
		return remedy.Room{Known: true}
	}
	quota, assumed := r.cluster.QuotaOf(r.info)
	// A file that has passed the default with no alarm has a larger quota.
	known := quota > 0 && (!assumed || r.info.FileBytes <= quota)
	return remedy.Room{Known: known, Bytes: quota - r.info.FileBytes + r.info.FreeBytes}
}
