package listing

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/registry"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// wideColumns gives kubectl's columns for a built-in. For a custom resource it gives the storage version's, as one table must have one header.
func wideColumns(resource *cluster.Resource) []string {
	names := []string{"generation", "observed"}
	if resource == nil {
		return names
	}
	if hasBuiltinTable(resource) {
		for _, column := range registry.NewTextTable(resource, cluster.Clock{}).Columns {
			names = append(names, column.Name)
		}
	}
	if crd, err := resource.CRD(); err == nil && crd.Version(crd.StorageVersion) != nil {
		names = append(names, crd.Version(crd.StorageVersion).Columns()...)
	}
	return names
}

func hasBuiltinTable(resource *cluster.Resource) bool {
	return resource != nil && object.IsTyped(resource, registry.ServedVersion(resource))
}

// wideTable fills the cells of a wide list. Each goroutine needs its own.
type wideTable struct {
	columns []string
	// places has, for each printer column, its place among a version's own columns, or -1.
	places map[*schema.Version][]int
}

func newWideTable(columns []string) wideTable {
	return wideTable{columns, map[*schema.Version][]int{}}
}

func (t wideTable) cells(o *object.Object) []string {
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

// newCellReader returns a maker of functions that fill a wide row. Each goroutine needs its own.
func newCellReader(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource) (_ func(*query.Reader) func(query.Item) []string, err error) {
	columns, builtin := wideColumns(resource), hasBuiltinTable(resource)
	var clock cluster.Clock
	if builtin {
		clock, err = c.Clock(ctx)
	}
	return func(reader *query.Reader) func(query.Item) []string {
		table := newWideTable(columns)
		if !builtin {
			return func(item query.Item) []string { return table.cells(reader.Open(item.Entry)) }
		}
		kubectl := registry.NewTextTable(resource, clock)
		return func(item query.Item) []string {
			return append(table.cells(reader.Open(item.Entry)), kubectl.Cells(reader.Served(item.Entry))...)
		}
	}, err
}

// Rows returns kubectl's cells for each live object of a resource in a namespace, or in all, by key. Hidden values stay so.
func Rows(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource, namespace string, clock cluster.Clock) (map[string][]string, error) {
	rows := map[string][]string{}
	_, err := query.Visit(ctx, c, query.Of(namespace, resource), func(reader *query.Reader) func(query.Item) []string {
		table := registry.NewTextTable(resource, clock)
		return func(item query.Item) []string { return table.Cells(reader.Served(item.Entry)) }
	}, func(item query.Item, cells []string) { rows[string(item.Key)] = cells })
	return rows, err
}
