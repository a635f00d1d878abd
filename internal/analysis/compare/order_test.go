package compare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func listsCRD(strategy string) string {
	const words = `"type":"array","items":{"type":"string"}`
	const rules = `"type":"array","items":{"type":"object","properties":{"host":{"type":"string"},"port":{"type":"integer"},"weight":{"type":"integer"}}}`
	const lists = `{"type":"object","properties":{"args":{` + words + `},"flags":{` + words + `},"rules":{` + rules + `},
		"tags":{"x-kubernetes-list-type":"set",` + words + `},"ports":{"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["port"],` + rules + `}%s}}`
	version := func(name, more string) string {
		return fmt.Sprintf(`{"name":%q,"served":true,"storage":%t,"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":%s,"status":%[3]s}}}}`,
			name, name == "v2", fmt.Sprintf(lists, more))
	}
	old := version("v1", `,"argv":{`+words+`},"routes":{`+rules+`},"labels":{"x-kubernetes-list-type":"set",`+words+`}`)
	return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"lamps.example.com"},"spec":{"group":"example.com",
		"scope":"Namespaced","names":{"plural":"lamps","kind":"Lamp"},"conversion":{"strategy":%q},"versions":[%s,%s]}}`, strategy, old, version("v2", ""))
}

func TestTheOrderOfAListIsAValue(t *testing.T) {
	const a, b = "{'host':'a','port':1}", "{'host':'b','port':2}"
	s := store{etcdtest.Start(t)}
	for i, c := range []struct {
		name, before, after string
		// writes is the field whose manager has written since.
		writes, want string
	}{
		{"sorted", "'args':['b','a']", "'args':['a','b']", "", "unknown args"},
		{"objects", "'rules':[" + b + "," + a + "]", "'rules':[" + a + "," + b + "]", "", "unknown rules"},
		{"a set", "'tags':['b','a']", "'tags':['a','b']", "", "pass"},
		{"a map list", "'ports':[" + b + "," + a + "]", "'ports':[" + a + "," + b + "]", "", "pass"},
		{"an item in front", "'args':['b','a']", "'args':['c','b','a']", "", "pass"},
		{"by its manager", "'args':['b','a']", "'args':['a','b']", "args", "pass"},
		{"beside an edit", "'args':['b','a'],'flags':['x']", "'args':['a','b'],'flags':['y']", "flags", "unknown args"},
		{"renamed", "'argv':['-v','b','-v','a']", "'args':['-v','b','-v','a']", "", "pass"},
		{"renamed and sorted", "'argv':['-v','b','-v','a']", "'args':['-v','-v','b','a']", "", "unknown argv"},
		{"renamed, and sorted by its manager", "'argv':['b','a']", "'args':['a','b']", "args", "pass"},
		{"a set, renamed and sorted", "'labels':['b','a']", "'tags':['a','b']", "", "pass"},
		{"wrapped", "'argv':['b','a']", "'rules':[{'host':'b','weight':1},{'host':'a','weight':1}]", "", "pass"},
		{"wrapped and sorted", "'argv':['b','a']", "'rules':[{'host':'a','weight':1},{'host':'b','weight':1}]", "", "unknown argv"},
		{"objects, renamed and sorted", "'routes':[" + b + "," + a + "]", "'rules':[" + a + "," + b + "]", "", "unknown routes"},
		{"copied to a set too", "'argv':['b','a']", "'args':['b','a'],'tags':['a','b']", "", "pass"},
	} {
		state := func(version string, spec, writes string) string {
			entries, generation := `{"manager":"ci","time":"1","apiVersion":"example.com/v2","fieldsV1":{"f:spec":{"f:args":{},"f:rules":{},"f:tags":{}}}}`, 1
			if writes != "" {
				entries += fmt.Sprintf(`,{"manager":"me","time":"2","apiVersion":"example.com/v2","fieldsV1":{"f:spec":{"f:%s":{}}}}`, writes)
				generation++
			}
			metadata := fmt.Sprintf(`,"generation":%d,"managedFields":[%s]`, generation, entries)
			return object("example.com/"+version, "Lamp", metadata, `"spec":{`+strings.ReplaceAll(spec, "'", `"`)+"}")
		}
		prefix := fmt.Sprint("/case", i)
		before := s.state(t, prefix, map[string]string{crdKey: listsCRD("Webhook"), lampKey: state("v1", c.before, "")})
		summary := diff(t, before, s.state(t, prefix, map[string]string{lampKey: state("v2", c.after, c.writes)})).Of("lamps.example.com")
		got := string(summary.Result)
		for _, field := range summary.Fields {
			if name, found := strings.CutSuffix(field.Way(), " (its order)"); found && field.Effect.Judged() {
				got += " " + strings.TrimPrefix(name, ".spec.")
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAWebhookThatHasGoneMayHaveChangedValues(t *testing.T) {
	s := store{etcdtest.Start(t)}
	for i, args := range []string{`["a","b"]`, `["b","c"]`} {
		prefix := fmt.Sprint("/case", i)
		before := s.state(t, prefix, map[string]string{crdKey: listsCRD("Webhook"), lampKey: lamp("v1", 1, `"spec":{"args":["b","a"]}`)})
		after := s.state(t, prefix, map[string]string{crdKey: listsCRD("None"), lampKey: lamp("v2", 1, `"spec":{"args":`+args+"}")})
		if summary := diff(t, before, after).Of("lamps.example.com"); summary.Unmapped.Count != 1 {
			t.Errorf("%s: %+v", args, summary)
		}
	}
}
