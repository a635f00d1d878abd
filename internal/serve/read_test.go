package serve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/secrettest"
)

func prefix(apiVersion string) string {
	if apiVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + apiVersion
}

func TestGetIsWhatTheServerAnswered(t *testing.T) {
	t.Parallel()
	target := clustertest.File(t, testkit.Path("builtins/jump.db.gz"))
	a, c, compared := start(t, target, true), clustertest.Open(t, target), 0
	for key, answers := range testkit.ReadTruth(t, "builtins/jump.truth.json.gz").Served {
		entries, err := c.Locate(t.Context(), source.Record{Key: []byte(key)})
		testkit.Check(t, err)
		for _, document := range answers {
			var want, got unstructured.Unstructured
			if json.Unmarshal(document, &want) != nil {
				continue // the server's answer was an error
			}
			place := prefix(want.GetAPIVersion())
			if want.GetNamespace() != "" {
				place += "/namespaces/" + want.GetNamespace()
			}
			a.get(path.Join(place, entries[0].Resource.Plural, want.GetName()), &got)
			if diff := cmp.Diff(want.Object, got.Object); diff != "" {
				t.Errorf("%s (-server +ours):\n%s", key, diff)
			}
			compared++
		}
	}
	if compared < 300 {
		t.Errorf("only %d answers were compared", compared)
	}
}

// Whatever discovery offers can be listed in each form, and explained, on sound and on awkward stores.
func TestAllThatIsDiscoveredIsServed(t *testing.T) {
	t.Parallel()
	for _, store := range []string{
		testkit.After(t), testkit.Path("builtins/via-1.29.db.gz"), testkit.Path("builtins/helm.db.gz"),
		testkit.Unpack(t, "awkward/openshift.db.unpack.gz"), testkit.Unpack(t, "awkward/corrupt-crd.db.unpack.gz"),
	} {
		a := start(t, clustertest.File(t, store), false)
		for _, list := range a.discover() {
			for _, resource := range list.APIResources {
				if slices.Contains(resource.Verbs, "list") {
					a.listsInEachForm(path.Join(prefix(list.GroupVersion), resource.Name))
				}
			}
		}
	}
}

// discover wants both forms of discovery to agree.
func (a api) discover() []*metav1.APIResourceList {
	var forms [2][]string
	var lists []*metav1.APIResourceList
	for i := range forms {
		client, err := discovery.NewDiscoveryClientForConfig(a.config)
		testkit.Check(a, err)
		client.UseLegacyDiscovery = i == 0
		_, lists, err = client.ServerGroupsAndResources()
		testkit.Check(a, err)
		for _, list := range lists {
			for _, r := range list.APIResources {
				forms[i] = append(forms[i], fmt.Sprint(list.GroupVersion, r.Name, r.Kind, r.Namespaced, r.Verbs, r.ShortNames, r.Categories))
			}
		}
		slices.Sort(forms[i])
	}
	if diff := cmp.Diff(forms[0], forms[1]); diff != "" || len(forms[0]) < 30 {
		a.Errorf("%d resources (-plain +aggregated):\n%s", len(forms[0]), diff)
	}
	return lists
}

func (a api) listsInEachForm(place string) {
	var list unstructured.UnstructuredList
	var table metav1.Table
	var metadata metav1.PartialObjectMetadataList
	a.get(place, &list)
	a.get(place, &table, "Accept", asTable)
	a.get(place, &metadata, "Accept", "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io")
	a.get(place, nil, "Accept", "application/vnd.kubernetes.protobuf, application/json")
	if len(table.Rows) != len(list.Items) || len(metadata.Items) != len(list.Items) {
		a.Errorf("%s has %d objects, %d rows and %d of metadata", place, len(list.Items), len(table.Rows), len(metadata.Items))
	}
	for _, row := range table.Rows {
		if len(row.Cells) != len(table.ColumnDefinitions) {
			a.Errorf("%s has %d columns and the row %v", place, len(table.ColumnDefinitions), row.Cells)
		}
	}
}

