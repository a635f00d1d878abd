package preflight_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/analysis/preflight"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kitetest"
	"github.com/etcdscope/etcdscope/internal/testkit/webhooktest"
)

// specVersion is a version whose spec has this schema. Its name is marked as for version.
func specVersion(name, spec string) string {
	return strings.Replace(kitetest.Version(name), `"properties":{}`, `"properties":{"spec":{"type":"object",`+spec+`}}`, 1)
}

func specKite(name, spec string, managers ...string) string {
	metadata := `,"namespace":"park","managedFields":[` + strings.Join(managers, ",") + `]`
	return object("example.com/v1", "Kite", name, metadata, `,"spec":`+spec)
}

func applier(fields string) string {
	return fmt.Sprintf(`{"manager":"gitops","operation":"Apply","apiVersion":"example.com/v1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":%s}}`,
		fields)
}

type trialCase struct {
	today, next    string
	objects        store
	release        catalog.Release
	webhook        string
	allowed        report.Allowed
	want           string
	says, neverSay string
}

func (c trialCase) run(t *testing.T) {
	t.Parallel()
	next, _, _ := strings.Cut(c.next, `"status":{"acceptedNames"`)
	next = strings.Replace(strings.TrimRight(next, ",\n\t")+"}", `,"uid":"u","generation":2`, "", 1)
	input, err := manifest.Read([]string{"-"}, strings.NewReader(next))
	testkit.Check(t, err)
	target := park(t, store{kitesCRD: c.today}.and(c.objects))
	target.Kubernetes = c.release
	proposal := preflight.Proposal{Input: input, Webhook: c.webhook}
	testkit.Check(t, proposal.Applier.Set("kubectl"))
	doc, err := preflight.Run(t.Context(), clustertest.Open(t, target), proposal, c.allowed)
	testkit.Check(t, err)
	got := string(doc.Result)
	for _, finding := range doc.CRDs[0].Findings {
		if finding.FailsPreflight || finding.Severity != report.Info && finding.Rule != "stale-version" {
			got += " " + finding.Rule
		}
	}
	if mentions(t, doc, c.says); got != c.want || c.neverSay != "" && strings.Contains(fmt.Sprint(doc), c.neverSay) {
		t.Errorf("%q, want %q without %q: %+v", got, c.want, c.neverSay, doc.CRDs)
	}
}

const (
	tailAndSize = `"properties":{"tail":{"type":"string"},"size":{"type":"integer"}}`
	longTail    = `{"tail":"long","size":8}`
)

func sizeIs(keywords string) string {
	return strings.Replace(tailAndSize, `"integer"`, `"integer",`+keywords, 1)
}

func withField(field string) string {
	return strings.Replace(tailAndSize, `{"tail"`, `{`+field+`,"tail"`, 1)
}

