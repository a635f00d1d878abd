package space_test

import (
	"database/sql"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/space"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

func TestKineCountsWhatCompactionWouldDelete(t *testing.T) {
	path := testkit.Unpack(t, "incidents/kine-reclaim.db.gz")
	db, err := sql.Open("sqlite", "file:"+path+"?immutable=1")
	testkit.Check(t, err)
	defer db.Close()
	var want report.UsageRow
	testkit.Check(t, db.QueryRowContext(t.Context(), `SELECT sum(length(value) * stale) + sum(length(old_value) * stale), sum(length(value) * (1 - stale))
		FROM (SELECT *, deleted OR id NOT IN (SELECT max(id) FROM kine GROUP BY name) AS stale FROM kine)`).Scan(&want.HistoryBytes, &want.LiveBytes))
	c := clustertest.Open(t, clustertest.File(t, path))
	for _, by := range []string{space.ByResource, space.ByObject, space.ByField} {
		usage, err := space.Measure(t.Context(), c, space.Options{By: by})
		testkit.Check(t, err)
		addsUp(t, usage, want)
		// Deleting those rows in SQLite freed 7.2 MiB.
		if freed := float64(usage.CompactableBytes) / (1 << 20); freed < 6.9 || freed > 7.5 {
			t.Errorf("a compaction is said to free %.1f MiB", freed)
		}
	}
}
