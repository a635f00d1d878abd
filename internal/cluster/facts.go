package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Namespaces returns the names of the live namespaces. It goes by keys, which need no decoding.
func (c *Cluster) Namespaces(ctx context.Context) (sets.Set[string], error) {
	folder, names := c.Prefixes[0]+namespacesFolder, sets.New[string]()
	err := c.View.Scan(ctx, source.Query{Prefix: folder, KeysOnly: true}, source.Each(func(record source.Record) error {
		names.Insert(string(record.Key[len(folder):]))
		return nil
	}))
	return names, err
}

// Migration is a StorageVersionMigration with its record.
type Migration struct {
	decode.Migration
	Record source.Record
	// Deleted is set if only history has it.
	Deleted bool
	// cut is set if Message is only the public part.
	cut bool
}

// Target returns the full name of the resource that the migration rewrites.
func (m Migration) Target() string { return strings.TrimSuffix(m.Resource+"."+m.Group, ".") }

// Underway reports whether the migration has not ended.
func (m Migration) Underway() bool { return m.Pending() || m.Running() }

// Pending reports whether it has not started.
func (m Migration) Pending() bool { return m.State == decode.MigrationPending }

// Running reports whether it has started and not ended.
func (m Migration) Running() bool { return m.State == decode.MigrationRunning }

// Failed reports whether it ended so.
func (m Migration) Failed() bool { return m.State == decode.MigrationFailed }

// Succeeded reports whether it claims to have.
func (m Migration) Succeeded() bool { return m.State == decode.MigrationSucceeded }

// Migrations are a cluster's StorageVersionMigrations, of either API.
type Migrations struct {
	All    []Migration // oldest first
	Unread []string    // keys of those that are sealed or damaged, and so could be about any resource
}

// Current returns the newest migration of a resource, or the running one that the newest waits for.
func (m Migrations) Current(resource string) (current Migration, found bool) {
	for _, migration := range m.All {
		queued := current.State == decode.MigrationRunning && migration.State == decode.MigrationPending
		if migration.Target() == resource && !queued {
			current, found = migration, true
		}
	}
	return current, found
}

// Progress says how far a migration has come, after its name: "failed: ...".
func (m Migration) Progress() string {
	text := map[decode.MigrationState]string{
		decode.MigrationPending: "has not started", decode.MigrationRunning: "is running",
		decode.MigrationFailed: "failed", decode.MigrationSucceeded: "says Succeeded",
	}[m.State]
	switch {
	case m.State == decode.MigrationSucceeded:
	case m.cut:
		text = strings.TrimSuffix(text+": "+cmp.Or(m.Message, m.Reason), ": ")
		text += " (its full message may quote a hidden value; get --reveal shows it)"
	case m.State == decode.MigrationFailed || m.Message != "":
		text += ": " + cmp.Or(m.Message, m.Reason, "it gives no reason")
	}
	return text
}

var migrationFolders = []string{"/migration.k8s.io/storageversionmigrations/", "/storageversionmigrations/"}

func readMigration(decoder *decode.Decoder, record source.Record) (Migration, error) {
	migration, err := decode.ReadMigration(decoder.Read(record.Key, record.Value))
	public, private := SplitMigrationMessage(migration.Message)
	migration.Message = public
	return Migration{Migration: migration, Record: record, cut: private != ""}, err
}

// DeletedMigrations returns the last state of each migration that history shows to be deleted.
func (c *Cluster) DeletedMigrations(ctx context.Context) (deleted []Migration, err error) {
	decoder, last := c.Decoder(), map[string]Migration{}
	for _, folder := range migrationFolders {
		err := c.History(ctx, source.Query{Prefix: c.Prefixes[0] + folder}, func(entry Entry) error {
			key := string(entry.Key)
			if migration, seen := last[key]; entry.Deleted && seen {
				migration.Deleted, migration.Record = true, source.Record{}
				deleted = append(deleted, migration)
			}
			delete(last, key)
			if migration, unread := readMigration(decoder, entry.Record); unread == nil && !entry.Deleted {
				last[key] = migration
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

// Migrations reads the cluster's StorageVersionMigrations.
func (c *Cluster) Migrations(ctx context.Context) (found Migrations, err error) {
	decoder := c.Decoder()
	for _, folder := range migrationFolders {
		err := c.View.Scan(ctx, source.Query{Prefix: c.Prefixes[0] + folder}, source.Each(func(record source.Record) error {
			if migration, err := readMigration(decoder, record); err == nil {
				found.All = append(found.All, migration)
			} else {
				found.Unread = append(found.Unread, string(record.Key))
			}
			return nil
		}))
		if err != nil {
			return Migrations{}, err
		}
	}
	slices.SortStableFunc(found.All, func(a, b Migration) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Record.CreateRevision, b.Record.CreateRevision))
	})
	return found, nil
}
