package report_test

import (
	"slices"
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
)

func TestObjectsFromAnotherCoverageAreCountedOnce(t *testing.T) {
	var part, all report.Coverage
	part.AddObjects(report.NotOpened("secrets"), 2, "a", "b")
	all.AddObjects(part[0], part[0].Count, part[0].Keys...)
	if count, keys := all.Objects(); count != 2 || !slices.Equal(keys, []string{"a", "b"}) {
		t.Errorf("got %d objects, %q", count, keys)
	}
}
