package query_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestAResourceLeftOnlyInHistoryCanBeNamed(t *testing.T) {
	server := etcdtest.Start(t)
	target := clustertest.Live(t, server, map[string]string{
		"/registry/namespaces/a":                  namespace("a", ""),
		"/registry/acme.example.com/orders/a/one": `{"apiVersion":"acme.example.com/v1","kind":"Order","metadata":{"namespace":"a","name":"one"}}`,
	})
	_, err := server.Client.Delete(t.Context(), "/registry/acme.example.com/orders/a/one")
	testkit.Check(t, err)
	c := clustertest.Open(t, target)
	if _, err := query.Resource(t.Context(), c, "order"); err == nil {
		t.Error("it passes for live")
	}
	if choice, err := query.Choose(t.Context(), c, true, "order"); err != nil || choice.Resources[0].Name != "orders.acme.example.com" {
		t.Errorf("%v, %v", choice, err)
	}
}

func TestResourceTakesWhatKubectlTakes(t *testing.T) {
	server := etcdtest.Start(t)
	etcdtest.Load(t, server, testkit.After(t))
	c := clustertest.Open(t, clustertest.Live(t, server, map[string]string{
		"/registry/apiextensions.k8s.io/customresourcedefinitions/pods.metrics.example.com":   "cut",
		"/registry/apiextensions.k8s.io/customresourcedefinitions/routes.metrics.example.com": "cut",
	}))
	for asked, want := range map[string]string{
		"pods": "pods", "Po": "pods", "deploy": "deployments.apps", "deployments.v1.apps": "deployments.apps", "CRONTAB": "crontabs.example.com",
		"routes.net": "routes.net.example.com", "sprocket": "sprockets.gone.example.com",
		"routes": `"routes" could be routes.metrics.example.com or routes.net.example.com`, "routes.ne": `no resource is called "routes.ne"`,
	} {
		resource, err := query.Resource(t.Context(), c, asked)
		got := fmt.Sprint(err)
		if err == nil {
			got = resource.Name
		}
		if got != want {
			t.Errorf("%s: %s, want %s", asked, got, want)
		}
	}
}

func TestACategoryCountsWhatMightBeInIt(t *testing.T) {
	const crds = "/registry/apiextensions.k8s.io/customresourcedefinitions/"
	c := clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/namespaces/n": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`,
		crds + "things.a.io": `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"things.a.io"},
			"spec":{"group":"a.io","scope":"Namespaced","names":{"plural":"things","kind":"Thing","categories":["all","mine"]},
			"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`,
		crds + "others.a.io":        "damaged",
		"/registry/a.io/things/n/t": `{"apiVersion":"a.io/v1","kind":"Thing","metadata":{"namespace":"n","name":"t"}}`,
		"/registry/a.io/others/n/o": `{"apiVersion":"a.io/v1","kind":"Other","metadata":{"namespace":"n","name":"o"}}`,
	}))
	resources, err := query.Resources(t.Context(), c, "mine", "Po,deploy,pods")
	testkit.Check(t, err)
	if diff := cmp.Diff([]string{"deployments.apps", "others.a.io", "pods", "things.a.io"}, query.Names(resources)); diff != "" {
		t.Error(diff)
	}
	for names, want := range map[string][2]int{"all": {1, 1}, "mine,things": {1, 1}, "mine,others.a.io": {2, 0}, "things": {1, 0}} {
		fetched, err := query.Fetch(t.Context(), c, query.Request{Name: query.Name{Resource: names}})
		testkit.Check(t, err)
		unread, _ := fetched.Coverage.Objects()
		if got := [2]int{len(fetched.Entries()), unread}; got != want {
			t.Errorf("%s: got %v objects and unread ones, want %v", names, got, want)
		}
	}
}
