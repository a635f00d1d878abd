package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func plainOutput(values ...Printed) (output []byte) {
	for _, p := range values {
		output = slices.Concat(output, p.Key, []byte("\n"), p.Value, []byte("\n"))
	}
	return output
}

func TestSplitsAWholeStoreAsEtcdctlPrintsIt(t *testing.T) {
	values := liveValues(t, testkit.After(t))
	response := &etcdserverpb.RangeResponse{Header: &etcdserverpb.ResponseHeader{Revision: 564}}
	var want []Printed
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if len(values[key]) > 0 {
			want = append(want, Printed{[]byte(key), values[key]})
			response.Kvs = append(response.Kvs, &mvccpb.KeyValue{Key: []byte(key), Value: values[key]})
		}
	}
	asJSON, err := json.Marshal(response)
	testkit.Check(t, err)
	for name, output := range map[string][]byte{
		"plain": plainOutput(want...), "through a terminal": bytes.ReplaceAll(plainOutput(want...), []byte("\n"), []byte("\r\n")),
		"-w json": asJSON, "with a BOM": append([]byte("\uFEFF"), asJSON...),
	} {
		for _, keys := range []*crypt.Keyring{nil, loadKeys(t, "upgrade/encryption.json")} {
			got, err := SplitEtcdctl(output, nil, keys)
			testkit.Check(t, err)
			if !slices.EqualFunc(got, want, func(a, b Printed) bool { return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) }) {
				t.Errorf("%s: got %d values, which differ from the %d printed", name, len(got), len(want))
			}
		}
	}
}

func TestAValueThatHoldsEtcdctlOutputStaysOne(t *testing.T) {
	inner := "\n" + string(plainOutput(Printed{[]byte("/registry/lamps/a"), []byte(lamp(`"spec":"CANARY"`))}))
	secret := Printed{[]byte("/registry/secrets/a/b"), []byte(envelope("v1", "Secret", wire(1, wire(1, "b")), wire(2, wire(1, "dump"), wire(2, inner))))}
	got, err := SplitEtcdctl(plainOutput(secret, secret), nil, nil)
	testkit.Check(t, err)
	if diff := cmp.Diff([]Printed{secret, secret}, got); diff != "" {
		t.Error(diff)
	}
}

func TestEtcdctlOutputWithNoValue(t *testing.T) {
	for output, want := range map[string]error{
		`{"header":{"revision":5}}`:                        errNoKeys,
		`{"header":{"revision":5},"kvs":[{"key":"L2E="}]}`: errKeysOnly,
		"/registry/a/b\n\n/registry/a/c\n\n":               errKeysOnly,
		lamp(`"header":{"revision":5}`):                    nil,
	} {
		if _, err := SplitEtcdctl([]byte(output), nil, nil); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", output, err, want)
		}
	}
}

func FuzzSplitEtcdctl(f *testing.F) {
	f.Add(plainOutput(Printed{[]byte("/a/b"), []byte(lamp(`"a":1`))}, Printed{[]byte("compact_rev_key"), []byte("1")}))
	f.Add([]byte(`{"header":{},"kvs":[{"key":"L2E=","value":"e30="}]}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		printed, err := SplitEtcdctl(output, nil, nil)
		if (err == nil) == (len(printed) == 0) {
			t.Fatal(printed, err)
		}
	})
}
