package schema

import (
	"reflect"
	"strconv"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/client-go/util/jsonpath"
)

// Columns returns the names of the version's additionalPrinterColumns.
func (v *Version) Columns() []string {
	var names []string
	for _, column := range v.columns() {
		names = append(names, column.Name)
	}
	return names
}

// Cells returns a served object's text for each of Columns: empty where kubectl shows nothing,
// and a timestamp where it shows an age.
func (v *Version) Cells(served map[string]any) []string {
	var cells []string
	for _, column := range v.columns() {
		cells = append(cells, cell(column, served))
	}
	return cells
}

func (v *Version) columns() []apiextensions.CustomResourceColumnDefinition {
	definition, err := v.crd.definition()
	if err != nil {
		return nil
	}
	// It fails only for a version that the CRD lacks.
	columns, _ := apiextensions.GetColumnsForVersion(definition, v.Name)
	return columns
}

func cell(column apiextensions.CustomResourceColumnDefinition, served map[string]any) string {
	// A parsed path holds the state of its search, so it cannot be shared.
	path := jsonpath.New(column.Name).AllowMissingKeys(true)
	if path.Parse("{"+column.JSONPath+"}") != nil {
		return ""
	}
	results, err := path.FindResults(served)
	if err != nil || len(results) == 0 || len(results[0]) == 0 {
		return ""
	}
	value := results[0][0].Interface()
	if number, ok := value.(float64); ok && column.Type == "integer" {
		return strconv.FormatInt(int64(number), 10)
	}
	var text strings.Builder
	if !fits(value, column.Type) || path.PrintResults(&text, []reflect.Value{reflect.ValueOf(value)}) != nil {
		return ""
	}
	return text.String()
}

// fits reports whether a column of that type shows the value. One of type string shows any.
func fits(value any, columnType string) bool {
	switch value.(type) {
	case nil:
		return false
	case int64, float64:
		return columnType == "string" || columnType == "integer" || columnType == "number"
	case bool:
		return columnType == "string" || columnType == "boolean"
	case string:
		return columnType == "string" || columnType == "date"
	}
	return columnType == "string"
}
