package compare_test

import (
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestAWholeComparisonKeepsEachObjectsOwnValues(t *testing.T) {
	s, long := store{etcdtest.Start(t)}, strings.Repeat("x", 1000)
	state := func(value string) *cluster.Cluster {
		values := map[string]string{}
		for _, name := range []string{"a", "b"} {
			values["/configmaps/default/"+name] = object("v1", "ConfigMap", "", `"data":{"text":"`+long+value+name+`"}`)
		}
		values["/secrets/default/c"] = object("v1", "Secret", "", `"data":{"text":"`+value+`"}`)
		return s.state(t, "/registry", values)
	}
	result, err := compare.Stores(t.Context(), state("AAAA"), state("BBBB"), compare.Options{Whole: true})
	testkit.Check(t, err)
	var got []string
	for change := range result.Changes() {
		got = append(got, strings.Replace(change.Fields[0].New, long, "LONG", 1))
	}
	if text := strings.Join(got, " "); text != `"LONGBBBBa" "LONGBBBBb" <hidden>` {
		t.Errorf("got %s", text)
	}
}
