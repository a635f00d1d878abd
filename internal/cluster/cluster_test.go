package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func object(apiVersion, kind, namespace, name string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"namespace":%q,"name":%q}}`, apiVersion, kind, namespace, name)
}

// small returns a cluster of two objects under each prefix.
func small(prefixes ...string) map[string]string {
	values := map[string]string{}
	for _, prefix := range prefixes {
		values[prefix+"/namespaces/a"] = object("v1", "Namespace", "", "a")
		values[prefix+"/acme.example.com/orders/a/one"] = object("acme.example.com/v1", "Order", "a", "one")
	}
	return values
}

func resourcesByKey(t *testing.T, target cluster.Target) (map[string]string, error) {
	return cluster.Read(t.Context(), target, func(c *cluster.Cluster) (map[string]string, error) {
		names := map[string]string{}
		return names, c.Scan(t.Context(), source.Query{}, func(entry cluster.Entry) error {
			if entry.Resource != nil {
				names[string(entry.Key)] = fmt.Sprint(entry.Resource.Name, " ", entry.Resource.Type)
			}
			return nil
		})
	})
}

func TestAnyPrefixIsFound(t *testing.T) {
	for _, prefix := range []string{"/registry", "/clusters/eu.example.com/pods", ""} {
		values := small(prefix)
		values["/aaa/config"], values["compact_rev_key"], values[prefix+"/health"] = "text", "", `{"health":"true"}`
		got, err := resourcesByKey(t, clustertest.Live(t, etcdtest.Start(t), values))
		testkit.Check(t, err)
		want := map[string]string{prefix + "/namespaces/a": "namespaces builtin", prefix + "/acme.example.com/orders/a/one": "orders.acme.example.com orphaned"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("under %q: %s", prefix, diff)
		}
	}
}

func TestTwoClustersNeedAPrefix(t *testing.T) {
	for _, other := range []string{"/registry-b", "/registry/a", "/registry/z"} {
		target := clustertest.Live(t, etcdtest.Start(t), small("/registry", other))
		if _, err := resourcesByKey(t, target); err == nil || !strings.Contains(err.Error(), "more than one cluster") {
			t.Errorf("with %s: %v", other, err)
		}
		for _, target.Prefix = range []string{"/registry", other} {
			got, err := resourcesByKey(t, target)
			if len(got) != 2 || got[target.Prefix+"/namespaces/a"] == "" {
				t.Errorf("with %s, under %s: %v, %v", other, target.Prefix, got, err)
			}
		}
	}
}

func TestOtherAPIServersAreAggregated(t *testing.T) {
	for file, want := range map[string][2]string{
		"openshift":    {"/openshift.io/routes/hall/dimmer", "routes.route.openshift.io aggregated"},
		"unknown-kind": {"/registry/metering.example.com/meters/hall/main", "meters.metering.example.com aggregated"},
	} {
		got, err := resourcesByKey(t, clustertest.File(t, testkit.Unpack(t, "awkward/"+file+".db.unpack.gz")))
		if got[want[0]] != want[1] {
			t.Errorf("%s is %q, want %q (%v)", want[0], got[want[0]], want[1], err)
		}
	}
	values := small("/registry")
	values["/registry/apiregistration.k8s.io/apiservices/v1.acme.example.com"] =
		`{"apiVersion":"apiregistration.k8s.io/v1","kind":"APIService","metadata":{"name":"v1.acme.example.com"},"spec":{"group":"acme.example.com","service":{"name":"acme"}}}`
	got, err := resourcesByKey(t, clustertest.Live(t, etcdtest.Start(t), values))
	if name := got["/registry/acme.example.com/orders/a/one"]; name != "orders.acme.example.com aggregated" {
		t.Errorf("behind an APIService: %q, %v", name, err)
	}
}

func TestUnreadValuesAreNamedByTheirKeys(t *testing.T) {
	const sealed = "k8s:enc:aescbc:v1:key1:0123456789abcdef0123456789abcdef"
	want := map[string]string{
		"/kubernetes.io/a.example.com/jobs/a/one":   "jobs.a.example.com orphaned",
		"/kubernetes.io/z.example.com/jobs/a/one":   "jobs.z.example.com orphaned",
		"/kubernetes.io/namespaces/a":               "namespaces builtin",
		"/openshift.io/oauth/accesstokens/sha256~a": "oauthaccesstokens.oauth.openshift.io aggregated",
		"/openshift.io/routes/a/one":                "routes.route.openshift.io aggregated",
	}
	values := map[string]string{}
	for key := range want {
		values[key] = sealed
	}
	const garbage, user = "/kubernetes.io/b.example.com/orders/a/one", "/openshift.io/users/u"
	values[garbage], want[garbage] = "garbage", "orders.b.example.com orphaned"
	values[user], want[user] = "k8s\x00\x0a\x1c\x0a\x14user.openshift.io/v1\x12\x04User\x12\x05\x0a\x03\x0a\x01u", "users.user.openshift.io aggregated"
	got, err := resourcesByKey(t, clustertest.Live(t, etcdtest.Start(t), values))
	testkit.Check(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReadStartsAgainAfterCompaction(t *testing.T) {
	server := etcdtest.Start(t)
	target := clustertest.Live(t, server, small("/registry"))
	for overtaken, wantErr := range map[int]bool{1: false, 3: true} {
		calls := 0
		revision, err := cluster.Read(t.Context(), target, func(c *cluster.Cluster) (int64, error) {
			if calls++; calls <= overtaken {
				put, err := server.Client.Put(t.Context(), "compact_rev_key", "")
				testkit.Check(t, err)
				_, err = server.Client.Compact(t.Context(), put.Header.Revision)
				testkit.Check(t, err)
			}
			return c.View.Revision(), c.Scan(t.Context(), source.Query{}, func(cluster.Entry) error { return nil })
		})
		if (err != nil) != wantErr || !wantErr && revision != server.Revision() {
			t.Errorf("overtaken %d times: revision %d of %d, %v", overtaken, revision, server.Revision(), err)
		}
	}
}
