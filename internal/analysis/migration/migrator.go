package migration

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

// migrator judges the newest StorageVersionMigration, given the result of the objects check.
func (s *subject) migrator(objects report.Result, webhook []string) report.Check {
	m, exists := s.audit.Migrations.Newest(s.Name)
	unread := s.audit.Migrations.Unread
	var check report.Check
	switch {
	case exists && m.State != decode.MigrationSucceeded && (m.State != decode.MigrationFailed || objects != report.Pass):
		check = verdict(report.Fail, "%s", standing(m))
		check.Count, check.Keys = 1, []string{string(m.Record.Key)}
		if causes := s.causes(webhook); len(causes) > 0 {
			check.Message += "; likely cause: " + strings.Join(causes, "; ")
		}
	case len(unread) > 0:
		check = verdict(report.Unknown, "%s could not be read, and might be of this resource", report.Count(len(unread), "StorageVersionMigration"))
		check.Count, check.Keys = len(unread), unread[:min(len(unread), report.MaxKeys)]
	case !exists:
		check = verdict(report.Skipped, "no StorageVersionMigration names it")
	case m.State == decode.MigrationFailed:
		check = verdict(report.Skipped, "%s; the objects passed without it", standing(m))
	case objects == report.Fail:
		check = s.pass(audit.Selection{}, "%s says Succeeded, but does not record to which version", m.Name)
	default:
		check = s.pass(audit.Selection{}, "%s succeeded", m.Name)
	}
	if stray, found := s.stray(); found {
		check.Message += "; " + strayMessage(stray)
	}
	return check
}

func standing(m cluster.Migration) string {
	text := m.Name + map[decode.MigrationState]string{
		decode.MigrationPending: " has not started", decode.MigrationRunning: " is running", decode.MigrationFailed: " failed",
	}[m.State]
	if m.State == decode.MigrationFailed || m.Message != "" {
		text += ": " + cmp.Or(m.Message, m.Reason, "it gives no reason")
	}
	return text
}

func underway(m cluster.Migration) bool {
	return m.State == decode.MigrationPending || m.State == decode.MigrationRunning
}

// causes returns what in the store would make a migration fail or hang.
func (s *subject) causes(webhook []string) (causes []string) {
	add := func(objects audit.Selection, format string, args ...any) {
		if objects.Count > 0 {
			causes = append(causes, report.Count(objects.Count, "object")+" "+fmt.Sprintf(format, args...))
		}
	}
	homeless, broken := s.Select(hasAny(goneNamespace)), s.Select(s.atRemovedVersion)
	add(homeless, "in a namespace that is gone (%s)", some(homeless.Distinct(goneNamespace)))
	add(s.Select(undecodable), "that the API server cannot decode")
	add(broken, "at %s, which the CRD no longer defines", some(broken.Versions()))
	// The controller writes by server-side apply.
	add(s.Select(hasAny(s.managersAt(""))), "with managedFields at a version that the CRD no longer defines")
	return append(causes, webhook...)
}

func undecodable(p *audit.Profile) bool { return p.Error != "" }

func goneNamespace(p *audit.Profile) []string {
	if p.GoneNamespace == "" {
		return nil
	}
	return []string{p.GoneNamespace}
}

// stray returns a migration that seems meant for this resource and names none, if no sound one came later.
func (s *subject) stray() (cluster.Migration, bool) {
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

func strayMessage(m cluster.Migration) string {
	return fmt.Sprintf("migration %s names resource %q of group %q, which matches nothing", m.Name, m.Resource, m.Group)
}
