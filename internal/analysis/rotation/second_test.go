package rotation_test

import (
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/rotation"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestASecondEtcdSpeaksOnlyForItsOwnResources(t *testing.T) {
	target := clustertest.Live(t, etcdtest.Start(t), map[string]string{
		"/registry/secrets/a/b": `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"b","namespace":"a"}}`,
	})
	for encrypted, want := range map[string]report.Result{
		"secrets": report.Pass, "secrets, configmaps": report.Unknown, "secrets, kites.example.com": report.Unknown, "'*.*'": report.Unknown,
	} {
		config := `{apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration, resources: [{resources: [` + encrypted + `],
 providers: [{identity: {}}, {aescbc: {keys: [{name: old, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}}]}]}`
		var err error
		target.Keys, err = crypt.Load(testkit.Write(t, "keys.yaml", []byte("# keys\n"+config)))
		testkit.Check(t, err)
		usage, err := rotation.Survey(t.Context(), clustertest.Open(t, target), rotation.Options{Retire: "old"})
		testkit.Check(t, err)
		if usage.Result != want {
			t.Errorf("%s: %s, with gaps %v", encrypted, usage.Result, usage.Coverage)
		}
	}
}
