package crypt

import (
	"bytes"
	"crypto/aes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"k8s.io/apiserver/pkg/storage/value"
	aestransformer "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	kmstypes "k8s.io/apiserver/pkg/storage/value/encrypt/envelope/kmsv2/v2"
	"k8s.io/apiserver/pkg/storage/value/encrypt/secretbox"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

const (
	etcdKey     = "/registry/secrets/hall/door"
	plaintext   = "k8s\x00\x0a\x0c\x0a\x02v1\x12\x06Secret\x12\x00"
	rightSecret = "CANARY-0123456789abcdef012345678"
	wrongSecret = "CANARY-some-other-key-0123456789"
)

var providers = []string{AESCBC, AESGCM, Secretbox}

// encrypt uses the API server's own transformers.
func encrypt(t testing.TB, provider, name, plain string) []byte {
	t.Helper()
	block, err := aes.NewCipher([]byte(rightSecret))
	testkit.Check(t, err)
	gcm, err := aestransformer.NewGCMTransformer(block)
	testkit.Check(t, err)
	transformer := map[string]value.Transformer{
		AESCBC:    aestransformer.NewCBCTransformer(block),
		AESGCM:    gcm,
		Secretbox: secretbox.NewSecretboxTransformer([32]byte([]byte(rightSecret))),
	}[provider]
	body, err := transformer.TransformToStorage(t.Context(), []byte(plain), value.DefaultContext(etcdKey))
	testkit.Check(t, err)
	return append([]byte("k8s:enc:"+provider+":v1:"+name+":"), body...)
}

func encoded(secret string) string { return base64.StdEncoding.EncodeToString([]byte(secret)) }

// keyring takes names and secrets by turns.
func keyring(t testing.TB, provider string, namesAndSecrets ...string) *Keyring {
	t.Helper()
	config := "kind: EncryptionConfiguration\nresources:\n- resources: [secrets]\n  providers:\n  - " + provider + ":\n      keys:\n"
	for i := 0; i < len(namesAndSecrets); i += 2 {
		config += fmt.Sprintf("      - {name: %q, secret: %s}\n", namesAndSecrets[i], encoded(namesAndSecrets[i+1]))
	}
	keys, err := parse([]byte(config))
	testkit.Check(t, err)
	return keys
}

func TestOpensWhatTheAPIServerWrote(t *testing.T) {
	for _, provider := range providers {
		keys := keyring(t, provider, "a", wrongSecret, "a:b", wrongSecret, "a:b", rightSecret)
		for _, plain := range []string{plaintext, `{"kind":"LampShade"}`, "\xd9\xd9\xf7\xa0", plaintext[:16]} {
			got := keys.Open(nil, []byte(etcdKey), encrypt(t, provider, "a:b", plain))
			if diff := cmp.Diff(Result{Label: Label{provider, "v1", "a:b", ""}, Plain: []byte(plain)}, got, cmpopts.IgnoreUnexported(got)); diff != "" {
				t.Errorf("%s, %q: %s", provider, plain, diff)
			}
		}
	}
}

func TestWrongKeyIsNeverGarbageOrDamage(t *testing.T) {
	for _, provider := range providers {
		keys := keyring(t, provider, "key1", wrongSecret)
		// Enough for aescbc's padding to be right by chance several times.
		for range 2000 {
			got := keys.Open(nil, []byte(etcdKey), encrypt(t, provider, "key1", plaintext))
			if got.Err != nil || got.Plain != nil || !strings.Contains(got.Sealed, "does not open") {
				t.Fatalf("%s: %+v", provider, got)
			}
		}
	}
}

func TestWhyAValueStaysClosed(t *testing.T) {
	cbc, gcm := keyring(t, AESCBC, "a", rightSecret), keyring(t, AESGCM, "a", rightSecret)
	long := encrypt(t, AESCBC, "a", plaintext+strings.Repeat("x", 64))
	envelope, err := proto.Marshal(&kmstypes.EncryptedObject{EncryptedData: []byte("data"), KeyID: "arn:7", EncryptedDEKSource: []byte("dek")})
	testkit.Check(t, err)
	for name, c := range map[string]struct {
		keys           *Keyring
		stored         string
		label          Label
		sealed, damage string
	}{
		"no configuration":  {nil, string(long), Label{AESCBC, "v1", "a", ""}, "no encryption configuration", ""},
		"another provider":  {gcm, string(long), Label{AESCBC, "v1", "a", ""}, "has no key", ""},
		"a longer name":     {cbc, string(encrypt(t, AESCBC, "a:b", plaintext)), Label{AESCBC, "v1", "a:b", ""}, "has no key", ""},
		"no etcd key":       {gcm, string(encrypt(t, AESGCM, "a", plaintext)), Label{AESGCM, "v1", "a", ""}, "needs the etcd key", ""},
		"foreign provider":  {cbc, "k8s:enc:sm4:v1:a:\x01", Label{"sm4", "v1", "a", ""}, "not one of", ""},
		"kms v1":            {cbc, "k8s:enc:kms:v1:vault:eu:\x00\x03a:bdata", Label{KMS, "v1", "vault:eu", ""}, "KMS", ""},
		"kms v2":            {cbc, "k8s:enc:kms:v2:aws:" + string(envelope), Label{KMS, "v2", "aws", "arn:7"}, "KMS", ""},
		"kms v2 cut":        {nil, "k8s:enc:kms:v2:aws:" + string(envelope[:3]), Label{KMS, "v2", "aws", ""}, "", "envelope"},
		"only an IV":        {cbc, "k8s:enc:aescbc:v1:a:0123456789abcdef", Label{AESCBC, "v1", "a", ""}, "", "length"},
		"half a nonce":      {gcm, "k8s:enc:aesgcm:v1:a:012345", Label{AESGCM, "v1", "a", ""}, "", "length"},
		"last block lost":   {cbc, string(long[:len(long)-16]), Label{AESCBC, "v1", "a", ""}, "", "the key fits"},
		"cut in its header": {cbc, "k8s:enc:aescbc:v1:a", Label{AESCBC, "v1", "", ""}, "", "does not name"},
	} {
		got := c.keys.Open(nil, nil, []byte(c.stored))
		if got.Label != c.label || got.Plain != nil || (got.Err != nil) != (c.damage != "") || (got.Sealed != "") != (c.sealed != "") ||
			!strings.Contains(got.Sealed, c.sealed) || !strings.Contains(fmt.Sprint(got.Err), c.damage) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestLabelDoesNotDependOnCiphertext(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const tempting = ":::00Zab-T\x00\xff"
	for _, provider := range providers {
		names := []string{"key1", "clé", "aescbckey-2024-01-01T10:00:00Z", "k-2024-01-01T10:00:00+02:00", "k-2024-01-01T10:00:00.5Z-b"}
		if provider == AESCBC {
			names = append(names, "team:a:1")
		}
		for _, name := range names {
			for range 500 {
				stored := []byte("k8s:enc:" + provider + ":v1:" + name + ":")
				for range 48 {
					stored = append(stored, tempting[random.IntN(len(tempting))])
				}
				if got := (*Keyring)(nil).Open(nil, nil, stored).Label.Key; got != name {
					t.Fatalf("%q is named %q", stored, got)
				}
			}
		}
	}
}

var sampleConfig = `# Rotated on Monday.
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [events]
  providers: [{identity: {}}]
- resources: [secrets, tokens.example.com]
  providers:
  - aescbc:
      keys:
      - {name: 2, secret: ` + encoded(rightSecret) + `}
      - {name: old, secret: ` + encoded(wrongSecret) + `}
  - identity: {}
- resources: [secrets, "*."]
  providers: [{kms: {apiVersion: v2, name: vault, endpoint: "unix:///nowhere"}}]
- resources: ["*.apps"]
  providers: [{kms: {name: legacy}}]
`

func TestWriters(t *testing.T) {
	aescbc, vault, legacy := Label{AESCBC, "v1", "2", ""}, Label{KMS, "v2", "vault", ""}, Label{KMS, "v1", "legacy", ""}
	for catchAll, others := range map[string]Label{
		"": {Provider: Identity},
		"- resources: ['*.*']\n  providers: [{kms: {name: legacy}}]": legacy,
	} {
		keys, err := parse([]byte(sampleConfig + catchAll))
		testkit.Check(t, err)
		for resource, want := range map[string]Label{
			"events": {Provider: Identity}, "secrets": aescbc, "tokens.example.com": aescbc,
			"pods": vault, "deployments.apps": legacy, "jobs.batch": others,
		} {
			if got := keys.Writer(resource); got != want {
				t.Errorf("%s is written with %v, want %v", resource, got, want)
			}
		}
		if diff := cmp.Diff([]Label{aescbc, {AESCBC, "v1", "old", ""}, vault, legacy}, keys.Keys()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestLoadTakesFilesAsEditorsSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleConfig)
	testkit.Check(t, err)
	asJSON, err := yaml.YAMLToJSON([]byte(strings.Replace(sampleConfig, "name: 2", "name: '2'", 1)))
	testkit.Check(t, err)
	for name, text := range map[string]string{
		"escaped slashes": strings.ReplaceAll(string(asJSON), "/", `\/`),
		"bom":             "\uFEFF" + sampleConfig, "utf-16": utf16, "crlf": strings.ReplaceAll(sampleConfig, "\n", "\r\n"), "marker": "---\n" + sampleConfig + "---\n",
	} {
		keys, err := Load(testkit.Write(t, name, []byte(text)))
		testkit.Check(t, err)
		if got := keys.Open(nil, nil, encrypt(t, AESCBC, "2", plaintext)); string(got.Plain) != plaintext {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestLoadNamesTheCauseAndNoSecret(t *testing.T) {
	secret := encoded(rightSecret)
	replace := func(old, with string) string { return strings.Replace(sampleConfig, old, with, 1) }
	for want, text := range map[string]string{
		"near line":        replace(secret+"}", secret+"}]"),
		"in the shape":     replace(secret, "!!int "+secret),
		"its kind":         replace("EncryptionConfiguration", "Pod"),
		"is empty":         "\n",
		"no resources":     "kind: EncryptionConfiguration",
		"needs both":       replace("[events]", "[]"),
		"exactly one":      replace("aescbc", "aesbcb"),
		"not base64":       replace(secret, rightSecret),
		"has 6 bytes":      replace(secret, secret[:8]),
		"keys[0] has no n": replace("name: 2, ", ""),
		"kms has no name":  replace("name: legacy", ""),
		"too large":        strings.Repeat("#", maxConfigBytes+1),
	} {
		_, err := Load(testkit.Write(t, "config", []byte(text)))
		message := fmt.Sprint(err)
		if !strings.Contains(message, want) || fault.Hint(err) == "" || strings.Contains(message, secret[:6]) || strings.Contains(message, "CANARY") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	var keyrings []*Keyring
	for _, provider := range providers {
		keyrings = append(keyrings, keyring(f, provider, "a", rightSecret, "a:b", wrongSecret))
		f.Add(encrypt(f, provider, "a", plaintext))
	}
	f.Add([]byte("k8s:enc:kms:v2:aws:\x0a\x01x\x12\x01y"))
	f.Add([]byte("k8s:enc:aesgcm:v1:k-2024-01-01T10:00:00+02:00:x"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if !Encrypted(stored) {
			return
		}
		for _, keys := range append(keyrings, nil) {
			got := keys.Open(nil, []byte(etcdKey), stored)
			if got.Sealed != "" && got.Err != nil || (got.Plain == nil) == (got.Sealed == "" && got.Err == nil) || !bytes.Contains(stored, []byte(got.Label.Key)) {
				t.Fatalf("%+v", got)
			}
		}
	})
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte(sampleConfig))
	f.Add(testkit.Read(f, testkit.Path("upgrade/encryption.json")))
	f.Fuzz(func(t *testing.T, text []byte) {
		keys, err := parse(text)
		if err != nil && strings.Contains(err.Error(), encoded(rightSecret)[:8]) || err == nil && keys.Writer("secrets").Provider == "" {
			t.Fatal(keys, err)
		}
	})
}
