package schema

import (
	"bytes"
	"path"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

const crdFolder = "/registry/apiextensions.k8s.io/customresourcedefinitions/"

// recorded holds each key's last record in a snapshot.
type recorded map[string]*mvccpb.KeyValue

func readSnapshot(t testing.TB, file string) recorded {
	db, err := bbolt.Open(file, 0, &bbolt.Options{ReadOnly: true})
	testkit.Check(t, err)
	defer db.Close()
	store := recorded{}
	testkit.Check(t, db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("key")).ForEach(func(_, record []byte) error {
			kv := &mvccpb.KeyValue{}
			err := proto.Unmarshal(record, kv)
			store[string(kv.Key)] = kv
			return err
		})
	}))
	return store
}

func (r recorded) crd(t testing.TB, name string) *CRD {
	crd, err := Parse(r[crdFolder+name].Value)
	testkit.Check(t, err)
	return crd
}

// read returns the version that a custom object is stored at, and the object. Both are nil if it is encrypted.
func (r recorded) read(t testing.TB, key string) (*Version, object) {
	var stored object
	switch value := r[key].Value; {
	case bytes.HasPrefix(value, []byte("k8s:enc:")):
		return nil, nil
	case value[0] == '{':
		stored = fromJSON(t, value)
	default:
		testkit.Check(t, direct.Unmarshal(value, &stored))
	}
	parts := strings.Split(key, "/")
	return r.crd(t, parts[3]+"."+parts[2]).Version(path.Base(stored["apiVersion"].(string))), stored
}

// asServed makes an object comparable with the API server's answer.
func asServed(t testing.TB, o object, revision int64) string {
	u := (&unstructured.Unstructured{Object: o}).DeepCopy()
	u.SetResourceVersion(strconv.FormatInt(revision, 10))
	u.SetManagedFields(nil)
	return string(toJSON(t, u.Object))
}

func TestReadsMatchTheRecordedAPIServer(t *testing.T) {
	for name, file := range map[string]string{"before": testkit.Before(t), "after": testkit.After(t)} {
		store, compared := readSnapshot(t, file), 0
		for key, answers := range testkit.ReadTruth(t, "upgrade/"+name+".truth.json.gz").Served {
			v, stored := store.read(t, key)
			if v == nil {
				continue
			}
			served, effect, err := v.Read(stored)
			testkit.Check(t, err)
			walked, err := new(Walker).Effect(v, toJSON(t, stored))
			testkit.Check(t, err)
			same(t, key+" walked", walked, effect)
			for version, answer := range answers {
				if v.crd.Webhook && version != v.Name {
					continue
				}
				converted, _, err := v.Convert(served, v.crd.Version(version))
				testkit.Check(t, err)
				revision := store[key].ModRevision
				same(t, key+" at "+version, asServed(t, converted, revision), asServed(t, fromJSON(t, answer), revision))
				compared++
			}
		}
		if compared < 50 {
			t.Errorf("%s: only %d answers were compared", name, compared)
		}
	}
}

func TestHeadlinesMatchTheFullDecode(t *testing.T) {
	store, compared := readSnapshot(t, testkit.After(t)), 0
	for key, kv := range store {
		if name, ok := strings.CutPrefix(key, crdFolder); ok && len(kv.Value) > 0 {
			crd := store.crd(t, name)
			testkit.Check(t, crd.Check())
			full, err := crd.V1()
			testkit.Check(t, err)
			names := full.Spec.Names
			same(t, name,
				[]any{crd.Name, crd.Group, crd.Plural, crd.Singular, crd.Kind, crd.ShortNames, crd.Namespaced, crd.Webhook, crd.StoredVersions, len(crd.Versions)},
				[]any{full.Name, full.Spec.Group, names.Plural, names.Singular, names.Kind, names.ShortNames, full.Spec.Scope == "Namespaced",
					full.Spec.Conversion.Strategy == "Webhook", full.Status.StoredVersions, len(full.Spec.Versions)})
			for _, want := range full.Spec.Versions {
				got := crd.Version(want.Name)
				same(t, name+" "+want.Name, []bool{got.Served, got.Storage, crd.StorageVersion == want.Name}, []bool{want.Served, want.Storage, want.Storage})
			}
			compared++
		}
	}
	if compared < 10 {
		t.Errorf("only %d CRDs were compared", compared)
	}
}

func TestOnlyTwoRecordedObjectsAreInvalid(t *testing.T) {
	store := readSnapshot(t, testkit.After(t))
	invalid := map[string]int{}
	for key := range testkit.ReadTruth(t, "upgrade/after.truth.json.gz").Served {
		if v, stored := store.read(t, key); v != nil {
			served, _, err := v.Read(stored)
			testkit.Check(t, err)
			violations, err := v.Validate(t.Context(), served)
			testkit.Check(t, err)
			if len(violations) > 0 {
				invalid[v.crd.Plural]++
			}
		}
	}
	same(t, "invalid objects", invalid, map[string]int{"tunings": 2})
}

func TestTheAnnotationLimitIsForeseen(t *testing.T) {
	current := readSnapshot(t, testkit.After(t)).crd(t, "installations.operator.example.com")
	wide := fromJSON(t, testkit.Read(t, testkit.Path("upgrade/candidates/installations-too-wide.json")))
	for _, by := range []Applier{Kubectl, KubectlServerSide} {
		outcome, err := Apply(t.Context(), current, wide, by)
		testkit.Check(t, err)
		same(t, "refusals, too large", []any{outcome.Refusals, outcome.TooLarge}, []any{[]string(nil), !by.ServerSide})
	}

	// kubectl wrote this copy, so applying it again must give the same bytes.
	full, err := current.V1()
	testkit.Check(t, err)
	outcome, err := Apply(t.Context(), current, fromJSON(t, []byte(full.Annotations[lastApplied])), Kubectl)
	testkit.Check(t, err)
	next, err := outcome.Next.V1()
	testkit.Check(t, err)
	same(t, "the CRD applied again", next, full)
}
