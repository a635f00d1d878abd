package space_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/analysis/space"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// churn writes and deletes ConfigMaps at random, compacts midway, and keeps its own account of each key.
func churn(t *testing.T, server *etcdtest.Server) map[string]report.UsageRow {
	random, rows := rand.New(rand.NewPCG(1, 2)), map[string]report.UsageRow{}
	for round := range 40 {
		var ops []clientv3.Op
		for _, n := range random.Perm(1500)[:100] {
			key := fmt.Sprintf("/registry/configmaps/ns%d/cm%d", n%3, n)
			row := rows[key]
			value := fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"cm%d","namespace":"ns%d"},"data":{"a":%q}}`, n, n%3, strings.Repeat("x", random.IntN(99)))
			next := report.UsageRow{Name: key, HistoryBytes: row.HistoryBytes + row.LiveBytes, Writes: row.Writes + 1}
			if row.Objects == 1 && random.IntN(3) == 0 {
				ops = append(ops, clientv3.OpDelete(key))
			} else {
				ops, next.Objects, next.LiveBytes = append(ops, clientv3.OpPut(key, value)), 1, int64(len(value))
			}
			rows[key] = next
		}
		_, err := server.Client.Txn(t.Context()).Then(ops...).Commit()
		testkit.Check(t, err)
		if round != 10 {
			continue
		}
		_, err = server.Client.Compact(t.Context(), server.Revision(), clientv3.WithCompactPhysical())
		testkit.Check(t, err)
		for key, row := range rows {
			row.HistoryBytes, row.Writes = 0, 0
			if rows[key] = row; row.Objects == 0 {
				delete(rows, key)
			}
		}
	}
	return rows
}

func TestMeasure(t *testing.T) {
	server := etcdtest.Start(t)
	want := churn(t, server)
	for name, target := range map[string]cluster.Target{"live": clustertest.Live(t, server, nil), "snapshot": clustertest.File(t, server.Snapshot(t))} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.Open(t, target)
			measure := func(o space.Options) report.Usage {
				usage, err := space.Measure(t.Context(), c, o)
				testkit.Check(t, err)
				return usage
			}
			objects, got := measure(space.Options{By: space.ByObject}), map[string]report.UsageRow{}
			for _, row := range objects.Rows {
				got[row.Name] = row
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("objects: %s", diff)
			}
			for _, by := range []string{space.ByResource, space.ByNamespace, space.ByField} {
				addsUp(t, measure(space.Options{By: by}), objects.Total)
			}
			namespaces := measure(space.Options{By: space.ByNamespace}).Rows
			addsUp(t, measure(space.Options{Selection: query.Of(namespaces[0].Name)}), namespaces[0])
			for _, sort := range []string{report.SortSize, report.SortLive, report.SortHistory, report.SortWrites} {
				all, top := measure(space.Options{By: space.ByObject, Sort: sort}), measure(space.Options{By: space.ByObject, Sort: sort, Limit: 7})
				sorted := slices.IsSortedFunc(all.Rows, func(a, b report.UsageRow) int { return int(b.Weight(sort) - a.Weight(sort)) })
				if !sorted || !slices.Equal(top.Rows, all.Rows[:7]) || top.Omitted != len(want)-7 {
					t.Errorf("by %s: sorted %t, the top is %v and %d more", sort, sorted, top.Rows, top.Omitted)
				}
			}
		})
	}
}

func addsUp(t *testing.T, usage report.Usage, want report.UsageRow) {
	t.Helper()
	var liveBytes, historyBytes int64
	for _, row := range usage.Rows {
		liveBytes, historyBytes = liveBytes+row.LiveBytes, historyBytes+row.HistoryBytes
	}
	if liveBytes != want.LiveBytes || historyBytes != want.HistoryBytes {
		t.Errorf("by %s: %d live and %d in history, want %+v", usage.By, liveBytes, historyBytes, want)
	}
}

func TestWritersOfOneSecondShareARow(t *testing.T) {
	written := func(secondOfB int) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"managedFields":[
			{"manager":"b","time":"2026-01-01T00:00:0%dZ"},{"manager":"a","time":"2026-01-01T00:00:01Z"}]}}`, secondOfB)
	}
	target := clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/configmaps/shop/x": written(0), "/registry/configmaps/shop/y": written(1), "/registry/configmaps/shop/z": written(2),
		"/registry/namespaces/shop": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}}`,
	})
	usage, err := space.Measure(t.Context(), clustertest.Open(t, target), space.Options{By: space.ByManager, Selection: query.Of("shop")})
	testkit.Check(t, err)
	var names []string
	for _, row := range usage.Rows {
		names = append(names, row.Name)
	}
	if diff := cmp.Diff([]string{"a", "a or b", "b"}, names); diff != "" {
		t.Error(diff)
	}
}
