package listing

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// wideColumns gives kubectl's columns for a built-in. For a custom resource it gives the storage version's, as one table must have one header.
func wideColumns(resource *cluster.Resource) []string {
	names := []string{"generation", "observed"}
	if resource == nil {
		return names
	}
	if hasBuiltinTable(resource) {
		for _, column := range NewKubectlTable(resource, cluster.Clock{}).Columns {
			names = append(names, column.Name)
		}
	}
	if crd, err := resource.CRD(); err == nil && crd.Version(crd.StorageVersion) != nil {
		names = append(names, crd.Version(crd.StorageVersion).Columns()...)
	}
	return names
}

func hasBuiltinTable(resource *cluster.Resource) bool {
	return resource != nil && object.IsTyped(resource, servedVersion(resource))
}

// storeClock adds the leases' time to what a scan has seen. It reads the whole store only if there are none.
func storeClock(ctx context.Context, c *cluster.Cluster, seen cluster.Clock) (cluster.Clock, error) {
	clock, err := c.LeaseClock(ctx)
	if _, known := clock.Now(); err == nil && !known {
		return c.Clock(ctx)
	}
	clock.Merge(seen)
	return clock, err
}

// wideTable fills the cells of a wide list. Each goroutine needs its own.
type wideTable struct {
	columns []string // none if the list is not wide
	// places has, for each printer column, its place among a version's own columns, or -1.
	places map[*schema.Version][]int
}

func newWideTable(columns []string) wideTable {
	return wideTable{columns, map[*schema.Version][]int{}}
}

func (t wideTable) cells(o *object.Object) []string {
	if t.columns == nil {
		return nil
	}
	stored := o.Stored()
	field := func(path ...string) string {
		if value, found, _ := unstructured.NestedFieldNoCopy(stored, path...); found {
			return fmt.Sprint(value)
		}
		return ""
	}
	cells := []string{field("metadata", "generation"), field("status", "observedGeneration")}
	version, err := o.Version()
	if err != nil || len(t.columns) == len(cells) {
		return cells
	}
	read, err := o.Read("")
	if err != nil {
		return cells
	}
	// Each object is read by its own version's columns, because fields move between versions.
	if t.places[version] == nil {
		own := version.Columns()
		for _, name := range t.columns[len(cells):] {
			t.places[version] = append(t.places[version], slices.Index(own, name))
		}
	}
	values := version.Cells(read.Served)
	for _, place := range t.places[version] {
		if place >= 0 {
			cells = append(cells, values[place])
		} else {
			cells = append(cells, "")
		}
	}
	return cells
}
