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
}

// Target returns the full name of the resource that the migration rewrites.
func (m Migration) Target() string { return strings.TrimSuffix(m.Resource+"."+m.Group, ".") }

// Underway reports whether the migration has not ended.
func (m Migration) Underway() bool {
	return m.State == decode.MigrationPending || m.State == decode.MigrationRunning
}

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

// Standing says how far a migration has come, after its name: "failed: ...".
func (m Migration) Standing() string {
	text := map[decode.MigrationState]string{
		decode.MigrationPending: "has not started", decode.MigrationRunning: "is running",
		decode.MigrationFailed: "failed", decode.MigrationSucceeded: "says Succeeded",
	}[m.State]
	if m.State == decode.MigrationFailed || m.Underway() && m.Message != "" {
		text += ": " + cmp.Or(m.Message, m.Reason, "it gives no reason")
	}
	return text
}

// Migrations reads the cluster's StorageVersionMigrations.
func (c *Cluster) Migrations(ctx context.Context) (found Migrations, err error) {
	decoder := c.Decoder()
	for _, folder := range []string{"/migration.k8s.io/storageversionmigrations/", "/storageversionmigrations/"} {
		err := c.View.Scan(ctx, source.Query{Prefix: c.Prefixes[0] + folder}, source.Each(func(record source.Record) error {
			if migration, err := decode.ReadMigration(decoder.Read(record.Key, record.Value)); err == nil {
				found.All = append(found.All, Migration{migration, record})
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
