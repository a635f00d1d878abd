package layer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/layer"
	"github.com/etcdscope/etcdscope/internal/source/sourcetest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func snapshot(t *testing.T, server *etcdtest.Server) source.Store {
	store, err := file.OpenWith(t.Context(), server.Snapshot(t), source.Options{Export: true})
	testkit.Check(t, err)
	t.Cleanup(func() { _ = store.Close() }) // the suite closes its own
	return store
}

func at(t *testing.T, store source.Store, revision int64) layer.View {
	view, err := store.At(t.Context(), revision)
	testkit.Check(t, err)
	return view.(layer.View)
}

// lay returns base with the records that a later snapshot has after it.
func lay(t *testing.T, base, later source.Store) *layer.Layer {
	l, err := layer.New(t.Context(), base)
	testkit.Check(t, err)
	for r, attributes := range at(t, later, 0).(index.View).Since(l.Revision()) {
		l.Add(r, attributes)
	}
	return l
}

// answers returns all that a view says to a query.
func answers(t *testing.T, view layer.View, q source.Query) map[string]any {
	count, err := view.Count(t.Context(), q.Prefix)
	testkit.Check(t, err)
	var exported []string
	testkit.Check(t, view.Export(t.Context(), func(r source.Record, attributes source.Attributes) error {
		exported = append(exported, fmt.Sprint(r, attributes))
		return nil
	}))
	return map[string]any{
		"Count": count, "Export": exported,
		"Scan": fmt.Sprint(sourcetest.Collect(t, view.Scan, q)), "History": fmt.Sprint(sourcetest.Collect(t, view.History, q)),
	}
}

func checkEveryRevision(t *testing.T, dice *rand.Rand, l *layer.Layer, whole source.Store) {
	t.Helper()
	if newest := at(t, whole, 0).Revision(); l.Revision() != newest {
		t.Fatalf("the layer ends at revision %d, and etcd at %d", l.Revision(), newest)
	}
	for revision := l.Oldest(); revision <= l.Revision(); revision++ {
		for range 6 {
			q := sourcetest.RandomQuery(dice)
			if diff := cmp.Diff(answers(t, at(t, whole, revision), q), answers(t, at(t, l, revision), q)); diff != "" {
				t.Fatalf("%+v at revision %d (-etcd +layer):\n%s", q, revision, diff)
			}
		}
	}
}

// checkLookups asks what a replay asks between two writes.
func checkLookups(t *testing.T, dice *rand.Rand, l *layer.Layer, etcd clientv3.KV) {
	t.Helper()
	for range 20 {
		from, end := sourcetest.RandomKey(dice), sourcetest.RandomKey(dice)
		response, err := etcd.Get(t.Context(), from, clientv3.WithRange(end))
		testkit.Check(t, err)
		var got, want []string
		for _, kv := range response.Kvs {
			want = append(want, fmt.Sprintf("%s %s %d %d", kv.Key, kv.Value, kv.ModRevision, kv.Version))
		}
		for _, key := range l.Keys([]byte(from), []byte(end)) {
			r, attributes := l.Get(key)
			got = append(got, fmt.Sprintf("%s %s %d %d", key, r.Value, l.Modified(key), attributes.Version))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("the keys from %s to %s (-etcd +layer):\n%s", from, end, diff)
		}
	}
}

func TestALayerAnswersAsEtcdsOwnFileDoes(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			server, dice := etcdtest.Start(t), rand.New(rand.NewPCG(seed, 0))
			var stages []source.Store
			for range 4 {
				sourcetest.Scribble(t, server.Client, dice, 25)
				stages = append(stages, snapshot(t, server))
			}
			whole := stages[3]
			l := lay(t, stages[0], whole)
			checkLookups(t, dice, l, server.Client)
			checkEveryRevision(t, dice, l, whole)

			// The newer layer's base is before the older one's end, and then after it.
			for _, stage := range [][2]int{{2, 1}, {1, 2}} {
				older := lay(t, stages[0], stages[stage[0]])
				older.Keys(nil, nil)
				sourcetest.Collect(t, at(t, older, 0).Scan, source.Query{})
				testkit.Check(t, older.Graft(t.Context(), lay(t, stages[stage[1]], whole)))
				checkLookups(t, dice, older, server.Client)
				checkEveryRevision(t, dice, older, whole)
			}
		})
	}
}

func TestALayerPassesTheSuite(t *testing.T) {
	t.Parallel()
	sourcetest.Run(t, func(t *testing.T, writes []sourcetest.Write) (source.Store, []int64) {
		first, second := etcdtest.Start(t), etcdtest.Start(t)
		compaction := slices.IndexFunc(writes, func(w sourcetest.Write) bool { return w.Compact })
		sourcetest.Play(t, first.Client, writes[:compaction+1])
		revisions := sourcetest.Play(t, second.Client, writes)
		return lay(t, snapshot(t, first), snapshot(t, second)), revisions
	})
}

func TestLeasesFollowTheirGrantsAndAGraft(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	grant := func() int64 {
		granted, err := server.Client.Grant(t.Context(), 3600)
		testkit.Check(t, err)
		_, err = server.Client.Put(t.Context(), fmt.Sprint(granted.ID), "", clientv3.WithLease(granted.ID))
		testkit.Check(t, err)
		return int64(granted.ID)
	}
	check := func(l *layer.Layer, revision int64, want ...int64) {
		t.Helper()
		leases, err := at(t, l, revision).Leases(t.Context())
		testkit.Check(t, err)
		var got []int64
		for _, lease := range leases {
			got = append(got, lease.ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the leases at revision %d are %d, want %d", revision, got, want)
		}
	}
	ended, kept := grant(), grant()
	base, start := snapshot(t, server), server.Revision()
	_, err := server.Client.Revoke(t.Context(), clientv3.LeaseID(ended))
	testkit.Check(t, err)
	added := grant()
	later := snapshot(t, server)

	logged := lay(t, base, later)
	logged.Revoke(ended)
	logged.Grant(source.Lease{ID: added})
	check(logged, start, ended, kept)
	check(logged, 0, kept, added)

	grafted := lay(t, base, base)
	testkit.Check(t, grafted.Graft(t.Context(), lay(t, later, later)))
	check(grafted, 0, kept, added)
}
