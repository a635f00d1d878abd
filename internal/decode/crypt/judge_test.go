package crypt

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// loadBoth reads the rules of a configuration as we do, and as the API server does.
func loadBoth(t *testing.T, rules string) (*Keyring, func(resource string) value.Transformer) {
	t.Helper()
	path := testkit.Write(t, "config.yaml", []byte("apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources: ["+rules+"]"))
	ours, err := Load(path)
	testkit.Check(t, err)
	theirs, err := encryptionconfig.LoadEncryptionConfig(t.Context(), path, false, "test")
	testkit.Check(t, err)
	return ours, func(resource string) value.Transformer {
		return encryptionconfig.StaticTransformers(theirs.Transformers).TransformerForResource(schema.ParseGroupResource(resource))
	}
}

func providerWith(provider, name, secret string) string {
	return fmt.Sprintf("{%s: {keys: [{name: %s, secret: %s}]}}", provider, name, encoded(secret))
}

func rule(resource string, providers ...string) string {
	return fmt.Sprintf("{resources: [%q], providers: [%s]},", resource, strings.Join(providers, ","))
}

func judge(keys *Keyring, resource string, stored []byte) (KeyStatus, string) {
	if !Encrypted(stored) {
		return keys.Judge(resource, Result{})
	}
	return keys.Judge(resource, keys.Open(nil, []byte(etcdKey), stored))
}

func serversStatus(t *testing.T, server value.Transformer, stored []byte) KeyStatus {
	plain, stale, err := server.TransformFromStorage(t.Context(), stored, value.DefaultContext(etcdKey))
	switch {
	case err != nil || !bytes.Equal(plain, []byte(plaintext)):
		return Undecryptable
	case stale:
		return Old
	}
	return Current
}

func TestJudgeAgreesWithTheAPIServer(t *testing.T) {
	const plain = "{identity: {}}"
	for _, provider := range providers {
		right, twin, other := providerWith(provider, "a", rightSecret), providerWith(provider, "a", wrongSecret), providerWith(provider, "b", wrongSecret)
		for name, c := range map[string]struct {
			rules     string
			encrypted KeyStatus
			why       string
		}{
			"the key writes":            {rule("secrets", right, plain), Current, ""},
			"no identity":               {rule("secrets", right), Current, ""},
			"an old key":                {rule("secrets", other, right), Old, ""},
			"identity first":            {rule("secrets", plain, right), Old, ""},
			"two rules":                 {rule("secrets", other) + rule("secrets", right), Old, ""},
			"listed twice":              {rule("configmaps", right) + rule("secrets", right), Current, ""},
			"a wildcard":                {rule("*.", right), Current, ""},
			"the key is gone":           {rule("secrets", other, plain), Undecryptable, "has no key"},
			"other bytes":               {rule("secrets", twin, plain), Undecryptable, "does not open"},
			"for another resource":      {rule("configmaps", right), Undecryptable, "other resources"},
			"behind an exact rule":      {rule("secrets", plain) + rule("*.*", right), Undecryptable, "other resources"},
			"its bytes are for another": {rule("configmaps", right) + rule("secrets", twin), Undecryptable, "other resources"},
		} {
			keys, server := loadBoth(t, c.rules)
			stored := encrypt(t, provider, "a", plaintext)
			if got, why := judge(keys, "secrets", stored); got != c.encrypted || !strings.Contains(why, c.why) {
				t.Errorf("%s, %s: status %d (%s), want %d (%s)", provider, name, got, why, c.encrypted, c.why)
			}
			for _, stored := range [][]byte{stored, []byte(plaintext)} {
				if got, _ := judge(keys, "secrets", stored); got != serversStatus(t, server("secrets"), stored) {
					t.Errorf("%s, %s: the API server does not give %q status %d", provider, name, stored, got)
				}
			}
		}
	}
}

// Putting a lost aescbc key back under its reused name leaves one value in 256 unreadable.
func TestTwoCBCKeysOfOneName(t *testing.T) {
	keys, server := loadBoth(t, rule("secrets", providerWith(AESCBC, "a", wrongSecret), providerWith(AESCBC, "a", rightSecret)))
	seen := map[KeyStatus]int{}
	for range 8000 {
		stored := encrypt(t, AESCBC, "a", plaintext)
		got, _ := judge(keys, "secrets", stored)
		if want := serversStatus(t, server("secrets"), stored); got != want {
			t.Fatalf("%q has status %d, want %d", stored, got, want)
		}
		seen[got]++
	}
	if seen[Undecryptable] == 0 || seen[Old] == 0 {
		t.Errorf("both standings must occur: %v", seen)
	}
}

func TestTheAPIServersOwnRecordsArePlaintext(t *testing.T) {
	keys, _ := loadBoth(t, rule("*.*", providerWith(AESCBC, "a", rightSecret)))
	for resource, want := range map[string]KeyStatus{"masterleases": Current, "peerserverleases": Current, "ranges": Current, "pods": Undecryptable} {
		if got, _ := keys.Judge(resource, Result{}); got != want {
			t.Errorf("plaintext %s have status %d, want %d", resource, got, want)
		}
	}
}
