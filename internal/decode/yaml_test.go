package decode

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/runtime/serializer/json"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestYAMLIsReadAsItsJSONIs(t *testing.T) {
	stored := &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: "c", OwnerReferences: []metav1.OwnerReference{{APIVersion: "a.b/v1", Kind: "Lamp"}}},
		Data:       map[string]string{"8080": "yes", "text": "a: *b\n---\n"},
	}
	objects := map[Encoding]map[string]any{}
	for _, encoding := range []Encoding{JSON, YAML} {
		var encoded bytes.Buffer
		testkit.Check(t, kjson.NewSerializerWithOptions(kjson.DefaultMetaFactory, nil, nil, kjson.SerializerOptions{Yaml: encoding == YAML}).Encode(stored, &encoded))
		value := read(encoded.String())
		object, _, err := value.Object()
		if err != nil || value.Encoding != encoding || len(value.Meta.Owners) != 1 {
			t.Fatalf("%s: %+v, %v", encoding, value, err)
		}
		objects[encoding] = object
	}
	if diff := cmp.Diff(objects[JSON], objects[YAML]); diff != "" {
		t.Error(diff)
	}
}

func TestCBORPastItsLimitIsNotBuilt(t *testing.T) {
	const listWithNoLength, emptyMap, end = "\x9f", "\xa0", "\xff"
	if err := read(cborMagic + listWithNoLength + strings.Repeat(emptyMap, maxParsedBytes) + end).Err; !errors.Is(err, errLargeCBOR) {
		t.Error(err)
	}
}

func TestBadYAMLIsDamage(t *testing.T) {
	for stored, want := range map[string]error{
		"apiVersion: v1\nkind: [":               errYAML,
		"apiVersion: v1\nkind: &a Pod\nb: *a\n": errYAMLAlias,
		"just text":                             errEncoding,
	} {
		if got := read(stored).Err; !errors.Is(got, want) {
			t.Errorf("%q: %v", stored, got)
		}
	}
}