func TestEverydayRequests(t *testing.T) {
	only := func(spec string) string { return kitetest.CRD("v1", specVersion("v1+", spec)) }
	both := func(old, next string) string {
		return kitetest.CRD("v1", specVersion("v1", old), specVersion("v2+", next))
	}
	red := func(spec string, managers ...string) store {
		return store{kites + "red": specKite("red", spec, managers...)}
	}
	gitops := applier(`{"f:tail":{},"f:size":{}}`)
	newDefault := withField(`"color":{"type":"string","default":"red"}`)
	secret := `{"tail":"{kind: Secret, stringData: {a: CANARY}}","size":8}`
	tags := func(item string) string { return `"properties":{"tags":{"type":"array","items":` + item + `}}` }
	coloured := func(color string) string {
		return `{"type":"object","properties":{"color":{"type":"string","default":"` + color + `"}}}`
	}
	waiting := func(word string) string {
		status := `"status":{"type":"object","default":{"phase":"` + word + `"},"properties":{"phase":{"type":"string"}}},`
		return strings.Replace(only(tailAndSize), `"properties":{`, `"properties":{`+status, 1)
	}
	scaled := func(path string) string {
		return strings.Replace(only(withField(`"count":{"type":"integer"}`)), `"served"`,
			`"subresources":{"scale":{"specReplicasPath":".spec.`+path+`","statusReplicasPath":".status.size"}},"served"`, 1)
	}
	// gainsRule gives a field of these keywords a rule on changes.
	gainsRule := func(keywords, rule, value, want string) trialCase {
		field := `"properties":{"f":{` + keywords
		ruled := field + `,"x-kubernetes-validations":[{"rule":"` + rule + `"}]}}`
		return trialCase{today: only(field + `}}`), next: only(ruled), objects: red(`{"f":` + value + `}`), want: want}
	}
	const same, stuck, restricted = "self == oldSelf", "fail uneditable-object", "fail new-transition-rule"
	const keyed = `"type":"array","x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["k"],
		"items":{"type":"object","required":["k"],"properties":{"k":{"type":"string"}}}`
	const sized = `"type":"object","properties":{"k":{"type":"string","maxLength":9},"size":{"type":"string","pattern":"^[0-9]+Gi$"}}`
	const shortKeyed = `"type":"array","maxItems":9,"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["k"],
		"items":{"required":["k","size"],` + sized + `}`
	withStatus := store{kites + "red": specKite("red", longTail+`,"status":{"phase":"up"}`)}
	statusApart := strings.Replace(waiting("a"), `"served"`, `"subresources":{"status":{}},"served"`, 1)
	for name, c := range map[string]trialCase{
		"an immutable time":             gainsRule(`"type":"string","format":"date-time"`, same, `"2024-01-01T00:00:00Z"`, stuck),
		"an immutable quantity":         gainsRule(`"type":"string","pattern":"^[0-9]Gi$"`, same, `"5Gi"`, stuck),
		"an immutable list of keys":     gainsRule(keyed, same, `[{"k":"a"}]`, stuck),
		"an immutable empty list":       gainsRule(keyed, same, `[]`, stuck),
		"an immutable empty map":        gainsRule(`"type":"object","additionalProperties":{"type":"integer"}`, same, `{}`, stuck),
		"an immutable empty object":     gainsRule(`"type":"object",`+tailAndSize, same, `{}`, stuck),
		"a field that may not be added": gainsRule(`"type":"object",`+tailAndSize, "has(self.size) == has(oldSelf.size)", `{"tail":"long"}`, stuck),
		"a field that may not go":       gainsRule(`"type":"object",`+tailAndSize, "has(self.tail) || !has(oldSelf.tail)", `{"tail":"long"}`, stuck),
		"a number that may only grow":   gainsRule(`"type":"integer"`, "self >= oldSelf", `3`, stuck),
		"no edit can be made up":        gainsRule(`"type":"string","pattern":"^up$"`, same, `"up"`, restricted),
		"an edit by its pattern":        gainsRule(`"type":"string","pattern":"^(up|down)$"`, same, `"up"`, stuck),
		"the last of many choices":      gainsRule(`"type":"string","enum":["a","b","c","d","e","f"]`, "self != 'f' || oldSelf == 'f'", `"a"`, stuck),
		"a map that may only grow":      gainsRule(`"type":"object","maxProperties":9,"additionalProperties":{"type":"integer"}`, "oldSelf.all(k, k in self)", `{"a":1}`, stuck),
		"a first item that must stay":   gainsRule(shortKeyed, "!oldSelf.exists(i, i.k == 'a') || self.exists(i, i.k == 'a')", `[{"k":"a","size":"1Gi"},{"k":"b","size":"1Gi"}]`, stuck),
		"a list that may not grow":      gainsRule(shortKeyed, "size(self) <= size(oldSelf)", `[{"k":"a","size":"1Gi"}]`, stuck),
		"a quantity may not be added":   gainsRule(sized, "has(self.size) == has(oldSelf.size)", `{"k":"a"}`, stuck),
		"nor by an optional":            gainsRule(sized, "self.?size.hasValue() == oldSelf.?size.hasValue()", `{"k":"a"}`, stuck),
		"an immutable constant":         gainsRule(`"type":"string","enum":["up"]`, same, `"up"`, "pass"),
		"a rule that no edit meets":     gainsRule(`"type":"integer"`, "self - oldSelf < 10", `3`, restricted),
		"a version that may not fall":   gainsRule(`"type":"string","maxLength":9`, "self >= oldSelf", `"8.0"`, stuck),
		"a null that may not be set":    gainsRule(`"type":"object","properties":{"a":{"type":"string","nullable":true}}`, "has(self.a) == has(oldSelf.a)", `{"a":null}`, stuck),
		"the status becomes a subresource": {
			today: waiting("a"), next: statusApart, objects: withStatus, want: "fail value-lost", says: "the edit is ignored",
		},
		"and no object has one": {today: only(tailAndSize), next: strings.Replace(statusApart, `"default":{"phase":"a"},`, "", 1), objects: red(longTail), want: "pass"},
		"an allowed refusal is no trial": {
			today: only(tailAndSize), next: kitetest.CRD("v1", specVersion("v1", tailAndSize)), objects: red(longTail),
			allowed: report.Allowed{{Rule: "crd-refused"}}, want: "unknown crd-refused",
		},
		"a version's default ends the ratcheting of one object": {
			today: only(`"required":["size"],` + tailAndSize), release: 37, want: "fail uneditable-object apply-refused", says: "1 of 2",
			next:    kitetest.CRD("v1", specVersion("v1+", `"required":["size"],`+tailAndSize), specVersion("v2", `"required":["size"],`+newDefault)),
			objects: red(`{"tail":"long"}`).and(store{kites + "blue": specKite("blue", longTail)}),
		},
		"lists get another kind": {
			today: only(tailAndSize), next: strings.Replace(only(tailAndSize), `"kind":"Kite"`, `"kind":"Kite","listKind":"Kites"`, 1),
			objects: red(longTail), want: "fail request-fails", says: "Kites and not KiteList",
		},
		"a bound that is just met": {today: only(tailAndSize), next: only(sizeIs(`"maximum":8`)), objects: red(longTail, gitops), want: "pass"},
		"a bound that is forgiven": {today: only(tailAndSize), next: only(sizeIs(`"maximum":5`)), objects: red(longTail, gitops), want: "pass invalid-object"},
		"but not before 1.30": {
			today: only(tailAndSize), next: only(sizeIs(`"maximum":5`)), objects: red(longTail), release: 29, want: "fail uneditable-object",
		},
		"a required field": {
			today: only(tailAndSize), next: only(`"required":["size"],` + tailAndSize), objects: red(`{"tail":"long"}`),
			want: "fail uneditable-object invalid-object", says: "an edit of .spec.tail",
		},
		"a field becomes immutable": {
			today: only(tailAndSize), next: only(sizeIs(`"x-kubernetes-validations":[{"rule":"self == oldSelf"}]`)), objects: red(longTail),
			want: "fail uneditable-object",
		},
		"a list of invalid items": {
			today: only(tags(`{"type":"string"}`)), next: only(tags(`{"type":"string","maxLength":1}`)), objects: red(`{"tags":["aa","bb"]}`),
			want: "fail uneditable-object invalid-object",
		},
		"a default in an atomic list": {
			today: only(tags(coloured("red"))), next: only(tags(coloured("blue"))), want: "fail value-lost", says: "leaves out defaults",
			objects: red(`{"tags":[{"color":"red"}]}`, applier(`{"f:tags":{}}`)),
		},
		"a default of the status": {today: waiting("Waiting"), next: waiting("Pending"), objects: red(longTail), want: "pass default-changed"},
		"/scale moves":            {today: scaled("size"), next: scaled("count"), objects: red(`{"size":8,"count":8}`), want: "fail value-lost", says: ".spec.size"},
		"an applier's version is not served": {
			today: both(tailAndSize, tailAndSize), next: kitetest.CRD("v1", specVersion("v1-", tailAndSize), specVersion("v2+", tailAndSize)),
			objects: red(longTail, gitops), want: "fail apply-refused", says: "gitops 404",
		},
		"a default breaks applies once the object is rewritten": {
			today: only(tailAndSize), next: both(tailAndSize, newDefault), objects: red(longTail, gitops), release: 37,
			want: "fail apply-refused", says: "gitops is at v1",
		},
		"a write through a new version erases the owners": {
			today: only(tailAndSize), next: kitetest.CRD("v1", specVersion("v1+", tailAndSize), specVersion("v2", newDefault)),
			objects: red(longTail, gitops), release: 36, want: "fail owner-lost", says: "gitops loses",
		},
		"but not on 1.37": {
			today: only(tailAndSize), next: kitetest.CRD("v1", specVersion("v1+", tailAndSize), specVersion("v2", newDefault)),
			objects: red(longTail, gitops), release: 37, want: "pass",
		},
		"an object that is broken today stands for no other": {
			today: both(tailAndSize, tailAndSize), next: kitetest.CRD("v1", specVersion("v1-", tailAndSize), specVersion("v2+", tailAndSize)),
			objects: red(longTail, gitops).and(store{kites + "blue": specKite("blue", `{"tail":"long","size":"big"}`, gitops)}),
			want:    "fail apply-refused", says: "1 of 2 objects",
		},
		"the server's words may hold a secret": {
			today: only(tailAndSize), next: only(strings.Replace(tailAndSize, `"string"`, `"string","x-kubernetes-validations":[{"rule":"self != oldSelf"}]`, 1)),
			objects: red(secret), want: "fail uneditable-object new-transition-rule apply-refused", says: "hidden", neverSay: "CANARY",
		},
	} {
		t.Run(name, c.run)
	}
}