func TestOpenAPIHasBuiltinAndCustomKinds(t *testing.T) {
	t.Parallel()
	a := sample(t)
	has(t, string(a.get("/openapi/v3/api/v1", nil).body), `"/api/v1/pods"`, `"io.k8s.api.core.v1.PodSpec"`, "Pod is a collection of containers")
	has(t, string(a.get("/openapi/v2", nil).body), `"io.k8s.api.apps.v1.Deployment"`, `"kind":"Widget"`)
	var index struct {
		Paths map[string]struct{ ServerRelativeURL string }
	}
	a.get("/openapi/v3", &index)
	described := ""
	for name, document := range index.Paths {
		if strings.Contains(name, "example") {
			described += string(a.get(document.ServerRelativeURL, nil).body)
		}
	}
	has(t, described, `/widgets"`, `"default":"circle"`)
}

func TestPagesJoinToTheWholeList(t *testing.T) {
	t.Parallel()
	values := map[string]string{"configmaps/n/\xff//.": configMap("odd key"), "configmaps/n/c3-bad": "damaged"}
	for i := range 9 {
		values[fmt.Sprint("configmaps/n/c", i)] = strings.Replace(configMap(fmt.Sprint("c", i)), `"name"`, fmt.Sprintf(`"labels":{"third":"%d"},"name"`, i%3), 1)
	}
	a, _ := made(t, values)
	for query, want := range map[string]string{
		"": "c0 c1 c2 c3 c4 c5 c6 c7 c8 odd key", "labelSelector=third%3D1": "c1 c4 c7", "fieldSelector=metadata.name%3Dc5": "c5",
		"fieldSelector=metadata.namespace%3Dn,metadata.name%3Dc5": "c5", "fieldSelector=metadata.namespace%3Dother": "",
	} {
		for _, limit := range []int{0, 1, 2, 10, 11} {
			var names []string
			for page := (corev1.ConfigMapList{}); ; {
				token := page.Continue
				page = corev1.ConfigMapList{}
				a.get(fmt.Sprintf("/api/v1/configmaps?%s&limit=%d&continue=%s", query, limit, url.QueryEscape(token)), &page)
				for _, item := range page.Items {
					names = append(names, item.Name)
				}
				if limit > 0 && len(page.Items) > limit {
					t.Errorf("a page of %d has %d", limit, len(page.Items))
				}
				if page.Continue == "" {
					break
				}
			}
			if got := strings.Join(names, " "); got != want {
				t.Errorf("%q in pages of %d gives %q", query, limit, got)
			}
		}
	}
}

func TestWhatCannotBeReadIsLeftOutWithAWarning(t *testing.T) {
	t.Parallel()
	notJSON := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
	notJSON.Name, notJSON.ManagedFields = "fields", []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(`{"f:data":{}}`)}}
	a, _ := made(t, map[string]string{
		"configmaps/n/good": configMap("good"), "configmaps/n/cut": `{"apiVersion":`, "configmaps/n/sealed": "k8s:enc:aesgcm:v1:key1:" + strings.Repeat("x", 40),
		"configmaps/n/other\x1b[2J": `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"}}`,
		"configmaps/n/fields":       strings.Replace(string(secrettest.Encodings(t, notJSON)[0]), `{}}`, `{}{`, 1),
	})
	if a.server.Incomplete() {
		t.Error("it is incomplete before any request")
	}
	names, got := a.names("/api/v1/configmaps")
	if names != "good sealed" || strings.Contains(got.warnings, "\x1b") || !a.server.Incomplete() {
		t.Errorf("got %q with %q", names, got.warnings)
	}
	has(t, got.warnings, "n/cut: left out", "n/sealed: only the name is given", "--encryption-provider-config", "n/fields: left out", "n/other")
	has(t, string(a.get("/api/v1/configmaps", nil, "Accept", asTable).body), `["sealed","\u003cunknown\u003e","\u003cunknown\u003e"]`)
	if names, got = a.names("/api/v1/configmaps?labelSelector=!a"); names != "good" {
		t.Errorf("a sealed object's labels were taken to be none: %q", names)
	}
	has(t, got.warnings, "n/sealed: left out")
	has(t, a.get("/api/v1/configmaps?watch=true&timeoutSeconds=1", nil).warnings, "n/cut: left out")
	a.do(http.MethodGet, "/api/v1/namespaces/n/configmaps/cut", "").refused(t, "a damaged object", http.StatusInternalServerError, "is in etcd, but it cannot be decoded")
}

