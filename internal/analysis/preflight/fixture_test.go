package preflight_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kitetest"
)

const (
	crds     = "/registry/apiextensions.k8s.io/customresourcedefinitions/"
	kitesCRD = crds + "kites.example.com"
	kites    = "/registry/example.com/kites/park/"
	release  = "/registry/secrets/park/sh.helm.release.v1.fair.v1"
	sealed   = "k8s:enc:aescbc:v1:key1:0123456789abcdef0123456789abcdef"
)

// store holds values by key. An empty value takes the key out of the usual ones.
type store map[string]string

var (
	untrimmed = kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+", "tail"))
	trimmed   = kitetest.CRD("v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+", "tail"))
)

func object(apiVersion, kind, name, metadata, body string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"uid":%[3]q,"generation":1%s}%s}`, apiVersion, kind, name, metadata, body)
}

func kite(version, metadata string) string {
	return object("example.com/"+version, "Kite", "red", `,"namespace":"park"`+metadata, `,"tail":"long"`)
}

const (
	oldManager = `,"managedFields":[{"manager":"m","operation":"Apply","apiVersion":"example.com/v1beta1"}]`
	oldOwner   = `,"namespace":"park","ownerReferences":[{"apiVersion":"example.com/v1beta1","kind":"Kite","name":"red","uid":"red"}]`
)

func (s store) and(more store) store {
	all := maps.Clone(s)
	maps.Copy(all, more)
	return all
}

func helmRelease(t *testing.T) string {
	var record bytes.Buffer
	packer := gzip.NewWriter(&record)
	fmt.Fprint(packer, `{"name":"fair","namespace":"park","info":{"status":"deployed"},"manifest":"kind: Kite\napiVersion: example.com/v1beta1\n"}`)
	testkit.Check(t, packer.Close())
	encode := base64.StdEncoding.EncodeToString
	return object("v1", "Secret", "sh.helm.release.v1.fair.v1", `,"namespace":"park","labels":{"owner":"helm","name":"fair","status":"deployed"}`,
		fmt.Sprintf(`,"type":"helm.sh/release.v1","data":{"release":%q}`, encode([]byte(encode(record.Bytes())))))
}

// park is a live cluster with one migrated Kite and an untrimmed CRD, unless values say otherwise.
func park(t *testing.T, values store) cluster.Target {
	all := store{kitesCRD: untrimmed, kites + "red": kite("v1", ""), "/registry/namespaces/park": object("v1", "Namespace", "park", "", "")}.and(values)
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return clustertest.Live(t, etcdtest.Start(t), all)
}

func mentions[T any](t *testing.T, document T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(document); !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}
