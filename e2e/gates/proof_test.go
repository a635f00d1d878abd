//go:build e2e

package gates

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
	"github.com/etcdscope/etcdscope/internal/testkit/webhooktest"
)

func vaultsCRD(server webhooktest.Server, storage string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: vaults.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: vaults, kind: Vault}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://%s/convert", caBundle: %s}}
  versions:
  - name: v1
    served: true
    storage: %t
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      keep: {type: integer}, address: {type: string}, minutes: {type: integer}}}}}}
  - name: v2
    served: true
    storage: %t
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      days: {type: integer}, host: {type: string}, port: {type: string}, seconds: {type: integer}, tier: {type: string}}}}}}
`, server.Address, base64.StdEncoding.EncodeToString(server.CABundle), storage == "v1", storage == "v2")
}

// convertVault renames keep, splits address and changes the units of minutes. While faulty, it drops keep.
func convertVault(faulty *atomic.Bool) webhooktest.Converter {
	return func(vault *unstructured.Unstructured, to string) error {
		old, spec := vault.Object["spec"].(object), object{}
		move := func(from, into string, convert func(int64) int64) {
			if value, set := old[from].(int64); set {
				spec[into] = convert(value)
			}
		}
		same := func(n int64) int64 { return n }
		vault.Object["spec"] = spec
		if to == "v1" {
			move("days", "keep", same)
			move("seconds", "minutes", func(n int64) int64 { return n / 60 })
			spec["address"] = fmt.Sprint(old["host"], ":", old["port"])
			return nil
		}
		if !faulty.Load() {
			move("keep", "days", same)
		}
		move("minutes", "seconds", func(n int64) int64 { return n * 60 })
		spec["host"], spec["port"], _ = strings.Cut(fmt.Sprint(old["address"]), ":")
		return nil
	}
}

func TestProofOfAConversion(t *testing.T) {
	var faulty atomic.Bool
	server := webhooktest.Start(t, convertVault(&faulty))
	c := kubetest.Start(t, kubetest.Options{APIServerFlags: []string{"--watch-cache=false"}})
	c.Kubectl(t, vaultsCRD(server, "v1"), "apply", "-f", "-")
	c.Await(t, "kubectl get vaults")
	for i, name := range []string{"a", "b", "c"} {
		vault := fmt.Sprintf("{apiVersion: example.com/v1, kind: Vault, metadata: {name: %s}, spec: {keep: %d, address: '%[1]s:80', minutes: 5}}", name, i+1)
		c.Kubectl(t, vault, "apply", "--server-side", "-f", "-")
	}
	folder := t.TempDir()
	before, hook := filepath.Join(folder, "before.db"), " --webhook "+server.Address
	c.Expect(t, "etcdscope snapshot "+before, 0)
	c.Kubectl(t, vaultsCRD(server, "v2"), "apply", "-f", "-")
	migrate := func(name string) {
		c.Await(t, "kubectl patch vaults.v2.example.com "+name+" --type=merge -p {} && etcdscope ls vaults --stored-as v2 | grep -w "+name)
	}
	migrate("a")
	migrate("b")
	c.Expect(t, "etcdscope diff "+before+" vaults", 4, ".spec.keep → .spec.days in 2 objects", ".spec.address", ".spec.minutes")
	c.Expect(t, "etcdscope diff "+before+" vaults"+hook, 0)

	faulty.Store(true)
	migrate("c")
	faulty.Store(false)
	c.Kubectl(t, "", "patch", "crd", "vaults.example.com", "--subresource=status", "--type=merge", "-p", `{"status":{"storedVersions":["v2"]}}`)
	verify := "etcdscope verify --group example.com --before " + before
	c.Expect(t, verify, 3, "1 object lost .spec.keep")
	c.Expect(t, verify+hook, 3, "1 object lost .spec.keep")

	c.Kubectl(t, "", "patch", "vaults.v2.example.com", "c", "--type=merge", "-p", `{"spec":{"days":3,"tier":"gold"}}`)
	c.Expect(t, verify, 4, "--webhook")
	c.Expect(t, verify+" --allow unaccounted-fields", 0, "1 finding allowed")
	archive := filepath.Join(folder, "proof.tar.gz")
	c.Expect(t, "etcdscope evidence create "+archive+" --group example.com --before "+before+hook, 0, "VERDICT: PASS")
	c.Expect(t, "tar -xzOf "+archive+" --wildcards '*/report.html'", 0,
		"<h1>Migration complete", ".spec.keep → .spec.days", "converted 3 objects to v1 and back", "Rollback to v1", ".spec.tier in 1 object")
}
