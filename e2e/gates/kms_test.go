//go:build e2e

package gates

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/crdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kmstest"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

func kmsConfig(t *testing.T, plugin *kmstest.Plugin) string {
	return "--encryption-provider-config=" + testkit.Write(t, "encryption.yaml", fmt.Appendf(nil, `
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- {resources: [secrets], providers: [{kms: {apiVersion: v1, name: legacy, endpoint: %q, timeout: 30s}}]}
- {resources: ["*.*"], providers: [{kms: {apiVersion: v2, name: vault, endpoint: %[1]q, timeout: 30s}}]}
`, plugin.Endpoint))
}

// TestKMS has Secrets under KMS v1, and all else, the CRDs too, under v2.
func TestKMS(t *testing.T) {
	plugin := kmstest.Start(t)
	c := kubetest.Start(t, kubetest.Options{APIServerFlags: []string{kmsConfig(t, plugin)}, FeatureGates: "KMSv1=true"})
	crd := crdtest.New(0, 0).First
	older := crd.Versions[0]
	older.Name = "v1beta1"
	crd.Versions, crd.Storage = []crdtest.Version{crd.Versions[0], older}, "v1"
	c.Kubectl(t, "", "create", "-f", save(t, crd))
	c.Await(t, "kubectl get "+crd.Name())
	c.Kubectl(t, "{apiVersion: "+crd.Group+"/v1, kind: Thing, metadata: {name: t}}", "create", "-f", "-")
	for _, name := range []string{"a", "b"} {
		c.Kubectl(t, "", "create", "secret", "generic", name, "--from-literal=password=CANARY")
	}

	// Our calls go to a socket of their own, to be counted.
	ours := plugin.Twin(t)
	config := " " + kmsConfig(t, ours)
	verify := "etcdscope verify " + crd.Name() + " --retire v1beta1" + config
	c.Expect(t, verify, 4, "--kms")
	if calls := ours.Calls(); len(calls) > 0 {
		t.Errorf("without --kms: %v", calls)
	}
	c.Expect(t, verify+" --kms", 0)
	if diff := cmp.Diff(map[string]int{"Decrypt": 3}, ours.Calls()); diff != "" {
		t.Errorf("want a call for each Secret, and one for the seed of all else: %s", diff)
	}
	c.Expect(t, "etcdscope audit --fail-on warning --kms"+config, 0)
	password := base64.StdEncoding.EncodeToString([]byte("CANARY"))
	c.Expect(t, "etcdscope get secret a --reveal --kms"+config, 0, password)
	if output := c.Expect(t, "etcdscope get secret a --kms"+config, 0, "password"); strings.Contains(output, password) {
		t.Errorf("the password is shown:\n%s", output)
	}

	c.Expect(t, "etcdscope audit secrets --fail-on error --kms "+kmsConfig(t, kmstest.Start(t)), 3, "undecryptable", "refuses the data key")
	gone := &kmstest.Plugin{Endpoint: ours.Endpoint + ".gone"}
	c.Expect(t, "etcdscope audit secrets --fail-on error --kms "+kmsConfig(t, gone), 4, "cannot be asked")
}
