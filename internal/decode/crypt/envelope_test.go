package crypt

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/value"
	aestransformer "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	"k8s.io/apiserver/pkg/storage/value/encrypt/envelope"
	utilfeature "k8s.io/apiserver/pkg/util/feature"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kmstest"
)

func kmsRule(resource, version, endpoint string) string {
	return rule(resource, fmt.Sprintf("{kms: {apiVersion: %s, name: vault, endpoint: %q, timeout: 1m}}", version, endpoint))
}

// writeUnderKMS returns values as the API server writes them, and a plugin with their key that nobody has called.
func writeUnderKMS(t *testing.T, version string, count int) (values [][]byte, plugin *kmstest.Plugin) {
	testkit.Check(t, utilfeature.DefaultMutableFeatureGate.Set(string(features.KMSv1)+"=true"))
	plugin = kmstest.Start(t)
	_, server := loadBoth(t, kmsRule("secrets", version, plugin.Endpoint))
	for range count {
		stored, err := server("secrets").TransformToStorage(t.Context(), []byte(plaintext), value.DefaultContext(etcdKey))
		testkit.Check(t, err)
		values = append(values, stored)
	}
	return values, plugin.Twin(t)
}

func kmsKeyring(t *testing.T, rules string, ask bool) *Keyring {
	keys, err := parse([]byte("kind: EncryptionConfiguration\nresources: [" + rules + "]"))
	testkit.Check(t, err)
	if ask {
		_, err = keys.UseKMS(t.Context())
		testkit.Check(t, err)
		t.Cleanup(func() { testkit.Check(t, keys.Close()) })
	}
	return keys
}

func TestKMSIsAskedOncePerDataKey(t *testing.T) {
	const count = 5
	for name, c := range map[string]struct {
		version  string
		seed     bool
		dataKeys int
	}{"v1": {"v1", false, count}, "v2": {"v2", true, 1}, "v2 of Kubernetes 1.27": {"v2", false, 1}} {
		t.Run(name, func(t *testing.T) {
			defer encryptionconfig.SetKDFForTests("vault", c.seed)()
			values, plugin := writeUnderKMS(t, c.version, count)
			keys := kmsKeyring(t, kmsRule("secrets", c.version, plugin.Endpoint), true)
			var readers sync.WaitGroup
			for range 4 {
				readers.Go(func() {
					for _, stored := range values {
						if got := keys.Open(nil, []byte(etcdKey), stored); string(got.Plain) != plaintext || (got.Label.KeyID == kmstest.KeyID) != (c.version == "v2") {
							t.Errorf("%+v", got)
						}
					}
				})
			}
			readers.Wait()
			if diff := cmp.Diff(map[string]int{"Decrypt": c.dataKeys}, plugin.Calls()); diff != "" {
				t.Error(diff)
			}
			if got := keys.Open(nil, []byte("/registry/secrets/other"), values[0]); got.Plain != nil {
				t.Error("a value opens under another etcd key")
			}
		})
	}
}

func TestKMSv1BeforeKubernetes125(t *testing.T) {
	plugin := kmstest.Start(t)
	service, err := envelope.NewGRPCService(t.Context(), plugin.Endpoint, time.Minute)
	testkit.Check(t, err)
	cbc := func(block cipher.Block) (value.Transformer, error) {
		return aestransformer.NewCBCTransformer(block), nil
	}
	body, err := envelope.NewEnvelopeTransformer(service, aes.BlockSize, cbc).TransformToStorage(t.Context(), []byte(plaintext), value.DefaultContext(etcdKey))
	testkit.Check(t, err)
	keys := kmsKeyring(t, kmsRule("secrets", "v1", plugin.Endpoint), true)
	if got := keys.Open(nil, []byte(etcdKey), append([]byte("k8s:enc:kms:v1:vault:"), body...)); string(got.Plain) != plaintext {
		t.Errorf("%+v", got)
	}
}

func TestKMSValuesThatStayClosed(t *testing.T) {
	values, original := writeUnderKMS(t, "v1", 6)
	for name, c := range map[string]struct {
		resource, version, endpoint string
		ask, hang, refuse           bool
		status                      KeyStatus
		sealed                      string
		calls                       int
	}{
		"not asked":         {resource: "secrets", version: "v1", status: Current, sealed: "without --kms"},
		"another resource":  {resource: "pods", version: "v1", status: Undecryptable, sealed: "without --kms"},
		"another version":   {resource: "secrets", version: "v2", ask: true, status: Undecryptable, sealed: "no KMS provider"},
		"no socket":         {resource: "secrets", version: "v1", ask: true, endpoint: "unix://" + t.TempDir() + "/gone", status: Current, sealed: "cannot be asked"},
		"the plugin hangs":  {resource: "secrets", version: "v1", ask: true, hang: true, status: Current, sealed: "no answer within 2s", calls: 3},
		"the key is closed": {resource: "secrets", version: "v1", ask: true, refuse: true, status: Undecryptable, sealed: "the key is disabled", calls: 6},
	} {
		t.Run(name, func(t *testing.T) {
			plugin := original.Twin(t)
			plugin.Hang.Store(c.hang)
			plugin.Refuse.Store(c.refuse)
			if c.endpoint == "" {
				c.endpoint = plugin.Endpoint
			}
			rules := kmsRule(c.resource, c.version, c.endpoint)
			if c.hang {
				rules = strings.Replace(rules, "timeout: 1m", "timeout: 2s", 1)
			}
			keys, reasons := kmsKeyring(t, rules, c.ask), map[string]bool{}
			for _, stored := range values {
				got := keys.Open(nil, []byte(etcdKey), stored)
				if status, _ := keys.Judge("secrets", got); status != c.status || !strings.Contains(got.Sealed, c.sealed) || got.Err != nil {
					t.Errorf("status %d of %+v", status, got)
				}
				reasons[got.Sealed] = true
			}
			if calls := plugin.Calls()["Decrypt"]; calls != c.calls || len(reasons) != 1 {
				t.Errorf("%d calls, want %d; reasons %v", calls, c.calls, reasons)
			}
		})
	}
}

func TestKMSTakesUnixSocketsOnly(t *testing.T) {
	keys := kmsKeyring(t, kmsRule("secrets", "v2", "tcp:"+strings.TrimPrefix(kmstest.Start(t).Endpoint, "unix:")), false)
	if _, err := keys.UseKMS(t.Context()); !strings.Contains(fmt.Sprint(err), "unsupported scheme") {
		t.Error(err)
	}
}
