package migration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy"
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

func (d *candidate) steps(c *cluster.Cluster, source report.Source, proposal Proposal) ([]report.Step, error) {
	plan := remedy.Plan{Cluster: c}
	needsOldVersion := slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return ruleOf(f).NeedsOldVersion })
	refusedFor := func(field string) bool {
		return slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return f.Rule == crdRefused.ID && strings.Contains(f.Message, field) })
	}
	if refusedFor("status.storedVersions") || needsOldVersion {
		for _, version := range d.versionsWhere(func(now, next *schema.Version) bool { return next == nil || now.Served && !next.Served }) {
			why := fmt.Sprintf("Retire %s first. This says what still holds it, and how to let it go.", version)
			if version == d.current.StorageVersion {
				why = fmt.Sprintf("%s is today's storage version. Apply a release that keeps it and stores another, then follow this until it passes.", version)
			}
			plan.Run(c.Flags.Etcdscope("verify", d.Name).With("--retire", version), "%s", why)
		}
	}
	switch {
	case refusedFor("preserveUnknownFields: true"):
		plan.Say("Set spec.preserveUnknownFields: false in the manifest, and run preflight again to see what that prunes.")
	case refusedFor("") && plan.Len() == 0:
		plan.Say("Correct the manifest.")
	}
	for _, finding := range d.Findings {
		if step := ruleOf(finding).BeforeApply; step != "" {
			plan.Say("%s", step)
		}
	}
	if d.unrehearsed {
		// To preflight, --kubernetes is the release to go to.
		again := c.Flags.Without("kubernetes").Etcdscope("preflight", proposal.Paths...)
		if proposal.ServerSide {
			again = again.With("--server-side")
		}
		plan.HowToRehearse(d.next, again)
	}
	switch {
	case d.Result == report.Unknown && d.unrehearsed && proposal.Webhook != "":
		plan.Say("Do not apply before the rehearsal has an answer for every object. The webhook must run, and the CRD must have its caBundle.")
	case d.Result == report.Unknown:
		plan.Say("Do not apply on this answer. Use an undamaged store, with --encryption-provider-config for what is encrypted, and --kms for a KMS.")
	case d.Result == report.Pass && d.current != nil && d.current.StorageVersion != d.next.StorageVersion:
		plan.Run(c.Flags.Newest().Etcdscope("verify", d.Name),
			"After the apply, existing objects stay at their old version until they are migrated. This gives the steps%s.", newestState(c, source))
	}
	return plan.Steps()
}
