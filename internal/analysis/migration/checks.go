package migration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/report"
)

// The checks that take a version ask about that one alone, or about the whole migration if it is "".

func verdict(result report.Result, format string, args ...any) report.Check {
	return report.Check{Result: result, Message: fmt.Sprintf(format, args...)}
}

func failOn(objects audit.Selection, format string, args ...any) report.Check {
	check := verdict(report.Fail, format, args...)
	check.Count, check.Keys = objects.Count, objects.Keys
	return check
}

// unknown is the verdict of a check that has these gaps. With none, it passes.
func unknown(gaps report.Coverage, format string, args ...any) report.Check {
	check := verdict(gaps.Result(), format, args...)
	check.Coverage = gaps
	check.Count, check.Keys = gaps.Objects()
	return check
}

// unknownFor is unknown for one gap in this resource, which is its message too.
func (s *subject) unknownFor(cause report.Cause, objects audit.Selection, why string) report.Check {
	gaps := report.Coverage{{Cause: cause, Resource: s.Name, Count: objects.Count, Keys: objects.Keys, Why: why}}
	if objects.Count > 0 {
		why = report.Count(objects.Count, "object") + " " + why
	}
	return unknown(gaps, "%s", why)
}

// pass is the verdict where nothing wrong was found. It is unknown if the check has gaps, or the store has.
func (s *subject) pass(gaps report.Coverage, format string, args ...any) report.Check {
	switch {
	case len(gaps) > 0:
		return unknown(gaps, "%s", gaps)
	case len(s.unseen) > 0:
		return unknown(s.unseen, "nothing is wrong in what was read, but %s", s.unseen)
	}
	return verdict(report.Pass, format, args...)
}

// nothingToCheck is pass for a check that had nothing to look at. A checklist shows it as skipped.
func (s *subject) nothingToCheck(gaps report.Coverage, why string) report.Check {
	check := s.pass(gaps, "%s", why)
	check.Empty = check.Result == report.Pass
	return check
}

// withoutCRD is the verdict of a check that needs a CRD, where there is none to read.
func (s *subject) withoutCRD() report.Check {
	switch {
	case s.CRDError != "":
		return unknown(s.CRDGap(), "%s", s.CRDGap()[0].Why)
	case s.Type == report.Orphaned:
		return s.unknownFor(report.Gone, audit.Selection{}, "the CRD is gone")
	}
	return verdict(report.Skipped, "it has no CRD")
}

func (s *subject) storedVersions(version string) report.Check {
	switch {
	case s.CRD == nil:
		return s.withoutCRD()
	case version == s.target:
		return verdict(report.Fail, "%s is the storage version", version)
	case version != "" && slices.Contains(s.StoredVersions, version):
		return verdict(report.Fail, "storedVersions is %v, so the API server will not let %s go", s.StoredVersions, version)
	case version == "" && !slices.Equal(s.StoredVersions, []string{s.target}):
		return verdict(report.Fail, "storedVersions is %v, and should be [%s]", s.StoredVersions, s.target)
	}
	return s.pass(nil, "storedVersions is %v", s.StoredVersions)
}

func (s *subject) objects(version string) report.Check {
	if s.cluster.NoBytes {
		return s.objectsAsShown(version)
	}
	held := s.Select(s.stale)
	if version != "" {
		held = s.Select(func(p *audit.Profile) bool { return p.Version() == version })
	}
	share := fmt.Sprintf("%d of %d", held.Count, s.total())
	undecryptable := s.Select(func(p *audit.Profile) bool { return p.Undecryptable != "" && !p.Unread() })
	switch {
	case s.Type == report.Orphaned && s.total() > 0:
		return failOn(s.Select(anyObject), "%s left without a CRD", report.Count(s.total(), "object"))
	case s.Select(s.lacksType).Count > 0:
		missing := s.Select(s.lacksType)
		return failOn(missing, "%d of %d stored as %s, which Kubernetes %s has no type for",
			missing.Count, s.total(), some(missing.Distinct(s.storedAs)), s.Of.Release.Releases)
	case version == "" && s.Select(wrongScope).Count > 0:
		stray := s.Select(wrongScope)
		return failOn(stray, "%d of %d stored under a key of the other scope, which no request can reach", stray.Count, s.total())
	case version == "" && s.Select(s.OfAnotherKind).Count > 0:
		stray := s.Select(s.OfAnotherKind)
		return failOn(stray, "%d of %d stored as another kind than %s, so a rewrite is refused", stray.Count, s.total(), s.CRD.Kind)
	case version != "" && version == s.target:
		return failOn(held, "%s stored as %s, which new writes use too", share, version)
	case held.Count > 0:
		return failOn(held, "%s stored as %s%s", share, some(held.Distinct(s.storedAs)), s.staleDetail(held))
	case s.target == "":
		return s.withoutCRD()
	case undecryptable.Count > 0:
		return s.unknownFor(report.Sealed, undecryptable, "cannot be decrypted by an API server with this configuration, so LIST fails")
	case s.total() == 0:
		return s.nothingToCheck(s.unread, "there is no object")
	case version != "":
		return s.pass(s.unread, "none of %d is stored as %s", s.total(), version)
	}
	return s.pass(s.unread, "%d of %[1]d stored as %s", s.total(), s.target)
}

func wrongScope(p *audit.Profile) bool { return p.WrongScope }

func (s *subject) storedAs(p *audit.Profile) []string {
	return []string{strings.TrimPrefix(p.APIVersion, s.Of.Group+"/")}
}

