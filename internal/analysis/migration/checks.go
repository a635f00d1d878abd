package migration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/report"
)

// The checks that take a version ask about that one alone, or about the whole migration if it is "".

func verdict(result report.Result, format string, args ...any) report.Check {
	return report.Check{Result: result, Message: fmt.Sprintf(format, args...)}
}

func verdictOn(objects audit.Selection, result report.Result, format string, args ...any) report.Check {
	check := verdict(result, format, args...)
	check.Count, check.Keys = objects.Count, objects.Keys
	return check
}

// pass is the verdict where nothing wrong was found, which is unknown if anything was not seen.
func (s *subject) pass(unread audit.Selection, format string, args ...any) report.Check {
	switch {
	case unread.Count > 0:
		return verdictOn(unread, report.Unknown, "%s", describeUnread(unread))
	case s.whyUnseen() != "":
		return verdict(report.Unknown, "nothing is wrong in what was read, but %s", s.whyUnseen())
	}
	return verdict(report.Pass, format, args...)
}

func describeUnread(unread audit.Selection) string {
	causes := unread.Distinct(func(p *audit.Profile) []string {
		if p.Sealed != "" {
			return []string{"encrypted"}
		}
		return []string{"undecodable"}
	})
	return fmt.Sprintf("%s could not be read (%s)", report.Count(unread.Count, "object"), strings.Join(causes, " or "))
}

