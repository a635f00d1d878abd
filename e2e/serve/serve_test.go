//go:build e2e

// Package serve asks a real kube-apiserver, and `etcdscope serve` on a snapshot of it, the same questions.
package serve

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

// pair is the real server and ours.
type pair struct {
	*kubetest.Cluster
	ours string // its kubeconfig
}

func start(t *testing.T) pair {
	c := kubetest.Start(t, kubetest.Options{Release: kubetest.V137})
	c.Kubectl(t, string(testkit.Read(t, "testdata/definitions.yaml")), "apply", "-f", "-")
	c.Await(t, "kubectl get lamps")
	c.Kubectl(t, string(testkit.Read(t, "testdata/objects.yaml")), "apply", "-f", "-")
	c.Kubectl(t, "", "patch", "pod", "cart-1", "-n", "shop", "--subresource=status", "-p", `{"status":{"phase":"Running","podIP":"127.1.0.1","containerStatuses":[
		{"name":"cart","image":"cart:1","ready":false,"restartCount":3,"state":{"waiting":{"reason":"CrashLoopBackOff"}},"lastState":{"terminated":{"exitCode":1,"finishedAt":"2020-01-01T00:00:00Z"}}}]}}`)
	c.Await(t, "kubectl get apiservice v1.home.example.com v1beta1.home.example.com && kubectl get service kubernetes && kubectl explain lamps")

	p := pair{c, filepath.Join(t.TempDir(), "ours")}
	server := exec.Command("etcdscope", "serve", "--reveal", "-f", c.Etcd.Snapshot(t), "--kubeconfig", p.ours)
	server.Stderr = t.Output()
	testkit.Check(t, server.Start())
	t.Cleanup(func() {
		testkit.Check(t, server.Process.Signal(os.Interrupt))
		testkit.Check(t, server.Wait())
	})
	c.Await(t, "test -e "+p.ours)
	return p
}

// same wants both servers to give one answer, and returns it.
func (p pair) same(t *testing.T, ask func(kubeconfig string) string) string {
	t.Helper()
	theirs, ours := ask(p.Kubeconfig), ask(p.ours)
	if diff := cmp.Diff(strings.Split(theirs, "\n"), strings.Split(ours, "\n")); diff != "" {
		t.Errorf("(-real +ours):\n%.4000s", diff)
	}
	return theirs
}

func TestBothServersGiveTheSameAnswers(t *testing.T) {
	p := start(t)
	t.Run("kubectl", p.kubectl)
	t.Run("informers", p.informers)
	t.Run("bad requests", p.badRequests)
}

var (
	age    = regexp.MustCompile(`\b(\d+[smhdy]){1,2}\b`)
	spaces = regexp.MustCompile(` +`)
)

func (p pair) kubectl(t *testing.T) {
	// The real server goes on writing its Lease and its own Events, and makes up ComponentStatuses.
	listable := slices.DeleteFunc(strings.Fields(p.Kubectl(t, "", "api-resources", "--verbs=list", "-o", "name")), func(name string) bool {
		return slices.Contains([]string{"componentstatuses", "leases.coordination.k8s.io", "events", "events.events.k8s.io"}, name)
	})
	everything := strings.Join(listable, ",")
	for question, sign := range map[string]string{
		"get " + everything + " -A -o json --show-managed-fields --chunk-size 40":            "aHVudGVyMg==",
		"get " + everything + " -A -o wide":                                                  "CrashLoopBackOff",
		"get all -n shop --show-labels":                                                      "lamp.home.example.com/desk",
		"get lamps.v1beta1.home.example.com,hpa.v1.autoscaling -n shop -o yaml":              "socket: E27",
		"get lamps.v1beta1.home.example.com,hpa.v1.autoscaling,ev,leases -n shop":            "BackOff",
		"get events.v1.events.k8s.io -n shop --field-selector regarding.name=cart-1 -o json": "It restarts.",
		"get pods -A --field-selector spec.nodeName=node-1,status.phase=Running -o wide":     "127.1.0.1",
		"get pods -A -l 'app notin (cart)' --chunk-size 1 -o name":                           "debug",
		"get lp -A --field-selector spec.watts=40":                                           "floor",
		"get lamp desk -n shop --subresource=status -o json":                                 "9007199254740993",
		"get pods -n shop --sort-by .spec.nodeName":                                          "cart-1",
		"get namespace shop -o json":                                                         "blue",
		"get pod none -n shop":                                                               "NotFound",
		"describe pod,deploy,svc,node,lamp -n shop":                                          "Containers:",
		"explain deployment.spec.strategy":                                                   "RollingUpdate",
		"explain lamps --recursive":                                                          "watts",
		"explain lamps.spec --output plaintext-openapiv2":                                    "colour of its light",
		"api-resources --verbs=list --sort-by name | grep -v componentstatuses":              "lamps",
		"api-versions": "home.example.com/v1beta1",
		"auth can-i get pods --subresource log -n shop --as ann":                 "yes",
		"auth can-i get secrets -n shop --as system:serviceaccount:shop:default": "no",
		"auth can-i --list -n shop --as ann":                                     "pods/log",
		"auth whoami --as ann --as-group ops":                                    "ops",
		"get pods -n shop --as ann":                                              "cart-2",
		"get secrets -n shop --as ann":                                           "Forbidden",
	} {
		t.Run(fmt.Sprintf("%.60s", strings.Replace(question, everything, "everything", 1)), func(t *testing.T) {
			answer := p.same(t, func(kubeconfig string) string {
				// The real server also warns of deprecated APIs.
				output, status := p.Shell(t, "kubectl --kubeconfig "+kubeconfig+" "+question)
				output = regexp.MustCompile(`(?m)^Warning: .* is deprecated.*\n`).ReplaceAllString(output, "")
				if !strings.Contains(question, "-o json") && !strings.Contains(question, "-o yaml") {
					output = spaces.ReplaceAllString(age.ReplaceAllString(output, "AGE"), " ")
				}
				return fmt.Sprint(output, "exit ", status)
			})
			if !strings.Contains(answer, sign) {
				t.Errorf("the answer lacks %q:\n%.2000s", sign, answer)
			}
		})
	}
}

