package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// auditBoth audits the candidates' objects as they are, and those of the CRDs that change as they would be.
func auditBoth(ctx context.Context, c, changed *cluster.Cluster, candidates []*candidate) (before, after *audit.Result, err error) {
	today := audit.Options{SkipReferences: true, SharedPaths: true}
	then := today
	for _, d := range candidates {
		if d.current != nil {
			today.Resources = append(today.Resources, c.Named(d.Name))
		}
		if d.Untouched {
			continue
		}
		if _, err := changed.Known(ctx); err != nil {
			return nil, nil, err
		}
		if resource := changed.Named(d.Name); resource != nil {
			then.Resources = append(then.Resources, resource)
		}
		today.Objects, then.Objects = true, true
		// References can only break where a version is not served afterwards that may be named now.
		then.SkipReferences = then.SkipReferences && d.current != nil && len(d.unserved()) == 0
	}
	run := func(c *cluster.Cluster, options audit.Options) (*audit.Result, error) {
		if len(options.Resources) == 0 {
			return &audit.Result{Objects: &audit.Index{}}, nil
		}
		return audit.Run(ctx, c, options)
	}
	if before, err = run(c, today); err == nil {
		after, err = run(changed, then)
	}
	return before, after, err
}

// addAudits adds what audit's rules newly find, and returns the census under the next CRD, if there is one.
func (d *candidate) addAudits(before, after *audit.Result) *audit.Census {
	if d.Untouched {
		after = before
	}
	census := after.Census(d.Name)
	if census == nil || census.CRD == nil {
		d.cannotTell(report.Ambiguous, "its name is that of a resource which no CRD defines")
		return nil
	}
	d.Objects = census.Objects
	d.gaps.Add(query.Coverage(after.Source, census.Of)...)
	d.addUnread(census.Select((*audit.Profile).Unread), "")
	if !d.Untouched {
		d.Findings = append(d.Findings, audit.Introduced(before, after, d.Name)...)
	}
	d.warnOfWhatStays(before, after)
	if len(d.unserved()) == 0 {
		return census
	}
	if census.Objects > 0 && !slices.ContainsFunc(d.next.Versions, func(v *schema.Version) bool { return v.Served }) {
		d.raise(nothingServed, "no version would be served, so no request could reach "+report.Count(census.Objects, "stored object"),
			"LIST fails, and a namespace's deletion leaves them behind")
	}
	if releases := after.UnreadReleases; releases.Count > 0 {
		why := report.Count(releases.Count, "Helm release record") + " could not be read, and might name " + some(d.unserved())
		d.gaps.Add(report.Gap{Cause: report.Unreadable, Why: why})
	}
	others := after.Select(func(p *audit.Profile) bool { return p.Unread() && p.Resource != census.Of })
	d.addUnread(others, ", and might name an owner at "+some(d.unserved()))
	return census
}

func (d *candidate) addUnread(unread audit.Selection, consequence string) {
	for _, p := range unread.Profiles {
		gap := report.Gap{Cause: report.Unreadable, Resource: p.Resource.Name, Why: "could not be read (undecodable)" + consequence}
		if p.Sealed != "" {
			gap.Cause, gap.Why = report.Sealed, "could not be read (encrypted)"+consequence
		}
		d.gaps.AddObjects(gap, p.Objects, p.Keys...)
	}
}

// warnOfWhatStays keeps a pass, which is about what the CRD adds, from hiding the harm that it leaves in place.
func (d *candidate) warnOfWhatStays(before, after *audit.Result) {
	for _, rule := range audit.Rules() {
		harms := rule.FailsPreflight() || rule.Section == report.BrokenNow || rule.Section == report.BeingDeleted
		if !harms || rule.Gates.Unread || slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return f.Rule == rule.ID }) {
			continue
		}
		_, today := before.Finding(rule.ID, d.Name)
		if finding, then := after.Finding(rule.ID, d.Name); today && then {
			d.Warnings = append(d.Warnings, fmt.Sprintf("%s holds today, and would stay: %s", rule.ID, finding.Message))
		}
	}
}

// warnOfHiddenFields tells of stored fields that no reader sees even today, where a migration would follow.
func (d *candidate) warnOfHiddenFields(census *audit.Census) {
	if d.current == nil || d.current.StorageVersion == d.next.StorageVersion {
		return
	}
	hidden := census.Write(census.Stale).Pruned
	if hidden.Objects > 0 && !slices.ContainsFunc(d.Findings, report.Finding.StopsPreflight) {
		const warning = "the migration after the apply would destroy %s in %s; no reader sees that today, but etcd holds it"
		d.Warnings = append(d.Warnings, fmt.Sprintf(warning, some(hidden.Paths), report.Count(hidden.Objects, "object")))
	}
}
