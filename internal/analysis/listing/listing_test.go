package listing_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/secrettest"
)

func TestADeletedNamespaceIsExportedAsItWas(t *testing.T) {
	server := etcdtest.Start(t)
	namespace := func(name, more string) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q%s}}`, name, more)
	}
	const configMap = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"shop","name":"%s"}}`
	target := clustertest.Live(t, server, map[string]string{
		"/registry/namespaces/default": namespace("default", ""), "/registry/namespaces/shop": namespace("shop", ""),
		"/registry/configmaps/shop/kept": fmt.Sprintf(configMap, "kept"), "/registry/configmaps/shop/dropped": fmt.Sprintf(configMap, "dropped"),
	})
	remove := func(key string) {
		_, err := server.Client.Delete(t.Context(), key)
		testkit.Check(t, err)
	}
	remove("/registry/configmaps/shop/dropped")
	_, err := server.Client.Put(t.Context(), "/registry/namespaces/shop", namespace("shop", `,"deletionTimestamp":"2026-01-01T00:00:00Z"`))
	testkit.Check(t, err)
	remove("/registry/configmaps/shop/kept")
	remove("/registry/namespaces/shop")

	c, request := clustertest.Open(t, target), listing.FetchRequest{Name: listing.Name{Namespace: "shop"}, All: true}
	if _, err := listing.Fetch(t.Context(), c, request); err == nil {
		t.Error("a deleted namespace passes for a live one")
	}
	request.Recover = true
	fetched, err := listing.Fetch(t.Context(), c, request)
	testkit.Check(t, err)
	var keys []string
	for o, err := range fetched.Objects() {
		testkit.Check(t, err)
		keys = append(keys, o.Key)
	}
	if diff := cmp.Diff([]string{"/registry/namespaces/shop", "/registry/configmaps/shop/kept"}, keys); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(strings.Join(fetched.Warnings, ""), "DELETED") {
		t.Errorf("no warning: %q", fetched.Warnings)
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
	for names, want := range map[string][2]int{"all": {1, 1}, "mine,things": {1, 1}, "mine,others.a.io": {2, 0}, "things": {1, 0}} {
		fetched, err := listing.Fetch(t.Context(), c, listing.FetchRequest{Name: listing.Name{Resource: names}})
		testkit.Check(t, err)
		if got := [2]int{fetched.Len(), fetched.Unread}; got != want {
			t.Errorf("%s: got %v objects and unread ones, want %v", names, got, want)
		}
	}
}

func TestAFilterCountsWhatItCouldNotJudge(t *testing.T) {
	secret := &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	secret.Namespace, secret.Name, secret.Labels = "n", "newer", map[string]string{"app": "db"}
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: secret.ObjectMeta}
	c := clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/namespaces/n":    `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`,
		"/registry/secrets/n/plain": `{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"n","name":"plain"},"data":{"a":"YQ=="}}`,
		"/registry/secrets/n/newer": string(secrettest.WithUnknownField(t, secret)),
		"/registry/pods/n/newer":    string(secrettest.WithUnknownField(t, pod)),
		"/other":                    "no object",
	}))
	byLabel := listing.Filter{Selector: labels.SelectorFromSet(labels.Set{"app": "web"})}
	for want, filter := range map[listing.Unjudged]listing.Filter{{Unread: 1}: byLabel, {Unread: 2, Masked: 1}: {Grep: regexp.MustCompile("needle")}} {
		list, err := listing.ListObjects(t.Context(), c, listing.ListRequest{Filter: filter})
		testkit.Check(t, err)
		if list.Unjudged != want {
			t.Errorf("got %+v, want %+v", list.Unjudged, want)
		}
	}
	fetched, err := listing.Fetch(t.Context(), c, listing.FetchRequest{Name: listing.Name{Resource: "secrets"}, Filter: byLabel})
	testkit.Check(t, err)
	if fetched.Len() != 0 || fetched.Unread != 1 {
		t.Errorf("got %d objects, and %d unread", fetched.Len(), fetched.Unread)
	}
}
