package audit_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

func TestObjectsWithMapKeysOfTheirOwnShareAProfile(t *testing.T) {
	const shelves = `"shelves":{"type":"object","additionalProperties":{"type":"object","properties":{"depth":{"type":"integer","default":1}}}}`
	values := store{jarsCRD: crd(false, `"v1"`, shelves)}
	for i := range 9 {
		values[fmt.Sprint(jars, "j", i)] = jar("v1", fmt.Sprint("j", i), "", fmt.Sprintf(`,"shelves":{"%d":{},"top-%[1]d":{"dust":1}}`, i))
	}
	result, err := audit.Run(t.Context(), clustertest.Open(t, pantry(t, values)), audit.Options{Objects: true})
	testkit.Check(t, err)
	if all := result.Census("jars.example.com").Select(func(*audit.Profile) bool { return true }); len(all.Profiles) != 1 {
		t.Errorf("%d profiles for %d objects", len(all.Profiles), all.Count)
	}
	for rule, want := range map[string]string{"read-time-default": ".shelves[*].depth", "pruned-on-read": ".shelves[*].dust"} {
		finding, _ := result.Finding(rule, "jars.example.com")
		if len(finding.Fields) != 1 || finding.Fields[0].Path.String() != want || finding.Fields[0].Count != 9 {
			t.Errorf("%s names %v, want %s in 9 objects", rule, finding.Fields, want)
		}
	}
	introduced := audit.Introduced(&audit.Result{Objects: &audit.Index{}}, result, "jars.example.com")
	if len(introduced) == 0 || slices.ContainsFunc(introduced, func(f report.Finding) bool { return len(f.Fields) > 1 }) {
		t.Errorf("a preflight would name each key apart: %v", introduced)
	}
	object := result.Objects.At(result.Objects.Search(jars + "j4")).Report()
	if got, want := fmt.Sprint(object.Defaulted[0].Path, " ", object.Pruned), `.shelves["4"].depth [.shelves.top-4.dust]`; got != want {
		t.Errorf("one object has %s, want its own keys: %s", got, want)
	}
}

func TestALostMapKeyHidesNoLossUnderAnother(t *testing.T) {
	version := func(name, shelves string) string {
		return fmt.Sprintf(`{"name":%q,"served":true,"storage":%v,"schema":{"openAPIV3Schema":{"type":"object","properties":{"shelves":{"type":"object",%s}}}}}`,
			name, name == "v2", shelves)
	}
	const shelf = `{"type":"object","properties":{"note":{"type":"string"}}}`
	versions := version("v1", `"additionalProperties":`+shelf) + "," + version("v2", `"properties":{"top":`+shelf+"}") + "," +
		version("v3", `"additionalProperties":{"type":"object"}`)
	values := store{
		jarsCRD: `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"jars.example.com"},
		"spec":{"group":"example.com","scope":"Namespaced","names":{"plural":"jars","kind":"Jar"},"versions":[` + versions + `]}}`,
		jars + "both": jar("v1", "both", "", `,"shelves":{"low":{},"top":{"note":"a"}}`),
		jars + "low":  jar("v1", "low", "", `,"shelves":{"low":{"note":"a"}}`),
	}
	result, err := audit.Run(t.Context(), clustertest.Open(t, pantry(t, values)), audit.Options{})
	testkit.Check(t, err)
	if finding, _ := result.Finding("lost-on-write", "jars.example.com"); !slices.Equal(finding.Keys, []string{jars + "both"}) {
		t.Errorf("a write through v3 loses more than a rewrite only in one object, got %+v", finding)
	}
}
