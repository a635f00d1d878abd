package migration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// These checks ask what BEFORE had, and the store has no more.

// unaccounted is the name by which --allow accepts what the check of fields cannot tell, and no field that is lost.
const unaccounted = "unaccounted-fields"

func selection(t report.Tally) audit.Selection { return audit.Selection{Count: t.Count, Keys: t.Keys} }

func gapsBefore(changes *compare.Result) report.Coverage {
	return changes.Report().Before.Coverage().In("BEFORE")
}

// inBoth counts the objects that BEFORE had too.
func (s *subject) inBoth(diff report.ResourceDiff) int {
	return s.total() - diff.Added.Count - diff.Recreated.Count
}

// uncompared counts the objects whose conversion BEFORE cannot show. One may have lost a value before BEFORE was saved.
func (s *subject) uncompared(diff report.ResourceDiff) int {
	return max(0, s.inBoth(diff)-diff.Migrated.Count)
}

func (s *subject) fields(changes *compare.Result) report.Check {
	if changes == nil {
		return verdict(report.Skipped, "give --before SNAPSHOT to look for lost fields")
	}
	diff := changes.Of(s.Name)
	var gaps report.Coverage
	note := func(cause report.Cause, objects report.Tally, why string) {
		if objects.Count > 0 {
			gaps.AddObjects(report.Gap{Cause: cause, Resource: s.Name, Why: why}, objects.Count, objects.Keys...)
		}
	}
	note(report.Ambiguous, diff.Suspect, "dropped "+pathsWith(diff, report.FieldSuspect)+", by the migration or by an edit")
	note(report.Ambiguous, diff.Unmapped, "had a value at "+pathsWith(diff, report.FieldUnmapped)+" that is not found again")
	note(report.Unreadable, diff.Unread, "could not be compared: "+diff.Unread.Reason)
	gaps.Add(gapsBefore(changes)...)
	loss := fmt.Sprintf("%s lost %s", report.Count(diff.Lost.Count, "object"), pathsWith(diff, report.FieldLost))
	allowed := !slices.ContainsFunc(diff.Fields, func(f report.FieldDiff) bool {
		return f.Effect == report.FieldLost && (f.Rule == "" || !s.request.Allowed.Has(f.Rule, s.Name))
	})
	switch {
	case diff.Lost.Count > 0 && allowed && gaps.Has(report.Ambiguous):
		return unknown(gaps, "%s; %s, which is allowed", gaps, loss)
	case diff.Lost.Count > 0:
		check := failOn(selection(diff.Lost), "%s", loss)
		check.Coverage, check.Allowed = gaps.Where(isUnread), allowed
		return check
	case len(gaps) > 0:
		return unknown(gaps, "%s", gaps)
	case s.inBoth(diff) == 0 && s.total()+diff.Removed.Count > 0:
		return s.unknownFor(report.NotInSource, audit.Selection{}, "no object is in both stores: BEFORE is too old, or of another cluster")
	case diff.Migrated.Count == 0:
		return s.nothingToCheck(s.unread, "no object has changed its stored version since BEFORE")
	}
	message := fmt.Sprintf("every value is accounted for in the %s migrated since BEFORE", report.Count(diff.Migrated.Count, "object"))
	if moved := pathsWith(diff, report.FieldMoved); moved != "" {
		message += "; moved: " + moved
	}
	if converted := pathsWith(diff, report.FieldConverted); converted != "" {
		message += "; the webhook converts back " + converted
	}
	if count := s.uncompared(diff); count > 0 {
		message += fmt.Sprintf("; BEFORE shows no conversion of %d more", count)
	}
	return s.pass(s.unread, "%s", message)
}

func pathsWith(diff report.ResourceDiff, effect report.Effect) string {
	var paths []string
	for _, field := range diff.Fields {
		if field.Effect == effect {
			paths = append(paths, field.Way())
		}
	}
	return some(slices.Compact(paths))
}

func (s *subject) deletedObjects(changes *compare.Result) report.Check {
	if changes == nil {
		return verdict(report.Skipped, "nothing was compared with BEFORE")
	}
	diff := changes.Of(s.Name)
	gone := audit.Selection{Count: diff.Removed.Count + diff.Recreated.Count, Keys: slices.Concat(diff.Removed.Keys, diff.Recreated.Keys)}
	switch {
	case gone.Count > 0:
		return s.unknownFor(report.Gone, gone, "of BEFORE went, or took another UID")
	case s.inBoth(diff) == 0:
		return s.nothingToCheck(gapsBefore(changes), "BEFORE has no object")
	}
	return s.pass(gapsBefore(changes), "%d of %[1]d in BEFORE are still there", s.inBoth(diff))
}

