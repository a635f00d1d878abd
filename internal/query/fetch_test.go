package query_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

const deleting = `,"deletionTimestamp":"2026-01-01T00:00:00Z"`

func namespace(name, more string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q%s}}`, name, more)
}

// owned returns an object whose UID is its name. owners are the contents of its ownerReferences.
func owned(apiVersion, kind, namespace, name, owners string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"namespace":%q,"name":%q,"uid":%[4]q,"ownerReferences":[%s]}}`,
		apiVersion, kind, namespace, name, owners)
}

func keysOf(found *query.Objects) (keys []string) {
	for _, entry := range found.Entries() {
		keys = append(keys, string(entry.Key))
	}
	return keys
}

// emptied deletes the namespace shop as Kubernetes does, and returns the revision at which that began.
func emptied(t *testing.T, server *etcdtest.Server) (target cluster.Target, began int64) {
	t.Helper()
	values := map[string]string{"/registry/namespaces/default": namespace("default", ""), "/registry/namespaces/shop": namespace("shop", "")}
	for _, name := range []string{"a", "b", "dropped"} {
		values["/registry/configmaps/shop/"+name] = owned("v1", "ConfigMap", "shop", name, "")
	}
	target = clustertest.Live(t, server, values)
	remove := func(key string) {
		_, err := server.Client.Delete(t.Context(), "/registry/"+key)
		testkit.Check(t, err)
	}
	remove("configmaps/shop/dropped")
	marked, err := server.Client.Put(t.Context(), "/registry/namespaces/shop", namespace("shop", deleting))
	testkit.Check(t, err)
	remove("configmaps/shop/a")
	remove("configmaps/shop/b")
	remove("namespaces/shop")
	return target, marked.Header.Revision
}

func TestAnExportIsWholeAtEveryRevisionOfADeletion(t *testing.T) {
	server := etcdtest.Start(t)
	target, began := emptied(t, server)
	for target.Revision = began - 1; target.Revision <= server.Revision(); target.Revision++ {
		c := clustertest.Open(t, target)
		whole, err := query.Fetch(t.Context(), c, query.Request{Name: query.Name{Namespace: "shop"}, All: true, Export: true})
		testkit.Check(t, err)
		want := []string{"/registry/namespaces/shop", "/registry/configmaps/shop/a", "/registry/configmaps/shop/b"}
		if diff := cmp.Diff(want, keysOf(whole)); diff != "" || len(whole.Coverage) > 0 {
			t.Errorf("revision %d: %s, with gaps %v", target.Revision, diff, whole.Coverage)
		}
		if told := strings.Contains(strings.Join(whole.Warnings, ""), "DELETED"); told != (target.Revision >= began) {
			t.Errorf("revision %d: the warnings are %q", target.Revision, whole.Warnings)
		}

		// An export of one resource stays at its revision, and names the one to use.
		part, err := query.Fetch(t.Context(), c, query.Request{Name: query.Name{Resource: "cm", Namespace: "shop"}, Export: true})
		testkit.Check(t, err)
		if named := strings.Contains(part.Coverage.String(), fmt.Sprintf("--revision %d ", began-1)); named != (target.Revision >= began) {
			t.Errorf("revision %d: the gaps are %v", target.Revision, part.Coverage)
		}

		// So does one of all namespaces, for as long as that namespace is among them.
		part, err = query.Fetch(t.Context(), c, query.Request{Name: query.Name{Resource: "cm"}, Export: true})
		testkit.Check(t, err)
		if inside := target.Revision >= began && target.Revision < server.Revision(); part.Coverage.Has(report.Gone) != inside {
			t.Errorf("revision %d, all namespaces: the gaps are %v", target.Revision, part.Coverage)
		}
	}
	target.Revision = 0
	_, err := query.Fetch(t.Context(), clustertest.Open(t, target), query.Request{Name: query.Name{Namespace: "shop"}, All: true})
	if !errors.Is(err, query.ErrNotFound) {
		t.Errorf("a deleted namespace passes for a live one: %v", err)
	}
}

