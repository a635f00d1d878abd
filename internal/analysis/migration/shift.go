package migration

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// These rules compare today's CRD with the next, which no audit of one of them can do.
var (
	typeChanged = audit.Rule{ID: "type-changed", Severity: report.Error,
		Raised:      "`preflight` only: a stored value that a version would serve unconverted, though its schema gives the field another type.",
		BeforeApply: "Keep the type of those fields, and add a new field or a conversion webhook for the new type."}
	lostByMigration = audit.Rule{ID: "lost-by-migration", Severity: report.Error,
		Raised:      "`preflight` only: a stored field that would not survive the migration that the CRD calls for.",
		BeforeApply: "Before any migration, add those fields to the storage version's schema, or convert them with a webhook."}
	conversionFails = audit.Rule{ID: "conversion-fails", Severity: report.Error,
		Raised:      "`preflight --webhook` only: the conversion webhook would refuse an object, make it invalid, or lose or change a value.",
		BeforeApply: "Repair the webhook or the storage version's schema, and rehearse again. After the apply, any write converts an object for good."}
	defaultChanged = audit.Rule{ID: "default-changed", Severity: report.Warning,
		Raised:      "`preflight` only: a default that readers see and etcd does not hold would change or go.",
		BeforeApply: "To keep today's defaults in these objects, write them into the objects first. Otherwise they change with the apply."}
	invalidOnceMigrated = audit.Rule{ID: "invalid-once-migrated", Severity: report.Warning,
		Raised:      "`preflight` only: an object that would fail the storage version's schema or CEL rules, once it is rewritten at that version.",
		BeforeApply: "Repair the objects that the storage version would find invalid, or give its schema a default, or loosen it."}
)

// shifts tallies what a schema.Change does to a resource's objects.
type shifts struct {
	retyped, defaults, lost, invalid tally
	// retypings and resets have the wording of each distinct case.
	retypings, resets map[string]bool
}

func (s *shifts) add(key string, shift schema.Shift) {
	var retyped, defaults []fieldpath.Path
	for _, r := range shift.Retyped {
		retyped = append(retyped, r.Path)
		s.retypings[fmt.Sprintf("%s is stored as %s, and %s declares %s", r.Path.AnyItem(), r.Holds, r.Version, r.Declared)] = true
	}
	for _, d := range shift.Defaults {
		next := "nothing"
		if d.New != nil {
			next = string(d.New)
		}
		defaults = append(defaults, d.Path)
		s.resets[fmt.Sprintf("%s from %s to %s", d.Path.AnyItem(), d.Old, next)] = true
	}
	s.retyped.addPaths(key, retyped)
	s.defaults.addPaths(key, defaults)
	s.lost.addPaths(key, shift.Lost)
}

func (s *shifts) addViolations(key string, violations []schema.Violation) {
	var paths []fieldpath.Path
	for _, v := range violations {
		paths = append(paths, v.Path)
		s.invalid.example = cmp.Or(s.invalid.example, fmt.Sprintf("%s: %s", v.Path, v.Message))
	}
	s.invalid.addPaths(key, paths)
}

