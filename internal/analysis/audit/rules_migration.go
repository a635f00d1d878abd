package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

var migrationRules = []Rule{{
	ID: "migration-failed", Severity: report.Warning,
	Raised:   "The resource's newest StorageVersionMigration failed.",
	resource: func(s subject) bool { return s.migrationIs(decode.MigrationFailed) },
	explain: func(s subject, _ Selection) (string, string) {
		m := s.newestMigration()
		return fmt.Sprintf("migration %s failed: %s", m.Name, cmp.Or(m.Message, m.Reason, "it gives no reason")),
			fmt.Sprintf("`etcdscope verify %s` looks for the cause", s.quoted())
	},
}, {
	ID: "migration-contradicted", Severity: report.Warning,
	Raised:   "The resource's newest StorageVersionMigration says Succeeded, and objects are stale.",
	resource: func(s subject) bool { return s.migrationIs(decode.MigrationSucceeded) && s.unmigrated().Count > 0 },
	explain: func(s subject, _ Selection) (string, string) {
		stale := s.unmigrated()
		return fmt.Sprintf("migration %s says Succeeded, yet %s still stored as %s", s.newestMigration().Name, s.are(stale), some(stale.Versions())),
			fmt.Sprintf("a migration does not record its version, and storage may have moved since; `etcdscope verify %s` prints a new one", s.quoted())
	},
}, {
	ID: "migration-running", Severity: report.Info,
	Raised:   "The resource's newest StorageVersionMigration has not ended.",
	resource: func(s subject) bool { return s.migrationIs(decode.MigrationRunning, decode.MigrationPending) },
	explain: func(s subject, _ Selection) (string, string) {
		m := s.newestMigration()
		message := fmt.Sprintf("migration %s is running", m.Name)
		if m.State == decode.MigrationPending {
			message = fmt.Sprintf("migration %s has not started", m.Name)
		}
		if m.Message != "" {
			message += ": " + m.Message
		}
		return message, fmt.Sprintf("follow it with `etcdscope verify %s --wait 10m`", s.quoted())
	},
}}

func (s subject) newestMigration() cluster.Migration {
	m, _ := s.audit.Migrations.Newest(s.Name)
	return m
}

func (s subject) migrationIs(states ...decode.MigrationState) bool {
	m, exists := s.audit.Migrations.Newest(s.Name)
	return exists && slices.Contains(states, m.State)
}

func (s subject) unmigrated() Selection {
	return s.Select(func(p *Profile) bool { return p.Listed && (s.Stale(p) || s.behindSiblings(p)) })
}
