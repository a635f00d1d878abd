package object_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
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

// keyless is a value as decode gets it, with no key or resource to say what it is.
func keyless(value []byte) cluster.Entry { return cluster.Entry{Record: source.Record{Value: value}} }

// everyView prints all that an Object hands out.
func everyView(o *object.Object) []byte {
	raw, _ := o.Bytes()
	read, readErr := o.Read("")
	if readErr == nil {
		raw = fmt.Append(raw, read.Merged())
	}
	manifest, warnings, exportErr := o.Export()
	return fmt.Append(raw, o.APIVersion, o.Kind, o.Missing, o.Err, o.Readable(o.Stored()), o.Typed(), read, readErr, manifest, warnings, exportErr)
}

// everyBulkView prints what an audit and a comparison with the sound value can reach.
func everyBulkView(decoder *decode.Decoder, sound *decode.Value, damaged []byte) []byte {
	value := decoder.Read(nil, damaged)
	object.Screen(nil, value)
	pair, missing, err := object.Pair(nil, sound, value, max(object.SecrecyOf(nil, sound), object.SecrecyOf(nil, value)))
	managers := object.Managers(nil, value)
	for _, manager := range managers {
		delete(manager, "fieldsV1")
	}
	meta := value.Meta
	return fmt.Appendf(nil, "%s %s %v %s %s %v %v %s %v %v", value.APIVersion, value.Kind, value.Err, meta.Finalizers, meta.LargestAnnotation, meta.Owners, pair, missing, err, managers)
}

// checkFlips returns how many flips move the value into a name, where a mask of values alone would miss it.
func checkFlips(t *testing.T, sound []byte) (moved int) {
	decoder, before := decode.NewDecoder(nil), decode.NewDecoder(nil).Read(nil, sound)
	for bit, flipped := range secrettest.Flips(sound) {
		for _, output := range [][]byte{everyView(object.Open(decoder, keyless(flipped), false)), everyBulkView(decoder, before, flipped)} {
			if secrettest.Leaks(output) {
				t.Fatalf("bit %d of %q gives\n%q", bit, sound, output)
			}
		}
		if before.Encoding != decode.Protobuf {
			continue
		}
		data, _ := object.Open(decoder, keyless(flipped), true).Stored()["data"].(map[string]any)
		for name := range data {
			if strings.Contains(name, secrettest.Canary) {
				moved++
			}
		}
	}
	return moved
}

func TestNoFlippedBitShowsASecret(t *testing.T) {
	t.Parallel()
	// JSON marks its ends, so other lengths bring nothing new there.
	moved := checkFlips(t, secrettest.Encodings(t, secrettest.Secret(t, 0))[1])
	for seed := range uint64(3) {
		moved += checkFlips(t, secrettest.Encodings(t, secrettest.Secret(t, seed))[0])
	}
	if moved == 0 {
		t.Error("no flip moved a value into a key name, so the test shows little")
	}
}

func TestNoFlippedBitShowsAHelmRelease(t *testing.T) {
	t.Parallel()
	for name, labels := range map[string]map[string]string{"sh.helm.release.v1.r.v1": {"owner": "helm"}, "r.v1": {"OWNER": "TILLER"}} {
		for _, sound := range secrettest.Encodings(t, &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
			Data: map[string]string{"release": "H4sI" + strings.Repeat(secrettest.Canary, 9)},
		}) {
			checkFlips(t, sound)
		}
	}
}

const (
	secret = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"s"},"data":{"password":"Q0FOQVJZ"}}`
	helm   = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"r.v1"},"data":{"release":"H4sICANARY"}}`
)

func custom(metadata, spec string) string {
	return `{"apiVersion":"a.io/v1","kind":"Thing","metadata":{"name":"public"` + metadata + `},"spec":` + spec + `}`
}

func list(kind string, items ...string) string {
	return `{"apiVersion":"v1","kind":"` + kind + `","metadata":{},"items":[` + strings.Join(items, ",") + `]}`
}

var quoted = secrettest.Quoted

func conditionOf(kind, conditionType, message string) string {
	return fmt.Sprintf(`{"apiVersion":"a.io/v1","kind":%q,"metadata":{"name":"public"},"status":{"conditions":[{"type":%q,"message":%q}]}}`,
		kind, conditionType, message)
}

func crdWith(keyword, text string) string {
	return fmt.Sprintf(`{"apiVersion":"a.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"public"},
		"spec":{"versions":[{"schema":{"openAPIV3Schema":{%q:%q}}}]}}`, keyword, text)
}

