//go:build e2e

package forensics

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

// TestRotation runs an API server per provider, each with a new first key. Each inherits the
// Secrets of the one before, byte for byte, as it would after a restart.
func TestRotation(t *testing.T) {
	const folder = "/registry/secrets/default/"
	stored := map[string]string{folder + "identity": `{"apiVersion":"v1","kind":"Secret","type":"Opaque",` +
		`"metadata":{"name":"identity","namespace":"default","uid":"1"},"data":{"password":"` + encode("identity-password") + `"}}`}
	providers, written := "{identity: {}}", []string{"identity"}
	for _, provider := range []string{"aescbc", "aesgcm", "secretbox"} {
		providers = fmt.Sprintf("{%s: {keys: [{name: 'key:%[1]s', secret: %s}]}}, %s", provider, encode(fmt.Sprintf("%32s", provider)), providers)
		t.Run(provider, func(t *testing.T) {
			config := "--encryption-provider-config=" + testkit.Write(t, "encryption.yaml", []byte(
				"apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources: [{resources: [secrets], providers: ["+providers+"]}]\n"))
			c := kubetest.Start(t, kubetest.Options{APIServerFlags: []string{config}})
			for key, value := range stored {
				_, err := c.Etcd.Client.Put(t.Context(), key, value)
				testkit.Check(t, err)
			}
			c.Kubectl(t, "", "create", "secret", "generic", provider, "--from-literal=password="+provider+"-password")
			written = append(written, provider)
			secrets, err := c.Etcd.Client.Get(t.Context(), folder, clientv3.WithPrefix())
			testkit.Check(t, err)
			for _, secret := range secrets.Kvs {
				stored[string(secret.Key)] = string(secret.Value)
			}

			readBack(t, c, config, written)
			run(t, c, "etcdscope get secret "+provider, 4, "encrypted with "+provider)
			if provider == "secretbox" {
				retire(t, c, config)
				readBack(t, c, config, written)
			}
		})
	}
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func readBack(t *testing.T, c *kubetest.Cluster, config string, names []string) {
	t.Helper()
	hidden, revealed := run(t, c, "etcdscope get secrets "+config, 0), run(t, c, "etcdscope get secrets --reveal "+config, 0)
	for _, name := range names {
		if password := encode(name + "-password"); !strings.Contains(revealed, password) || strings.Contains(hidden, password) {
			t.Errorf("the password of %s must be shown with --reveal, and only then:\n%s\n%s", name, hidden, revealed)
		}
	}
}

func retire(t *testing.T, c *kubetest.Cluster, config string) {
	t.Helper()
	old := map[string]string{"key:aescbc": "aescbc", "key:aesgcm": "aesgcm", "identity": "identity"}
	var output string
	for key, secret := range old {
		output = run(t, c, "etcdscope encryption --retire "+key, 3, "/registry/secrets/default/"+secret)
	}
	run(t, c, regexp.MustCompile(`kubectl .*`).FindString(output), 0)
	for key := range old {
		run(t, c, "etcdscope encryption --retire "+key, 0, "history holds 1 value")
		run(t, c, "etcdscope encryption --retire "+key+" "+config, 0)
	}
	run(t, c, "etcdscope encryption --retire key:secretbox "+config, 3, "needed by 4 objects", "writes secrets")
	run(t, c, "etcdscope history secret aescbc "+config, 0, "rewritten", "under secretbox")
}
