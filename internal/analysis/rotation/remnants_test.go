package rotation_test

import (
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/analysis/rotation"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestCompactedValuesAreCountedOrSaidToBeUncounted(t *testing.T) {
	const secrets = 40
	server := etcdtest.Start(t)
	writeUnder := func(key string) {
		values := map[string]string{"/registry/namespaces/a": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}`}
		for i := range secrets {
			values[fmt.Sprint("/registry/secrets/a/", i)] = "k8s:enc:aescbc:v1:" + key + ":" + strings.Repeat("x", 1024)
		}
		clustertest.Live(t, server, values)
	}
	writeUnder("old")
	base := server.Snapshot(t)
	writeUnder("new")
	_, err := server.Client.Compact(t.Context(), server.Revision(), clientv3.WithCompactPhysical())
	testkit.Check(t, err)
	snapshot := server.Snapshot(t)
	server.Stop()
	retire := func(path string, options source.Options) (report.KeyUsage, error) {
		store, err := file.OpenWith(t.Context(), path, options)
		testkit.Check(t, err)
		t.Cleanup(func() { testkit.Check(t, store.Close()) })
		return rotation.Survey(t.Context(), clustertest.Open(t, cluster.Target{Store: store}), rotation.Options{Retire: "old"})
	}

	if _, err := retire(snapshot, source.Options{}); err == nil || !strings.Contains(err.Error(), "--salvage counts") {
		t.Errorf("without salvage: %v", err)
	}
	salvaged, err := retire(snapshot, source.Options{Salvage: true})
	if err != nil || salvaged.Retire.Compacted == 0 || salvaged.Retire.InHistory != 0 || salvaged.NotSearched == "" {
		t.Errorf("with salvage: %+v, %v", salvaged.Retire, err)
	}
	for _, options := range []source.Options{{}, {Base: base}} {
		usage, err := retire(server.Etcd.Config().Dir, options)
		testkit.Check(t, err)
		if r := usage.Retire; usage.Result != report.Pass || r.Compacted != secrets || !strings.Contains(fmt.Sprint(r.Next), "Keep a copy") {
			t.Errorf("the data directory with %+v: %s, %+v", options, usage.Result, r)
		}
	}
}