func TestASelectorDoesNotJudgeWhatIsHidden(t *testing.T) {
	t.Parallel()
	secret := &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, Type: corev1.SecretTypeOpaque}
	secret.Namespace, secret.Name, secret.Labels = "n", "newer", map[string]string{"app": "db"}
	a, _ := made(t, map[string]string{
		"secrets/n/newer": string(secrettest.WithUnknownField(t, secret)),
		"apiextensions.k8s.io/customresourcedefinitions/things.a.io": `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"things.a.io"},
			"spec":{"group":"a.io","scope":"Cluster","names":{"plural":"things","kind":"Thing"},"versions":[{"name":"v1","served":true,"storage":true,
			"selectableFields":[{"jsonPath":".text"}],"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}}`,
		"a.io/things/holder": `{"apiVersion":"a.io/v1","kind":"Thing","metadata":{"name":"holder"},"text":"{kind: Secret, data: {a: b}}"}`,
	})
	for _, path := range []string{"/api/v1/secrets?labelSelector=app", "/api/v1/secrets?labelSelector=!app", "/api/v1/secrets?fieldSelector=type=Opaque", "/apis/a.io/v1/things?fieldSelector=text!=a"} {
		if names, got := a.names(path); names != "" || !strings.Contains(got.warnings, "left out") {
			t.Errorf("%s: got %q with %q", path, names, got.warnings)
		}
	}
	_, got := a.names("/api/v1/secrets")
	has(t, got.warnings, "show only their names")
}

func TestWhatTheServerCouldNotServeIsGivenAsStored(t *testing.T) {
	t.Parallel()
	thing := func(group, version, name string) string {
		return fmt.Sprintf(`{"apiVersion":"%s/%s","kind":"Thing","metadata":{"name":%q},"spec":{"size":1}}`, group, version, name)
	}
	version := func(name string, storage bool) string {
		return fmt.Sprintf(`{"name":%q,"served":true,"storage":%v,"selectableFields":[{"jsonPath":".spec.size"}],
			"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}`, name, storage)
	}
	a, _ := made(t, map[string]string{
		"apiextensions.k8s.io/customresourcedefinitions/things.a.io": `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"things.a.io"},
			"spec":{"group":"a.io","scope":"Cluster","names":{"plural":"things","kind":"Thing"},"conversion":{"strategy":"Webhook"},"versions":[` + version("v1", false) + "," + version("v2", true) + `]}}`,
		"a.io/things/current": thing("a.io", "v2", "current"), "a.io/things/older": thing("a.io", "v1", "older"), "a.io/things/removed": thing("a.io", "v0", "removed"),
		"gone.io/things/orphan": thing("gone.io", "v1", "orphan"),
		"sealed.io/things/t":    "k8s:enc:aesgcm:v1:key1:" + strings.Repeat("x", 40),
	})
	if got := a.server.Unserved(); !slices.Equal(got, []string{"things.sealed.io"}) {
		t.Errorf("%q are not served", got)
	}
	names, got := a.names("/apis/a.io/v2/things")
	has(t, names+got.warnings, "current older removed", "older: given at a.io/v1", "by a webhook", "removed: given as stored: it is stored as a.io/v0")
	if names, got = a.names("/apis/a.io/v2/things?fieldSelector=spec.size%3D1"); names != "current" {
		t.Errorf("the selector gives %q", names)
	}
	has(t, got.warnings, "older, removed: left out")
	names, got = a.names("/apis/gone.io/v1/things")
	has(t, names+got.warnings, "orphan", "neither a CRD")
}

