package decode

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestUpstreamSamplesDecodeToTheirJSONTwins(t *testing.T) {
	d := NewDecoder(nil)
	for _, path := range upstreamSamples(t) {
		if filepath.Base(path) == "core.v1.WatchEvent.pb" {
			continue // a frame of a watch stream, which names no kind and is never stored
		}
		twin := testkit.Read(t, strings.TrimSuffix(path, ".pb")+".json")
		var want map[string]any
		testkit.Check(t, utiljson.Unmarshal(twin, &want))
		for _, stored := range [][]byte{testkit.Read(t, path), twin} {
			v := d.Read(nil, stored)
			got, missing, err := v.Object()
			if diff := cmp.Diff(want, got); err != nil || missing != "" || diff != "" {
				t.Errorf("%s as %s: %v %s %s", filepath.Base(path), v.Encoding, err, missing, diff)
			}
			if err == nil && v.kind.hasMeta {
				checkMeta(t, v, got)
			}
		}
	}
}

// checkTruth compares a store with what real servers said of it, and returns the damaged keys.
func checkTruth(t *testing.T, snapshot, truthFile string, keys *crypt.Keyring) (damaged []string) {
	t.Helper()
	values, d := liveValues(t, snapshot), NewDecoder(keys)
	for _, want := range testkit.ReadTruth(t, truthFile).Keys {
		if want.KeyBase64 != nil {
			want.Key = string(want.KeyBase64)
		}
		if !strings.HasPrefix(want.Key, "/") {
			continue
		}
		v := d.Read([]byte(want.Key), values[want.Key])
		switch {
		case v.Err != nil:
			damaged = append(damaged, want.Key)
		case want.Encryption != nil:
			if label := v.Encryption; label.Provider != want.Encryption.Provider || label.Key != want.Encryption.Key || (v.Sealed == "") != (keys != nil) {
				t.Errorf("%s: got %v, sealed %q, want %v", want.Key, label, v.Sealed, want.Encryption)
			}
		case string(v.Encoding) != want.Encoding || v.APIVersion != want.APIVersion || v.Kind != want.Kind:
			t.Errorf("%s: got %s %s %s, want %+v", want.Key, v.Encoding, v.APIVersion, v.Kind, want)
		}
		object, missing, err := v.Object()
		if (err == nil) != (v.Err == nil && v.Sealed == "") || missing != "" && v.kind.builtin {
			t.Errorf("%s: %v %s", want.Key, err, missing)
		}
		if err == nil {
			checkMeta(t, v, object)
		}
	}
	return damaged
}

func TestRecordedCluster(t *testing.T) {
	for truth, snapshot := range map[string]string{"before": testkit.Before(t), "after": testkit.After(t)} {
		for _, keys := range []*crypt.Keyring{nil, loadKeys(t, "upgrade/encryption.json")} {
			if damaged := checkTruth(t, snapshot, "upgrade/"+truth+".truth.json.gz", keys); damaged != nil {
				t.Errorf("%s: damaged: %v", truth, damaged)
			}
		}
	}
}

func TestAwkwardValues(t *testing.T) {
	var cases []struct {
		File, Expect, Truth, EncryptionConfig string
		Undecodable                           []string
	}
	testkit.Check(t, json.Unmarshal(testkit.Read(t, testkit.Path("awkward/cases.json")), &cases))
	for _, c := range cases {
		if c.Expect != "reads" || !strings.HasSuffix(c.File, ".db.unpack.gz") || strings.HasPrefix(c.File, "kine") {
			continue
		}
		t.Run(c.File, func(t *testing.T) {
			snapshot := testkit.Unpack(t, "awkward/"+c.File)
			damaged := checkTruth(t, snapshot, "awkward/"+c.Truth, nil)
			if c.EncryptionConfig != "" {
				damaged = checkTruth(t, snapshot, "awkward/"+c.Truth, loadKeys(t, "awkward/"+c.EncryptionConfig))
			}
			if !slices.Equal(damaged, c.Undecodable) {
				t.Errorf("damaged: %v, want %v", damaged, c.Undecodable)
			}
		})
	}
}

func TestSoundValuesAreReadWithoutAllocation(t *testing.T) {
	d := NewDecoder(nil)
	for key, stored := range liveValues(t, testkit.After(t)) {
		if v := d.Read(nil, stored); v.Encoding == Protobuf || v.Encoding == JSON && !v.kind.builtin {
			if allocations := testing.AllocsPerRun(10, func() { d.Read(nil, stored).Body() }); allocations > 0 {
				t.Errorf("%s: %v allocations", key, allocations)
			}
		}
	}
}

func TestTrimNewline(t *testing.T) {
	values := liveValues(t, testkit.After(t))
	values["ends in a newline"] = []byte(envelope("v1", "ConfigMap", wire(2, wire(1, "a"), wire(2, "b\n"))))
	values["aescbc, ends in a newline"] = []byte("k8s:enc:aescbc:v1:a:b:" + strings.Repeat("\n", 32))
	values["kms"] = []byte("k8s:enc:kms:v2:aws:" + wire(2, "id") + wire(3, "\n"))
	for _, keys := range []*crypt.Keyring{nil, loadKeys(t, "upgrade/encryption.json")} {
		for key, stored := range values {
			v := NewDecoder(keys).Read([]byte(key), stored)
			// Only its key can tell where a secretbox ends, and JSON may or may not have had a newline.
			if v.Sealed != "" && v.Encryption.Provider == crypt.Secretbox || v.Encoding == JSON && !bytes.HasSuffix(stored, []byte("\n")) {
				continue
			}
			for _, raw := range [][]byte{stored, append(slices.Clip(stored), '\n')} {
				if got := TrimNewline([]byte(key), raw, keys); !bytes.Equal(got, stored) {
					t.Errorf("%s: %d bytes of %d are left, want %d", key, len(got), len(raw), len(stored))
				}
			}
		}
	}
}
