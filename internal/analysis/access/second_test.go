package access_test

import (
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/access"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestASecondEtcdDoesNotTellWhoCan(t *testing.T) {
	c := clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/secrets/a/b": `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"b","namespace":"a"}}`,
	}))
	doc, err := access.WhoCan(t.Context(), c, access.Request{Verb: "get", Resource: "secrets"})
	testkit.Check(t, err)
	if !doc.Coverage.Has(report.Elsewhere) {
		t.Errorf("the gaps are %v", doc.Coverage)
	}
}