// addShifts holds each object against both CRDs. census is of the audit under the next one.
func (d *candidate) addShifts(ctx context.Context, c *cluster.Cluster, census *audit.Census) error {
	change := schema.NewChange(d.current, d.next)
	if !change.Matters() {
		return nil
	}
	s := shifts{retypings: map[string]bool{}, resets: map[string]bool{}}
	err := eachObject(ctx, c, census.Of, func(string) bool { return true }, func(o storedObject) error {
		shift, err := change.Of(o.version, o.content)
		violations, invalidErr := change.InvalidOnceMigrated(ctx, o.version, o.content)
		if err = cmp.Or(err, invalidErr); err == nil {
			s.add(string(o.Key), shift)
			s.addViolations(string(o.Key), violations)
		} else if d.Unread == "" {
			d.Unread = fmt.Sprintf("%s cannot be compared under both CRDs: %v", o.Key, err)
		}
		return nil
	})
	raise := func(rule audit.Rule, t tally, what string, hint report.Format) {
		if t.objects > 0 {
			message := fmt.Sprintf("%d of %s %s", t.objects, report.Count(census.Objects, "object"), what)
			d.Findings = append(d.Findings, t.fill(rule.Finding(d.Name, message, report.Textf(hint))))
		}
	}
	raise(typeChanged, s.retyped, "would not fit a new type: "+someOf(s.retypings),
		"typed clients cannot decode such an object, or a list with it, and server-side apply fails")
	raise(lostByMigration, s.lost, "would lose "+s.lost.somePaths()+" in the migration that this CRD calls for",
		"the version that they would be rewritten at has no such field")
	raise(defaultChanged, s.defaults, "would change with no write, because a default does: "+someOf(s.resets),
		"etcd does not hold these values, so readers get whatever the CRD says")
	raise(invalidOnceMigrated, s.invalid, "would be invalid as "+d.next.StorageVersion+", such as "+s.invalid.example,
		"an edit of that part is refused until it is repaired, and before Kubernetes 1.30 so is the migration")
	d.warnOfHiddenFields(census)
	return err
}

func someOf(texts map[string]bool) string { return report.Some(slices.Sorted(maps.Keys(texts)), 5) }

// warnOfHiddenFields tells of stored fields that no reader sees even today, where a migration would follow.
func (d *candidate) warnOfHiddenFields(census *audit.Census) {
	if d.current == nil || d.current.StorageVersion == d.next.StorageVersion || slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return f.FailsPreflight }) {
		return
	}
	if hidden := census.Write(census.Stale).Pruned; hidden.Objects > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("the migration after the apply would destroy %s in %s; no reader sees that today, but etcd holds it",
			some(hidden.Paths), report.Count(hidden.Objects, "object")))
	}
}

// addRehearsal tells what the next CRD's webhook would do to the objects that would be stale.
func (d *candidate) addRehearsal(ctx context.Context, c *cluster.Cluster, census *audit.Census, address string) error {
	stale := census.Select(census.Stale).Count
	d.warnOfNewConversions(census)
	switch {
	case address != "" && (!d.next.Webhook || stale == 0):
		d.Warnings = append(d.Warnings, "no webhook would convert any of its objects, so nothing was rehearsed")
		return nil
	case !d.next.Webhook || stale == 0:
		return nil
	case address == "":
		d.Warnings, d.unrehearsed = append(d.Warnings, "a webhook would convert "+report.Count(stale, "object")+", and what it does to them is unknown without --webhook"), true
		return nil
	}
	r, err := rehearse(ctx, c, census.Of, d.next, address)
	switch {
	case err != nil:
		return err
	case r.result() == report.Fail:
		finding := conversionFails.Finding(d.Name, r.String(), report.Textf("each was sent to the storage version and back, and compared"))
		finding = r.lost.fill(finding)
		finding.Count, finding.Keys = r.harmed.objects, r.harmed.keys
		d.Findings = append(d.Findings, finding)
	case r.result() == report.Unknown:
		d.Unread, d.unrehearsed = r.String(), true
	case r.objects > 0:
		d.Warnings = append(d.Warnings, r.String())
	}
	return nil
}

// warnOfNewConversions tells of the served versions that a webhook would begin to convert to. No rehearsal goes there.
func (d *candidate) warnOfNewConversions(census *audit.Census) {
	if !d.next.Webhook || d.current == nil {
		return
	}
	var versions []string
	for _, next := range d.next.Versions {
		now := d.current.Version(next.Name)
		converted := census.Select(func(p *audit.Profile) bool { return p.Version() != next.Name }).Count > 0
		if converted && next.Served && !next.Storage && (now == nil || !now.Served || !d.current.Webhook) {
			versions = append(versions, next.Name)
		}
	}
	if versions != nil {
		d.Warnings = append(d.Warnings, "each request through "+some(versions)+" would need the conversion webhook; preflight does not know whether it answers, or what such a write loses")
	}
}