func TestWebhooks(t *testing.T) {
	hook := func(edit func(spec map[string]any, to string) error) webhooktest.Server {
		return webhooktest.Start(t, webhooktest.Converter(func(kite *unstructured.Unstructured, to string) error {
			spec, _ := kite.Object["spec"].(map[string]any)
			return edit(spec, to)
		}))
	}
	sound := hook(func(map[string]any, string) error { return nil })
	lossy := hook(func(spec map[string]any, to string) error {
		if to == "v2" && spec["size"] == int64(9) {
			delete(spec, "tail")
		}
		return nil
	})
	refusing := hook(func(map[string]any, string) error { return errors.New("no such tail") })
	scaling := hook(func(spec map[string]any, to string) error {
		if size, set := spec["size"].(int64); set {
			spec["size"] = map[string]int64{"v1": size / 1000, "v2": size * 1000}[to]
		}
		return nil
	})
	hooked := func(versions ...string) string {
		return strings.Replace(kitetest.CRD("v1", versions...), `"spec":{`, fmt.Sprintf(`"spec":{"conversion":{"strategy":"Webhook","webhook":{
			"conversionReviewVersions":["v1"],"clientConfig":{"caBundle":%q,"service":{"namespace":%q,"name":%q,"port":443}}}},`,
			base64.StdEncoding.EncodeToString(sound.CABundle), webhooktest.Namespace, webhooktest.Service), 1)
	}
	v1, v2 := specVersion("v1+", tailAndSize), specVersion("v2", tailAndSize)
	single, today, wider := kitetest.CRD("v1", v1), hooked(v1, v2), withField(`"color":{"type":"string"}`)
	coloured := func(color string) string { return withField(`"color":{"type":"string","default":"` + color + `"}`) }
	without := strings.Replace(kitetest.CRD("v1", v1, v2), `"spec":{`, `"spec":{"conversion":{"strategy":"None","webhook":null},`, 1)
	encode := base64.StdEncoding.EncodeToString
	withCA := func(bundle []byte) string { return strings.Replace(today, encode(sound.CABundle), encode(bundle), 1) }
	renewed := withCA(testkit.Read(t, etcdtest.NewCA(t).Cert))
	for name, c := range map[string]trialCase{
		"the caBundle goes":           {today: today, next: withCA(nil), want: "unknown"},
		"the caBundle is renewed":     {today: today, next: renewed, want: "pass"},
		"and does not fit the server": {today: today, next: renewed, webhook: sound.Address, want: "unknown", says: "nothing was sent"},
		"a new one, not tried":        {today: single, next: today, want: "unknown", says: "--webhook 127.0.0.1:9443"},
		"a sound one":                 {today: single, next: today, webhook: sound.Address, want: "pass"},
		"one with other units":        {today: single, next: today, webhook: scaling.Address, want: "pass"},
		"one that loses a value":      {today: single, next: today, webhook: lossy.Address, want: "fail conversion-fails", says: "1 of 2 objects"},
		"and does so today":           {today: today, next: today, webhook: lossy.Address, want: "fail conversion-fails", says: ".spec.tail"},
		"one that refuses":            {today: single, next: today, webhook: refusing.Address, want: "fail conversion-fails", says: "no such tail"},
		"new fields":                  {today: today, next: hooked(specVersion("v1+", wider), specVersion("v2", wider)), want: "pass", says: "same work"},
		"a narrower version":          {today: today, next: hooked(v1, specVersion("v2", `"properties":{}`)), want: "unknown"},
		"a default of a version that is only stored": {
			today: hooked(specVersion("v1-", coloured("red")), specVersion("v2+", tailAndSize)),
			next:  hooked(specVersion("v1-", coloured("blue")), specVersion("v2+", tailAndSize)), want: "unknown",
		},
		"storage moves":         {today: today, next: hooked(specVersion("v1", tailAndSize), specVersion("v2+", tailAndSize)), want: "unknown"},
		"it goes, not tried":    {today: today, next: without, want: "unknown", says: "webhook goes"},
		"it goes, and did work": {today: today, next: without, webhook: scaling.Address, want: "fail value-lost", says: ".spec.size"},
		"it goes, and did none": {today: today, next: without, webhook: sound.Address, want: "pass"},
	} {
		c.objects = store{
			kites + "blue": specKite("blue", longTail, applier(`{"f:tail":{}}`)),
			kites + "red":  specKite("red", `{"tail":"long","size":9}`, applier(`{"f:tail":{}}`)),
		}
		t.Run(name, c.run)
	}
}