func TestWhatIsSecret(t *testing.T) {
	const manifest = "apiVersion: v1\nkind: Secret\nstringData:\n  password: CANARY\n"
	lastApplied := func(text string) string {
		return `,"annotations":{"` + corev1.LastAppliedConfigAnnotation + `":` + quoted(text) + `}`
	}
	for name, test := range map[string]struct {
		value string
		want  object.Secrecy
	}{
		"Secret":                    {secret, object.Secret},
		"Secret with a wrong kind":  {strings.Replace(secret, "Secret", "Secrat", 1), object.Secret},
		"SecretList with no kinds":  {list("SecretList", `{"data":{"password":"Q0FOQVJZ"}}`), object.Secret},
		"Helm release":              {helm, object.Secret},
		"no object":                 {"CANARY", object.Secret},
		"List":                      {list("List", custom("", "{}"), secret), object.HoldsSecret},
		"List in a List":            {list("List", custom("", "{}"), list("List", list("SecretList", `{"data":{"a":"Q0FOQVJZ"}}`))), object.HoldsSecret},
		"Helm release in a List":    {list("ConfigMapList", `{"metadata":{"name":"public"}}`, helm), object.HoldsSecret},
		"template":                  {custom("", `{"resources":[`+secret+`]}`), object.HoldsSecret},
		"template, no apiVersion":   {custom("", `{"kind":"Secret","stringData":{"a":"CANARY"}}`), object.HoldsSecret},
		"template, wrong kind":      {custom("", strings.Replace(secret, "Secret", "secret", 1)), object.HoldsSecret},
		"last-applied":              {custom(lastApplied(custom("", secret)), "{}"), object.HoldsSecret},
		"YAML":                      {custom("", `{"manifest":`+quoted(manifest)+`}`), object.HoldsSecret},
		"YAML in columns":           {custom("", `{"manifest":`+quoted(strings.ReplaceAll(manifest, ": ", ":"+strings.Repeat(" \t", 20)))+`}`), object.HoldsSecret},
		"YAML in last-applied":      {custom(lastApplied(custom("", `{"manifest":`+quoted(manifest)+`}`)), "{}"), object.HoldsSecret},
		"a member of a set":         {custom(`,"managedFields":[{"fieldsV1":{`+quoted("v:"+quoted(manifest))+`:{}}}]`, "{}"), object.HoldsSecret},
		"encryption provider":       {custom("", `{"providers":[{"aescbc":{"keys":[{"name":"one","secret":"CANARY"}]}}]}`), object.HoldsSecret},
		"patch of a Secret":         {custom("", `{"patches":[{"target":{"kind":"Secret"},"patch":"CANARY"}]}`), object.HoldsSecret},
		"failed migration":          {conditionOf("StorageVersionMigration", "Failed", "CANARY is too short"), object.HoldsSecret},
		"CRD that tells of it":      {conditionOf("CustomResourceDefinition", "StorageMigrating", "CANARY is too short"), object.HoldsSecret},
		"CRD with a key as default": {crdWith("default", secrettest.PrivateKey), object.HoldsSecret},
		"CRD with an example":       {crdWith("description", "kind: Secret\ndata: {a: b}"), object.Public},
		"running migration":         {conditionOf("StorageVersionMigration", "Running", "The migration is running"), object.Public},
		"reference":                 {custom("", `{"ref":{"apiVersion":"v1","kind":"Secret","name":"s"}}`), object.Public},
		"reference, last-applied":   {custom(lastApplied(custom("", `{"ref":{"kind":"Secret","name":"s"}}`)), "{}"), object.Public},
		"another group's Secret":    {custom("", `{"apiVersion":"b.io/v1","kind":"Secret","metadata":{}}`), object.Public},
		"RangeAllocation":           {`{"apiVersion":"v1","kind":"RangeAllocation","metadata":{"name":"public"},"data":"AA=="}`, object.Public},
		"ConfigMap":                 {`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"public"},"data":{"release":"1.2"}}`, object.Public},
	} {
		t.Run(name, func(t *testing.T) {
			decoder, entry := decode.NewDecoder(nil), keyless([]byte(test.value))
			o := object.Open(decoder, entry, false)
			if bulk := object.SecrecyOf(nil, decoder.Read(nil, entry.Value)); o.Secrecy() != test.want || bulk != test.want {
				t.Errorf("Open says %d and SecrecyOf %d, want %d", o.Secrecy(), bulk, test.want)
			}
			if shown := everyView(o); secrettest.Leaks(shown) || test.want != object.Secret && !strings.Contains(string(shown), "public") {
				t.Errorf("it shows %s", shown)
			}
			if test.want != object.Public && !secrettest.Leaks(everyView(object.Open(decoder, entry, true))) {
				t.Error("reveal shows nothing")
			}
		})
	}
}

