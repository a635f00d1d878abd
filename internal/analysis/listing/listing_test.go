package listing_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func sample(t *testing.T) *cluster.Cluster {
	target := clustertest.File(t, testkit.After(t))
	var err error
	target.Keys, err = crypt.Load(testkit.Path("upgrade/encryption.json"))
	testkit.Check(t, err)
	return clustertest.Open(t, target)
}

func TestServedViewIsWhatTheAPIServerAnswered(t *testing.T) {
	c, compared := sample(t), 0
	for key, answers := range testkit.ReadTruth(t, "upgrade/after.truth.json.gz").Served {
		entry, err := listing.Find(t.Context(), c, listing.Name{Key: key})
		testkit.Check(t, err)
		object := listing.Open(c.Decoder(), entry, true)
		for version, answer := range answers {
			if object.Refusal(false, version) != nil {
				continue // it takes a webhook
			}
			read, err := object.Read(version)
			var want map[string]any
			testkit.Check(t, kjson.Unmarshal(answer, &want))
			if refused := want["error"] != nil; refused || err != nil {
				if refused != (err != nil) {
					t.Errorf("%s as %s: %v, while the API server said %s", key, version, err, answer)
				}
				continue
			}
			for _, side := range []map[string]any{want, read.Served} {
				unstructured.RemoveNestedField(side, "metadata", "managedFields")
			}
			if diff := cmp.Diff(want, read.Served); diff != "" {
				t.Errorf("%s as %s: %s", key, version, diff)
			}
			compared++
		}
	}
	if compared < 80 {
		t.Errorf("only %d views were compared", compared)
	}
}

func TestNoViewShowsASecretUnlessRevealed(t *testing.T) {
	c, canary := sample(t), regexp.MustCompile("CANARY|Q0FOQVJZ")
	leaks := map[bool]int{}
	for _, reveal := range []bool{false, true} {
		testkit.Check(t, c.Scan(t.Context(), source.Query{}, func(entry cluster.Entry) error {
			object := listing.Open(c.Decoder(), entry, reveal)
			read, readErr := object.Read("")
			manifest, warnings, exportErr := object.Export()
			views, err := json.Marshal([]any{listing.DecodeSecret(object.Stored()), read, manifest, warnings, fmt.Sprint(readErr, exportErr)})
			if canary.Match(views) {
				leaks[reveal]++
			}
			return err
		}))
	}
	if leaks[false] != 0 || leaks[true] < 10 {
		t.Errorf("%d objects show a value when hidden, %d when revealed", leaks[false], leaks[true])
	}
}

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
	for _, entry := range fetched.Entries {
		keys = append(keys, string(entry.Key))
	}
	if diff := cmp.Diff([]string{"/registry/namespaces/shop", "/registry/configmaps/shop/kept"}, keys); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(strings.Join(fetched.Warnings, ""), "DELETED") {
		t.Errorf("no warning: %q", fetched.Warnings)
	}
}
