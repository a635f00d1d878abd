package migration

import (
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/report"
)

// outlooks answers --retire in brief for each version but the storage version.
func (s *subject) outlooks() (outlooks []report.Outlook) {
	if s.CRD == nil || s.retire != "" {
		return nil
	}
	for _, version := range s.versions() {
		if version != s.target && version != "" {
			outlooks = append(outlooks, s.outlook(version))
		}
	}
	return outlooks
}

func (s *subject) outlook(version string) report.Outlook {
	o := report.Outlook{Name: version, Defined: s.Defines(version), Result: report.Pass}
	add := func(check report.Check, holder string) {
		if o.Result = o.Result.And(check.Result); check.Result == report.Fail {
			o.HeldBy = append(o.HeldBy, holder)
		}
	}
	objects, managers, owners := s.objects(version), s.fieldManagers(version), s.ownerReferences(version)
	add(objects, report.Count(objects.Count, "stored object"))
	add(s.storedVersions(version), "storedVersions")
	add(managers, "managedFields of "+report.Count(managers.Count, "object"))
	add(owners, "ownerReferences of "+report.Count(owners.Count, "object"))
	if s.request.skips(report.CheckOwnerReferences) {
		o.Result = o.Result.And(report.Unknown)
	}
	if releases := s.releasesAt(version); len(releases) > 0 {
		o.HeldBy = append(o.HeldBy, "Helm release "+some(releases))
	}
	return o
}

func (s *subject) releasesAt(version string) []string {
	naming := s.audit.Naming(s.Of, func(p *audit.Profile) bool { return slices.Contains(s.releaseVersions(p), version) })
	return naming.Distinct(func(p *audit.Profile) []string { return []string{p.Release.Name} })
}

// warnings returns what matters for a retirement, and is judged by no check.
func (s *subject) warnings() (warnings []string) {
	if s.retire == "" || s.CRD == nil {
		return nil
	}
	if releases := s.releasesAt(s.retire); len(releases) > 0 {
		warnings = append(warnings, fmt.Sprintf("the manifest of Helm release %s names %s; without that version, its next upgrade fails", some(releases), s.retire))
	}
	if s.request.skips(report.CheckOwnerReferences) {
		warnings = append(warnings, "only this resource was read, so Helm releases were not looked at")
	} else {
		warnings = append(warnings, unreadReleases(s.audit)...)
	}
	if others := s.Select(func(p *audit.Profile) bool { return s.atRemovedVersion(p) && p.Version() != s.retire }); others.Count > 0 {
		warnings = append(warnings, fmt.Sprintf("LIST fails now: the CRD no longer defines %s, which holds %s", some(others.Versions()), report.Count(others.Count, "object")))
	}
	return warnings
}

func unreadReleases(result *audit.Result) []string {
	if unread := result.Select(func(p *audit.Profile) bool { return p.Release.Unread }); unread.Count > 0 {
		return []string{report.Count(unread.Count, "Helm release record") + " could not be read, and might name a version that goes"}
	}
	return nil
}
