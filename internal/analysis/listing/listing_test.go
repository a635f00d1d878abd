package listing_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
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