func TestALargeObjectIsJudgedWhole(t *testing.T) {
	listOf := func(item, more string) string {
		spec := `"properties":{` + more + `"tags":{"type":"array","items":{"type":"object","properties":{` + item + `}}}}`
		return kitetest.CRD("v1", specVersion("v1+", spec), specVersion("v2", spec))
	}
	endingIn := func(last string) store {
		return store{kites + "red": specKite("red", `{"tags":[`+strings.Repeat(`{"a":"`+strings.Repeat("x", 200)+`"},`, 100)+last+`]}`)}
	}
	const a, b, added = `"a":{"type":"string"}`, `,"b":{"type":"string"}`, `"color":{"type":"string","default":"red"},`
	for name, c := range map[string]trialCase{
		"a new default":         {today: listOf(a, ""), next: listOf(a, added), objects: endingIn(`{}`), want: "pass"},
		"the last item's field": {today: listOf(a+b, ""), next: listOf(a, ""), objects: endingIn(`{"b":"x"}`), want: "fail pruned-on-read", says: ".spec.tags[*].b"},
		"the last item's value": {
			today: listOf(a, ""), next: listOf(`"a":{"type":"string","minLength":2}`, ""), objects: endingIn(`{"a":"x"}`),
			want: "fail uneditable-object invalid-object",
		},
	} {
		t.Run(name, c.run)
	}
}

