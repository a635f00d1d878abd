package listing

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// wideColumns gives the storage version's printer columns, as one table must have one header.
func wideColumns(resource *cluster.Resource) []string {
	names := []string{"generation", "observed"}
	if resource == nil {
		return names
	}
	if crd, err := resource.CRD(); err == nil && crd.Version(crd.StorageVersion) != nil {
		names = append(names, crd.Version(crd.StorageVersion).Columns()...)
	}
	return names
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
