// Package secrettest makes Secrets whose values can be recognised in any output, and damages them.
package secrettest

import (
	"bytes"
	"encoding/json"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// Canary recurs all through each value.
const Canary = "CANARY"

// Leaks reports whether output has the canary, as text or in base64 at any of its three offsets.
func Leaks(output []byte) bool {
	return slices.ContainsFunc([]string{Canary, "Q0FOQVJZ", "NBTkFSW", "DQU5BUl"}, func(mark string) bool { return bytes.Contains(output, []byte(mark)) })
}

// value would be valid as a key name, label or finalizer. Its other letters are protobuf tags of metadata.
func value(random *rand.Rand, canaries int) string {
	const tags = "2Zbjr8B"
	var text strings.Builder
	for range canaries {
		text.WriteString(Canary)
		for range random.IntN(4) {
			text.WriteByte(tags[random.IntN(len(tags))])
		}
	}
	return text.String()
}

// Secret returns a Secret named "s" that has each kind of metadata, and was applied by kubectl.
func Secret(t testing.TB, seed uint64) *corev1.Secret {
	random, then := rand.New(rand.NewPCG(seed, 0)), metav1.NewTime(time.Unix(1.7e9, 0))
	secret := &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, Type: corev1.SecretTypeOpaque,
		Data: map[string][]byte{"password": []byte(value(random, 1+random.IntN(4)))},
	}
	applied, err := json.Marshal(secret)
	testkit.Check(t, err)
	// A newline is the tag of a map's key, and the digit after it a length that fits.
	secret.Data["tls.key"] = []byte(value(random, 1+random.IntN(3)) + "\n0" + value(random, 8)[:'0'] + "\n0" + value(random, 8)[:'0'])
	secret.ObjectMeta = metav1.ObjectMeta{
		Name: "s", Namespace: "n", UID: "u-1", CreationTimestamp: then, DeletionTimestamp: &then, Labels: map[string]string{"app": "cart"},
		Annotations:     map[string]string{corev1.LastAppliedConfigAnnotation: string(applied), "token": value(random, 2)},
		Finalizers:      []string{"example.com/keep"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "p", UID: "u-2"}},
		ManagedFields:   []metav1.ManagedFieldsEntry{{Manager: "kubectl", APIVersion: "v1", Time: &then, FieldsV1: metav1.NewFieldsV1(`{"f:data":{}}`)}},
	}
	return secret
}

// Encodings returns an object as the API server stores it, in protobuf and in JSON.
func Encodings(t testing.TB, object runtime.Object) [][]byte {
	var wire bytes.Buffer
	testkit.Check(t, protobuf.NewSerializer(nil, nil).Encode(object, &wire))
	text, err := json.Marshal(object)
	testkit.Check(t, err)
	return [][]byte{wire.Bytes(), text}
}

// WithUnknownField returns an object in protobuf as a later release may store it, with one more field.
func WithUnknownField(t testing.TB, object runtime.Object) []byte {
	const magic, unusedField = "k8s\x00", 99
	var envelope runtime.Unknown
	testkit.Check(t, envelope.Unmarshal(Encodings(t, object)[0][len(magic):]))
	envelope.Raw = protowire.AppendString(protowire.AppendTag(envelope.Raw, unusedField, protowire.BytesType), "new")
	wire, err := envelope.Marshal()
	testkit.Check(t, err)
	return append([]byte(magic), wire...)
}

// Flips yields a copy of value for each of its bits, with that bit flipped.
func Flips(value []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for bit := range 8 * len(value) {
			flipped := bytes.Clone(value)
			flipped[bit/8] ^= 1 << (bit % 8)
			if !yield(bit, flipped) {
				return
			}
		}
	}
}
