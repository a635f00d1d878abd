package preflight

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

func (d *candidate) movesStorage() bool {
	return d.current != nil && d.next != nil && d.current.StorageVersion != d.next.StorageVersion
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

func (d *candidate) steps(c *cluster.Cluster, source report.Source, proposal Proposal, allowed report.Allowed) ([]report.Step, error) {
	plan := remedy.Plan{Cluster: c}
	needsOldVersion := slices.ContainsFunc(d.Findings, func(f report.Finding) bool {
		return !f.Allowed && f.Assumes == "" && ruleNamed(f.Rule).NeedsOldVersion
	})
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
		if step := ruleNamed(finding.Rule).BeforeApply; step != "" && !finding.Allowed {
			plan.Say("%s", step)
		}
		if finding.Rule == defaultChanged.ID && !finding.Allowed {
			plan.PinDefaults(d.current)
		}
	}
	if d.unrehearsed != nil {
		// To preflight, --kubernetes is the release to go to.
		again := c.Flags.Without("kubernetes").Etcdscope("preflight", proposal.Paths...)
		again = again.With(proposal.Applier.Flags()...)
		for _, allowance := range allowed {
			again = again.With("--allow", allowance.String())
		}
		plan.HowToRehearse(d.unrehearsed, again)
	}
	switch {
	case d.unrehearsed != nil && proposal.Webhook == "":
	case d.unrehearsed != nil:
		plan.Say("Do not apply before the rehearsal has an answer for every object. The webhook must run, and the CRD must have its caBundle.")
	case len(d.gaps) > 0 && d.Result != report.Fail && len(d.gaps.Of(report.Untried, report.Ambiguous)) == len(d.gaps):
		plan.Say("Do not apply on this answer alone. Try it on a test cluster; a server-side dry run asks the policies as the one who applies.")
	case len(d.gaps) > 0 && d.Result != report.Fail && c.NoBytes:
		plan.Say("Do not apply on this answer. Supply what is missing, or read etcd or a snapshot of it. " +
			"For a finding that starts with \"if\", --allow RULE records that you have ruled it out.")
	case len(d.gaps) > 0 && d.Result != report.Fail:
		plan.Say("Do not apply on this answer. Use an undamaged store, with --encryption-provider-config for what is encrypted, and --kms for a KMS.")
	case d.Result == report.Pass && d.movesStorage():
		plan.Run(c.Flags.Newest().Etcdscope("verify", d.Name),
			"After the apply, existing objects stay at their old version until they are migrated. This gives the steps%s.", newestState(c, source))
	}
	return plan.Steps()
}

// newestState says what a later verification must read, where the same flags would show the old state again.
func newestState(c *cluster.Cluster, store report.Source) string {
	switch {
	case c.ThroughAPI:
	case c.NoBytes:
		return ", on objects that are saved after that"
	case store.Type != "etcd":
		return ", on a new snapshot or the live etcd"
	case c.Revision != 0:
		return ", at the newest revision"
	}
	return ""
}
