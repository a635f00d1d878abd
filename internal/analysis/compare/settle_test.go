package compare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

const movingCRD = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"lamps.example.com"},
"spec":{"group":"example.com","scope":"Namespaced","names":{"plural":"lamps","kind":"Lamp"},"conversion":{"strategy":"Webhook"},"versions":[
{"name":"v1","served":true,"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":{"type":"object","properties":{
	"a":{"type":"integer"},"b":{"type":"integer"},"on":{"type":"boolean"},"same":{"type":"integer"},
	"env":{"type":"object","additionalProperties":{"type":"string"}},"box":{"type":"object","properties":{"p":{"type":"integer"},"q":{"type":"integer"}}}}}}}}},
{"name":"v2","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":{"type":"object","properties":{
	"x":{"type":"integer"},"y":{"type":"integer"},"z":{"type":"integer","default":7},"lit":{"type":"boolean"},"same":{"type":"integer"},
	"vars":{"type":"array","items":{"type":"object","properties":{"name":{"type":"string"},"value":{"type":"string"}}}}}}}}}}]}}`

func fates(result *compare.Result) string {
	summary := result.Of("lamps.example.com")
	text := string(summary.Result)
	for _, field := range summary.Fields {
		if field.Effect.Judged() {
			text += fmt.Sprintf("; %d %s %s", field.Count, field.Effect, strings.ReplaceAll(field.Way(), ".spec.", ""))
		}
	}
	return text
}

func TestEveryValueIsAccountedFor(t *testing.T) {
	s := store{etcdtest.Start(t)}
	for i, c := range []struct {
		name, want string
		// specs has each object before and after, with ' for ".
		specs []string
	}{
		{"a rename", "pass; 2 moved a → x", []string{"'a':1", "'x':1", "'a':0", "'x':0"}},
		{"dropped from some", "fail; 2 lost a (never reached x); 1 moved a → x", []string{"'a':1", "'x':1", "'a':2", "", "'a':3", "'x':0"}},
		{"dropped, and a default fills in", "fail; 2 lost a (never reached z); 2 moved a → z",
			[]string{"'a':1", "'z':1", "'a':2", "'z':7", "'a':3", "", "'a':7", "'z':7"}},
		{"dropped from all", "unknown; 2 unmapped a", []string{"'a':1", "", "'a':2", ""}},
		{"equal to a default by chance", "unknown; 1 unmapped a", []string{"'a':7", "'z':7"}},
		{"equal to another field by chance", "unknown; 3 unmapped a; 3 moved b → y",
			[]string{"'a':1,'b':1", "'y':1", "'a':2,'b':2", "'y':2", "'a':3,'b':4", "'y':4"}},
		{"equal to a constant by chance", "unknown; 1 unmapped on", []string{"'on':true", "'lit':true", "", "'lit':true", "", "'lit':true"}},
		{"two equal values", "pass; 2 moved a → x; 2 moved b → y", []string{"'a':1,'b':1", "'x':1,'y':1", "'a':2,'b':3", "'x':2,'y':3"}},
		{"other units", "unknown; 2 moved a → x; 1 unmapped a", []string{"'a':0", "'x':0", "'a':0", "'x':0", "'a':2", "'x':120"}},
		{"other units in the same place", "unknown; 1 unmapped same", []string{"'same':2", "'same':120"}},
		{"two places trade their values", "unknown; 1 unmapped a; 1 unmapped same", []string{"'a':1,'same':2", "'a':2,'same':1"}},
		{"half of an object", "unknown; 1 moved box.p → x; 1 unmapped box.q", []string{"'box':{'p':1,'q':2}", "'x':1"}},
		{"a map becomes a list", "pass; 1 moved env[*] → vars[*].name; 1 moved env[*] → vars[*].value",
			[]string{"'env':{'A':'1','B':'2'}", "'vars':[{'name':'A','value':'1'},{'name':'B','value':'2'}]"}},
		{"and loses an entry", "fail; 1 lost env[*] (never reached vars[*].name); 1 moved env[*] → vars[*].name; 1 moved env[*] → vars[*].value",
			[]string{"'env':{'A':'1','B':'2'}", "'vars':[{'name':'A','value':'1'}]"}},
	} {
		states := [2]map[string]string{{crdKey: movingCRD}, {}}
		for n, spec := range c.specs {
			states[n%2][fmt.Sprint(lampKey, n/2)] = lamp(fmt.Sprint("v", 1+n%2), 1, `"spec":{`+strings.ReplaceAll(spec, "'", `"`)+"}")
		}
		prefix := fmt.Sprint("/case", i)
		if got := fates(diff(t, s.state(t, prefix, states[0]), s.state(t, prefix, states[1]))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestOwnersAndWhatTheyExplain(t *testing.T) {
	entry := func(manager, version, time, fields string) string {
		name, subresource, _ := strings.Cut(manager, "/")
		return fmt.Sprintf(`{"manager":%q,"subresource":%q,"operation":"Apply","apiVersion":"example.com/%s","time":%q,"fieldsV1":{%s}}`,
			name, subresource, version, time, fields)
	}
	const a, x, same, label = `"f:spec":{"f:a":{}}`, `"f:spec":{"f:x":{}}`, `"f:spec":{"f:same":{}}`, `"f:metadata":{"f:labels":{"f:team":{}}}`
	owned := func(version, body, labels string, entries ...string) string {
		return object("example.com/"+version, "Lamp", `,"generation":1,"labels":{`+labels+`},"managedFields":[`+strings.Join(entries, ",")+"]", body)
	}
	const old, renamed, kept = `"spec":{"a":1}`, `"spec":{"x":1}`, `"spec":{"same":1}`
	applied, held := owned("v1", old, "", entry("ci", "v1", "1", a)), owned("v1", kept, "", entry("ci", "v1", "1", same))
	labelled := owned("v1", kept, `"team":"a"`, entry("ci", "v1", "1", label))
	const note, copied = `"f:metadata":{"f:annotations":{"f:note":{}}}`, `"kubectl.kubernetes.io/last-applied-configuration"`
	annotated := func(version, annotations string, entries ...string) string {
		return strings.Replace(owned(version, kept, annotations, entries...), `"labels"`, `"annotations"`, 1)
	}
	noted := annotated("v1", `"note":"a"`, entry("ci", "v1", "1", note))
	ready := owned("v1", `"status":{"up":1}`, "", entry("c/status", "v1", "1", ""))
	s := store{etcdtest.Start(t)}
	crd := strings.ReplaceAll(movingCRD, `"properties":{"spec":`, `"properties":{"status":{"type":"object","properties":{"up":{"type":"integer"}}},"spec":`)
	for i, c := range []struct{ name, before, after, want string }{
		{"left at the old version", applied, owned("v2", renamed, "", entry("ci", "v1", "1", a)), "pass"},
		{"repaired", applied, owned("v2", renamed, "", entry("ci", "v2", "1", x)), "pass"},
		{"erased", applied, owned("v2", renamed, ""), "unknown ci"},
		{"erased, and applied to by another", applied, owned("v2", renamed, "", entry("before-first-apply", "v2", "2", x)), "unknown ci"},
		{"given the new version alone", applied, owned("v2", renamed, "", entry("ci", "v2", "1", a)), "unknown ci"},
		{"that, after the migration", owned("v2", renamed, "", entry("ci", "v1", "1", a)), owned("v2", renamed, "", entry("ci", "v2", "1", a)), "unknown ci"},
		{"taken over", held, owned("v2", kept, "", entry("other", "v2", "2", same)), "pass"},
		{"dropped", held, owned("v2", kept, "", entry("other", "v2", "2", x)), "unknown ci"},
		{"a label that a request removed", labelled, owned("v2", kept, "", entry("ci", "v2", "2", same)), "pass"},
		{"a label that the webhook dropped", labelled, owned("v2", kept, "", entry("ci", "v1", "1", label)), "unknown"},
		{"a label that a request changed", labelled, owned("v2", kept, `"team":"b"`, entry("ci", "v2", "2", label)), "pass"},
		{"a label that the webhook changed", labelled, owned("v2", kept, `"team":"b"`, entry("ci", "v1", "1", label)), "unknown"},
		{"under a manager with no time", owned("v1", kept, `"team":"a"`, entry("ci", "v1", "", label)), owned("v2", kept, `"team":"b"`, entry("ci", "v1", "", label)), "unknown"},
		{"before the first apply", owned("v1", kept, `"team":"a"`), owned("v2", kept, `"team":"b"`, entry("before-first-apply", "v2", "2", label)), "unknown"},
		{"an annotation that a request changed", noted, annotated("v2", `"note":"b"`, entry("ci", "v2", "2", note)), "pass"},
		{"an annotation that the webhook changed", noted, annotated("v2", `"note":"b"`, entry("ci", "v1", "1", note)), "unknown"},
		{"that, with no managers", annotated("v1", `"note":"a"`), annotated("v2", `"note":"b"`), "unknown"},
		{"an annotation that the webhook added", noted, annotated("v2", `"kept":"x","note":"a"`, entry("ci", "v1", "1", note)), "pass"},
		{"the copy that kubectl's apply renews", annotated("v1", copied+`:"a"`), annotated("v2", copied+`:"b"`, entry("kubectl", "v2", "2", same)), "pass"},
		{"a status that its controller wrote", ready, owned("v2", `"status":{}`, "", entry("c/status", "v2", "2", "")), "pass"},
		{"a status that nobody wrote", ready, owned("v2", `"status":{}`, "", entry("c/status", "v1", "1", "")), "unknown"},
	} {
		prefix := fmt.Sprint("/case", i)
		before := s.state(t, prefix, map[string]string{crdKey: crd, lampKey: c.before})
		summary := diff(t, before, s.state(t, prefix, map[string]string{lampKey: c.after})).Of("lamps.example.com")
		if got := strings.TrimSpace(string(summary.Result) + " " + summary.LostOwners.Reason); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
