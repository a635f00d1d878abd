package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// release is a CRD whose versions have these properties in their spec. "" leaves a version out,
// and a star marks the storage version, which is otherwise v1.
func release(t *testing.T, webhook bool, properties ...string) *CRD {
	if properties == nil {
		return nil
	}
	manifest, starred := widgets(), strings.Contains(fmt.Sprint(properties), "*")
	spec := manifest["spec"].(object)
	for i, text := range properties {
		if text, storage := strings.CutPrefix(text, "*"); text != "" {
			spec["versions"] = append(spec["versions"].([]any), object{
				"name": fmt.Sprint("v", i+1), "served": true, "storage": storage || !starred && i == 0,
				"schema": object{"openAPIV3Schema": withSpec(t, "{type: object, properties: {"+text+"}}")},
			})
		}
	}
	if webhook {
		spec["conversion"] = object{"strategy": "Webhook"}
	}
	return mustParse(t, manifest)
}

func TestChange(t *testing.T) {
	const text, number, other = "a: {type: string}", "a: {type: integer}", "b: {type: string}"
	const wood, gas = "a: {type: string, default: wood}", "a: {type: string, default: gas}"
	list := func(item string) string { return "a: {type: array, items: " + item + "}" }
	nested := func(inner string) string {
		return "m: {type: object, default: {}, properties: {" + inner + ", b: {type: string, default: same}}}"
	}
	for name, c := range map[string]struct {
		now, next  []string
		webhook    bool
		spec, want string
	}{
		"a new type":                 {now: []string{text}, next: []string{number}, spec: "{a: x}", want: ".spec.a holds string, v1 wants integer"},
		"in a list":                  {now: []string{list("{type: number}")}, next: []string{list("{type: integer}")}, spec: "{a: [1, 1.5]}", want: ".spec.a[1] holds number, v1 wants integer"},
		"a wider type":               {now: []string{number}, next: []string{"a: {type: number}"}, spec: "{a: 1}"},
		"integer or string":          {now: []string{number}, next: []string{"a: {x-kubernetes-int-or-string: true}"}, spec: "{a: 1}"},
		"a field that none stores":   {now: []string{text}, next: []string{number}, spec: "{}"},
		"wrong already":              {now: []string{number}, next: []string{number, other}, spec: "{a: x}"},
		"a pruned field comes back":  {now: []string{other}, next: []string{number}, spec: "{a: x}", want: ".spec.a holds string, v1 wants integer"},
		"in a new served version":    {now: []string{text}, next: []string{text, number}, spec: "{a: x}", want: ".spec.a holds string, v2 wants integer"},
		"which a webhook converts":   {now: []string{text}, next: []string{text, number}, webhook: true, spec: "{a: x}"},
		"over leftovers":             {next: []string{number}, spec: "{a: x}", want: ".spec.a holds string, v1 wants integer"},
		"a changed default":          {now: []string{wood}, next: []string{gas}, spec: "{}", want: `.spec.a from "wood" to "gas"`},
		"a removed default":          {now: []string{wood}, next: []string{text}, spec: "{a: null}", want: `.spec.a from "wood" to nothing`},
		"a removed field":            {now: []string{wood}, next: []string{other}, spec: "{}", want: `.spec.a from "wood" to nothing`},
		"a default inside a default": {now: []string{nested(wood)}, next: []string{nested(gas)}, spec: "{}", want: `.spec.m.a from "wood" to "gas"`},
		"a stored value":             {now: []string{wood}, next: []string{gas}, spec: "{a: wood}"},
		"a removed version":          {now: []string{text, "*" + other}, next: []string{"", "*" + text}, spec: "{a: x}", want: ".spec.a is lost"},
		"the storage version goes":   {now: []string{text}, next: []string{"", "*" + other}, spec: "{a: x}", want: ".spec.a is lost"},
		"with only a default":        {now: []string{wood}, next: []string{"", "*" + other}, spec: "{}"},
		"storage moves on":           {now: []string{text, "*" + other}, next: []string{text, other, "*" + other}, spec: "{a: x}", want: ".spec.a is lost"},
		"storage stays":              {now: []string{text, "*" + other}, next: []string{text, "*" + other, other}, spec: "{a: x}"},
	} {
		change := NewChange(release(t, c.webhook, c.now...), release(t, c.webhook, c.next...))
		shift, err := change.Of("v1", widget("v1", fromYAML(t, "spec: "+c.spec)))
		testkit.Check(t, err)
		var got []string
		for _, r := range shift.Retyped {
			got = append(got, fmt.Sprintf("%s holds %s, %s wants %s", r.Path, r.Holds, r.Version, r.Declared))
		}
		for _, d := range shift.Defaults {
			if d.New == nil {
				d.New = []byte("nothing")
			}
			got = append(got, fmt.Sprintf("%s from %s to %s", d.Path, d.Old, d.New))
		}
		for _, path := range shift.Lost {
			got = append(got, path.String()+" is lost")
		}
		if strings.Join(got, "; ") != c.want || !change.Matters() {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if NewChange(release(t, false, wood), release(t, false, wood)).Matters() {
		t.Error("an equal CRD matters")
	}
}

func TestADefaultGoesWithTheVersionThatServedIt(t *testing.T) {
	const wood, other = "a: {type: string, default: wood}", "*b: {type: string}"
	served, unserved := release(t, false, wood, other), release(t, false, wood, other)
	unserved.Version("v1").Served = false
	for now, want := range map[*CRD]int{served: 1, unserved: 0} {
		shift, err := NewChange(now, unserved).Of("v1", widget("v1", fromYAML(t, "spec: {}")))
		if testkit.Check(t, err); len(shift.Defaults) != want {
			t.Errorf("served today: %t; got %+v", now == served, shift.Defaults)
		}
	}
}