func (s *subject) lostOwners(changes *compare.Result) report.Check {
	if changes == nil || s.CRD == nil {
		return verdict(report.Skipped, "no custom object was compared with BEFORE")
	}
	diff := changes.Of(s.Name)
	switch {
	case diff.LostOwners.Count > 0:
		return s.unknownFor(report.Gone, selection(diff.LostOwners), "lost an owner in managedFields, first: "+diff.LostOwners.Reason)
	case diff.Unread.Count > 0:
		return s.unknownFor(report.Unreadable, selection(diff.Unread), "could not be compared: "+diff.Unread.Reason)
	case diff.ClearedOwners.Count > 0:
		return s.pass(gapsBefore(changes), "no owner was lost by accident; a client emptied managedFields of %s, whose version has left the CRD",
			report.Count(diff.ClearedOwners.Count, "object"))
	case diff.Rewritten.Count+diff.Edited.Count == 0:
		return s.nothingToCheck(gapsBefore(changes), "no object was written since BEFORE")
	}
	return s.pass(gapsBefore(changes), "no field lost its owner in managedFields")
}

// Choose sets the resources that were asked for by name. With Before, one may be gone with its CRD.
func (r *Request) Choose(ctx context.Context, c *cluster.Cluster, lists []string) error {
	r.gone = nil
	var present []string
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			if _, err := query.Resources(ctx, c, name); errors.Is(err, query.ErrNoResource) && r.Before != nil {
				if old, _ := query.Resource(ctx, r.Before, name); old != nil && old.Type == report.Custom {
					r.gone = append(r.gone, old)
					continue
				}
			}
			present = append(present, name)
		}
	}
	var err error
	r.Resources, err = query.Resources(ctx, c, present...)
	return err
}

// goneCRDs returns the resources that the question would be about, if they still had the CRD that they have in BEFORE.
func (r Request) goneCRDs(ctx context.Context, c *cluster.Cluster) ([]*cluster.Resource, error) {
	if r.byName() || r.Before == nil {
		return r.gone, nil
	}
	if _, err := c.Known(ctx); err != nil {
		return nil, err
	}
	known, err := r.Before.Known(ctx)
	return slices.DeleteFunc(known, func(old *cluster.Resource) bool {
		now := c.Named(old.Name)
		outside := r.Group != "" && !query.InGroup(old.Name, r.Group) || r.Retire != "" && !r.definedBefore(old.Name, versionIn(old, r.Retire))
		return old.Type != report.Custom || outside || now != nil && now.Type == report.Custom
	}), err
}

// crdBefore returns nil if there is no BEFORE, or no CRD to read in it.
func (r Request) crdBefore(name string) *schema.CRD {
	if r.Before == nil || r.Before.Named(name) == nil {
		return nil
	}
	crd, _ := r.Before.Named(name).CRD()
	return crd
}

func (r Request) definedBefore(name, version string) bool {
	crd := r.crdBefore(name)
	return crd != nil && crd.Version(version) != nil
}

func (r Request) deletedCRD(resource *cluster.Resource) (list report.Checklist, gaps report.Coverage) {
	gaps.Add(report.Gap{Cause: report.Gone, Resource: resource.Name, Why: "the CRD is gone since BEFORE"})
	check := unknown(gaps, "the CRD is gone since BEFORE, which may hold the only copy of its objects")
	check.ID = report.CheckDeletedCRD
	list.Name = resource.Name
	if check.Allowed = r.allows(check.ID, resource.Name); check.Allowed {
		gaps = nil
	} else {
		list.Next = []report.Step{{Why: fmt.Sprintf("If it was meant to go, accept that with --allow %s=%s.", check.ID, resource.Name)}}
	}
	list.Checks, list.Result = []report.Check{check}, gaps.Result()
	return list, gaps
}

// explainGone says what to do about what BEFORE had and no check could account for.
func (p *plan) explainGone() {
	open := func(id report.CheckID) bool {
		return p.checks[id].Coverage.Has(report.Ambiguous, report.Gone) && !p.checks[id].Allowed && !p.request.skips(id)
	}
	if open(report.CheckFields) {
		if p.CRD != nil && p.CRD.Webhook && p.request.Webhook == "" {
			p.Say("Verify again with --webhook HOST:PORT. It converts each object back, which proves a split or a change of units.")
		}
		p.Say("If diff shows that those values were meant to go or to change, accept that with --allow %s=%s.", unaccounted, p.Name)
	}
	if open(report.CheckDeletedObjects) {
		p.Say("Keep BEFORE, from which recover brings objects back. If they were meant to go, accept that with --allow %s=%s.",
			report.CheckDeletedObjects, p.Name)
	}
	if open(report.CheckLostOwners) {
		p.Say("Let each of those managers apply its objects again, or it can no longer remove its fields. To accept the loss, give --allow %s=%s.",
			report.CheckLostOwners, p.Name)
	}
}
