package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

var migrationRules = []Rule{{
	ID: "migration-failed", Severity: report.Warning, Section: report.KeepOldVersion,
	Raised:   "The resource's newest StorageVersionMigration failed.",
	resource: func(s subject) bool { return s.migrationIs(decode.MigrationFailed) },
	explain: func(s subject, _ Selection) (string, report.Text) {
		m := s.newestMigration()
		return fmt.Sprintf("migration %s failed: %s", m.Name, cmp.Or(m.Message, m.Reason, "it gives no reason")),
			report.Textf("`%s` looks for the cause", s.command("verify"))
	},
}, {
	ID: "migration-contradicted", Severity: report.Warning, Section: report.KeepOldVersion,
	Raised:   "The resource's newest StorageVersionMigration says Succeeded, and objects are stale.",
	resource: func(s subject) bool { return s.migrationIs(decode.MigrationSucceeded) && s.unmigrated().Count > 0 },
	explain: func(s subject, _ Selection) (string, report.Text) {
		stale := s.unmigrated()
		return fmt.Sprintf("migration %s says Succeeded, yet %s still stored as %s", s.newestMigration().Name, s.are(stale), s.some(stale.Versions())),
			report.Textf("a migration does not record its version, and storage may have moved since; `%s` prints a new one", s.command("verify"))
	},
}, {
	ID: "migration-running", Severity: report.Info, Section: report.KeepOldVersion,
	Raised:   "The resource's newest StorageVersionMigration has not ended.",
	Gates:    Gates{Verify: report.Fail, Check: report.CheckMigrator},
	resource: func(s subject) bool { return s.migrationIs(decode.MigrationRunning, decode.MigrationPending) },
	explain: func(s subject, _ Selection) (string, report.Text) {
		m := s.newestMigration()
		message := fmt.Sprintf("migration %s is running", m.Name)
		if m.State == decode.MigrationPending {
			message = fmt.Sprintf("migration %s has not started", m.Name)
		}
		if m.Message != "" {
			message += ": " + m.Message
		}
		if s.audit.Source.Type != string(source.Etcd) {
			return message, report.Textf("`%s` says how far it had come; on a live etcd, --wait follows it", s.command("verify"))
		}
		return message, report.Textf("follow it with `%s`", s.audit.cluster.Flags.Newest().Etcdscope("verify", s.Name).With("--wait", "10m"))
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
