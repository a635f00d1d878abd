package backups

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

var start = time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)

// at returns a sound backup for each hour, named by its place.
func at(hours ...float64) (all []*backup) {
	for i, hour := range hours {
		b := &backup{cluster: "one", counts: map[string]int{"secrets": 40, "configmaps": 400, "pods": 100}}
		b.Path, b.Revision, b.Result = fmt.Sprint(i), int64(100*(i+1)), report.Pass
		b.Time = start.Add(time.Duration(hour * float64(time.Hour)))
		all = append(all, b)
	}
	return all
}

func TestSeries(t *testing.T) {
	daily := func(change func(all []*backup)) []*backup {
		all := at(0, 24, 48, 72, 96)
		change(all)
		return all
	}
	for name, c := range map[string]struct {
		all       []*backup
		notBefore time.Time
		want      []string
	}{
		"regular":             {all: at(0, 24, 48.1, 72, 96)},
		"a night is missing":  {all: at(0, 24, 48, 96, 120), want: []string{"gap 3"}},
		"the last is late":    {all: at(0, 24, 48, 72, 144), want: []string{"gap 4"}},
		"thinned out":         {all: at(0, 24, 48, 72, 73, 74, 75, 76)},
		"one more, on demand": {all: at(0, 24, 30, 48, 72, 96)},
		"three servers":       {all: at(0, 0.001, 0.002, 12, 12.001, 12.002, 24, 24.001, 24.002, 36)},
		"three, twice":        {all: at(0, 0.001, 0.002, 12, 12.001, 12.002)},
		"a restore":           {all: daily(func(all []*backup) { all[3].Revision = 150 }), want: []string{"revision-back 3"}},
		"a time that lags":    {all: at(0, 0.002, 0.001)},
		"a member is stuck":   {all: daily(func(all []*backup) { all[4].Revision = all[3].Revision }), want: []string{"duplicate 4"}},
		"another cluster":     {all: daily(func(all []*backup) { all[0].cluster = "two" }), want: []string{"other-cluster 0"}},
		"an empty etcd":       {all: daily(func(all []*backup) { all[4].cluster = noCluster }), want: []string{"other-cluster 4"}},
		"Secrets go":          {all: daily(func(all []*backup) { all[4].counts["secrets"] = 3 }), want: []string{"object-loss 4"}},
		"Pods go":             {all: daily(func(all []*backup) { all[4].counts["pods"] = 3 })},
		"fresh":               {all: at(0, 24), notBefore: start.Add(time.Hour)},
		"the job has stopped": {all: at(0, 24), notBefore: start.Add(25 * time.Hour), want: []string{"too-old 1"}},
	} {
		slices.Reverse(c.all)
		sortByContent(c.all)
		var got []string
		for _, finding := range judgeSeries(c.all, c.notBefore) {
			got = append(got, finding.Rule+" "+finding.Path)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