func (s *subject) staleDetail(held audit.Selection) (text string) {
	switch versions := held.Versions(); {
	case s.target == "":
	case slices.ContainsFunc(held.Profiles, s.atRemovedVersion):
		text = "; the CRD no longer defines " + some(slices.DeleteFunc(versions, s.Defines)) + ", so LIST fails"
	case slices.ContainsFunc(held.Profiles, s.Unlisted):
		text = ", not " + s.target + ", whatever storedVersions says"
		if why := s.WhyUnlisted(); why != "" {
			text += "; " + why
		}
	default:
		text = ", not " + s.target
	}
	if len(s.unread) > 0 {
		text += "; " + s.unread.String()
	}
	return text
}

// blockingVersions returns the versions among a profile's references that keep a check from passing:
// the one asked about, or else those that are not allowed.
func blockingVersions(version string, references func(*audit.Profile) []string, allowed func(string) bool) func(*audit.Profile) []string {
	return func(p *audit.Profile) []string {
		return slices.DeleteFunc(references(p), func(named string) bool {
			return version != "" && named != version || version == "" && allowed(named)
		})
	}
}

func hasAny(of func(*audit.Profile) []string) func(*audit.Profile) bool {
	return func(p *audit.Profile) bool { return len(of(p)) > 0 }
}

func (s *subject) managersAt(version string) func(*audit.Profile) []string {
	return blockingVersions(version, (*audit.Profile).ManagerVersions, s.Defines)
}

func (s *subject) ownersAt(version string) func(*audit.Profile) []string {
	return blockingVersions(version, func(p *audit.Profile) []string { return audit.VersionsOf(s.Of, p.Owners) }, s.Serves)
}

func (s *subject) fieldManagers(version string) report.Check {
	if s.CRD == nil {
		return s.withoutCRD()
	}
	held := s.Select(hasAny(s.managersAt(version)))
	where := fmt.Sprintf("managedFields of %s name %s", report.Count(held.Count, "object"), some(held.Distinct(s.managersAt(version))))
	unfit := s.Select(hasAny((*audit.Profile).UnfitManagers))
	switch {
	case held.Count == 0 && unfit.Count > 0 && version == "":
		return failOn(unfit, "managedFields of %s name %s, which lacks some of their fields or defaults; server-side apply fails",
			report.Count(unfit.Count, "object"), some(unfit.Distinct((*audit.Profile).UnfitManagers)))
	case held.Count > 0 && s.Defines(version):
		return failOn(held, "%s; without it, server-side apply fails", where)
	case held.Count > 0:
		return failOn(held, "%s, which the CRD no longer defines; server-side apply fails", where)
	case len(s.hiddenManagers()) > 0:
		return s.pass(s.hiddenManagers(), "")
	case s.total() == 0:
		return s.nothingToCheck(s.unread, "there is no object")
	case version != "":
		return s.pass(s.unread, "no managedFields entry names %s", version)
	}
	return s.pass(s.unread, "managedFields name only versions that the CRD defines")
}

func (s *subject) ownerReferences(version string) report.Check {
	if s.CRD == nil {
		return s.withoutCRD()
	}
	held := s.audit.Naming(s.Of, hasAny(s.ownersAt(version)))
	where := fmt.Sprintf("ownerReferences of %s (%s) name %s", report.Count(held.Count, "object"), some(resourceNames(held)), some(held.Distinct(s.ownersAt(version))))
	// Nothing gives an Event an owner, and they are what clusters commonly keep apart.
	unread := s.audit.Coverage.Where(func(gap report.Gap) bool {
		return gap.Resource != "" && (gap.Cause != report.Elsewhere || gap.Resource != "events")
	})
	if s.cluster.Partial {
		unread.Add(report.Gap{Cause: report.NotInSource, Why: "the source has only the objects that were saved"})
	}
	var check report.Check
	switch {
	case held.Count > 0 && s.Serves(version):
		check = failOn(held, "%s; without it, garbage collection skips them or takes them for orphans", where)
	case held.Count > 0:
		check = failOn(held, "%s, which is not served; garbage collection skips them", where)
	case version == "" && len(s.unread) == 0:
		check = s.pass(nil, "ownerReferences name only served versions")
	case len(unread) > 0:
		return unknown(unread, "what was not read might hold some: %s", unread)
	default:
		check = s.pass(nil, "no ownerReference names %s", version)
	}
	if len(unread) > 0 {
		check.Message += "; " + unread.String()
	}
	if version != "" {
		check.Coverage = append(check.Coverage, unread...)
	}
	return check
}

func (s *subject) admission(version string) report.Check {
	if s.CRD == nil {
		return s.withoutCRD()
	}
	if holding := s.audit.Admission.Holding(s.CRD, version); len(holding) > 0 {
		return verdict(report.Fail, "%s", strings.Join(holding, "; "))
	}
	return s.pass(s.audit.Admission.Coverage, "no admission policy or webhook needs %s", version)
}

func (s *subject) helmRelease(version string) report.Check {
	switch {
	case s.CRD == nil:
		return s.withoutCRD()
	case s.request.skips(report.CheckOwnerReferences):
		return verdict(report.Skipped, "only this resource was read, so Helm releases were not looked at")
	}
	var gaps report.Coverage
	if unread := s.audit.UnreadReleases; unread.Count > 0 {
		gap := report.Gap{Cause: report.Unreadable, Why: "could not be read, and might be a Helm release that names a version that goes"}
		gaps.AddObjects(gap, unread.Count, unread.Keys...)
	}
	if releases := s.releasesAt(version); len(releases) > 0 {
		check := verdict(report.Fail, "the manifest of Helm release %s names %s; without it, the next upgrade fails", some(releases), version)
		check.Count, check.Coverage = len(releases), gaps
		return check
	}
	return s.pass(gaps, "no Helm release names %s", version)
}
