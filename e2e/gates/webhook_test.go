//go:build e2e

package gates

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
	"github.com/etcdscope/etcdscope/internal/testkit/webhooktest"
)

func poolsCRD(t *testing.T, server webhooktest.Server, storage string) string {
	return testkit.Write(t, "crd.yaml", fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: pools, kind: Pool}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://%s/convert", caBundle: %s}}
  versions:
  - name: v1
    served: true
    storage: %t
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, zone: {type: string}}}}}}
  - name: v2
    served: true
    storage: %t
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {replicas: {type: integer, default: 1}, zone: {type: string}}}}}}
`, server.Address, base64.StdEncoding.EncodeToString(server.CABundle), storage == "v1", storage == "v2"))
}

// convertPool renames size to replicas. While faulty, it mistreats each pool that is named after a fault.
func convertPool(faulty *atomic.Bool) webhooktest.Converter {
	return func(pool *unstructured.Unstructured, to string) error {
		spec, from, into := pool.Object["spec"].(object), "size", "replicas"
		if to == "v1" {
			from, into = into, from
		}
		if size, set := spec[from]; set {
			spec[into] = size
			delete(spec, from)
		}
		if !faulty.Load() || to == "v1" {
			return nil
		}
		switch name := pool.GetName(); {
		case strings.HasSuffix(name, "dropped"):
			delete(spec, "replicas")
		case strings.HasSuffix(name, "pruned"):
			spec["region"] = spec["zone"]
			delete(spec, "zone")
		case strings.HasSuffix(name, "refused"):
			return errors.New("no such zone")
		case strings.HasSuffix(name, "relabelled"):
			pool.SetLabels(nil)
		}
		return nil
	}
}

func TestWebhookRehearsal(t *testing.T) {
	var faulty atomic.Bool
	server := webhooktest.Start(t, convertPool(&faulty))
	c := kubetest.Start(t, kubetest.Options{APIServerFlags: []string{"--watch-cache=false"}})
	c.Kubectl(t, "", "apply", "-f", poolsCRD(t, server, "v1"))
	c.Await(t, "kubectl get pools")
	// Each trial pool is really migrated by the faulty webhook, and its twin by the mended one.
	names := []string{"dropped", "pruned", "refused", "relabelled", "sound"}
	for _, name := range names {
		for _, prefix := range []string{"trial-", "twin-"} {
			c.Kubectl(t, "{apiVersion: example.com/v1, kind: Pool, metadata: {name: "+prefix+name+", labels: {team: a}}, spec: {size: 50, zone: north}}", "create", "-f", "-")
		}
	}
	next, rehearse := poolsCRD(t, server, "v2"), " --webhook "+server.Address
	c.Expect(t, "etcdscope preflight "+next, 4, "--webhook")
	c.Expect(t, "etcdscope preflight "+next+rehearse, 0)
	faulty.Store(true)
	c.Expect(t, "etcdscope preflight "+next+rehearse, 3, ".spec.size", ".spec.zone", "no such zone")

	faulty.Store(false)
	c.Kubectl(t, "", "apply", "-f", next)
	c.Await(t, "kubectl replace --force -f "+testkit.Write(t, "pool.yaml", []byte("{apiVersion: example.com/v2, kind: Pool, metadata: {name: fresh}, spec: {}}"))+
		" && etcdscope ls pools --stored-as v2 | grep fresh")
	faulty.Store(true)
	if output := c.Expect(t, "etcdscope verify pools"+rehearse, 3, "conversion", ".spec.size"); strings.Contains(output, "kubectl") {
		t.Errorf("a migration is offered:\n%s", output)
	}
	foreseen := conversionCheck(t, c.Expect(t, "etcdscope verify pools -o json"+rehearse, 3)).Keys
	for _, name := range names {
		output, _ := c.Shell(t, "kubectl patch pools.v2.example.com trial-"+name+" --type=merge -p {} >/dev/null && "+readPool("trial-"+name))
		if harmed := output != wholePool; harmed != slices.Contains(foreseen, "/registry/example.com/pools/trial-"+name) || harmed == (name == "sound") {
			t.Errorf("%s became %q, and the rehearsal names %v", name, output, foreseen)
		}
	}

	// An API server shows the objects converted, so only a list at the old version can be rehearsed.
	faulty.Store(false)
	throughAPI := c.Expect(t, "etcdscope verify pools --context test"+rehearse, 3, "may be stored as v1")
	if strings.Contains(throughAPI, " patch ") {
		t.Errorf("a migration is offered:\n%s", throughAPI)
	}
	c.Expect(t, regexp.MustCompile(`kubectl --context\S+ get crd,.*`).FindString(throughAPI), 3, "11 objects to v2 and back", "may erase managedFields")

	output := c.Expect(t, "etcdscope verify pools"+rehearse, 3)
	for _, printed := range []string{`etcdscope migrate .*`, `sh \S+/apply.sh`} {
		c.Expect(t, regexp.MustCompile(printed).FindString(output), 0)
	}
	for _, name := range names {
		c.Expect(t, readPool("twin-"+name), 0, wholePool)
	}
	c.Expect(t, "etcdscope verify pools --skip stored-versions"+rehearse, 0)
}

const wholePool = "50 north a"

func readPool(name string) string {
	return "kubectl get pools.v1.example.com " + name + " -o jsonpath='{.spec.size} {.spec.zone} {.metadata.labels.team}'"
}

func conversionCheck(t *testing.T, output string) report.Check {
	var doc struct {
		Resources []struct{ Checks []report.Check }
	}
	testkit.Check(t, json.Unmarshal([]byte(output), &doc))
	checks := doc.Resources[0].Checks
	return checks[slices.IndexFunc(checks, func(c report.Check) bool { return c.ID == report.CheckConversion })]
}
