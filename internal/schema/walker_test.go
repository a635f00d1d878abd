package schema

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// agree holds the walker to upstream's code on one body.
func agree(t testing.TB, w *Walker, v *Version, body []byte) (Effect, []string) {
	t.Helper()
	_, want, wantErr := v.readJSON(body)
	got, err := w.Effect(v, body)
	same(t, fmt.Sprintf("error for %s", body), fmt.Sprint(err), fmt.Sprint(wantErr))
	same(t, fmt.Sprintf("effect on %s", body), got, want)

	var stored object
	if utiljson.Unmarshal(body, &stored) == nil {
		wantServed, want, wantErr := v.Read(stored)
		served, effect, err := w.Read(v, stored, body)
		same(t, fmt.Sprintf("read of %s", body), []any{served, effect, fmt.Sprint(err)}, []any{wantServed, want, fmt.Sprint(wantErr)})
	}

	wantLost, wantErr := v.lostByConverting(body, v.crd.Version(v.crd.StorageVersion))
	lost, err := w.LostOnRewrite(v, body)
	same(t, fmt.Sprintf("failure to rewrite %s", body), err != nil, wantErr != nil)
	same(t, fmt.Sprintf("lost from %s", body), lost, wantLost)
	return got, pointers(lost)
}

func TestWalkerAgreesWithUpstream(t *testing.T) {
	var w Walker
	var walked, defaulted, pruned, lost int
	const seeds, objects = 400, 15
	for seed := range seeds {
		g := newGenerator(seed)
		old := g.root()
		manifest := widgets(g.root(), old)
		manifest["spec"].(object)["preserveUnknownFields"] = seed%10 == 0
		v := mustParse(t, manifest).Version("v2")
		for range objects {
			stored := g.stored("v2", old)
			body := toJSON(t, stored)
			effect, gone := agree(t, &w, v, body)
			defaulted, pruned, lost = defaulted+len(effect.Defaulted), pruned+len(effect.Pruned), lost+len(gone)

			served, _, err := v.Read(stored)
			same(t, "Read's argument", string(toJSON(t, stored)), string(body))
			if err != nil {
				continue
			}
			served["metadata"] = stored["metadata"]
			same(t, "replayed", replay(t, stored, effect), served)

			if s, _ := v.compiled(); w.scan.run(body, "Widget", s.root, keepsAll) {
				walked++
			}
		}
	}
	if min(walked, defaulted, pruned, lost) < seeds*objects/3 {
		t.Errorf("too little was tried: %d walked, %d defaulted, %d pruned, %d lost", walked, defaulted, pruned, lost)
	}
}

func gadgets(t testing.TB) *Version {
	return mustParse(t, widgets(withSpec(t, `
type: object
properties:
  size: {type: integer, default: 7}
  ports: {type: array, items: {type: object, properties: {port: {type: integer}}}}
  template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
`), withSpec(t, `
type: object
properties:
  size: {type: integer, default: 9007199254740993}
  note: {type: string, nullable: true}
  extra: {type: object, properties: {mode: {type: string, default: fast}}}
  byName: {type: object, additionalProperties: {type: object, properties: {weight: {type: integer, default: 1}}}}
  ports:
    type: array
    items:
      type: object
      default: {port: 80}
      properties: {port: {type: integer}, protocol: {type: string, default: TCP}}
  template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
`))).Version("v2")
}

func gadget(spec string) []byte {
	return []byte(`{"apiVersion":"example.com/v2","kind":"Widget","metadata":{},"spec":` + spec + `}`)
}

