package decode

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/limit"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func quota(quantity string) string {
	return envelope("v1", "ResourceQuota", wire(2, wire(1, wire(1, "cpu"), wire(2, wire(1, quantity)))))
}

// workload nests the one built-in type that contains itself.
func workload(depth int) string {
	templates := ""
	for range depth {
		templates = wire(9, templates)
	}
	return envelope("scheduling.k8s.io/v1alpha3", "Workload", wire(2, wire(3, templates)))
}

func TestDamage(t *testing.T) {
	nested := func(depth int) string {
		return lamp(`"spec":` + strings.Repeat("[", depth) + strings.Repeat("]", depth))
	}
	secret := func(members string) string { return `{"apiVersion":"v1","kind":"Secret",` + members + `}` }
	for name, c := range map[string]struct {
		stored   string
		encoding Encoding
		damage   string
	}{
		"empty":               {"", Unknown, "empty"},
		"text":                {"CANARY", Unknown, "not JSON"},
		"too large":           {strings.Repeat("{", MaxValueBytes+1), Unknown, "limit of 64 MiB"},
		"too many values":     {lamp(`"a":[` + strings.Repeat("1,", limit.MaxValues) + `1]`), JSON, "a million values"},
		"commas in a string":  {lamp(`"a":"\"` + strings.Repeat("1,", limit.MaxValues) + `"`), JSON, ""},
		"kine's health":       {`{"health":"true"}`, Unknown, "no Kubernetes object"},
		"leading space":       {"\r\n " + lamp(`"a":1`), JSON, ""},
		"cut":                 {`{"kind":"Secret","data":"CANARY`, JSON, "cut short"},
		"bad escape":          {lamp(`"a":"\uCANARY"`), JSON, "malformed at byte"},
		"trailing text":       {lamp(`"a":1`) + "CANARY", JSON, "followed by"},
		"duplicate names":     {lamp(`"a":1,"a":2`), JSON, ""},
		"invalid UTF-8":       {lamp("\"\xff\":\"\xfe\\ud800\""), JSON, ""},
		"escaped name":        {`{"\u006bind":"Lamp","apiVersion":"a.b\/v1"}`, JSON, ""},
		"name in wrong case":  {`{"Kind":"Lamp","apiVersion":"a.b/v1"}`, JSON, "no kind"},
		"numeric Kind":        {lamp(`"Kind":1`), JSON, "not a string"},
		"three-part version":  {`{"kind":"Lamp","apiVersion":"a/b/v1"}`, JSON, "malformed"},
		"largest number":      {lamp(`"a":[1e308,1e-999,123456789012345678901234567890]`), JSON, ""},
		"large exponent":      {lamp(`"a":[-1E+309]`), JSON, "out of range"},
		"long number":         {lamp(`"metadata":{"a":` + strings.Repeat("9", 309) + `}`), JSON, "out of range"},
		"number in a string":  {lamp(`"a":"[1e999]"`), JSON, ""},
		"metadata is a list":  {lamp(`"metadata":[]`), JSON, "not an object"},
		"deepest":             {nested(9999), JSON, ""},
		"too deep":            {nested(900_000), JSON, "10,000 levels"},
		"typed field":         {secret(`"immutable":"CANARY"`), JSON, "field immutable"},
		"typed time":          {secret(`"metadata":{"creationTimestamp":"CANARY"}`), JSON, "malformed time"},
		"cut CBOR":            {cborMagic + "\xa1\x46CANARY", CBOR, "CBOR"},
		"deep CBOR":           {cborMagic + "\xa1\x41a" + strings.Repeat("\x81", 1<<20), CBOR, "CBOR"},
		"only the magic":      {protobufMagic, Protobuf, "no apiVersion"},
		"unknown kind":        {envelope("a.b/v1", "Lamp", wire(1, wire(1, "x")), wire(2, "\xff")), Protobuf, ""},
		"its metadata is cut": {envelope("a.b/v1", "Lamp", wire(1, "\x0a\x09CANARY")), Protobuf, "cut short"},
		"garbled kind":        {envelope("v1", "Po\xff"), Protobuf, "malformed"},
		"trailing byte":       {envelope("v1", "Pod") + "\n", Protobuf, "envelope"},
		"wrong wire type":     {envelope("v1", "Pod", wire(2, wire(2, "\x08\x01"))), Protobuf, "field Name"},
		"packed integers":     {envelope("v1", "Pod", wire(2, wire(14, wire(4, "\x01\x02")))), Protobuf, ""},
		"deep groups":         {envelope("v1", "Pod", strings.Repeat("\x7b", 1<<20)), Protobuf, "cut short"},
		"deep messages":       {workload(maxMessageDepth), Protobuf, "100 levels"},
		"nested messages":     {workload(10), Protobuf, ""},
		"unusual quantity":    {quota("-1.5e3"), Protobuf, ""},
		"bad quantity":        {quota("1CANARY"), Protobuf, "quantities must"},
		"endless quantity":    {quota("1e-999999999"), Protobuf, "exponent"},
		"the same in JSON":    {`{"apiVersion":"v1","kind":"ResourceQuota","spec":{"hard":{"cpu":"1e-999999999"}}}`, JSON, "quantity"},
		"the same as text":    {`{"apiVersion":"v1","kind":"ConfigMap","data":{"cpu":"1e-999999999 \u003e1234"}}`, JSON, ""},
	} {
		v := read(c.stored)
		message := fmt.Sprint(v.Err)
		if v.Encoding != c.encoding || (v.Err == nil) != (c.damage == "") || !strings.Contains(message, c.damage) || strings.Contains(message, "CANA") {
			t.Errorf("%s: %s, %v", name, v.Encoding, v.Err)
		}
	}
}

