package builtin_test

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	clientscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

// recorded returns the built-in objects that 1.20 stored and 1.37 was asked for.
func recorded(t testing.TB) (entries []cluster.Entry) {
	c := clustertest.Open(t, clustertest.File(t, testkit.Path("builtins/jump.db.gz")))
	testkit.Check(t, c.Scan(t.Context(), source.Query{}, func(entry cluster.Entry) error {
		if r := entry.Resource; r != nil && r.Type == report.Builtin && !r.Internal {
			entries = append(entries, entry)
		}
		return nil
	}))
	return entries
}

func TestServedIsWhatTheServerAnswered(t *testing.T) {
	truth, compared := testkit.ReadTruth(t, "builtins/jump.truth.json.gz"), 0
	for _, entry := range recorded(t) {
		object, err := builtin.Server{}.Read(entry.Value)
		for _, answer := range truth.Served[string(entry.Key)] {
			var want map[string]any
			testkit.Check(t, utiljson.Unmarshal(answer, &want))
			if want["error"] != nil {
				if !errors.Is(err, builtin.ErrNoType) {
					t.Errorf("%s: the server refused it, and we got %v", entry.Key, err)
				}
				continue
			}
			testkit.Check(t, err)
			got, err := object.Served(want["apiVersion"].(string))
			testkit.Check(t, err)
			(&unstructured.Unstructured{Object: got}).SetResourceVersion(strconv.FormatInt(entry.ModRevision, 10))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s (-server +ours):\n%s", entry.Key, diff)
			}
			compared++
		}
	}
	if compared < 300 {
		t.Errorf("only %d objects were compared", compared)
	}
}

func TestEffectNamesTheDefaults(t *testing.T) {
	defaults := map[string]string{}
	for _, entry := range recorded(t) {
		object, err := builtin.Server{}.Read(entry.Value)
		if errors.Is(err, builtin.ErrNoType) {
			continue
		}
		effect, err := object.Effect()
		testkit.Check(t, err)
		for _, d := range effect.Defaulted {
			defaults[entry.Resource.Name] += fmt.Sprintf("%v=%s ", d.Path, d.Value)
		}
	}
	for resource, want := range map[string]string{
		"services": `internalTrafficPolicy="Cluster"`, "jobs.batch": `completionMode="NonIndexed"`, "persistentvolumeclaims": "dataSourceRef=",
	} {
		if !strings.Contains(defaults[resource], want) {
			t.Errorf("%s lacks %s: %s", resource, want, defaults[resource])
		}
	}
	if found := defaults["pods"] + defaults["deployments.apps"] + defaults["secrets"]; found != "" {
		t.Errorf("the server adds nothing to these, and we add %s", found)
	}
}

func TestHeadlessServiceFollowsTheClustersFamily(t *testing.T) {
	for spec, want := range map[string][]corev1.IPFamily{
		`{"clusterIP": "None", "selector": {"app": "a"}}`: {"IPv6"},
		`{"clusterIP": "None"}`:                           {"IPv6", "IPv4"},
		`{"clusterIP": "10.0.0.7"}`:                       {"IPv4"},
		`{"type": "ExternalName"}`:                        nil,
	} {
		object, err := builtin.Server{IPv6: true}.Read([]byte(`{"apiVersion": "v1", "kind": "Service", "spec": ` + spec + `}`))
		testkit.Check(t, err)
		typed, err := object.Typed("v1")
		testkit.Check(t, err)
		if got := typed.(*corev1.Service).Spec.IPFamilies; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", spec, got, want)
		}
	}
}

func TestKindsMoveBetweenGroups(t *testing.T) {
	object, err := builtin.Server{}.Read([]byte(`{"apiVersion": "extensions/v1beta1", "kind": "Ingress", "spec": {"backend": {"serviceName": "web", "servicePort": 80}}}`))
	testkit.Check(t, err)
	served, err := object.Served("networking.k8s.io/v1")
	testkit.Check(t, err)
	if name, _, _ := unstructured.NestedString(served, "spec", "defaultBackend", "service", "name"); name != "web" {
		t.Errorf("got %v", served)
	}
	if _, err := object.Served("apps/v1"); err == nil {
		t.Error("an Ingress was converted to apps/v1")
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	_, err := builtin.Server{}.Read([]byte(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"creationTimestamp": "CANARY"}}`))
	if err == nil || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("got %v", err)
	}
}

func TestSchemeHasEveryKindOfClientGo(t *testing.T) {
	for name := range clientscheme.Scheme.AllKnownTypes() {
		if !builtin.Scheme().Recognizes(name) {
			t.Errorf("%v is missing", name)
		}
	}
}

func BenchmarkEffect(b *testing.B) {
	var values [][]byte
	for _, entry := range recorded(b) {
		if entry.Resource.Name == "pods" {
			values = append(values, entry.Value)
		}
	}
	for i := 0; b.Loop(); i++ {
		object, err := builtin.Server{}.Read(values[i%len(values)])
		testkit.Check(b, err)
		_, err = object.Effect()
		testkit.Check(b, err)
	}
}
