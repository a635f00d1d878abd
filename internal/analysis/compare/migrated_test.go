package compare_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/nacl/secretbox"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

const resettingCRD = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"lamps.example.com"},
"spec":{"group":"example.com","scope":"Namespaced","names":{"plural":"lamps","kind":"Lamp"},"conversion":{"strategy":"Webhook"},"versions":[
{"name":"v1","served":true,"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":{"type":"object","properties":{
	"watts":{"type":"integer"},"size":{"type":"integer"},"color":{"type":"string"},"note":{"type":"string"},"shade":{"type":"object","properties":{"cloth":{"type":"string"}}}}}}}}},
{"name":"v2","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":{"type":"object","properties":{
	"watts":{"type":"integer","default":1},"bulbs":{"type":"integer","default":2},
	"shade":{"type":"object","default":{"cloth":"silk"},"properties":{"cloth":{"type":"string"},"color":{"type":"string","default":"white"}}}}}}}}}]}}`

func TestAValueThatBecameTheDefaultIsSuspect(t *testing.T) {
	testResets(t, nil, func(plain string) string { return plain })
}

func TestAHiddenValueThatBecameTheDefaultIsSuspect(t *testing.T) {
	secret := make([]byte, 32)
	keys, err := crypt.Load(testkit.Write(t, "keys.yaml", fmt.Appendf(nil,
		"{kind: EncryptionConfiguration, resources: [{resources: [lamps.example.com], providers: [{secretbox: {keys: [{name: k, secret: %q}]}}]}]}",
		base64.StdEncoding.EncodeToString(secret))))
	testkit.Check(t, err)
	testResets(t, keys, func(plain string) string {
		var nonce [24]byte
		return "k8s:enc:secretbox:v1:k:" + string(secretbox.Seal(nonce[:], []byte(plain), &nonce, (*[32]byte)(secret)))
	})
}

func testResets(t *testing.T, keys *crypt.Keyring, encrypt func(plain string) string) {
	t.Helper()
	s := store{etcdtest.Start(t)}
	state := func(stored string) *cluster.Cluster {
		target := s.write(t, "/registry", map[string]string{crdKey: resettingCRD, lampKey: encrypt(stored)})
		target.Keys = keys
		return clustertest.Open(t, target)
	}
	for _, c := range []struct{ before, after, suspect string }{
		{`{"watts":50}`, `{"watts":1}`, "[.spec.watts]"},
		{`{"watts":50}`, `{"watts":40}`, "[]"},
		{`{"watts":null}`, `{"watts":1}`, "[.spec.watts]"},
		{`{"watts":null}`, `{}`, "[]"},
		{`{"watts":50}`, `{"watts":40,"bulbs":2}`, "[.spec.watts]"},
		{`{"watts":50}`, `{"watts":0}`, "[.spec.watts]"},
		{`{"shade":{"cloth":"wool"}}`, `{"shade":{"cloth":""}}`, "[.spec.shade.cloth]"},
		{`{"watts":1}`, `{"watts":1}`, "[]"},
		{`{"shade":{"cloth":"wool"}}`, `{"shade":{"cloth":"silk"}}`, "[.spec.shade.cloth]"},
		{`{"size":50}`, `{"bulbs":2}`, "[.spec.size]"},
		{`{"size":50}`, `{}`, "[.spec.size]"},
		{`{"color":"white"}`, `{"shade":{"color":"white"}}`, "[]"},
		{`{"size":50}`, `{"bulbs":50}`, "[]"},
		{`{"size":2}`, `{"bulbs":2}`, "[.spec.size]"},
		{`{"color":"red"}`, `{"shade":{"color":"white"}}`, "[.spec.color]"},
		{`{"color":"red"}`, `{"shade":{"color":"red"}}`, "[]"},
		{`{"note":"moved"}`, `{"bulbs":2}`, "[.spec.note]"},
	} {
		before := state(lamp("v1", 1, `"spec":`+c.before))
		after := state(lamp("v2", 2, `"spec":`+c.after))
		result := diff(t, before, after)
		for change := range result.Changes() {
			if got := fmt.Sprint(append(change.Suspect, change.Unmapped...)); got != c.suspect || (result.Report().Result == report.Pass) != (got == "[]") {
				t.Errorf("%s to %s: suspect %s, want %s; result %s", c.before, c.after, got, c.suspect, result.Report().Result)
			}
		}
	}
}

// The write that migrates an object raises its generation if it adds a default.
func TestAValueThatAWebhookChangedIsNoEdit(t *testing.T) {
	s := store{etcdtest.Start(t)}
	state := func(version string, generation, watts int, entries string) *cluster.Cluster {
		stored := lamp(version, generation, fmt.Sprintf(`"spec":{"watts":%d}`, watts))
		stored = strings.Replace(stored, `"metadata":{`, `"metadata":{"managedFields":[`+entries+`],`, 1)
		return clustertest.Open(t, s.write(t, "/registry", map[string]string{crdKey: resettingCRD, lampKey: stored}))
	}
	entry := func(manager, time, field string) string {
		return fmt.Sprintf(`{"manager":%q,"apiVersion":"example.com/v2","time":%q,"fieldsV1":{"f:spec":{"f:%s":{}}}}`, manager, time, field)
	}
	const early, late = "2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z"
	team := entry("team", early, "watts")
	for name, c := range map[string]struct {
		entries string
		edit    bool
	}{
		"nobody wrote":           {team, false},
		"the migrator wrote":     {team + "," + entry("kubectl-patch", late, "bulbs"), false},
		"the owners are erased":  {"", false},
		"its manager wrote":      {entry("team", late, "watts"), true},
		"another took the field": {strings.Replace(entry("scaler", "", "watts"), "{", `{"subresource":"scale",`, 1), true},
	} {
		result := diff(t, state("v1", 1, 50, team), state("v2", 2, 40, c.entries)).Of("lamps.example.com")
		if result.Migrated.Count != 1 || (result.Unmapped.Count == 0) != c.edit {
			t.Errorf("%s: %+v", name, result)
		}
	}
}
