package registry

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/schema"
)

func metadataDoc(field string) string { return metav1.ObjectMeta{}.SwaggerDoc()[field] }

// useCustom reads an object that could not be converted by the columns of its own version, because fields move between versions.
func (t *Table) useCustom(resource *cluster.Resource, version *schema.Version) {
	t.useColumns(version.Spec().AdditionalPrinterColumns)
	asked, others := t.row, map[*schema.Version]*Table{}
	t.row = func(served object.Item) (metav1.TableRow, error) {
		own := customVersion(resource, served.GetObjectKind().GroupVersionKind().GroupVersion().String())
		if own == nil || own == version {
			return asked(served)
		}
		if others[own] == nil {
			others[own] = &Table{now: t.now}
			others[own].useColumns(own.Spec().AdditionalPrinterColumns)
		}
		row, cells := t.metadataRow(served, unknown), others[own].Row(served).Cells
		for i, column := range others[own].Columns {
			if at := slices.IndexFunc(t.Columns, func(c metav1.TableColumnDefinition) bool { return c.Name == column.Name }); at >= 0 {
				row.Cells[at] = cells[i]
			}
		}
		return row, nil
	}
}

func (t *Table) useColumns(columns []apiextensionsv1.CustomResourceColumnDefinition) {
	if len(columns) == 0 {
		columns = []apiextensionsv1.CustomResourceColumnDefinition{
			{Name: "Age", Type: "date", Description: metadataDoc("creationTimestamp"), JSONPath: ".metadata.creationTimestamp"},
		}
	}
	// Upstream would count a date from this machine's clock, so it is asked for the text.
	asText := slices.Clone(columns)
	for i := range asText {
		if asText[i].Type == "date" {
			asText[i].Type = "string"
		}
	}
	// As in the API server, a bad path leaves the columns before it, and an empty list cannot fail.
	convertor, _ := tableconvertor.New(asText)
	empty, _ := convertor.ConvertToTable(context.Background(), &unstructured.UnstructuredList{}, nil)
	t.Columns = slices.Clone(empty.ColumnDefinitions)
	for i := range t.Columns[1:] {
		t.Columns[i+1].Type = columns[i].Type
	}
	t.row = func(served object.Item) (metav1.TableRow, error) {
		row, err := convert(convertor, served)
		for i, cell := range row.Cells {
			if text, ok := cell.(string); ok && t.Columns[i].Type == "date" {
				row.Cells[i] = t.dateCell(text)
			}
		}
		return row, err
	}
}

func (t *Table) dateCell(text string) string {
	var date metav1.Time
	if date.UnmarshalQueryParameter(text) != nil {
		return "<invalid>"
	}
	return t.age(date.Time)
}
