package timeline

import (
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestATimelineMissesTheWritesToAnotherEtcd(t *testing.T) {
	target := clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/namespaces/shop": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}}`,
	})
	for _, c := range []struct {
		moved   string
		options Options
		missed  bool
	}{
		{"secrets", Options{}, true},
		{"secrets", Options{Namespace: "shop"}, true},
		{"secrets", Options{Resources: []string{"pods"}}, false},
		{"nodes", Options{Namespace: "shop"}, false},
		{"events", Options{}, false},
		{"events", Options{Resources: []string{"events"}}, true},
	} {
		target.APIServer = clustertest.Overriding(c.moved)
		doc, err := Run(t.Context(), clustertest.Open(t, target), c.options)
		testkit.Check(t, err)
		if doc.Coverage.Has(report.Elsewhere) != c.missed {
			t.Errorf("%+v: the gaps are %v", c, doc.Coverage)
		}
	}
}