func TestDamagedValuesKeepTheirType(t *testing.T) {
	pod := envelope("v1", "Pod", wire(1, wire(1, "x")), "\x10\x01")
	for _, stored := range []string{pod, pod[:len(pod)-1], `{"apiVersion":"v1","kind":"Pod","spec":{`} {
		if v := read(stored); v.Err == nil || v.APIVersion != "v1" || v.Kind != "Pod" {
			t.Errorf("%q: %+v", stored, v)
		}
	}
	if v := NewDecoder(nil).Peek(nil, []byte(pod)); v.Err != nil || string(v.Meta.Name) != "x" {
		t.Errorf("Peek looked past the metadata: %+v", v)
	}
}

func TestOddMetadataIsReadAsUpstreamReadsIt(t *testing.T) {
	for _, metadata := range []string{
		`null`,
		`{"name":"a"},"metadata":{"namespace":"b"}`,
		`{"n\u0061me":"\u00e9\n","Name":"b","uid":"` + "\xff" + `","generation":9007199254740993}`,
		`{"name":1,"generation":"2","creationTimestamp":"Monday","deletionTimestamp":"2024-01-01T10:00:00+02:00"}`,
		`{"finalizers":["a",1],"annotations":{"a":"b","c":[]},"ownerReferences":[{"kind":"A"},2],"managedFields":[{"apiVersion":1}]}`,
		`{"finalizers":["a"],"finalizers":["b",null],"annotations":{"a":null,"b":"\"x\""},"ownerReferences":{},"managedFields":[null]}`,
	} {
		v := read(lamp(`"metadata":` + metadata))
		object, _, err := v.Object()
		testkit.Check(t, err)
		checkMeta(t, v, object)
	}
}

func TestObjectSaysWhatIsMissing(t *testing.T) {
	metadata := wire(1, wire(1, "x"))
	for want, stored := range map[string]string{
		"":                     envelope("v1", "Pod", metadata, wire(2, wire(900), wire(901, wire(1), "\x10\x00"))),
		"not shown: .spec.#90": envelope("v1", "Pod", metadata, wire(2, wire(90, "new"))),
		"no protobuf type":     envelope("policy/v1beta1", "PodSecurityPolicy", metadata, wire(2, "\x08\x01")),
	} {
		v := read(stored)
		object, missing, err := v.Object()
		testkit.Check(t, err)
		checkMeta(t, v, object)
		if !strings.Contains(missing, want) || (missing == "") != (want == "") || object["kind"] != v.Kind {
			t.Errorf("want %q, got %q with %v", want, missing, object)
		}
	}
}

func TestBody(t *testing.T) {
	if got, want := string(read(lamp(`"metadata" : {"name":"x"},"spec":1`)).Body()), lamp(`"metadata" :{},"spec":1`); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFieldSizes(t *testing.T) {
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	annotation := func(name string) string { return wire(12, wire(1, name), wire(2, "x")) }
	for stored, want := range map[string]map[fieldpath.Path]int{
		`{"kind":"L","apiVersion":"v1","a/~":[1],"status":7,"spec":{"b":{"c":1}},"metadata":{"annotations":{"a":"x","` + lastApplied + `":"x","b":"x"}}}`: {
			"/kind": 10, "/apiVersion": 18, "/a~1~0": 10, "/status": 11, "/spec/b": 11, fieldpath.Annotations: 15, fieldpath.LastApplied: 55,
		},
		envelope("v1", "Pod", wire(1, annotation("a"), annotation(lastApplied), annotation("b")), wire(2, wire(2, wire(1, "a")), wire(2), wire(90, "new"))): {
			fieldpath.Annotations: 16, fieldpath.LastApplied: 55, "/spec/containers": 7, "/spec/#90": 6,
		},
		envelope("v1", "PersistentVolume", wire(2, wire(2, wire(3, wire(1, "/mnt"))))): {"/spec/hostPath": 8},
		cborMagic + "\xa3\x44kind\x41L\x4aapiVersion\x42v1\x44spec\xa1\x41b\x01":       {"/kind": 7, "/apiVersion": 14, "/spec/b": 3},
	} {
		got := map[fieldpath.Path]int{}
		read(stored).FieldSizes(func(path fieldpath.Path, bytes int) { got[path] = bytes })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q: %s", stored, diff)
		}
	}
}

func TestTablesStayBounded(t *testing.T) {
	d := NewDecoder(nil)
	for i := range maxRemembered + 10 {
		d.Read(nil, []byte(envelope("v1", fmt.Sprint("Kind", i))))
	}
	if max(len(d.names), len(d.kinds)) > maxRemembered {
		t.Errorf("%d names and %d kinds are remembered", len(d.names), len(d.kinds))
	}
}
