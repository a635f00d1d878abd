package members_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.etcd.io/etcd/pkg/v3/traceutil"

	"github.com/etcdscope/etcdscope/internal/analysis/members"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/live"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func dial(t *testing.T, name string, server *etcdtest.Server) open.Member {
	store, err := live.Dial(t.Context(), live.Config{Endpoints: []string{server.Endpoint}, Serializable: true})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	return open.Member{Name: name, Store: store}
}

func saved(t *testing.T, name string, server *etcdtest.Server) open.Member {
	return open.Member{Name: name, Store: clustertest.File(t, server.Snapshot(t)).Store}
}

// writeAlone changes one member's copy behind raft's back, in one revision.
func writeAlone(server *etcdtest.Server, keysAndValues ...string) {
	txn := server.Etcd.Server.KV().Write(traceutil.TODO())
	for i := 0; i < len(keysAndValues); i += 2 {
		txn.Put([]byte(keysAndValues[i]), []byte(keysAndValues[i+1]), 0)
	}
	txn.End()
}

// dying fails in the middle of a scan.
type dying struct {
	source.Store
	source.View
}

func (d dying) At(ctx context.Context, revision int64) (_ source.View, err error) {
	d.View, err = d.Store.At(ctx, revision)
	return d, err
}

func (d dying) Scan(ctx context.Context, q source.Query, visit source.Visitor) error {
	q.Limit = 3
	return errors.Join(d.View.Scan(ctx, q, visit), errors.New("it went away"))
}

func TestCompare(t *testing.T) {
	servers := etcdtest.Cluster(t, 3)
	empty := saved(t, "empty", servers[2])
	for i := range 700 {
		for _, server := range servers {
			writeAlone(server, fmt.Sprint("/k/", i), "same")
		}
	}
	earlier, sound := saved(t, "earlier", servers[0]), servers[0].Revision()
	writeAlone(servers[0], "/k/1", "right", "/z", "right")
	writeAlone(servers[1], "/k/1", "right", "/z", "right")
	writeAlone(servers[2], "/k/1", "wrong", "/extra", "wrong")
	a, b, c := dial(t, "a", servers[0]), dial(t, "b", servers[1]), dial(t, "c", servers[2])
	dead := open.Member{Name: "dead", Err: errors.New("connection refused")}

	for name, test := range map[string]struct {
		given    []open.Member
		revision int64
		want     string
		replaces bool
	}{
		"one is odd":            {given: []open.Member{a, c, b}, want: "fail: agrees odd agrees: /extra /k/1 /z", replaces: true},
		"as files":              {given: []open.Member{saved(t, "a", servers[0]), saved(t, "b", servers[1]), saved(t, "c", servers[2])}, want: "fail: agrees agrees odd: /extra /k/1 /z", replaces: true},
		"two have no majority":  {given: []open.Member{a, c}, want: "fail: differs differs: /extra /k/1 /z"},
		"two of five are none":  {given: []open.Member{a, b, c, dead, dead}, want: "fail: agrees agrees odd unknown unknown: /extra /k/1 /z"},
		"before the fault":      {given: []open.Member{a, b, c}, revision: sound, want: "pass: agrees agrees agrees:"},
		"saved a moment before": {given: []open.Member{a, earlier}, want: "pass: agrees agrees:"},
		"one is dead":           {given: []open.Member{a, b, dead}, want: "unknown: agrees agrees unknown:"},
		"one is left":           {given: []open.Member{a, dead}, want: "unknown: unknown unknown:"},
		"one dies":              {given: []open.Member{a, b, {Name: "c", Store: dying{Store: c.Store}}}, want: "unknown: agrees agrees unknown:"},
		"one has lost its data": {given: []open.Member{a, b, empty}, want: "unknown: agrees agrees unknown:"},
		"one member twice":      {given: []open.Member{a, dial(t, "alias", servers[0])}, want: "unknown: unknown unknown:"},
		"a future revision":     {given: []open.Member{a, b}, revision: 9999, want: "unknown: unknown unknown:"},
	} {
		t.Run(name, func(t *testing.T) {
			doc, err := members.Compare(t.Context(), cluster.Target{Revision: test.revision}, test.given)
			testkit.Check(t, err)
			got := string(doc.Result) + ":"
			for _, m := range doc.Members {
				if got += " " + string(m.State); (m.Why != "") != (m.State == report.MemberUnknown) {
					t.Errorf("%s is %s because %q", m.Name, m.State, m.Why)
				}
			}
			got += ":"
			for _, difference := range doc.Differences {
				got += " " + difference.Key
			}
			if got != test.want || strings.Contains(fmt.Sprint(doc.Steps), "remove c") != test.replaces {
				t.Errorf("got %q, want %q; steps: %v", got, test.want, doc.Steps)
			}
		})
	}
}

func TestADataDirectoryCountsOnceAndOnlyByItsDatabase(t *testing.T) {
	servers := etcdtest.Cluster(t, 3)
	compare := func(paths ...string) report.Members {
		var given []open.Member
		for _, path := range paths {
			given = append(given, open.Member{Name: path, Store: clustertest.File(t, path).Store})
		}
		doc, err := members.Compare(t.Context(), cluster.Target{}, given)
		testkit.Check(t, err)
		return doc
	}
	for i, server := range servers {
		writeAlone(server, "/k", fmt.Sprint(i/2))
	}
	if doc := compare(servers[0].Dir, servers[1].Dir, servers[2].Dir); doc.Result != report.Unknown || !strings.Contains(doc.Members[2].Why, "--endpoints") {
		t.Errorf("the logs of running members gave %+v", doc)
	}
	for _, server := range servers {
		server.Stop()
	}
	if doc := compare(servers[0].Dir, servers[0].Dir); doc.Result != report.Unknown || !strings.Contains(doc.Members[1].Why, "same member") {
		t.Errorf("one member twice gave %+v", doc)
	}
}
