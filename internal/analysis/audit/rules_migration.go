package audit

import (
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

var migrationRules = []Rule{{
	ID: "migration-failed", Severity: report.Warning, Section: report.KeepOldVersion,
	Raised:   "The resource's newest StorageVersionMigration failed.",
	resource: func(s subject) bool { return s.migrationIs(decode.MigrationFailed) },
	explain: func(s subject, _ Selection) (string, report.Text) {
		m := s.currentMigration()
		return "migration " + m.Name + " " + m.Progress(),
			report.Textf("`%s` looks for the cause", s.command("verify"))
	},
}, {
	ID: "migration-contradicted", Severity: report.Warning, Section: report.KeepOldVersion,
	Raised:   "The resource's newest StorageVersionMigration says Succeeded, and objects are stale.",
	resource: func(s subject) bool { return s.migrationIs(decode.MigrationSucceeded) && s.unmigrated().Count > 0 },
	explain: func(s subject, _ Selection) (string, report.Text) {
		stale := s.unmigrated()
		return fmt.Sprintf("migration %s says Succeeded, yet %s still stored as %s", s.currentMigration().Name, s.are(stale), s.some(stale.Versions())),
			report.Textf("a migration does not record its version, and storage may have moved since; `%s` prints a new one", s.command("verify"))
	},
}, {
	ID: "migration-running", Severity: report.Info, Section: report.KeepOldVersion,
	Raised:   "The resource's newest StorageVersionMigration has not ended.",
	Gates:    Gates{Check: report.CheckMigrator},
	resource: func(s subject) bool { return s.migrationIs(decode.MigrationRunning, decode.MigrationPending) },
	explain: func(s subject, _ Selection) (string, report.Text) {
		m := s.currentMigration()
		message := "migration " + m.Name + " " + m.Progress()
		if s.trimmedByRunningMigration() && s.Select(s.Unlisted).Count > 0 {
			message += "; " + s.WhyUnlisted()
		}
		if s.audit.Source.Type != string(source.Etcd) {
			return message, report.Textf("`%s` says how far it had come; on a live etcd, --wait follows it", s.command("verify"))
		}
		return message, report.Textf("follow it with `%s`", s.audit.cluster.Flags.Newest().Etcdscope("verify", s.Name).With("--wait", "10m"))
	},
}}

func (s subject) currentMigration() cluster.Migration {
	m, _ := s.audit.Migrations.Current(s.Name)
	return m
}

func (s subject) migrationIs(states ...decode.MigrationState) bool {
	m, exists := s.audit.Migrations.Current(s.Name)
	return exists && slices.Contains(states, m.State)
}

func (s subject) unmigrated() Selection {
	return s.Select(func(p *Profile) bool { return p.Listed && (s.Stale(p) || s.behindSiblings(p)) })
}

// trimmedByRunningMigration reports whether a version that storedVersions lacks is only a migration's usual course.
func (s subject) trimmedByRunningMigration() bool {
	return s.CRD != nil && s.CRD.Migrating.Reason == schema.MigrationRunning && s.migrationIs(decode.MigrationRunning, decode.MigrationPending)
}

// Unlisted reports whether objects are stored at a version that the CRD defines and storedVersions lacks.
func (c *Census) Unlisted(p *Profile) bool {
	return !c.AsShown && c.Defines(p.Version()) && !slices.Contains(c.StoredVersions, p.Version())
}

// WhyUnlisted names the migrator as the cause where the CRD's StorageMigrating condition shows it, and is "" otherwise.
func (c *Census) WhyUnlisted() string {
	return map[string]string{
		schema.MigrationFailed:    "the migrator trims storedVersions also after a failure, and the CRD's StorageMigrating condition says that the last migration failed",
		schema.MigrationRunning:   "the migrator trims storedVersions as a CRD's second migration starts",
		schema.MigrationSucceeded: "the migrator trimmed storedVersions after a migration that missed them",
	}[c.CRD.Migrating.Reason]
}