func TestARuleOnTheNameIsTriedOnEachObject(t *testing.T) {
	const plain = `"properties":{"spec"`
	today := kitetest.CRD("v1", specVersion("v1+", tailAndSize))
	objects := store{kites + "red": specKite("red", longTail), kites + "yellow": specKite("yellow", longTail)}
	for want, rule := range map[string]string{
		"pass invalid-object": `"properties":{"metadata":{"type":"object","properties":{"name":{"type":"string","maxLength":3}}},"spec"`,
		"fail uneditable-object apply-refused invalid-object": `"x-kubernetes-validations":[{"rule":"size(self.metadata.name) < 4"}],` + plain,
	} {
		t.Run(want, trialCase{today: today, next: strings.Replace(today, plain, rule, 1), objects: objects, want: want, says: "yellow"}.run)
	}
}

// Each case has a harmless object or item before the one that is harmed.
func TestTheFirstStandsOnlyForItsLike(t *testing.T) {
	only := func(spec string) string { return kitetest.CRD("v1", specVersion("v1+", spec)) }
	two := func(first, second string) store {
		return store{kites + "blue": specKite("blue", first), kites + "red": specKite("red", second)}
	}
	rule := func(text string) string { return `"x-kubernetes-validations":[{"rule":"` + text + `"}],` }
	const fields = `"properties":{"k":{"type":"string"},"locked":{"type":"boolean"},"size":{"type":"integer"},"tier":{"type":"string"}}`
	lock := rule("!has(oldSelf.locked) || !oldSelf.locked || self == oldSelf")
	sizeRule := func(text string) string { return strings.Replace(fields, `"size":{`, `"size":{`+rule(text), 1) }
	fixedSize := sizeRule("self == oldSelf")
	const both = "fail uneditable-object new-transition-rule"
	keyed := func(item string) string {
		return only(`"properties":{"l":{"type":"array","maxItems":200,"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["k"],
			"items":{"type":"object",` + item + `}}}`)
	}
	const byKey, open, locked = `"required":["k"],`, `"locked":false,"size":1}`, `"locked":true,"size":1}`
	items := func(list ...string) store {
		return store{kites + "red": specKite("red", `{"l":[`+strings.Join(list, ",")+`]}`)}
	}
	var unlike []string
	for i := range 101 {
		unlike = append(unlike, fmt.Sprintf(`{"k":"%d","size":%[1]d}`, i+5))
	}
	union := func(rules string) string {
		return rule("(self.k == 'b') == has(self.size)") + strings.Replace(fields, `"k":{`, `"k":{`+rules+`"enum":["a","b"],`, 1)
	}
	selecting := func(name string) string {
		return strings.Replace(only(fields), `"served"`, `"subresources":{"scale":{"specReplicasPath":".spec.size",
			"statusReplicasPath":".status.size","labelSelectorPath":".spec.`+name+`"}},"served"`, 1)
	}
	rows := func(more string) string {
		return only(`"properties":{"l":{"type":"array","items":{"type":"object","properties":{` + more + `"k":{"type":"string"}}}}}`)
	}
	for name, c := range map[string]trialCase{
		"an old rule refuses a new version's default": {
			today: only(lock + fields), objects: two("{"+open, "{"+locked), release: 37, want: "fail uneditable-object apply-refused", says: "1 of 2",
			next: kitetest.CRD("v1", specVersion("v1+", lock+fields),
				specVersion("v2", lock+strings.Replace(fields, `"tier":{`, `"tier":{"default":"a",`, 1))),
		},
		"an old rule hides a new one in an object": {
			today: only(lock + fields), next: only(lock + fixedSize), objects: two("{"+locked, "{"+open), want: both, says: "1 of 2",
		},
		"and in an item": {
			today: keyed(byKey + lock + fields), next: keyed(byKey + lock + fixedSize), objects: items(`{"k":"a",`+locked, `{"k":"b",`+open),
			want: "fail uneditable-object", says: ".spec.l[1].size",
		},
		"a new rule holds one item": {
			today: keyed(byKey + fields), next: keyed(byKey + lock + fields), objects: items(`{"k":"a",`+open, `{"k":"b",`+locked),
			want: "fail uneditable-object", says: ".spec.l[1]",
		},
		"too many items to try": {
			today: keyed(byKey + sizeRule("self == oldSelf")), next: keyed(byKey + sizeRule("self > -9 || oldSelf <= 0")), objects: items(unlike...), want: "unknown",
		},
		"a looser rule":    {today: only(sizeRule("self == oldSelf")), next: only(sizeRule("self >= oldSelf")), objects: two("{"+open, "{"+open), want: "pass"},
		"a tighter rule":   {today: only(sizeRule("self >= oldSelf")), next: only(fixedSize), objects: two("{"+open, "{"+open), want: "fail uneditable-object"},
		"another spelling": {today: only(sizeRule("self-oldSelf<9")), next: only(sizeRule("(self - oldSelf) < 9")), objects: two("{"+open, "{"+open), want: "pass"},
		"a new field with a default": {
			today: only(fields), objects: two(`{"k":"a"}`, `{}`), want: "pass",
			next: only(strings.Replace(fields, `{"k"`, `{"id":{`+rule("self == oldSelf")+`"type":"integer","default":1},"k"`, 1)),
		},
		"no object has it": {today: only(fields), next: only(fixedSize), objects: two(`{"k":"a"}`, `{}`), want: "pass"},
		"it may only be set at first": {
			today: only(fields), objects: two(`{"k":"a"}`, `{"k":"b"}`), want: "fail uneditable-object",
			next: only(strings.Replace(sizeRule("oldSelf.hasValue()"), `()"`, `()","optionalOldSelf":true`, 1)),
		},
		"a rule that does not read them": {
			today: keyed(byKey + fields), objects: items(unlike...), want: "pass",
			next: strings.Replace(keyed(byKey+fields), `"properties":{"l"`,
				rule("has(self.id) == has(oldSelf.id) && (!has(self.id) || self.id == oldSelf.id)")+`"properties":{"id":{"type":"string"},"l"`, 1),
		},
		"a rule reads the name": {
			today: only(fields), objects: two("{"+open, "{"+open), want: both, says: "1 of 2",
			next: strings.Replace(only(fields), `"properties":{"spec"`, rule("self.metadata.name != 'red' || self.spec == oldSelf.spec")+`"properties":{"spec"`, 1),
		},
		"a choice that cannot change alone": {
			today: only(union("")), next: only(union(rule("self == oldSelf"))), objects: two(`{"k":"a"}`, `{"k":"a"}`), want: "fail new-transition-rule",
		},
		"the first invalid item has nothing to edit": {
			today: keyed(byKey + fields), next: keyed(`"required":["k","tier"],` + fields), want: "fail uneditable-object invalid-object",
			objects: items(`{"k":"a"}`, `{"k":"b","tier":"x",`+open, `{"k":"c","size":1}`, `{"k":"d","tier":"x"}`), says: ".spec.l[2].size",
		},
		"/scale gets another selector": {
			today: selecting("k"), next: selecting("tier"), objects: two(`{"size":1,"k":"a=b","tier":"a=b"}`, `{"size":1,"k":"a=b","tier":"c=d"}`),
			want: "fail value-lost", says: "1 of 2",
		},
		"defaults make an object too large": {
			today: rows(""), next: rows(`"note":{"type":"string","default":"` + strings.Repeat("x", 20_000) + `"},`),
			objects: two(`{"l":[{}]}`, `{"l":[{}`+strings.Repeat(",{}", 80)+`]}`), want: "fail request-fails apply-refused", says: "too large",
		},
	} {
		t.Run(name, c.run)
	}
}