func config(t *testing.T, kubeconfig string) *rest.Config {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	testkit.Check(t, err)
	return config
}

func (p pair) informers(t *testing.T) {
	lamps := schema.GroupVersionResource{Group: "home.example.com", Version: "v1", Resource: "lamps"}
	typed := func(c *rest.Config) informers.SharedInformerFactory {
		c.ContentType, c.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf
		return informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(c), 0)
	}
	for name, newInformer := range map[string]func(*rest.Config) cache.SharedIndexInformer{
		"Pods in protobuf":         func(c *rest.Config) cache.SharedIndexInformer { return typed(c).Core().V1().Pods().Informer() },
		"ClusterRoles in protobuf": func(c *rest.Config) cache.SharedIndexInformer { return typed(c).Rbac().V1().ClusterRoles().Informer() },
		"custom": func(c *rest.Config) cache.SharedIndexInformer {
			return dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(c), 0).ForResource(lamps).Informer()
		},
		"metadata": func(c *rest.Config) cache.SharedIndexInformer {
			return metadatainformer.NewSharedInformerFactory(metadata.NewForConfigOrDie(c), 0).ForResource(lamps).Informer()
		},
	} {
		t.Run(name, func(t *testing.T) {
			answer := p.same(t, func(kubeconfig string) string {
				c := config(t, kubeconfig)
				// An informer falls back to a list without a word, which would hide a fault in the initial events.
				c.Wrap(func(next http.RoundTripper) http.RoundTripper { return onlyWatches{t, next} })
				informer := newInformer(c)
				go informer.RunWithContext(t.Context())
				cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced)
				objects := map[string]any{}
				for _, key := range informer.GetStore().ListKeys() {
					objects[key], _, _ = informer.GetStore().GetByKey(key)
				}
				document, err := json.MarshalIndent(objects, "", " ")
				testkit.Check(t, err)
				return string(document)
			})
			if !strings.Contains(answer, "uid") {
				t.Errorf("it holds %s", answer)
			}
		})
	}
}

type onlyWatches struct {
	*testing.T
	next http.RoundTripper
}

func (o onlyWatches) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Get("watch") != "true" {
		o.Errorf("the informer asked for %s", r.URL)
	}
	return o.next.RoundTrip(r)
}

func (p pair) badRequests(t *testing.T) {
	for _, path := range []string{
		"/api/v1/nothing", "/api/v1/namespaces/shop/nodes", "/api/v1/namespaces/shop/pods/cart-1/nothing", "/api/v1/namespaces/shop/pods/a%25b",
		"/apis/home.example.com/v1/namespaces/shop/lamps/none", "/apis/apps/v1/namespaces/shop/deployments/none",
		"/api/v1/pods?labelSelector=a+b", "/api/v1/pods?fieldSelector=spec.nothing%3D1", "/apis/apps/v1/deployments?fieldSelector=spec.replicas%3D1",
		"/apis/home.example.com/v1beta1/lamps?fieldSelector=spec.watts%3D40", "/api/v1/pods?limit=many", "/api/v1/pods?limit=1&continue=x",
		"/api/v1/pods?resourceVersionMatch=Exact", "/api/v1/pods?watch=true&sendInitialEvents=true", "/api/v1/pods?resourceVersion=x&limit=1",
	} {
		t.Run(path, func(t *testing.T) {
			p.same(t, func(kubeconfig string) string {
				c := config(t, kubeconfig)
				client, err := rest.HTTPClientFor(c)
				testkit.Check(t, err)
				response, err := client.Get(c.Host + path)
				testkit.Check(t, err)
				defer response.Body.Close()
				body, err := io.ReadAll(response.Body)
				testkit.Check(t, err)
				var status metav1.Status
				if json.Unmarshal(body, &status) != nil || status.Status != metav1.StatusFailure {
					t.Errorf("%s gave %s", kubeconfig, body)
				}
				return fmt.Sprint(response.StatusCode, status.Code, status.Reason, status.Message)
			})
		})
	}
}
