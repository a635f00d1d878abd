package object_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/secrettest"
)

func configMap(data string, binary []byte) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: "public", Namespace: "n", Annotations: map[string]string{"copy": data}, Finalizers: []string{"a.io/b"}},
		Data:       map[string]string{"text": data, "other": "ordinary"},
		BinaryData: map[string][]byte{"binary": binary},
	}
}

// checkSecrecy holds Open and the quicker SecrecyOf to one answer, in each encoding, and returns the last view.
func checkSecrecy(t *testing.T, name string, holder *corev1.ConfigMap, want object.Secrecy) (view string) {
	t.Helper()
	for _, stored := range secrettest.Encodings(t, holder) {
		decoder := decode.NewDecoder(nil)
		o := object.Open(decoder, keyless(stored), false)
		if bulk := object.SecrecyOf(nil, decoder.Read(nil, stored)); o.Secrecy() != want || bulk != want {
			t.Errorf("%s in %s: Open says %d and SecrecyOf %d, want %d", name, o.Encoding, o.Secrecy(), bulk, want)
		}
		view = fmt.Sprint(o.Stored()["data"], o.Stored()["binaryData"])
	}
	return view
}

func TestEverySpellingIsHiddenInEveryPacking(t *testing.T) {
	t.Parallel()
	for spelling, text := range secrettest.Spellings() {
		for packing, pack := range secrettest.Packings() {
			name := spelling + ", " + packing
			view := checkSecrecy(t, name, configMap(pack(text), nil), object.HoldsSecret)
			if !strings.HasPrefix(view, "map[other:ordinary text:<hidden>]") {
				t.Errorf("%s is shown as %s", name, view)
			}
		}
		for _, binary := range []string{text, secrettest.Gzip(text)} {
			if view := checkSecrecy(t, spelling, configMap("", []byte(binary)), object.HoldsSecret); !strings.Contains(view, "binary:<hidden>") {
				t.Errorf("%s in binaryData is shown as %s", spelling, view)
			}
		}
	}
}

// In protobuf, a string's length stands right before it, and may be a letter or a backslash.
func TestNoLengthHidesASecretFromTheQuickCheck(t *testing.T) {
	t.Parallel()
	for spaces := range 130 {
		text := "kind: &k Secret\ndata: {password: CANARY}" + strings.Repeat(" ", spaces)
		for _, packed := range []string{text, secrettest.Base64(text), secrettest.Base64(secrettest.Gzip(text))} {
			holder := configMap(packed, nil)
			holder.Annotations = nil
			checkSecrecy(t, packed, holder, object.HoldsSecret)
		}
	}
}

func TestOrdinaryTextIsShown(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"certificate":       string(testkit.Read(t, etcdtest.NewCA(t).Cert)),
		"public key":        strings.ReplaceAll(secrettest.PrivateKey, "PRIVATE", "PUBLIC"),
		"a key's outline":   "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
		"a search for keys": `grep -c "BEGIN RSA PRIVATE KEY" server.pem`,
		"reference":         "metadata: {name: a}\nvaluesFrom:\n- kind: Secret\n  name: login\n",
		"another kind":      "kind: SecretStore\ndata: {a: b}\n",
		"KMS configuration": "kind: EncryptionConfiguration\nresources: [{resources: [secrets], providers: [{kms: {name: vault}}]}]",
		"name of a cipher":  "cipher: aescbc\nsecret: {name: login}\n",
		"dashboard":         strings.Repeat(`{"title":"Secrets by kind","data":"a\\d+"},`, 20),
	} {
		for packing, pack := range secrettest.Packings() {
			checkSecrecy(t, name+", "+packing, configMap(pack(text), []byte(text)), object.Public)
		}
	}
}

func TestWhatIsTooLargeToUnpackIsHidden(t *testing.T) {
	bomb := secrettest.Gzip(secrettest.Gzip(strings.Repeat(" ", 8<<20)))
	checkSecrecy(t, "bomb", configMap("", []byte(bomb)), object.HoldsSecret)
}

func entryOf(t *testing.T, c *cluster.Cluster, key string) cluster.Entry {
	record, _, err := source.Get(t.Context(), c.View, key)
	testkit.Check(t, err)
	entries, err := c.Locate(t.Context(), record)
	testkit.Check(t, err)
	return entries[0]
}

func TestAMaskIsMarkedWhenServedAndNeverExported(t *testing.T) {
	const binary, defaulted = "/registry/configmaps/n/public", "/registry/a.io/things/public"
	c := clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/namespaces/n": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`,
		"/registry/apiextensions.k8s.io/customresourcedefinitions/things.a.io": secrettest.CRDWithKey,
		binary:    string(secrettest.Encodings(t, configMap("", []byte(secrettest.PrivateKey)))[0]),
		defaulted: custom("", "{}"),
	}))
	for key, apiVersion := range map[string]string{binary: "v1", defaulted: "a.io/v1"} {
		entry := entryOf(t, c, key)
		served, err := object.Serve(c.Decoder(), entry, apiVersion, false)
		testkit.Check(t, err)
		written, err := json.Marshal(served.Item)
		testkit.Check(t, err)
		o := object.Open(c.Decoder(), entry, false)
		if secrettest.Leaks(written) || secrettest.Leaks(everyView(o)) || object.HiddenIn(served) != object.HiddenParts {
			t.Errorf("%s is served as %s, and shown as %s", key, written, everyView(o))
		}
		if _, _, err := o.Export(); !errors.Is(err, object.ErrNeedsReveal) || !errors.Is(o.Refusal(true, ""), object.ErrNeedsReveal) {
			t.Errorf("the export of %s gives %v", key, err)
		}
		manifest, _, err := object.Open(c.Decoder(), entry, true).Export()
		if err != nil || !secrettest.Leaks(fmt.Append(nil, manifest)) {
			t.Errorf("with reveal, %s is exported as %v, %v", key, manifest, err)
		}
	}
}

// BenchmarkSecrecy shows that the cost of a byte does not grow with the value.
func BenchmarkSecrecy(b *testing.B) {
	for name, unit := range map[string]string{
		"prose": "an ordinary line of text\n", "base64": "QUJDREVGR0hJSktMTU5PUA", "backslashes": `\x5c\\`,
		"near misses": "kind: # Secret aescbc: BEGIN PRIVATE &a ", "gzip headers": secrettest.Base64("\x1f\x8b\x08"),
	} {
		for _, size := range []int{100 << 10, 1000 << 10} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				stored := []byte(custom("", quoted(strings.Repeat(unit, size/len(unit)))))
				value := decode.NewDecoder(nil).Read(nil, stored)
				b.SetBytes(int64(size))
				for b.Loop() {
					object.SecrecyOf(nil, value)
				}
			})
		}
	}
}