func TestADeprecatedVersionWarns(t *testing.T) {
	t.Parallel()
	const schema = `"served":true,"schema":{"openAPIV3Schema":{"type":"object"}}`
	a, _ := made(t, map[string]string{
		"apiextensions.k8s.io/customresourcedefinitions/things.a.io": `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"things.a.io"},
			"spec":{"group":"a.io","scope":"Cluster","names":{"plural":"things","kind":"Thing"},"versions":[{"name":"v1","deprecated":true,` + schema + `},
			{"name":"v2","deprecated":true,"deprecationWarning":"use v3\u001b[2J",` + schema + `},{"name":"v3","storage":true,` + schema + `}]}}`,
	})
	for version, want := range map[string]string{"v1": `299 - "a.io/v1 Thing is deprecated"`, "v2": `299 - "use v3\\x1b[2J"`, "v3": ""} {
		if got := a.get("/apis/a.io/"+version+"/things", nil).warnings; got != want {
			t.Errorf("%s warns %q", version, got)
		}
	}
}

func TestBadRequestsGetAStatus(t *testing.T) {
	t.Parallel()
	a := sample(t)
	for place, want := range map[string]struct {
		code int
		text string
	}{
		"/api/v1/nothing":                              {404, "could not find the requested resource"},
		"/api/v1/pods/p":                               {404, "could not find the requested resource"},
		"/api/v1/namespaces/shop/nodes":                {404, "could not find the requested resource"},
		"/api/v1/namespaces/shop/pods/none":            {404, `pods "none" not found`},
		"/api/v1/pods?labelSelector=a+b":               {400, "unable to parse"},
		"/api/v1/pods?fieldSelector=spec.nothing%3D1":  {400, "field label not supported: spec.nothing"},
		"/api/v1/pods?timeout=x":                       {400, "invalid timeout"},
		selfReview:                                     {405, "does not allow this method"},
		"/api/v1/pods?continue=x":                      {400, "invalid continue token"},
		"/api/v1/pods?resourceVersion=99999":           {504, "Too large resource version"},
		"/api/v1/pods?resourceVersion=5&limit=1":       {410, "too old"},
		"/api/v1/pods?resourceVersionMatch=Exact":      {422, "resourceVersionMatch is forbidden"},
		"/api/v1/namespaces/shop/pods/p/log":           {405, "no logs"},
		"/api/v1/namespaces/shop/pods/p/exec":          {405, "connects to no Pod"},
		"/api/v1/namespaces/shop/services/s/proxy/a/b": {405, "connects to no Pod"},
		"/api/v1/proxy/nodes/n":                        {405, "connects to no Pod"},
		"/openapi/v3/apis/none/v1":                     {404, ""},
	} {
		a.do(http.MethodGet, place, "").refused(t, place, want.code, want.text)
	}
	a.do(http.MethodGet, "/api/v1/pods", "", "Accept", "text/html").refused(t, "HTML", http.StatusNotAcceptable, "only the following media types")
	a.do(http.MethodPost, selfReview, strings.Repeat(" ", 4<<20)).refused(t, "a large body", http.StatusRequestEntityTooLarge, "limit is 3145728")
	a.do(http.MethodPost, selfReview, `{"apiVersion":"v1","kind":"Pod"}`).refused(t, "a wrong kind", http.StatusBadRequest, "SelfSubjectAccessReview")
	a.do(http.MethodPost, selfReview, `{}`).refused(t, "no question", http.StatusUnprocessableEntity, "exactly one of")
}
