package migration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// migration judges the current StorageVersionMigration, given the result of the objects check.
func (s *subject) migration(objects report.Result, webhook []string) report.Check {
	m, exists := s.audit.Migrations.Current(s.Name)
	unread := s.audit.Migrations.Unread
	var check report.Check
	switch {
	case exists && !m.Succeeded() && (!m.Failed() || objects != report.Pass):
		check = verdict(report.Fail, "%s %s", m.Name, m.Progress())
		check.Count, check.Keys = 1, []string{string(m.Record.Key)}
		if causes := append(s.migrator.Obstacles(s.Write(anyObject)), webhook...); len(causes) > 0 {
			check.Message += "; likely cause: " + strings.Join(causes, "; ")
		}
	case len(unread) > 0:
		var gaps report.Coverage
		gaps.AddObjects(report.Gap{Cause: report.Unreadable, Why: "could not be read, and might be a migration of any resource"}, len(unread), unread...)
		check = unknown(gaps, "%s could not be read, and might be of this resource", report.Count(len(unread), "StorageVersionMigration"))
	case !exists:
		check = verdict(report.Skipped, "no StorageVersionMigration names it")
	case m.Failed():
		check = verdict(report.Skipped, "%s %s; the objects passed without it", m.Name, m.Progress())
	case objects == report.Fail:
		check = s.pass(nil, "%s says Succeeded, but does not record to which version", m.Name)
	default:
		check = s.pass(nil, "%s succeeded", m.Name)
	}
	if s.migrator.Deleted(s.Of) {
		check.Message += "; the CRD's StorageMigrating condition names a migration that was deleted as it ran, which does not stop it"
	}
	if wrong, found := s.misspelt(); found {
		check.Message += "; " + matchesNothing(wrong)
	}
	return check
}

func undecodable(p *audit.Profile) bool { return p.Error != "" }

// misspelt returns a migration that seems meant for this resource but names none, if no correct one came later.
func (s *subject) misspelt() (cluster.Migration, bool) {
	for _, m := range slices.Backward(s.audit.Migrations.All) {
		if m.Target() == s.Name {
			break
		}
		name, _, _ := strings.Cut(strings.ToLower(m.Resource), ".")
		near := slices.Contains(s.Of.Aliases(), name) || m.Group != "" && m.Group == s.Of.Group
		if near && s.cluster.Named(m.Target()) == nil {
			return m, true
		}
	}
	return cluster.Migration{}, false
}

func matchesNothing(m cluster.Migration) string {
	return fmt.Sprintf("migration %s names resource %q of group %q, which matches nothing", m.Name, m.Resource, m.Group)
}
