//go:build e2e

package migrate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

// BenchmarkRepair times a whole plan that repairs 3,000 objects, against one kubectl for each.
func BenchmarkRepair(b *testing.B) {
	const many, sample = 3000, 60
	g := start(b, kubetest.Options{})
	g.install([]string{"Ant"}, "v1beta1")
	var ants strings.Builder
	for i := range many {
		fmt.Fprintf(&ants, "---\n{apiVersion: example.com/v1beta1, kind: Ant, metadata: {name: o%d}, spec: {size: %[1]d}}\n", i)
	}
	g.apply("team", ants.String(), 0)
	g.install([]string{"Ant"}, "v1beta1", "v1")
	seconds := func(command string) float64 {
		began := time.Now()
		g.Expect(b, command, 0)
		return time.Since(began).Seconds()
	}
	oneEach := seconds(fmt.Sprintf(`seq %d | xargs -I@ kubectl patch ants.v1.example.com o@ --type=json -p '[]'`, sample)) * many / sample
	byPlan := seconds("etcdscope migrate plan ants --retire v1beta1 && sh plan/apply.sh")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(byPlan, "s/plan")
	b.ReportMetric(oneEach/byPlan, "times-faster")
}
