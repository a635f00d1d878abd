package listing

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/registry"
)

// servedVersion is the apiVersion whose columns and field selectors apply, or "" if the resource has none of its own.
func servedVersion(resource *cluster.Resource) string {
	if crd, err := resource.CRD(); err == nil {
		return resource.Group + "/" + crd.StorageVersion
	}
	for _, apiVersion := range resource.ServedAs {
		if object.IsTyped(resource, apiVersion) {
			return apiVersion
		}
	}
	return ""
}

// serve gives an object as a client gets it, or its name alone if it cannot be read.
func serve(decoder *decode.Decoder, entry cluster.Entry, reveal bool) object.Item {
	served, err := object.Serve(decoder, entry, servedVersion(entry.Resource), reveal)
	if err != nil {
		return object.NameSealed(&unstructured.Unstructured{}, entry)
	}
	return served.Item
}

// KubectlTable is kubectl's table of one resource, without the name. Each goroutine needs its own.
type KubectlTable struct {
	Columns []metav1.TableColumnDefinition
	table   *registry.Table
}

// NewKubectlTable returns the table, with ages that count up to the clock.
func NewKubectlTable(resource *cluster.Resource, clock cluster.Clock) *KubectlTable {
	table := registry.NewTable(resource, servedVersion(resource), clock)
	return &KubectlTable{slices.DeleteFunc(slices.Clone(table.Columns), isName), table}
}

func isName(column metav1.TableColumnDefinition) bool {
	return column.Name == "Name" && column.Format == "name"
}

// Cells returns an entry's text for each column.
func (t *KubectlTable) Cells(decoder *decode.Decoder, entry cluster.Entry, reveal bool) []string {
	cells := make([]string, 0, len(t.Columns))
	for i, cell := range t.table.Row(serve(decoder, entry, reveal)).Cells {
		switch {
		case isName(t.table.Columns[i]):
		case cell == nil:
			cells = append(cells, "")
		default:
			cells = append(cells, fmt.Sprint(cell))
		}
	}
	return append(cells, make([]string, len(t.Columns)-len(cells))...)
}
