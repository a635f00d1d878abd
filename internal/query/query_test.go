package query_test

import (
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestASealedAPIServerPodLeavesAnEmptyResourceInDoubt(t *testing.T) {
	c := clustertest.Open(t, clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/namespaces/n":                      namespace("n", ""),
		"/registry/pods/kube-system/kube-apiserver-a": "k8s:enc:aescbc:v1:key1:" + strings.Repeat("x", 32),
	}))
	for name, doubted := range map[string]bool{"secrets": true, "namespaces": false, cluster.CRDResource: false} {
		if gaps := query.Coverage(report.Source{}, c.Named(name)); (len(gaps) > 0) != doubted {
			t.Errorf("%s: the gaps are %v", name, gaps)
		}
	}
}
