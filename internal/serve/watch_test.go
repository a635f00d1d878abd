package serve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/secrettest"
)

// watch returns a function that waits for the next event, and gives its type and its name or code.
func (a api) watch(path string, headers ...string) (next func() string) {
	response := a.send(http.MethodGet, path, "", headers...)
	a.Cleanup(func() { _ = response.Body.Close() })
	events := json.NewDecoder(response.Body)
	return func() string {
		var event struct {
			Type   string
			Object struct {
				Metadata metav1.ObjectMeta
				Code     json.Number
			}
		}
		if events.Decode(&event) != nil {
			return "end"
		}
		return event.Type + " " + event.Object.Metadata.Name + event.Object.Code.String() + event.Object.Metadata.Annotations[metav1.InitialEventsAnnotationKey]
	}
}

func TestAWatchGivesItsInitialEventsAndThenNothing(t *testing.T) {
	t.Parallel()
	a, etcd := made(t, map[string]string{
		"configmaps/n/a": configMap("a"), "configmaps/n/b": configMap("b"), "x.io/things/t": `{"apiVersion":"x.io/v1","kind":"Thing","metadata":{"name":"t"}}`,
	})
	const initial = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
	now, watches := etcd.Revision(), map[string]func() string{}
	wanted := map[string]string{
		"/api/v1/configmaps?":                                  "ADDED a, ADDED b, end",
		"/api/v1/configmaps?fieldSelector=metadata.name%3Db":   "ADDED b, end",
		"/api/v1/configmaps?" + initial:                        "ADDED a, ADDED b, BOOKMARK true, end",
		"/apis/x.io/v1/things?" + initial:                      "ADDED t, BOOKMARK true, end",
		"/apis/x.io/v1/things?resourceVersion=1":               "ERROR 410, end",
		fmt.Sprint("/api/v1/configmaps?resourceVersion=", now): "end",
	}
	for path := range wanted {
		watches[path] = a.watch(path + "&watch=true&timeoutSeconds=5")
	}
	_, err := etcd.Client.Put(t.Context(), "/registry/configmaps/n/c", configMap("c"))
	testkit.Check(t, err)
	for path, next := range watches {
		events := []string{next()}
		for events[len(events)-1] != "end" {
			events = append(events, next())
		}
		if got := strings.Join(events, ", "); got != wanted[path] {
			t.Errorf("%s gives %s", path, got)
		}
	}
}

func TestCompactionMovesALiveServerToTheNewestRevision(t *testing.T) {
	t.Parallel()
	a, etcd := made(t, map[string]string{"configmaps/n/a": configMap("a"), "configmaps/n/b": configMap("b")})
	target := clustertest.Live(t, etcd, nil)
	target.Revision = etcd.Revision()
	pinned := start(t, target, false)
	var page corev1.ConfigMapList
	a.get("/api/v1/configmaps?limit=1", &page)
	next := a.watch("/api/v1/configmaps?watch=true&resourceVersion=" + page.ResourceVersion)

	_, err := etcd.Client.Put(t.Context(), "/registry/configmaps/n/c", configMap("c"))
	testkit.Check(t, err)
	if names, _ := a.names("/api/v1/configmaps"); names != "a b" {
		t.Errorf("before the compaction it lists %q", names)
	}
	_, err = etcd.Client.Compact(t.Context(), etcd.Revision())
	testkit.Check(t, err)

	names, got := a.names("/api/v1/configmaps")
	has(t, names+got.warnings, "a b c", fmt.Sprint("this answer is from revision ", etcd.Revision()))
	has(t, next(), "ERROR 410")
	has(t, a.do(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", `{"spec":{"user":"ann","resourceAttributes":{"verb":"get","resource":"pods"}}}`,
		"Content-Type", "application/json").warnings, "this answer is from revision")
	a.do(http.MethodGet, "/api/v1/configmaps?limit=1&continue="+page.Continue, "").refused(t, "an old page", http.StatusGone, "too old")
	pinned.do(http.MethodGet, "/api/v1/configmaps", "").refused(t, "--revision", http.StatusGone, "etcdscope snapshot")
}

func TestNoAnswerIsHeldWholeBeyondItsBound(t *testing.T) {
	t.Parallel()
	const count = 140
	values, large := map[string]string{}, &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
	large.Name, large.Data = "large", map[string]string{"a": strings.Repeat("x", 1<<20)}
	value := string(secrettest.Encodings(t, large)[0])
	for i := range count {
		values[fmt.Sprint("configmaps/n/", i)] = value
	}
	a, _ := made(t, values)
	a.do(http.MethodGet, "/api/v1/configmaps", "").refused(t, "no limit", http.StatusRequestEntityTooLarge, "in pages")
	var page metav1.PartialObjectMetadataList
	a.get("/api/v1/configmaps?limit=500", &page, "Accept", "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io")
	if len(page.Items) == 0 || len(page.Items) > 25 || page.Continue == "" {
		t.Errorf("a page has %d, and goes on at %q", len(page.Items), page.Continue)
	}
	next := a.watch("/api/v1/configmaps?watch=true&allowWatchBookmarks=true", "Accept", "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io")
	for i := range count {
		if event := next(); event != "ADDED large" {
			t.Fatalf("event %d is %s", i, event)
		}
	}
	has(t, next(), "BOOKMARK")
}
