package registry_test

import (
	"fmt"
	"math/rand"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kubernetes/pkg/registry/batch/job"
	"k8s.io/kubernetes/pkg/registry/certificates/certificates"
	"k8s.io/kubernetes/pkg/registry/core/event"
	"k8s.io/kubernetes/pkg/registry/core/namespace"
	"k8s.io/kubernetes/pkg/registry/core/node"
	"k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/kubernetes/pkg/registry/core/replicationcontroller"
	"k8s.io/kubernetes/pkg/registry/core/secret"
	"k8s.io/kubernetes/pkg/registry/core/service"
	"k8s.io/kubernetes/pkg/registry/resource/resourceslice"
	"sigs.k8s.io/randfill"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/registry"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestFieldsAreThoseOfUpstreamsRegistries(t *testing.T) {
	filler := randfill.New().RandSource(rand.NewSource(1)).NilChance(0.2).NumElements(1, 1).MaxDepth(6).Funcs(
		func(s *string, c randfill.Continue) { *s = fmt.Sprint("s", c.Intn(1000)) })
	for _, test := range []struct {
		apiVersion, kind string
		attributes       func(runtime.Object) (labels.Set, fields.Set, error)
	}{
		{"v1", "Pod", pod.GetAttrs}, {"v1", "Event", event.GetAttrs}, {"v1", "Namespace", namespace.GetAttrs}, {"v1", "Node", node.GetAttrs},
		{"v1", "ReplicationController", replicationcontroller.GetAttrs}, {"v1", "Secret", secret.GetAttrs}, {"v1", "Service", service.GetAttrs},
		{"batch/v1", "Job", job.GetAttrs}, {"certificates.k8s.io/v1", "CertificateSigningRequest", certificates.GetAttrs},
		{"resource.k8s.io/v1", "ResourceSlice", resourceslice.GetAttrs},
	} {
		resource, judged := &cluster.Resource{Kind: test.kind, Type: report.Builtin}, 0
		for range 10 {
			typed, err := builtin.Scheme().New(kubeschema.FromAPIVersionAndKind(test.apiVersion, test.kind))
			testkit.Check(t, err)
			filler.Fill(typed)
			internal, err := builtin.Scheme().ConvertToVersion(typed, runtime.InternalGroupVersioner)
			testkit.Check(t, err)
			_, want, err := test.attributes(internal)
			testkit.Check(t, err)
			for name, value := range want {
				selector, err := registry.NewFieldSelector(resource, test.apiVersion, fields.OneTermEqualSelector(name, value))
				if err != nil {
					continue // the registry has it, but the API does not accept it
				}
				if matches, known := selector.Matches(typed.(object.Item)); !matches || !known {
					t.Errorf("%s does not match %s=%s", test.kind, name, value)
				}
				judged++
			}
		}
		if judged < 20 {
			t.Errorf("%s was judged by no field of its own", test.kind)
		}
	}
}

func served(t *testing.T, resource *cluster.Resource, apiVersion, value string) object.Item {
	entry := cluster.Entry{Record: source.Record{Key: []byte("n/x"), Value: []byte(value)}, Resource: resource}
	got, err := object.Serve(decode.NewDecoder(nil), entry, apiVersion, false)
	testkit.Check(t, err)
	return got.Item
}

func TestAgesCountToTheStoresTime(t *testing.T) {
	clock := cluster.ClockAt(time.Date(2021, 3, 4, 12, 0, 0, 0, time.UTC))
	const metadata = `"metadata":{"name":"x","creationTimestamp":"2021-03-01T12:00:00Z"}`
	restarted := func(at string) string {
		return `"spec":{"containers":[{"name":"c"}]},"status":{"phase":"Running","containerStatuses":[{"name":"c","restartCount":2,"lastState":{"terminated":{"finishedAt":"` + at + `"}}}]}`
	}
	for _, test := range []struct {
		group, kind string
		sort        report.ResourceType
		body, want  string
	}{
		{"", "Pod", report.Builtin, restarted("2021-03-04T11:55:00Z"), "[x 0/1 Running 2 (5m ago) 3d <none> <none> <none> <none>]"},
		{"", "Pod", report.Builtin, restarted("2021-03-04T12:05:00Z"), "[x 0/1 Running 2 (0s ago) 3d <none> <none> <none> <none>]"},
		{"", "LimitRange", report.Builtin, `"spec":{}`, "[x 2021-03-01T12:00:00Z]"},
		{"apiregistration.k8s.io", "APIService", report.Builtin, `"spec":{}`, "[x Local Unknown 3d]"},
		{"a.io", "Thing", report.Orphaned, `"spec":{}`, "[x 3d]"},
	} {
		resource := &cluster.Resource{Group: test.group, Kind: test.kind, Type: test.sort}
		apiVersion := kubeschema.GroupVersion{Group: test.group, Version: "v1"}.String()
		item := served(t, resource, apiVersion, fmt.Sprintf(`{"apiVersion":%q,"kind":%q,%s,%s}`, apiVersion, test.kind, metadata, test.body))
		before := fmt.Sprint(item)
		if got := fmt.Sprint(registry.NewTable(resource, apiVersion, clock).Row(item).Cells); got != test.want || fmt.Sprint(item) != before {
			t.Errorf("%s: got %s, and the object is now %v", test.kind, got, item)
		}
	}
}

func TestWhatIsHiddenIsNeitherShownNorSelected(t *testing.T) {
	// Whatever lies among the Secrets is hidden, as an object that is encrypted at rest is.
	resource := &cluster.Resource{Name: "secrets", Kind: "Pod", Type: report.Builtin}
	item := served(t, resource, "v1", `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"x"},"spec":{"nodeName":"CANARY"}}`)
	if got := fmt.Sprint(registry.NewTable(resource, "v1", cluster.Clock{}).Row(item).Cells); got != "[x <hidden> <hidden> <hidden> <unknown> <hidden> <hidden> <hidden> <hidden>]" {
		t.Errorf("its row is %s", got)
	}
	for text, want := range map[string]bool{"spec.nodeName=CANARY": false, "spec.nodeName!=CANARY": false, "metadata.name=x": true} {
		selector, err := registry.NewFieldSelector(resource, "v1", fields.ParseSelectorOrDie(text))
		testkit.Check(t, err)
		if matches, known := selector.Matches(item); matches != want || known != want {
			t.Errorf("%s: matches %v, known %v", text, matches, known)
		}
	}
}