var gadgetCases = []struct{ name, spec, defaulted, pruned, lost string }{
	{"nothing", `{"size":1}`, "", "", ""},
	{"exact integer", `{}`, "/spec/size=9007199254740993", "", ""},
	{"null with a default", `{"size":null}`, "/spec/size=9007199254740993", "", ""},
	{"null without one", `{"size":1,"extra":null}`, "", "/spec/extra", ""},
	{"null in a list", `{"size":1,"ports":[null]}`, `/spec/ports/0={"port":80,"protocol":"TCP"}`, "", ""},
	{"pruned is not lost", `{"size":1,"a/b~":{"c":1}}`, "", "/spec/a~1b~0", ""},
	{"defaulted is not lost", `{"size":1,"ports":[{},{"protocol":"UDP"}]}`, `/spec/ports/0/protocol="TCP"`, "", "/spec/ports/1/protocol"},
	{"outermost loss", `{"size":1,"extra":{"mode":"slow"},"note":"x"}`, "", "", "/spec/extra /spec/note"},
	{"last duplicate wins", `{"size":null,"size":1,"byName":{"k":{},"k":{"weight":2}}}`, "", "", "/spec/byName"},
	{"escaped name", `{"\u0073ize":1}`, "", "", ""},
	{"name that is not UTF-8", "{\"size\":1,\"\xff\":1}", "", "/spec/\ufffd", ""},
	{"space, and JSON in strings", " {\n\t\"x\" : [ \"]\\\\\" , {\"}\":\"\\\"\"} , -1e3 ] , \"size\" : 1 } ", "", "/spec/x", ""},
	{"empty name", `{"size":1,"":1}`, "", "/spec/", ""},
	{
		"embedded metadata", `{"size":1,"template":{"kind":5,"metadata":{"x":1,"creationTimestamp":"2020-01-01T01:00:00+01:00"}}}`,
		`/spec/template/metadata/creationTimestamp="2020-01-01T00:00:00Z"`,
		"/spec/template/kind /spec/template/metadata/creationTimestamp /spec/template/metadata/x", "",
	},
}

func TestEffects(t *testing.T) {
	v := gadgets(t)
	for _, c := range gadgetCases {
		t.Run(c.name, func(t *testing.T) {
			effect, lost := agree(t, new(Walker), v, gadget(c.spec))
			var defaulted []string
			for _, d := range effect.Defaulted {
				defaulted = append(defaulted, d.Path.Pointer()+"="+string(d.Value))
			}
			got := []string{strings.Join(defaulted, " "), strings.Join(pointers(effect.Pruned), " "), strings.Join(lost, " ")}
			same(t, "defaulted, pruned, lost", got, []string{c.defaulted, c.pruned, c.lost})
		})
	}
}

func TestUnreadableObjects(t *testing.T) {
	v := gadgets(t)
	for _, body := range []string{
		``, `null`, `["CANARY"]`, `{"kind":"CANARY`, string(gadget(`{}`)) + `{}`,
		`{"apiVersion":"example.com/v2","metadata":{}}`,
		`{"apiVersion":["CANARY"],"kind":"Widget","metadata":{}}`,
		`{"apiVersion":"example.com/v2","kind":"Widget"}`,
		string(gadget(`{"template":{"metadata":"CANARY"}}`)),
		`{"apiVersion":"example.com/v2","kind":"Widget","metadata":"CANARY"}`,
	} {
		if _, err := new(Walker).Effect(v, []byte(body)); err == nil || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%s: got error %v", body, err)
		}
	}
}

func TestNothingIsLostAtTheStorageVersionOrThroughAWebhook(t *testing.T) {
	manifest := widgets(withSpec(t, `{type: object}`), withSpec(t, `{type: object, properties: {a: {type: string}}}`))
	lost := func(version string) []string {
		paths, err := new(Walker).LostOnRewrite(mustParse(t, manifest).Version(version), gadget(`{"a":"x"}`))
		testkit.Check(t, err)
		return pointers(paths)
	}
	same(t, "stale", lost("v2"), []string{"/spec/a"})
	alike, err := new(Walker).LostOnRewrite(mustParse(t, widgets(object{"type": "object"}, object{"type": "object"})).Version("v2"), gadget(`{}`))
	testkit.Check(t, err)
	same(t, "alike", pointers(alike), []string(nil))
	same(t, "current", lost("v1"), []string(nil))
	manifest["spec"].(object)["conversion"] = object{"strategy": "Webhook"}
	same(t, "webhook", lost("v2"), []string(nil))
}

