// Package registry does for an object what kube-apiserver's registries do: it gives its row in kubectl's
// table, and matches it against selectors. It takes what object.Serve returns, so it sees nothing that is hidden.
package registry

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Table makes the rows of one resource at one apiVersion. Each goroutine needs its own.
type Table struct {
	// Columns are all of them. kubectl shows those with a Priority only under -o wide.
	Columns []metav1.TableColumnDefinition

	now time.Time
	row func(object.Item) (metav1.TableRow, error)
}

// NewTable returns kubectl's table, with ages that count up to the store's own time.
func NewTable(resource *cluster.Resource, apiVersion string, clock cluster.Clock) *Table {
	t := &Table{}
	t.now, _ = clock.Now()
	switch version := customVersion(resource, apiVersion); {
	case version != nil:
		t.useCustom(resource, version)
	case object.IsTyped(resource, apiVersion):
		t.useBuiltin(apiVersion, resource.Kind)
	default:
		t.useColumns(nil)
	}
	return t
}

// customVersion returns nil unless a CRD defines the apiVersion.
func customVersion(resource *cluster.Resource, apiVersion string) *schema.Version {
	crd, err := resource.CRD()
	if err != nil {
		return nil
	}
	_, version := cluster.SplitAPIVersion(apiVersion)
	return crd.Version(version)
}

// Row returns an object's row, with a cell for each column. A cell is a string, a number, a bool or nil.
func (t *Table) Row(served object.Item) (row metav1.TableRow) {
	switch object.HiddenIn(served) {
	case object.HiddenBody, object.HiddenNames:
		return t.metadataRow(served, object.Hidden)
	case object.HiddenSealed:
		return t.metadataRow(served, unknown)
	}
	// Upstream's printers rely on validation, which a damaged object has not passed.
	defer func() {
		if recover() != nil {
			row = t.metadataRow(served, unknown)
		}
	}()
	row, err := t.row(served)
	if err != nil {
		return t.metadataRow(served, unknown)
	}
	// The printer of IPAddresses has more cells than columns.
	return metav1.TableRow{Cells: row.Cells[:min(len(row.Cells), len(t.Columns))], Conditions: row.Conditions}
}

const unknown = "<unknown>"

// metadataRow has the name and the age, and other in all other cells.
func (t *Table) metadataRow(served metav1.Object, other string) metav1.TableRow {
	cells := slices.Repeat([]any{other}, len(t.Columns))
	for i, column := range t.Columns {
		switch {
		case column.Format == "name":
			cells[i] = served.GetName()
		case strings.EqualFold(column.Name, "Age"):
			cells[i] = t.age(served.GetCreationTimestamp().Time)
		}
	}
	return metav1.TableRow{Cells: cells}
}

func (t *Table) age(since time.Time) string {
	if since.IsZero() {
		return unknown
	}
	return duration.HumanDuration(t.now.Sub(since))
}

// convert runs one of upstream's table makers on one object.
func convert(convertor rest.TableConvertor, served object.Item) (metav1.TableRow, error) {
	table, err := convertor.ConvertToTable(context.Background(), served, &metav1.TableOptions{NoHeaders: true})
	if err != nil {
		return metav1.TableRow{}, err
	}
	return table.Rows[0], nil
}

// ServedVersion is the apiVersion whose columns and field selectors apply, or "" if the resource has none of its own.
func ServedVersion(resource *cluster.Resource) string {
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