// withoutCRD is the verdict of a check that needs a CRD, where there is none to read.
func (s *subject) withoutCRD() report.Check {
	switch {
	case s.CRDError != "":
		return verdict(report.Unknown, "the CRD cannot be read: %s", s.CRDError)
	case s.Type == report.Orphaned:
		return verdict(report.Unknown, "the CRD is gone")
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
	return s.pass(audit.Selection{}, "storedVersions is %v", s.StoredVersions)
}

func (s *subject) objects(version string) report.Check {
	held := s.Select(s.stale)
	if version != "" {
		held = s.Select(func(p *audit.Profile) bool { return p.Version() == version })
	}
	share := fmt.Sprintf("%d of %d", held.Count, s.total())
	undecryptable := s.Select(func(p *audit.Profile) bool { return p.Undecryptable != "" && !p.Unread() })
	switch unread := s.unread(); {
	case s.Type == report.Orphaned && s.total() > 0:
		return verdictOn(s.Select(anyObject), report.Fail, "%s left without a CRD", report.Count(s.total(), "object"))
	case s.Select(s.lacksType).Count > 0:
		missing := s.Select(s.lacksType)
		return verdictOn(missing, report.Fail, "%d of %d stored as %s, which Kubernetes %s has no type for",
			missing.Count, s.total(), some(missing.Distinct(s.storedAs)), s.Of.Release.Releases)
	case version == "" && s.Select(wrongScope).Count > 0:
		stray := s.Select(wrongScope)
		return verdictOn(stray, report.Fail, "%d of %d stored under a key of the other scope, which no request can reach", stray.Count, s.total())
	case version == "" && s.Select(s.OfAnotherKind).Count > 0:
		stray := s.Select(s.OfAnotherKind)
		return verdictOn(stray, report.Fail, "%d of %d stored as another kind than %s, so a rewrite is refused", stray.Count, s.total(), s.CRD.Kind)
	case version != "" && version == s.target:
		return verdictOn(held, report.Fail, "%s stored as %s, which new writes use too", share, version)
	case held.Count > 0:
		return verdictOn(held, report.Fail, "%s stored as %s%s", share, some(held.Distinct(s.storedAs)), s.staleDetail(held, unread))
	case s.target == "":
		return s.withoutCRD()
	case undecryptable.Count > 0:
		return verdictOn(undecryptable, report.Unknown, "an API server with this configuration cannot decrypt %s, so LIST fails", report.Count(undecryptable.Count, "object"))
	case version != "":
		return s.pass(unread, "none of %d is stored as %s", s.total(), version)
	case s.total() == 0:
		return s.pass(unread, "there is no object")
	}
	return s.pass(s.unread(), "%d of %[1]d stored as %s", s.total(), s.target)
}

func wrongScope(p *audit.Profile) bool { return p.WrongScope }

func (s *subject) storedAs(p *audit.Profile) []string {
	return []string{strings.TrimPrefix(p.APIVersion, s.Of.Group+"/")}
}

func (s *subject) staleDetail(held, unread audit.Selection) (text string) {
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
	if unread.Count > 0 {
		text += "; " + describeUnread(unread)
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
	switch {
	case held.Count > 0 && s.Defines(version):
		return verdictOn(held, report.Fail, "%s; without it, server-side apply fails", where)
	case held.Count > 0:
		return verdictOn(held, report.Fail, "%s, which the CRD no longer defines; server-side apply fails", where)
	case version != "":
		return s.pass(s.unread(), "no managedFields entry names %s", version)
	}
	return s.pass(s.unread(), "managedFields name only versions that the CRD defines")
}

func (s *subject) ownerReferences(version string) report.Check {
	if s.CRD == nil {
		return s.withoutCRD()
	}
	held := s.audit.Naming(s.Of, hasAny(s.ownersAt(version)))
	where := fmt.Sprintf("ownerReferences of %s (%s) name %s", report.Count(held.Count, "object"), some(resourceNames(held)), some(held.Distinct(s.ownersAt(version))))
	unread := s.audit.Unread()
	// Nothing gives an Event an owner, and they are what clusters commonly keep apart.
	elsewhere := slices.DeleteFunc(slices.Clone(s.cluster.Elsewhere), func(name string) bool { return strings.HasPrefix(name+".", "events.") })
	var check report.Check
	switch {
	case held.Count > 0 && s.Serves(version):
		check = verdictOn(held, report.Fail, "%s; without it, garbage collection skips them or takes them for orphans", where)
	case held.Count > 0:
		check = verdictOn(held, report.Fail, "%s, which is not served; garbage collection skips them", where)
	case version == "" && s.unread().Count == 0:
		check = s.pass(audit.Selection{}, "ownerReferences name only served versions")
	case unread.Count > 0:
		return verdictOn(unread, report.Unknown, "%s and might hold some: %s", describeUnread(unread), some(resourceNames(unread)))
	case len(elsewhere) > 0:
		return verdict(report.Unknown, "another etcd keeps %s, which might hold some", some(elsewhere))
	default:
		check = s.pass(audit.Selection{}, "no ownerReference names %s", version)
	}
	if unread.Count > 0 {
		check.Message += "; " + describeUnread(unread)
	}
	return check
}

func (s *subject) fields(changes *compare.Result) report.Check {
	if changes == nil {
		return verdict(report.Skipped, "give --before SNAPSHOT to look for lost fields")
	}
	diff := changes.Of(s.Name)
	tally := func(t report.Tally, result report.Result, format string, args ...any) report.Check {
		return verdictOn(audit.Selection{Count: t.Count, Keys: t.Keys}, result, report.Count(t.Count, "object")+" "+format, args...)
	}
	compared := s.total() - diff.Added.Count - diff.Recreated.Count
	switch {
	case diff.Lost.Count > 0:
		return tally(diff.Lost, report.Fail, "lost %s", pathsWith(diff, report.FieldLost))
	case diff.Suspect.Count > 0:
		return tally(diff.Suspect, report.Unknown, "dropped %s, by the migration or by an edit", pathsWith(diff, report.FieldSuspect))
	case diff.Unread.Count > 0:
		return tally(diff.Unread, report.Unknown, "could not be compared: %s", diff.Unread.Reason)
	case changes.Report().Before.Distrust() != "":
		return verdict(report.Unknown, "BEFORE is %s", changes.Report().Before.Distrust())
	case compared == 0 && s.total()+diff.Removed.Count > 0:
		return verdict(report.Unknown, "no object is in both stores: BEFORE is too old, or of another cluster")
	}
	message := fmt.Sprintf("no field is lost in %s", report.Count(compared, "object"))
	if compared > 0 && diff.Rewritten.Count+diff.Edited.Count == 0 {
		message += ", but none was written since BEFORE"
	}
	if diff.Unmapped.Count > 0 {
		message += fmt.Sprintf("; the new schema lacks %s, which a webhook may have moved", pathsWith(diff, report.FieldUnmapped))
	}
	if gone := diff.Removed.Count + diff.Recreated.Count; gone > 0 {
		message += fmt.Sprintf("; %d deleted since BEFORE", gone)
	}
	return s.pass(s.unread(), "%s", message)
}

func pathsWith(diff report.ResourceDiff, effect report.Effect) string {
	var paths []string
	for _, field := range diff.Fields {
		if field.Effect == effect {
			paths = append(paths, field.Path.String())
		}
	}
	return some(slices.Compact(paths))
}
