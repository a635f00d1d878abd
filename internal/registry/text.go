package registry

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
)

// TextTable is kubectl's table of one resource as text, without the name. Each goroutine needs its own.
type TextTable struct {
	Columns []metav1.TableColumnDefinition
	table   *Table
}

// NewTextTable returns the table, with ages that count up to the clock.
func NewTextTable(resource *cluster.Resource, clock cluster.Clock) *TextTable {
	table := NewTable(resource, ServedVersion(resource), clock)
	return &TextTable{slices.DeleteFunc(slices.Clone(table.Columns), isName), table}
}

func isName(column metav1.TableColumnDefinition) bool {
	return column.Name == "Name" && column.Format == "name"
}

// Cells returns an object's text for each column.
func (t *TextTable) Cells(item object.Item) []string {
	cells := make([]string, 0, len(t.Columns))
	for i, cell := range t.table.Row(item).Cells {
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
