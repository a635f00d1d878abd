package serve_test

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/serve"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// api is a server and a client of it.
type api struct {
	*testing.T
	server *serve.Server
	config *rest.Config
	client *http.Client
}

func start(t *testing.T, target cluster.Target, reveal bool) api {
	server, err := serve.Start(t.Context(), target, reveal)
	testkit.Check(t, err)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	_, err = server.WriteKubeconfig(path)
	testkit.Check(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", path)
	testkit.Check(t, err)
	config.QPS = -1
	client, err := rest.HTTPClientFor(config)
	testkit.Check(t, err)
	return api{t, server, config, client}
}

func sample(t *testing.T) api { return start(t, clustertest.File(t, testkit.After(t)), false) }

// made serves a live etcd with these values, under /registry/, and the namespace "n".
func made(t *testing.T, values map[string]string) (api, *etcdtest.Server) {
	keys := map[string]string{"/registry/namespaces/n": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`}
	for key, value := range values {
		keys["/registry/"+key] = value
	}
	etcd := etcdtest.Start(t)
	return start(t, clustertest.Live(t, etcd, keys), false), etcd
}

func configMap(name string) string {
	return `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"n","name":"` + name + `"}}`
}

type answer struct {
	code     int
	body     []byte
	warnings string
}

const asTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

// send takes headers as names and values in turn.
func (a api) send(method, path, body string, headers ...string) *http.Response {
	a.Helper()
	request, err := http.NewRequestWithContext(a.Context(), method, a.config.Host+path, strings.NewReader(body))
	testkit.Check(a, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := a.client.Do(request)
	testkit.Check(a, err)
	return response
}

func (a api) do(method, path, body string, headers ...string) answer {
	a.Helper()
	response := a.send(method, path, body, headers...)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testkit.Check(a, err)
	return answer{response.StatusCode, content, strings.Join(response.Header.Values("Warning"), "\n")}
}

// get wants success, and decodes the answer unless into is nil.
func (a api) get(path string, into any, headers ...string) answer {
	a.Helper()
	got := a.do(http.MethodGet, path, "", headers...)
	if got.code != http.StatusOK {
		a.Fatalf("%s: %d %s", path, got.code, got.body)
	}
	if into != nil {
		testkit.Check(a, json.Unmarshal(got.body, into))
	}
	return got
}

// names lists a path, and returns the names with spaces between.
func (a api) names(path string) (string, answer) {
	a.Helper()
	var list unstructured.UnstructuredList
	var names []string
	got := a.get(path, &list)
	for _, item := range list.Items {
		names = append(names, item.GetName())
	}
	return strings.Join(names, " "), got
}

// refused wants a Status with this code, and a message that has this text.
func (got answer) refused(t *testing.T, what string, code int, text string) {
	t.Helper()
	var status metav1.Status
	if json.Unmarshal(got.body, &status) != nil || status.Kind != "Status" || got.code != code || int(status.Code) != code || !strings.Contains(status.Message, text) {
		t.Errorf("%s: got %d %s, want %d and %q", what, got.code, got.body, code, text)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}
