package compare_test

import (
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestAWholeDiffNeedsWhatIsInAnotherEtcd(t *testing.T) {
	target := store{etcdtest.Start(t)}.write(t, "/registry", nil)
	for moved, want := range map[string]report.Result{"secrets": report.Unknown, "events": report.Pass} {
		target.APIServer = clustertest.Overriding(moved)
		c := clustertest.Open(t, target)
		if doc := diff(t, c, c).Report(); doc.Result != want {
			t.Errorf("with %s elsewhere: %s, with gaps %v", moved, doc.Result, doc.Coverage)
		}
	}
}