func TestANullThatBecomesADefaultIsLost(t *testing.T) {
	manifest := widgets(withSpec(t, `{type: object, properties: {a: {type: integer, default: 30}}}`),
		withSpec(t, `{type: object, properties: {a: {type: integer, nullable: true}}}`))
	lost, err := new(Walker).LostOnRewrite(mustParse(t, manifest).Version("v2"), gadget(`{"a":null}`))
	testkit.Check(t, err)
	same(t, "lost", pointers(lost), []string{"/spec/a"})
}

func TestWalkerAllocations(t *testing.T) {
	var w Walker
	v := gadgets(t)
	for spec, want := range map[string]float64{`{"size":1,"ports":[{"port":1,"protocol":"UDP"}]}`: 0, `{"ports":[{},{},{}]}`: 2} {
		body := gadget(spec)
		got := testing.AllocsPerRun(100, func() {
			_, err := w.Effect(v, body)
			testkit.Check(t, err)
		})
		same(t, "allocations for "+spec, got, want)
	}
}

func FuzzWalker(f *testing.F) {
	versions := []*Version{gadgets(f)}
	for _, c := range gadgetCases {
		f.Add(uint8(0), gadget(c.spec))
	}
	for seed := 1; seed < 16; seed++ {
		g := newGenerator(seed)
		old := g.root()
		versions = append(versions, mustParse(f, widgets(g.root(), old)).Version("v2"))
		f.Add(uint8(seed), toJSON(f, g.stored("v2", old)))
	}
	var w Walker
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		v := versions[int(which)%len(versions)]
		if utiljson.Unmarshal(body, new(any)) == nil {
			agree(t, &w, v, body)
			return
		}
		// Unsound JSON has no right answer, but must not panic or hang.
		_, _ = w.LostOnRewrite(v, body)
	})
}

// routes has the shape of a Gateway API route: lists of small objects, with defaults at every level.
func routes(t testing.TB) (*Version, object) {
	root := fromYAML(t, `
type: object
properties:
  spec:
    type: object
    properties:
      hostnames: {type: array, items: {type: string}}
      parents: &references
        type: array
        items:
          type: object
          properties:
            group: {type: string, default: ""}
            kind: {type: string, default: Service}
            name: {type: string}
            port: {type: integer}
            weight: {type: integer, default: 1}
      rules:
        type: array
        items:
          type: object
          properties:
            backends: *references
            path: {type: object, properties: {type: {type: string, default: Prefix}, value: {type: string}}}
`)
	route := widget("v2", fromYAML(t, `
spec:
  hostnames: [shop.example.com]
  parents: [{group: gateway.example.com, kind: Gateway, name: edge, weight: 1}]
  rules:
  - {path: {type: Prefix, value: /cart}, backends: [{group: "", kind: Service, name: cart, port: 8080, weight: 1}]}
  - {path: {type: Prefix, value: /}, backends: [{group: "", kind: Service, name: front, port: 8080, weight: 1}]}
`))
	storage := runtime.DeepCopyJSON(root)
	storage["description"] = "Not the same schema, so that rewrites are walked."
	return mustParse(t, widgets(storage, root)).Version("v2"), route
}

func BenchmarkEffect(b *testing.B) {
	var w Walker
	v, route := routes(b)
	body := toJSON(b, route)
	for _, way := range []struct {
		name string
		run  func() error
	}{
		{"walker", func() error { _, err := w.Effect(v, body); return err }},
		{"upstream", func() error { _, _, err := v.readJSON(body); return err }},
		{"lost/walker", func() error { _, err := w.LostOnRewrite(v, body); return err }},
		{"lost/upstream", func() error { _, err := v.lostByConverting(body, v.crd.Versions[0]); return err }},
	} {
		b.Run(way.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if err := way.run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
