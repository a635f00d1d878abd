//go:build e2e

// Package builtin holds etcdscope's view of built-in kinds to real API servers.
package builtin

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	endpoints "k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/randfill"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

// everyAPI serves every resource, and leaves the gates that change a default as they are.
// Nothing in the server acts on the made-up objects: admission and flow control are off, and so is the cache that would hide a direct write.
var everyAPI = kubetest.Options{
	Release: kubetest.V137,
	FeatureGates: "CompositePodGroup=true,CoordinatedLeaderElection=true,DRAResourcePoolStatus=true,EvictionRequestAPI=true," +
		"GenericWorkload=true,TopologyAwareWorkloadScheduling=true",
	APIServerFlags: []string{
		"--runtime-config=api/all=true", "--watch-cache=false", "--enable-priority-and-fairness=false",
		"--disable-admission-plugins=MutatingAdmissionPolicy,MutatingAdmissionWebhook,ValidatingAdmissionPolicy,ValidatingAdmissionWebhook",
	},
}

const widgets = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
  - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
`

func TestServedViewsOn137(t *testing.T) {
	c := kubetest.Start(t, everyAPI)
	client := connect(t, c)

	t.Run("a fresh cluster has no finding", func(t *testing.T) {
		c.Await(t, "etcdscope audit | grep '^Kubernetes 1.37'")
		for _, command := range []string{"etcdscope audit --builtin-defaults --fail-on info", "etcdscope preflight --kubernetes 1.37"} {
			if output, status := c.Shell(t, command); status != 0 || strings.Contains(output, "warning") {
				t.Errorf("%s: exit %d\n%s", command, status, output)
			}
		}
	})
	t.Run("the catalog agrees with discovery", func(t *testing.T) { checkCatalog(t, client, catalog.Newest) })

	c.Kubectl(t, widgets, "apply", "-f", "-")
	c.Kubectl(t, "", "wait", "--for=condition=Established", "crd/widgets.example.com")
	store := clustertest.Open(t, clustertest.Live(t, c.Etcd, madeUpObjects(t, catalog.Newest, nil)))
	compareResources(t, client, store)
}

// etcdscope learns the release and the gates from a mirror Pod.
func TestServedViewsOn134(t *testing.T) {
	const needed = "CoordinatedLeaderElection=true,MutatingAdmissionPolicy=true,DRADeviceTaints=true,PodCertificateRequest=true," +
		"ClusterTrustBundle=true,StorageVersionAPI=true,StorageVersionMigrator=true"
	for name, gates := range map[string]string{
		"as released": needed,
		"other gates": needed + ",MaxUnavailableStatefulSet=true,ImageVolume=true,PodLevelResources=false,SELinuxMountReadWriteOncePod=false",
	} {
		t.Run(name, func(t *testing.T) {
			c := kubetest.Start(t, kubetest.Options{Release: kubetest.V134, FeatureGates: gates, APIServerFlags: everyAPI.APIServerFlags})
			client := connect(t, c)
			c.Kubectl(t, widgets, "apply", "-f", "-")
			c.Kubectl(t, "", "wait", "--for=condition=Established", "crd/widgets.example.com")
			values := madeUpObjects(t, 34, fieldsOf(t, client))
			values["/registry/pods/kube-system/kube-apiserver-a"] = fmt.Sprintf(mirrorPod, gates)
			compareResources(t, client, clustertest.Open(t, clustertest.Live(t, c.Etcd, values)))
		})
	}
}

const mirrorPod = `{"apiVersion": "v1", "kind": "Pod",
	"metadata": {"name": "kube-apiserver-a", "namespace": "kube-system", "annotations": {"kubernetes.io/config.mirror": "x"}},
	"spec": {"containers": [{"name": "kube-apiserver", "image": "kube-apiserver:v1.34.0", "args": ["--feature-gates", %q]}]}}`

func connect(t *testing.T, c *kubetest.Cluster) *discovery.DiscoveryClient {
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	testkit.Check(t, err)
	config.QPS, config.WarningHandler = -1, quiet{}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	testkit.Check(t, err)
	return client
}

func compareResources(t *testing.T, client *discovery.DiscoveryClient, store *cluster.Cluster) {
	for _, b := range catalog.All() {
		if r := store.Named(b.Name()); !b.Internal && r.ServedAs != nil && builtin.HasType(r.ServedAs[0], r.Kind) {
			t.Run(b.Name(), func(t *testing.T) { compareAll(t, client, store, r) })
		}
	}
}

type quiet struct{}

func (quiet) HandleWarningHeader(int, string, string) {}

// checkCatalog compares what a server with every API on serves and stores with what the catalog says of its release.
func checkCatalog(t *testing.T, client *discovery.DiscoveryClient, release catalog.Release) {
	client.UseLegacyDiscovery = true // only that form has the storage version
	_, lists, err := client.ServerGroupsAndResources()
	testkit.Check(t, err)
	served := map[string][]string{}
	for _, list := range lists {
		for _, r := range list.APIResources {
			if r.StorageVersionHash == "" || strings.Contains(r.Name, "/") {
				continue
			}
			served[r.Kind] = append(served[r.Kind], list.GroupVersion)
			stored := catalog.StoredAs(r.Kind, catalog.Only(release))
			if len(stored) != 1 {
				t.Errorf("%s is stored as %v", r.Kind, stored)
			} else if name := schema.FromAPIVersionAndKind(stored[0], r.Kind); r.StorageVersionHash != endpoints.StorageVersionHash(name.Group, name.Version, name.Kind) {
				t.Errorf("%s is not stored as %s", r.Kind, stored[0])
			}
		}
	}
	for _, b := range catalog.All() {
		want, got := slices.Sorted(slices.Values(served[b.Kind])), slices.Sorted(slices.Values(catalog.ServedAs(b.Kind, release)))
		if !slices.Equal(want, got) {
			t.Errorf("%s is served as %v, and the catalog says %v", b.Kind, want, got)
		}
	}
}

// madeUpObjects returns seeded objects of every kind, at every version that has a type. They go straight
// into etcd, because a write through the API server would leave no default for a read to add.
func madeUpObjects(t *testing.T, release catalog.Release, known knownFields) map[string]string {
	values, encoder := map[string]string{}, protobuf.NewSerializer(builtin.Scheme(), builtin.Scheme())
	for _, b := range catalog.All() {
		// The server acts on these two, so the real ones stand for them.
		if b.Internal || b.Kind == "CustomResourceDefinition" || b.Kind == "APIService" {
			continue
		}
		for _, v := range catalog.Versions(b.Kind) {
			if !v.DecodedBy(catalog.Newest) || !v.DecodedBy(release) {
				continue
			}
			for seed, variant := range []string{"bare", "half", "full"} {
				name := schema.FromAPIVersionAndKind(v.APIVersion, v.Kind)
				made, err := builtin.Scheme().New(name)
				testkit.Check(t, err)
				filler(seed).Fill(made)
				known.clearOthers(reflect.ValueOf(made))
				made.GetObjectKind().SetGroupVersionKind(name)
				meta := made.(metav1.Object)
				meta.SetName(strings.ReplaceAll(v.APIVersion, "/", "-") + "-" + variant)
				if b.Namespaced {
					meta.SetNamespace("default")
				}
				var value bytes.Buffer
				testkit.Check(t, encoder.Encode(made, &value))
				values[path.Join("/registry", b.Folder, meta.GetNamespace(), meta.GetName())] = value.String()
			}
		}
	}
	return values
}

// filler leaves many fields unset, for the defaults to fill. No text in it is an address.
func filler(seed int) *randfill.Filler {
	return randfill.NewWithSeed(int64(seed)).NilChance([]float64{1, 0.5, 0.1}[seed]).NumElements(1, 1).Funcs(
		func(text *string, c randfill.Continue) { *text = []string{"", "x"}[c.Intn(2)] },
		func(number *int32, c randfill.Continue) { *number = c.Int31n(3) },
		func(number *int64, c randfill.Continue) { *number = c.Int63n(3) },
		func(q *resource.Quantity, _ randfill.Continue) { *q = resource.MustParse("1500u") },
		func(i *intstr.IntOrString, c randfill.Continue) { *i = intstr.FromInt32(c.Int31n(2)) },
		func(raw *runtime.RawExtension, _ randfill.Continue) { raw.Raw = []byte(`{"a":1}`) },
		func(*metav1.ObjectMeta, randfill.Continue) {},
		func(*metav1.TypeMeta, randfill.Continue) {},
	)
}

// compareAll asks for each object of a resource at each served version.
func compareAll(t *testing.T, client *discovery.DiscoveryClient, store *cluster.Cluster, r *cluster.Resource) {
	compared := 0
	testkit.Check(t, store.Scan(t.Context(), source.Query{Prefix: r.Folder}, func(entry cluster.Entry) error {
		ours := object.Open(store.Decoder(), entry, true)
		for _, apiVersion := range r.ServedAs {
			want, serverErr := get(t.Context(), client, entry, apiVersion)
			got, err := ours.Read(apiVersion)
			switch {
			case err != nil && serverErr == nil:
				t.Errorf("%s as %s: %v", entry.Key, apiVersion, err)
			case err != nil:
			case !unchanged(t.Context(), store, entry):
				// The server's own controllers keep a few objects up to date.
			case serverErr != nil:
				t.Errorf("%s as %s: we serve it, and the server says %v", entry.Key, apiVersion, serverErr)
			default:
				compared++
				if r.Release.To < catalog.Newest {
					dropEmpty(want)
					dropEmpty(got.Served)
				}
				if !cmp.Equal(want, got.Served) {
					t.Errorf("%s as %s (-server +ours):\n%s", entry.Key, apiVersion, cmp.Diff(want, got.Served))
				}
			}
		}
		return nil
	}))
	if t.Logf("%d answers compared", compared); compared == 0 {
		t.Error("no object was compared")
	}
}

func unchanged(ctx context.Context, store *cluster.Cluster, entry cluster.Entry) bool {
	view, err := store.Store.At(ctx, 0)
	if err != nil {
		return false
	}
	now, _, _ := source.Get(ctx, view, string(entry.Key))
	return now.ModRevision == entry.ModRevision
}

func get(ctx context.Context, client *discovery.DiscoveryClient, entry cluster.Entry, apiVersion string) (answer map[string]any, err error) {
	root := "/apis/" + apiVersion
	if apiVersion == "v1" {
		root = "/api/v1"
	}
	namespace, name := entry.Resource.Split(entry.Key)
	body, err := client.RESTClient().Get().AbsPath(root).NamespaceIfScoped(string(namespace), len(namespace) > 0).
		Resource(entry.Resource.Plural).Name(string(name)).DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	return answer, utiljson.Unmarshal(body, &answer)
}
