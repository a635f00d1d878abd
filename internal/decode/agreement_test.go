package decode

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// checkMeta compares Meta with upstream's reading of the same object.
func checkMeta(t *testing.T, v *Value, object map[string]any) {
	t.Helper()
	upstream, found, err := objectmeta.GetObjectMeta(object, true)
	testkit.Check(t, err)
	if !found {
		upstream = &metav1.ObjectMeta{}
	}
	seconds := func(moment *metav1.Time) int64 {
		if moment.IsZero() {
			return 0
		}
		return moment.Unix()
	}
	want := Meta{
		Name: []byte(upstream.Name), Namespace: []byte(upstream.Namespace), UID: []byte(upstream.UID), Generation: upstream.Generation,
		Created: seconds(&upstream.CreationTimestamp), Deleted: seconds(upstream.DeletionTimestamp),
		LastAppliedBytes: len(upstream.Annotations[corev1.LastAppliedConfigAnnotation]),
	}
	for name, value := range upstream.Annotations {
		want.AnnotationBytes += len(name) + len(value)
		if largest := v.Meta.LargestAnnotation; len(name)+len(value) > len(largest)+len(upstream.Annotations[string(largest)]) {
			t.Errorf("annotation %s is larger than %s", name, largest)
		}
	}
	for _, finalizer := range upstream.Finalizers {
		want.Finalizers = append(want.Finalizers, []byte(finalizer))
	}
	for _, owner := range upstream.OwnerReferences {
		want.Owners = append(want.Owners, Owner{owner.APIVersion, owner.Kind})
		want.OwnerIDs = append(want.OwnerIDs, ObjectID{[]byte(owner.Name), []byte(owner.UID)})
	}
	for _, manager := range upstream.ManagedFields {
		want.ManagerVersions = append(want.ManagerVersions, manager.APIVersion)
	}
	ignored := cmpopts.IgnoreFields(want, "LargestAnnotation", "largestAnnotationBytes", "ManagedFieldsBytes")
	if diff := cmp.Diff(want, v.Meta, cmpopts.EquateEmpty(), ignored); diff != "" {
		t.Errorf("%s %s: %s", v.Kind, upstream.Name, diff)
	}
}

// upstreamVerdict decodes protobuf or JSON with upstream's code alone.
func upstreamVerdict(stored []byte) error {
	if message, ok := strings.CutPrefix(string(stored), protobufMagic); ok {
		var unknown runtime.Unknown
		if err := unknown.Unmarshal([]byte(message)); err != nil {
			return err
		}
		kind := lookUp(TypeName{unknown.APIVersion, unknown.Kind})
		return errors.Join(kind.err, kind.newObject().Unmarshal(unknown.Raw))
	}
	var object map[string]any
	_, malformed := jsonserializer.DefaultMetaFactory.Interpret(stored)
	unfit := utiljson.Unmarshal(stored, &object)
	apiVersion, _ := object["apiVersion"].(string)
	name, _ := object["kind"].(string)
	kind := lookUp(TypeName{apiVersion, name})
	if kind.builtin {
		unfit = utiljson.Unmarshal(stored, kind.newObject())
	}
	_, _, noMetadata := objectmeta.GetObjectMeta(object, true)
	return errors.Join(malformed, unfit, kind.err, noMetadata)
}

// checkAgreement holds for any bytes at all.
func checkAgreement(t *testing.T, d *Decoder, stored []byte) (sound bool) {
	t.Helper()
	original := string(stored)
	peeked := d.Peek(nil, stored).Err
	v := d.Read(nil, stored)
	if peeked != nil && v.Err == nil || !utf8.ValidString(v.APIVersion+v.Kind) {
		t.Fatalf("%q: Peek says %v; Read says %+v", stored, peeked, v)
	}
	pastLimit := errors.Is(v.Err, errQuantity) || errors.Is(v.Err, errTooDeep) || v.Encoding == JSON && v.Err != nil && hugeExponent(stored) >= 0
	if v.Encryption == nil && !strings.HasPrefix(original, cborMagic) && !pastLimit {
		if want := upstreamVerdict(stored); (v.Err == nil) != (want == nil) {
			t.Fatalf("%q: we say %v, upstream says %v", stored, v.Err, want)
		}
	}
	total := 0
	v.FieldSizes(func(_ fieldpath.Path, bytes int) { total += bytes })
	if total > len(stored) || string(stored) != original {
		t.Fatalf("%q: fields take %d bytes, or the value changed", original, total)
	}
	return v.Err == nil
}

func mutate(random *rand.Rand, stored []byte) []byte {
	const tempting = "\x00\x01\x02\x0a\x0b\x0c\x7f\x80\xff\"\\{}[],:e9-"
	stored = slices.Clone(stored)
	at := random.IntN(len(stored))
	switch random.IntN(8) {
	case 0:
		return stored[:at]
	case 1:
		return slices.Delete(stored, at, at+1)
	case 2, 3:
		stored[at] = tempting[random.IntN(len(tempting))]
	default:
		stored[at] ^= 1 << random.IntN(8)
	}
	return stored
}

func TestMutatedValuesGetUpstreamsVerdict(t *testing.T) {
	var samples [][]byte
	for _, path := range upstreamSamples(t) {
		samples = append(samples, testkit.Read(t, path))
	}
	for _, stored := range liveValues(t, testkit.After(t)) {
		if len(stored) < 4096 {
			samples = append(samples, stored)
		}
	}
	slices.SortFunc(samples, slices.Compare)
	random, d, verdicts := rand.New(rand.NewPCG(1, 2)), NewDecoder(nil), map[bool]int{}
	for _, stored := range samples {
		for range 100 {
			verdicts[checkAgreement(t, d, mutate(random, stored))]++
		}
	}
	if min(verdicts[true], verdicts[false]) < 5000 {
		t.Errorf("the mutations are one-sided: %v", verdicts)
	}
}

func fuzzValues(f *testing.F, encodings ...Encoding) {
	d, seen := NewDecoder(nil), map[string]bool{}
	for _, stored := range liveValues(f, testkit.After(f)) {
		if v := d.Read(nil, stored); slices.Contains(encodings, v.Encoding) && len(stored) < 2048 && !seen[v.Kind+string(v.Encoding)] {
			seen[v.Kind+string(v.Encoding)] = true
			f.Add(stored)
		}
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		sound := checkAgreement(t, d, stored)
		v := d.Read(nil, stored)
		if _, _, err := v.Object(); err == nil && !sound {
			t.Fatal("a damaged value gave an object")
		}
		if migration, err := ReadMigration(v); err == nil && migration.State == "" {
			t.Fatal("a migration has no state")
		}
		if body := v.Body(); body != nil && !json.Valid(body) {
			t.Fatalf("the body is not JSON: %q", body)
		}
	})
}

func FuzzProtobuf(f *testing.F) { fuzzValues(f, Protobuf) }

func FuzzJSONAndCBOR(f *testing.F) {
	f.Add([]byte(lamp(`"Kind":null,"spec":[1e308,-1.5E+30],"metadata":{"finalizers":["\u00e9"]}`)))
	for _, second := range []string{`{"a":[1]}`, `{"a":[1]}}`, `{"a":[1,]}`, `{"a":[1],}`} {
		f.Add([]byte(lamp(`"spec":[{"openAPIV3Schema":{"a":[1]}},{"openAPIV3Schema":` + second + `}]`)))
	}
	fuzzValues(f, JSON, CBOR)
}
