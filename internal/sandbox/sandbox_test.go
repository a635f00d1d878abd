package sandbox

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// widgets has v1 and v2, which is stored and has these further fields.
func widgets(t *testing.T, conversion, more string) []byte {
	version := func(name, more string) string {
		return fmt.Sprintf(`{name: %s, served: true, storage: %t,
    subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}},
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer},
      tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}, %s}}}}}}`, name, name == "v2", more)
	}
	stored, err := yaml.YAMLToJSON(fmt.Appendf(nil, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Cluster, names: {plural: widgets, kind: Widget}, conversion: %s, versions: [%s, %s]}}`,
		conversion, version("v1", ""), version("v2", more)))
	testkit.Check(t, err)
	return stored
}

const none = "{strategy: None}"

func start(t *testing.T, stored []byte, options Options) *Server {
	crd, err := schema.Parse(stored)
	testkit.Check(t, err)
	server, err := Start(crd, options)
	testkit.Check(t, err)
	return server
}

func do(t *testing.T, server *Server, store *Store, request Request) Answer {
	t.Helper()
	answer, err := server.Do(t.Context(), store, request)
	testkit.Check(t, err)
	return answer
}

func widget(version, name, spec string) json.RawMessage {
	return fmt.Appendf(nil, `{"apiVersion":"example.com/%s","kind":"Widget","metadata":{"name":%q},"spec":%s}`, version, name, spec)
}

func apply(version, manager, spec string) Request {
	return Request{Verb: Apply, Version: version, Name: "w", Manager: manager, Body: widget(version, "w", spec)}
}

func managers(answer Answer) (names []string) {
	for _, entry := range (&unstructured.Unstructured{Object: answer.Object}).GetManagedFields() {
		names = append(names, entry.Manager)
	}
	return names
}

func TestWritesStayInTheirFork(t *testing.T) {
	crd, etcd := widgets(t, none, ""), etcdtest.Start(t)
	stored := string(widget("v1", "a", `{"size":1}`))
	c := clustertest.Open(t, clustertest.Live(t, etcd, map[string]string{
		"/registry/apiextensions.k8s.io/customresourcedefinitions/widgets.example.com": string(crd),
		"/registry/example.com/widgets/a":                                              stored,
		"/registry/example.com/widgets/b":                                              strings.Replace(stored, `"a"`, `"b"`, 1),
	}))
	_, err := c.Known(t.Context())
	testkit.Check(t, err)
	server, store := start(t, crd, Options{}), NewStore(c, c.Named("widgets.example.com"))
	fork := store.Fork()
	for _, request := range []Request{
		{Verb: Merge, Name: "a", Subresource: "scale", Body: json.RawMessage(`{"spec":{"replicas":5}}`)},
		{Verb: Delete, Name: "b"},
		{Verb: Create, Body: widget("v1", "c", `{"size":2}`)},
		{Verb: JSONPatch, Name: "c", Body: json.RawMessage(`[{"op":"replace","path":"/spec/size","value":3}]`)},
	} {
		request.Version = "v1"
		if answer := do(t, server, fork, request); !answer.OK() {
			t.Fatalf("%v: %+v", request, answer)
		}
	}
	list := func(store *Store, query url.Values) (text string) {
		for _, item := range do(t, server, store, Request{Verb: List, Version: "v2", Query: query}).Object["items"].([]any) {
			object := unstructured.Unstructured{Object: item.(map[string]any)}
			text += fmt.Sprint(object.GetName(), object.Object["spec"])
		}
		return text
	}
	got := []string{list(fork, nil), list(store, nil), list(store, url.Values{"limit": {"1"}})}
	if want := "amap[size:5]cmap[size:3] amap[size:1]bmap[size:1] amap[size:1]"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if moved, err := fork.Stored(t.Context(), "", "a"); err != nil || moved["apiVersion"] != "example.com/v2" {
		t.Errorf("a write leaves %v, %v", moved, err)
	}
	if now, err := etcd.Client.Get(t.Context(), "any"); err != nil || now.Header.Revision != c.View.Revision() {
		t.Errorf("the source was written to: %v, %v", now, err)
	}
}

func TestAppliersShareAList(t *testing.T) {
	server, store := start(t, widgets(t, none, ""), Options{}), &Store{}
	do(t, server, store, apply("v1", "first", `{"size":1,"tags":["a"]}`))
	if answer := do(t, server, store, apply("v2", "second", `{"tags":["b"]}`)); !strings.Contains(fmt.Sprint(answer.Object["spec"]), "[a b]") {
		t.Errorf("%+v", answer)
	}
	answer := do(t, server, store, Request{Verb: Merge, Version: "v2", Name: "w", Subresource: "scale", Manager: "scaler",
		Body: json.RawMessage(`{"spec":{"replicas":5}}`)})
	if conflict := do(t, server, store, apply("v1", "first", `{"size":1}`)); !answer.OK() || !strings.Contains(conflict.Refusal, `"scaler"`) {
		t.Errorf("%+v, and then %+v", answer, conflict)
	}
	if answer := do(t, server, store, Request{Verb: Get, Version: "v3", Name: "w"}); answer.Code != 404 || !answer.Refused() {
		t.Errorf("%+v", answer)
	}
}

func TestADefaultThatAManagersVersionLacks(t *testing.T) {
	today, store := start(t, widgets(t, none, ""), Options{}), &Store{}
	do(t, today, store, apply("v1", "old", `{"size":1}`))
	touch := Request{Verb: Merge, Version: "v2", Name: "w", Body: map[string]any{}}
	if got := managers(do(t, today, store, touch)); len(got) != 1 {
		t.Errorf("a sound empty patch leaves the managers %v", got)
	}
	for release, want := range map[catalog.Release]int{0: 0, 34: 0, 36: 0, 37: 1} {
		next := start(t, widgets(t, none, "more: {type: string, default: x}"), Options{Release: release})
		if answer := do(t, next, store.Fork(), apply("v2", "new", `{}`)); answer.Code != 500 || !strings.Contains(answer.Refusal, "not declared") {
			t.Errorf("an apply gives %+v", answer)
		}
		for _, touch.Subresource = range []string{"", "status"} {
			if answer := do(t, next, store.Fork(), touch); !answer.OK() || len(managers(answer)) != want {
				t.Errorf("on %s, an empty patch of %q gives %+v", release, touch.Subresource, answer)
			}
		}
	}
}
