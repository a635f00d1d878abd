package schema

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	servertesting "k8s.io/apiextensions-apiserver/pkg/cmd/server/testing"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// server is upstream's API server for CRDs, over an etcd of its own.
type server struct {
	etcd   *etcdtest.Server
	client *dynamic.DynamicClient
	// standIn is the address given for the core API and for webhooks. It answers 404.
	standIn string
}

// startServer passes every address itself: upstream's fixtures default to fixed ones, which could be anybody's.
func startServer(t *testing.T) *server {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	etcd := etcdtest.Start(t)
	standIn := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(standIn.Close)
	kubeconfig := testkit.Write(t, "kubeconfig", fmt.Appendf(nil, `
{apiVersion: v1, kind: Config, current-context: test,
 clusters: [{name: test, cluster: {server: %q}}], contexts: [{name: test, context: {cluster: test}}]}`, standIn.URL))
	started, err := servertesting.StartTestServer(t, nil, []string{
		"--etcd-servers", etcd.Endpoint, "--etcd-prefix", "/registry", "--watch-cache=false",
		"--kubeconfig", kubeconfig, "--authentication-kubeconfig", kubeconfig, "--authorization-kubeconfig", kubeconfig,
		"--authentication-skip-lookup", "--enable-priority-and-fairness=false", "--disable-admission-plugins",
		"NamespaceLifecycle,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy,MutatingAdmissionPolicy",
	}, nil)
	testkit.Check(t, err)
	t.Cleanup(started.TearDownFn)
	config := rest.CopyConfig(started.ClientConfig)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	testkit.Check(t, err)
	return &server{etcd, client, standIn.Listener.Addr().String()}
}

func (s *server) crds() dynamic.ResourceInterface {
	return s.client.Resource(runtimeschema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
}

func (s *server) widgets(version string) dynamic.ResourceInterface {
	return s.client.Resource(runtimeschema.GroupVersionResource{Group: "example.com", Version: version, Resource: "widgets"})
}

func (s *server) get(t *testing.T, key string) *mvccpb.KeyValue {
	response, err := s.etcd.Client.Get(t.Context(), key)
	testkit.Check(t, err)
	if len(response.Kvs) == 0 {
		return nil
	}
	return response.Kvs[0]
}

// storedCRD reads a CRD from etcd. It is nil if there is none.
func (s *server) storedCRD(t *testing.T, name string) *CRD {
	if kv := s.get(t, crdFolder+name); kv != nil {
		return recorded{crdFolder + name: kv}.crd(t, name)
	}
	return nil
}

func eventually(t *testing.T, done func(context.Context) bool) {
	t.Helper()
	testkit.Check(t, wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true,
		func(ctx context.Context) (bool, error) { return done(ctx), nil }))
}

const widgetFolder = "/registry/example.com/widgets/"

func (s *server) put(t *testing.T, name string, o object) {
	o["metadata"] = object{"name": name, "uid": name, "creationTimestamp": "2020-01-01T00:00:00Z", "unknown": true}
	_, err := s.etcd.Client.Put(t.Context(), widgetFolder+name, string(toJSON(t, o)))
	testkit.Check(t, err)
}

// install changes the schemas and waits until they are in use, which a default on the probe shows.
func (s *server) install(t *testing.T, round int, schemas ...object) {
	stamp := fmt.Sprint("round", round)
	schemas[0]["properties"].(object)[stamp] = object{"type": "boolean", "default": true}
	testkit.Check(t, s.apply(t, widgets(schemas...), applier))
	eventually(t, func(ctx context.Context) bool {
		probe, err := s.widgets("v1").Get(ctx, "probe", metav1.GetOptions{})
		return err == nil && probe.Object[stamp] == true
	})
}

// write stores an object through the API server. It is an update, as creates wait 2 s on a new CRD.
func (s *server) write(t *testing.T, name, version string, content object) {
	s.put(t, name, widget(version, object{}))
	u := &unstructured.Unstructured{Object: widget(version, content)}
	u.SetName(name)
	u.SetResourceVersion(fmt.Sprint(s.get(t, widgetFolder+name).ModRevision))
	_, err := s.widgets(version).Update(t.Context(), u, metav1.UpdateOptions{})
	testkit.Check(t, err)
}

func TestReadsMatchTheAPIServer(t *testing.T) {
	s := startServer(t)
	s.put(t, "probe", widget("v1", object{}))
	var defaulted, pruned int
	names := map[string]bool{}
	for round := range 20 {
		g := newGenerator(round)
		schemas := map[string]object{"v1": g.root(), "v2": g.root()}
		s.install(t, round, schemas["v1"], schemas["v2"])
		// Each round overwrites one of three sets, so the other two date from earlier schemas.
		for _, version := range []string{"v1", "v2"} {
			written := fmt.Sprintf("%s-%d", version, round%3)
			s.write(t, written, version, g.valid(schemas[version]).(object))
			names[written] = true
			for i := range 3 {
				damaged := fmt.Sprintf("%s-damaged-%d", written, i)
				s.put(t, damaged, g.stored(version, schemas[version]))
				names[damaged] = true
			}
		}
		crd := s.storedCRD(t, "widgets.example.com")
		for name := range names {
			effect := s.compareReads(t, crd, name)
			defaulted, pruned = defaulted+len(effect.Defaulted), pruned+len(effect.Pruned)
		}
	}
	if min(defaulted, pruned) < 500 {
		t.Errorf("too little was tried: %d defaulted, %d pruned", defaulted, pruned)
	}
}

// compareReads holds Read and Convert, on an object's bytes in etcd, to the server's answer at every version.
func (s *server) compareReads(t *testing.T, crd *CRD, name string) Effect {
	kv := s.get(t, widgetFolder+name)
	stored := fromJSON(t, kv.Value)
	v := crd.Version(path.Base(stored["apiVersion"].(string)))
	served, effect, readErr := v.Read(stored)
	for _, to := range crd.Versions {
		converted, err := served, readErr
		if err == nil {
			converted, _, err = v.Convert(served, to)
		}
		answer, refusal := s.widgets(to.Name).Get(t.Context(), name, metav1.GetOptions{})
		what := fmt.Sprintf("%s at %s", kv.Value, to.Name)
		same(t, fmt.Sprintf("failure of %s: ours %v, the server's %v", what, err, refusal), err != nil, refusal != nil)
		if err == nil {
			same(t, what, asServed(t, converted, kv.ModRevision), asServed(t, answer.Object, kv.ModRevision))
		}
	}
	return effect
}
