package cluster_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func checkRelease(t *testing.T, target cluster.Target, want string) {
	t.Helper()
	if got := clustertest.Open(t, target).Release(); got.String() != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestReleaseOfRecordedStores(t *testing.T) {
	for name, want := range map[string]string{
		"jump": "1.37", "via-1.34": "1.37", "via-1.29": "1.37", "old-migration": "1.34", "on-1.34": "1.34 to 1.36", "helm": "1.29 to 1.31",
	} {
		t.Run(name, func(t *testing.T) {
			checkRelease(t, clustertest.File(t, testkit.Path("builtins/"+name+".db.gz")), want+", told by the APIServices")
		})
	}
}

func TestReleaseWeighsItsEvidence(t *testing.T) {
	pod := func(node, annotation, image string) map[string]string {
		return map[string]string{"/registry/pods/kube-system/kube-apiserver-" + node: fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod",
			"metadata": {"name": "kube-apiserver-%s", "namespace": "kube-system", "annotations": {%q: "x"}},
			"spec": {"containers": [{"name": "kube-apiserver", "image": %q}]}}`, node, annotation, image)}
	}
	const mirror = "kubernetes.io/config.mirror"
	node := func(version string) map[string]string {
		return map[string]string{"/registry/minions/n": fmt.Sprintf(
			`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "status": {"nodeInfo": {"kubeletVersion": %q}}}`, version)}
	}
	// The values do not matter, so that sealed ones tell as much.
	since34 := map[string]string{"/registry/apiregistration.k8s.io/apiservices/v1.": "", "/registry/apiregistration.k8s.io/apiservices/v1.resource.k8s.io": ""}
	since37 := map[string]string{"/registry/apiregistration.k8s.io/apiservices/v1.storagemigration.k8s.io": ""}
	for _, c := range []struct {
		name, want string
		values     []map[string]string
	}{
		{"nothing", "unknown", []map[string]string{node("")}},
		{"a Pod", "1.35, told by the API server's Pod", []map[string]string{since34, pod("a", mirror, "localhost:5000/kube-apiserver:v1.35.1-rke2r1")}},
		{"in mid-upgrade", "1.34 to 1.35, told by the API server's Pod", []map[string]string{since34, pod("a", mirror, "k:v1.35.1"), pod("b", mirror, "k:v1.34.0")}},
		{"a stale Pod", "1.34 to 1.36, told by the APIServices", []map[string]string{since34, pod("a", mirror, "k:v1.33.1")}},
		{"a hosted cluster's Pod", "1.34 to 1.36, told by the APIServices", []map[string]string{since34, pod("a", "other", "k:v1.37.1")}},
		{"a newer release", "1.40, told by the API server's Pod", []map[string]string{since34, pod("a", mirror, "k:v1.40.0")}},
		{"a Node alone", "1.30 to 1.33, told by the Nodes", []map[string]string{node("v1.30.2+k3s1")}},
		{"a Node narrows", "1.36, told by the APIServices and the Nodes", []map[string]string{since34, node("v1.36.0")}},
		{"a newer Node", "1.40, told by the Nodes", []map[string]string{since34, node("v1.40.0")}},
		{"a newer Node, and the newest APIs", "1.40, told by the Nodes", []map[string]string{since34, since37, node("v1.40.0")}},
		{"an API is switched off", "1.34 to 1.37, told by the APIServices and the Nodes", []map[string]string{since34, node("v1.37.0")}},
		{"a dead Node", "1.34 to 1.36, told by the APIServices", []map[string]string{since34, node("v1.20.0")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			values := map[string]string{"/registry/namespaces/default": `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}`}
			for _, more := range c.values {
				maps.Copy(values, more)
			}
			target := clustertest.Live(t, etcdtest.Start(t), values)
			checkRelease(t, target, c.want)
			target.Kubernetes = 29
			checkRelease(t, target, "1.29, told by --kubernetes")
		})
	}
}