func TestOnlyWhatIsValidInItsPlaceIsShown(t *testing.T) {
	o := object.Open(decode.NewDecoder(nil), keyless([]byte(`{"apiVersion":"v1","kind":"Secret","type":"kubernetes.io/tls","immutable":true,
		"data":{"tls.key":"QQ==","a b":"QQ=="},"other":{"deep":[1,null]},"metadata":{"name":"s","generation":2,"selfLink":"x","annotations":{"a":"b"},
		"labels":{"app":"cart","bad":"a b"},"finalizers":["a.io/b","a b"],"ownerReferences":[{"kind":"Pod","name":"a\u0012b"}],
		"managedFields":[{"manager":"kubectl","fieldsV1":{"f:data":{}}}]}}`)), false)
	var want map[string]any
	testkit.Check(t, json.Unmarshal([]byte(strings.ReplaceAll(`{"apiVersion":"v1","kind":"Secret","type":"kubernetes.io/tls","immutable":true,
		"data":{"tls.key":?,"<hidden name 1>":?},"other":{"deep":[?,null]},"metadata":{"name":"s","generation":2,"selfLink":?,"annotations":{"a":?},
		"labels":{"app":"cart","bad":?},"finalizers":["a.io/b",?],"ownerReferences":[{"kind":"Pod","name":?}],
		"managedFields":[{"manager":"kubectl","fieldsV1":?}]}}`, "?", `"<hidden>"`)), &want))
	if diff := cmp.Diff(fmt.Sprint(want), fmt.Sprint(o.Stored())); diff != "" {
		t.Error(diff)
	}
}

// thing opens a custom object at v1, whose spec has these properties. Its v2 has none.
func thing(t *testing.T, served bool, properties, spec string) *object.Object {
	const key = "/registry/a.io/things/public"
	c := clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/namespaces/n": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`,
		"/registry/apiextensions.k8s.io/customresourcedefinitions/things.a.io": `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",
			"metadata":{"name":"things.a.io"},"spec":{"group":"a.io","scope":"Cluster","names":{"plural":"things","kind":"Thing"},
			"versions":[{"name":"v2","served":true,"schema":{"openAPIV3Schema":{"type":"object"}}},
			{"name":"v1","served":` + fmt.Sprint(served) + `,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":{"type":"object",
			"properties":{` + properties + `}}}}}}]}}`,
		key: custom("", spec),
	}))
	return object.Open(c.Decoder(), entryOf(t, c, key), false)
}

const dataProperty = `"data":{"type":"object","additionalProperties":{"type":"string"}}`

func TestASecretStaysHiddenWhenAReadPrunesItsKind(t *testing.T) {
	read, err := thing(t, true, dataProperty, secret).Read("")
	testkit.Check(t, err)
	if got := fmt.Sprint(read.Served["spec"]); got != "map[data:map[password:<hidden>]]" {
		t.Errorf("it is served as %s", got)
	}
}

func TestASecretThatADefaultCompletesIsHidden(t *testing.T) {
	for properties, spec := range map[string]string{
		dataProperty + `,"kind":{"type":"string","default":"Secret"}`:                                                         `{"data":{"p":"CANARY"}}`,
		`"kind":{"type":"string"},"data":{"type":"object","additionalProperties":{"type":"string"},"default":{"p":"CANARY"}}`: `{"kind":"Secret"}`,
	} {
		o := thing(t, true, properties, spec)
		read, err := o.Read("")
		testkit.Check(t, err)
		_, _, exportErr := o.Export()
		shown := fmt.Sprintf("%s %s %s", read.Served, read.Merged(), read.Defaulted[0].Value)
		if strings.Contains(shown, "CANARY") || !errors.Is(exportErr, object.ErrNeedsReveal) || o.Refusal(true, "") == nil {
			t.Errorf("it shows %s, and its export gives %v", shown, exportErr)
		}
	}
}

func TestAnObjectIsAskedForAtAServedVersion(t *testing.T) {
	for served, want := range map[bool]string{true: "a.io/v1", false: "a.io/v2"} {
		if got, err := thing(t, served, "", "{}").ServedAs(); got != want || err != nil {
			t.Errorf("got %s, %v, and want %s", got, err, want)
		}
	}
}

func TestAMalformedObjectIsNoFaultOfTheRequest(t *testing.T) {
	const embedded = `"pod":{"type":"object","x-kubernetes-embedded-resource":true,"x-kubernetes-preserve-unknown-fields":true},"n":{"type":"integer","default":1}`
	o := thing(t, true, embedded, `{"pod":{"metadata":5}}`)
	if _, err := o.Read("v1"); err == nil || o.Refusal(false, "v1") != nil || o.Refusal(false, "v2") != nil || o.Refusal(false, "v3") == nil {
		t.Errorf("its read gives %v, and the request %v", err, o.Refusal(false, "v1"))
	}
}

func TestWhatAnAPIServerWroteIsRegular(t *testing.T) {
	c, checked := sample(t), 0
	decoder := c.Decoder()
	testkit.Check(t, c.Scan(t.Context(), source.Query{}, func(entry cluster.Entry) error {
		if value := decoder.Read(entry.Key, entry.Value); value.Encoding == decode.Protobuf && value.Err == nil && value.Builtin() {
			if checked++; !value.Regular() {
				t.Errorf("%s is not regular", entry.Key)
			}
		}
		return nil
	}))
	if checked < 100 {
		t.Errorf("only %d values were checked", checked)
	}
}