func TestAnExportMissesTheObjectsThatACRDHasTaken(t *testing.T) {
	crd := func(more string) string {
		return `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"things.a.io"` + more + `},
			"spec":{"group":"a.io","scope":"Namespaced","names":{"plural":"things","kind":"Thing"},
			"versions":[{"name":"v1","served":true,"storage":true}]}}`
	}
	const crdKey, thingKey = "/registry/apiextensions.k8s.io/customresourcedefinitions/things.a.io", "/registry/a.io/things/shop/one"
	server := etcdtest.Start(t)
	target := clustertest.Live(t, server, map[string]string{
		"/registry/namespaces/shop": namespace("shop", ""), crdKey: crd(""), thingKey: owned("a.io/v1", "Thing", "shop", "one", ""),
	})
	before := server.Revision()
	_, err := server.Client.Put(t.Context(), crdKey, crd(deleting))
	testkit.Check(t, err)
	_, err = server.Client.Delete(t.Context(), thingKey)
	testkit.Check(t, err)
	request := query.Request{Name: query.Name{Namespace: "shop"}, All: true, Export: true}
	found, err := query.Fetch(t.Context(), clustertest.Open(t, target), request)
	testkit.Check(t, err)
	if !strings.Contains(found.Coverage.String(), fmt.Sprintf("--revision %d ", before)) {
		t.Errorf("got %q, with gaps %v", keysOf(found), found.Coverage)
	}
}

func TestAnExportFromInsideACompactedDeletionHasAGap(t *testing.T) {
	server := etcdtest.Start(t)
	target, began := emptied(t, server)
	_, err := server.Client.Compact(t.Context(), began+1)
	testkit.Check(t, err)
	for target.Revision = began + 1; target.Revision <= server.Revision(); target.Revision++ {
		request := query.Request{Name: query.Name{Namespace: "shop"}, All: true, Export: true}
		found, err := query.Fetch(t.Context(), clustertest.Open(t, target), request)
		testkit.Check(t, err)
		if len(found.Entries()) != 2 || !found.Coverage.Has(report.Gone) {
			t.Errorf("revision %d: %q, with gaps %v", target.Revision, keysOf(found), found.Coverage)
		}
	}
}

func TestTheTimelineAndTheExportAgreeOnWhereADeletionBegan(t *testing.T) {
	server := etcdtest.Start(t)
	target, began := emptied(t, server)
	c := clustertest.Open(t, target)
	records, err := query.Revisions(t.Context(), c, query.Name{Resource: "ns", Name: "shop"})
	testkit.Check(t, err)
	if d := query.LastDeletion(c, records); d.Began != began || !d.Stands() {
		t.Errorf("got %+v, want revision %d", d, began)
	}
	chronicle, err := c.Chronicle(t.Context(), object.Stamps)
	testkit.Check(t, err)
	cascades := query.NewCascades(c)
	for _, write := range chronicle.Writes {
		if d := cascades.Next(write); (d != nil) != (write.Revision >= began) || d != nil && d.Began != began {
			t.Errorf("the write of revision %d belongs to %+v", write.Revision, d)
		}
	}
}

func TestDependentsGoByUIDAndNamespace(t *testing.T) {
	by := func(uid string, controller bool) string {
		return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web","uid":%q,"controller":%t}`, uid, controller)
	}
	c := clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/namespaces/n":        namespace("n", ""),
		"/registry/replicasets/n/web":   owned("apps/v1", "ReplicaSet", "n", "web", ""),
		"/registry/pods/n/controlled":   owned("v1", "Pod", "n", "controlled", by("web", true)),
		"/registry/pods/n/named":        owned("v1", "Pod", "n", "named", by("web", false)),
		"/registry/pods/n/of-old-owner": owned("v1", "Pod", "n", "of-old-owner", by("older", false)),
		"/registry/pods/other/far":      owned("v1", "Pod", "other", "far", by("web", true)),
		"/registry/pods/n/sealed":       "k8s:enc:aescbc:v1:key1:" + strings.Repeat("x", 32),
	}))
	owner, err := query.Find(t.Context(), c, query.Name{Resource: "rs", Name: "web"})
	testkit.Check(t, err)
	found, err := query.Below(t.Context(), c, query.Selection{}, query.NewReader(c, false).Open(owner))
	testkit.Check(t, err)
	want := query.Found{"/registry/pods/n/controlled": query.Match, "/registry/pods/n/named": query.Match, "/registry/pods/n/sealed": query.Unread}
	if diff := cmp.Diff(want, found); diff != "" {
		t.Error(diff)
	}

	exported, err := query.Fetch(t.Context(), c, query.Request{Name: query.Name{Namespace: "n"}, All: true, Export: true})
	testkit.Check(t, err)
	if keys := keysOf(exported); slices.Contains(keys, "/registry/pods/n/controlled") || !slices.Contains(keys, "/registry/pods/n/named") {
		t.Errorf("an export must leave out only what a controller makes again, and has %q", keys)
	}
}
