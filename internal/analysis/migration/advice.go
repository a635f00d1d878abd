package migration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// unserved returns the versions that are served today and would not be.
func (d *candidate) unserved() []string {
	return d.versionsWhere(func(now, next *schema.Version) bool { return now.Served && (next == nil || !next.Served) })
}

func (d *candidate) versionsWhere(match func(now, next *schema.Version) bool) (names []string) {
	if d.current == nil || d.next == nil {
		return nil
	}
	for _, now := range d.current.Versions {
		if match(now, d.next.Version(now.Name)) {
			names = append(names, now.Name)
		}
	}
	return names
}

func (d *candidate) changes() (changes []string) {
	if d.current == nil || d.next == nil {
		return nil
	}
	for _, next := range d.next.Versions {
		if d.current.Version(next.Name) == nil {
			changes = append(changes, "adds "+next.Name)
		}
	}
	if from, to := d.current.StorageVersion, d.next.StorageVersion; from != to {
		changes = append(changes, fmt.Sprintf("moves storage from %s to %s", from, to))
	}
	for _, now := range d.current.Versions {
		if next := d.next.Version(now.Name); next == nil {
			changes = append(changes, "removes "+now.Name)
		} else if now.Served && !next.Served {
			changes = append(changes, "stops serving "+now.Name)
		}
	}
	return changes
}

// remedies are for the findings that are mended in the manifest or in the objects, before the apply.
var remedies = map[string]string{
	"pruned-on-read":    "Keep those fields in the schema, or move their data first. After the apply no reader sees them, and the next write destroys them.",
	"lost-on-rewrite":   "Add those fields to the new storage version's schema, or convert them with a webhook. After the apply any write destroys them.",
	"invalid-object":    "Mend the objects that would be invalid, or loosen the schema.",
	"read-time-default": "Check that the new defaults suit the existing objects, for they take effect with the apply.",
	"apply-too-large":   "Run preflight with --server-side, and then kubectl apply with --server-side --force-conflicts.",
}

func (d *candidate) steps(sourceFlags []string) (steps []report.Step) {
	add := func(command, why string) { steps = append(steps, report.Step{Why: why, Command: command}) }
	found := func(rules ...string) bool {
		return slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return slices.Contains(rules, f.Rule) })
	}
	refusedFor := func(field string) bool {
		return slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return f.Rule == crdRefused.ID && strings.Contains(f.Message, field) })
	}
	if refusedFor("status.storedVersions") || found("removed-version", "removed-field-manager", "unserved-owner", "helm-release") {
		for _, version := range d.versionsWhere(func(now, next *schema.Version) bool { return next == nil || now.Served && !next.Served }) {
			why := fmt.Sprintf("Retire %s first. This says what still holds it, and how to let it go.", version)
			if version == d.current.StorageVersion {
				why = fmt.Sprintf("%s is today's storage version. Apply a release that keeps it and stores another, then follow this until it passes.", version)
			}
			add(etcdscope(sourceFlags, "verify", d.Name, "--retire", version), why)
		}
	}
	switch {
	case refusedFor("preserveUnknownFields: true"):
		add("", "Set spec.preserveUnknownFields: false in the manifest, and run preflight again to see what that prunes.")
	case found(crdRefused.ID) && len(steps) == 0:
		add("", "Correct the manifest.")
	}
	for _, finding := range d.Findings {
		if remedy, known := remedies[finding.Rule]; known {
			add("", remedy)
		}
	}
	switch {
	case d.Result == report.Unknown:
		add("", "Do not apply on this answer. Use a sound store, with --encryption-provider-config for what is encrypted.")
	case d.Result == report.Pass && d.current != nil && d.current.StorageVersion != d.next.StorageVersion:
		add(etcdscope(sourceFlags, "verify", d.Name), "After the apply, existing objects stay at their old version until they are migrated. This gives the steps.")
	}
	return steps
}
