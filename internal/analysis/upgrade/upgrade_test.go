package upgrade_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/upgrade"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

type values = map[string]string

// object makes one in the namespace shop. more goes into its metadata.
func object(folder, name, apiVersion, kind, more string) values {
	return values{"/registry/" + folder + "/shop/" + name: fmt.Sprintf(
		`{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, "namespace": "shop"%s}}`, apiVersion, kind, name, more)}
}

func claim(name, version string) values {
	return object("resourceclaims", name, "resource.k8s.io/"+version, "ResourceClaim", "")
}

// serving registers APIs, such as "v1.batch", beside the core group.
func serving(names ...string) values {
	registered := values{}
	for _, name := range append(names, "v1.") {
		registered["/registry/apiregistration.k8s.io/apiservices/"+name] = fmt.Sprintf(
			`{"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": %q}}`, name)
	}
	return registered
}

var kiteCRD = values{"/registry/apiextensions.k8s.io/customresourcedefinitions/kites.example.com": `{"apiVersion": "apiextensions.k8s.io/v1",
	"kind": "CustomResourceDefinition", "metadata": {"name": "kites.example.com"}, "spec": {"group": "example.com", "scope": "Namespaced",
	"names": {"plural": "kites", "kind": "Kite"}, "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}`}

func TestGate(t *testing.T) {
	ownedByOldCronJob := object("jobs", "j", "batch/v1", "Job", `, "ownerReferences": [{"apiVersion": "batch/v1beta1", "kind": "CronJob", "name": "c"}]`)
	for _, c := range []struct {
		name     string
		from, to catalog.Release
		store    []values
		want     report.Result
		// says is in the findings, the reasons or the steps, and never is not.
		says, never string
	}{
		{"rewrite", 33, 34, []values{claim("a", "v1alpha3"), serving("v1beta1.resource.k8s.io")}, report.Fail, "kubectl patch", "delete"},
		{"a release between", 31, 34, []values{claim("a", "v1alpha3"), serving("v1alpha3.resource.k8s.io")}, report.Fail, "only as far as 1.32", "kubectl"},
		{"no way", 30, 31, []values{claim("a", "v1alpha2"), serving("v1alpha2.resource.k8s.io")}, report.Fail, "kubectl delete resourceclaims.v1alpha2.resource.k8s.io --all", "etcdctl"},
		{"switched off", 30, 31, []values{claim("a", "v1alpha2"), serving()}, report.Fail, `del "/registry/resourceclaims/shop/a"`, "kubectl delete"},
		{
			"only what is out of reach leaves etcd", 33, 34, []values{claim("a", "v1alpha2"), claim("b", "v1alpha3"), serving("v1beta1.resource.k8s.io")},
			report.Fail, `del "/registry/resourceclaims/shop/a"`, `del "/registry/resourceclaims/shop/b"`,
		},
		{"a range", 0, 34, []values{claim("a", "v1alpha2"), serving("v1.flowcontrol.apiserver.k8s.io")}, report.Fail, "which is 1.29 to 1.33", "etcdctl"},
		{"an unknown release", 0, 34, []values{claim("a", "v1alpha3")}, report.Fail, "Give it with --from", "etcdctl"},
		{"a store that tells nothing", 0, 37, []values{claim("a", "v1")}, report.Unknown, "give --from", "missing-type"},
		{"a downgrade", 37, 33, []values{claim("a", "v1")}, report.Fail, "Restore a backup", "delete"},
		{"a version from the future", 37, 37, []values{claim("a", "v2")}, report.Fail, "has no version v2", "etcdctl"},
		{"a leftover", 24, 25, []values{{"/registry/podsecuritypolicy/p": `{"apiVersion": "policy/v1beta1", "kind": "PodSecurityPolicy", "metadata": {"name": "p"}}`}}, report.Pass, "only a leftover", "delete"},
		{"a version that a later release drops", 24, 24, []values{object("cronjobs", "c", "batch/v1beta1", "CronJob", "")}, report.Pass, "", "removed-api"},
		{"an owner", 24, 25, []values{ownedByOldCronJob}, report.Fail, "Point the ownerReferences in jobs.batch at batch/v1.", "missing-type"},
		{"an owner with no common version", 20, 25, []values{ownedByOldCronJob}, report.Fail, "unserved-owner", "kubectl"},
		{"a version that a CRD has lost", 36, 37, []values{kiteCRD, object("example.com/kites", "k", "example.com/v0", "Kite", "")}, report.Fail, "verify kites.example.com", "etcdctl"},
		{"damage", 36, 37, []values{{"/registry/pods/shop/p": "k8s\x00\xff"}}, report.Fail, "--finding undecodable", "etcdctl"},
		{"a sealed value", 36, 37, []values{{"/registry/secrets/shop/s": "k8s:enc:aesgcm:v1:key1:" + strings.Repeat("x", 40)}}, report.Unknown, "encrypted", "missing-type"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			store := values{"/registry/namespaces/shop": `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}`}
			for _, more := range c.store {
				maps.Copy(store, more)
			}
			target := clustertest.Live(t, etcdtest.Start(t), store)
			target.Kubernetes = c.from
			doc, err := upgrade.Preflight(t.Context(), clustertest.Open(t, target), c.to)
			testkit.Check(t, err)
			text := fmt.Sprint(doc.Findings, doc.Unread)
			for _, step := range doc.Next {
				text += "\n" + step.Why + " " + step.Command.String()
			}
			if doc.Result != c.want || !strings.Contains(text, c.says) || strings.Contains(text, c.never) {
				t.Errorf("want %s, with %q and without %q; got %s:\n%s", c.want, c.says, c.never, doc.Result, text)
			}
		})
	}
}

func TestAnAllowanceMeansOneResource(t *testing.T) {
	store := values{}
	for key, crd := range kiteCRD {
		for _, group := range []string{"a.example", "b.example"} {
			as := strings.NewReplacer("example.com", group).Replace
			store[as(key)] = as(crd)
			maps.Copy(store, object(group+"/kites", "k", group+"/v0", "Kite", ""))
		}
	}
	c := clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), store))
	for resource, refused := range map[string]bool{"kites": true, "kites.a.example": false} {
		doc, err := upgrade.Preflight(t.Context(), c, 37, report.Allowance{Rule: "removed-version", Resource: resource})
		if (err != nil) != refused || err == nil && doc.Result != report.Fail {
			t.Errorf("%s: %s, %v", resource, doc.Result, err)
		}
	}
}
