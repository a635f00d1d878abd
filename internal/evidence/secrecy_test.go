package evidence

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/nacl/secretbox"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func manifest(apiVersion, kind, name, more string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"namespace":"n"}%s}`, apiVersion, kind, name, more)
}

// sealed encrypts as the API server's secretbox provider does, with the key in protecting.
func sealed(plain string) string {
	var nonce [24]byte
	return string(secretbox.Seal(append([]byte("k8s:enc:secretbox:v1:k:"), nonce[:]...), []byte(plain), &nonce, new([32]byte)))
}

func protecting(t *testing.T, resources string) *crypt.Keyring {
	return keyring(t, testkit.Write(t, "keys.yaml", fmt.Appendf(nil, `{apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration,
resources: [{resources: [%s], providers: [{secretbox: {keys: [{name: k, secret: %q}]}}, {identity: {}}]}]}`, resources, base64.StdEncoding.EncodeToString(make([]byte, 32)))))
}

func stored(t *testing.T, server *etcdtest.Server, keys *crypt.Keyring, values map[string]string) *cluster.Cluster {
	_, err := server.Client.Put(t.Context(), "/registry/namespaces/n", `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`)
	testkit.Check(t, err)
	for key, value := range values {
		_, err := server.Client.Put(t.Context(), key, value)
		testkit.Check(t, err)
	}
	return open(t, server.Snapshot(t), keys)
}

func TestNothingToGuessASecretBy(t *testing.T) {
	secret := manifest("v1", "Secret", "s", `,"data":{"password":"aHVudGVyMg=="}`)
	hashed := map[string]string{
		"/registry/configmaps/n/c":      manifest("v1", "ConfigMap", "c", ""),
		"/registry/secrets/n/sealed":    sealed(secret),
		"/registry/a.io/vaults/n/other": sealed(manifest("a.io/v1", "Vault", "other", "")),
	}
	unhashed := map[string]string{
		"/registry/secrets/n/s":                          secret,
		"/registry/secrets/n/cut":                        secret[:len(secret)-2],
		"/registry/secrets/n/misnamed":                   manifest("v1", "Sekret", "misnamed", ""),
		"/registry/secrets/n/header":                     "k8s:enc:\x00hunter2",
		"/registry/configmaps/n/s":                       secret + " ",
		"/registry/configmaps/n/garbled":                 manifest("v1", "Sekret", "garbled", ""),
		"/registry/configmaps/n/sh.helm.release.v1.a.v1": manifest("v1", "ConfigMap", "sh.helm.release.v1.a.v1", ""),
		"/registry/b.io/secrets/n/s":                     manifest("b.io/v1", "Secret", "s", ""),
		"/registry/a.io/vaults/n/sibling":                manifest("a.io/v1", "Vault", "sibling", ""),
		"/registry/serviceaccounts/n/configured":         manifest("v1", "ServiceAccount", "configured", ""),
		"/app/password":                                  "hunter2",
	}
	const tokenHash = "f52fbd32b2b3"
	server, keys := etcdtest.Start(t), protecting(t, "serviceaccounts")
	before := stored(t, server, keys, hashed)
	unhashed[bootstrapFolder+tokenHash] = "the cluster's keys"
	after := stored(t, server, keys, unhashed)
	m := create(t, after, Request{Before: before})
	objects := m.objects(t)
	for key, value := range hashed {
		if want := fmt.Sprintf("%x", sha256.Sum256([]byte(value))); objects[key].SHA256 != want {
			t.Errorf("%s has the checksum %q, want %s", key, objects[key].SHA256, want)
		}
	}
	for key, value := range unhashed {
		if got := objects[publicKey(key)]; got.SHA256 != "" || got.Size != len(value) {
			t.Errorf("%s is recorded as %+v", key, got)
		}
	}
	for path, content := range m.files {
		if strings.Contains(content, tokenHash) || strings.Contains(content, "hunter2") || strings.Contains(content, "aHVudGVyMg") {
			t.Errorf("%s gives a secret away", path)
		}
	}
	if m.Evidence.Result != report.Unknown {
		t.Errorf("a store with no CRD is recorded as %s", m.Evidence.Result)
	}
	archive := verify(t, m.Path, Trust{})
	if got := checkStore(t, archive, after); got.Result != report.Pass {
		t.Errorf("against its own store: %+v", got)
	}
	// Without a checksum, a write of as many bytes still shows in the revision.
	if got := checkStore(t, archive, stored(t, server, nil, map[string]string{"/app/password": "hunter3"})); got.Changed.Count == 0 || got.Changed.Keys[0] != "/app/password" {
		t.Errorf("after a write: %+v", got)
	}
}

func TestOnlyTheBytesDiffer(t *testing.T) {
	var stores []*cluster.Cluster
	for _, data := range []string{"one", "two"} {
		values := map[string]string{"/registry/configmaps/n/c": manifest("v1", "ConfigMap", "c", `,"data":{"a":"`+data+`"}`)}
		stores = append(stores, stored(t, etcdtest.Start(t), nil, values))
	}
	if got := checkStore(t, verify(t, create(t, stores[0], Request{}).Path, Trust{}), stores[1]); got.Changed.Count != 1 || got.Same != 1 {
		t.Errorf("%+v", got)
	}
}

func TestDefinitionsThatAreEncryptedOrShareAName(t *testing.T) {
	const crdKey, crdFile = "/registry/apiextensions.k8s.io/customresourcedefinitions/vaults.a.io", "data/crds/vaults.a.io.yaml"
	const target = `,"spec":{"resource":{"group":"a.io","resource":"vaults"}}`
	c := stored(t, etcdtest.Start(t), protecting(t, "customresourcedefinitions.apiextensions.k8s.io"), map[string]string{
		crdKey: sealed(manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "vaults.a.io",
			`,"spec":{"group":"a.io","names":{"plural":"vaults","kind":"Vault"},"versions":[{"name":"v1","served":true,"storage":true}]}`)),
		"/registry/storageversionmigrations/m":                  manifest("storagemigration.k8s.io/v1beta1", "StorageVersionMigration", "m", target),
		"/registry/migration.k8s.io/storageversionmigrations/m": manifest("migration.k8s.io/v1alpha1", "StorageVersionMigration", "m", target),
		"/registry/storageversionmigrations/damaged":            "{",
	})
	plain, revealed := create(t, c, Request{}), create(t, c, Request{Reveal: true})
	if omitted := plain.Evidence.Omitted; len(omitted) != 2 || omitted[0].Key != crdKey || plain.files[crdFile] != "" {
		t.Errorf("left out: %+v", omitted)
	}
	if len(revealed.Evidence.Omitted) != 1 || !strings.Contains(revealed.files[crdFile], "kind: Vault") {
		t.Errorf("left out with Reveal: %+v", revealed.Evidence.Omitted)
	}
	if manifest := plain.files["manifest-sha256.txt"]; strings.Count(manifest, "  data/migrations/m") != 2 {
		t.Errorf("the manifest is\n%s", manifest)
	}
}
