package render

import (
	_ "embed" // for the template
	"html/template"
	"io"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

//go:embed fleet.html
var fleetTemplate string

// matrixColumns keeps the page's size in step with the number of clusters. The list below the matrix has every resource.
const matrixColumns = 8

type fleetPage struct {
	report.Fleet
	Summary string
	Columns []report.FleetResource
	// States has, for each cluster by name, its state under each column.
	States map[string][]report.FleetState
}

// FleetHTML writes a fleet as a page that needs nothing else.
func FleetHTML(w io.Writer, doc report.Fleet) error {
	page := fleetPage{doc, fleetSummary(doc), doc.Resources[:min(len(doc.Resources), matrixColumns)], map[string][]report.FleetState{}}
	for _, c := range doc.Clusters {
		page.States[c.Name] = make([]report.FleetState, len(page.Columns))
	}
	for column, resource := range page.Columns {
		for _, state := range resource.States {
			for _, name := range state.Clusters {
				page.States[name][column] = state
			}
		}
	}
	return writePage(w, fleetTemplate, page, template.FuncMap{
		"title": questionTitle, "unpassed": unpassed, "doubtful": doubtful, "release": releaseOf,
		"plural": func(name string) string { return strings.Split(name, ".")[0] },
		"names":  func(names []string) string { return report.Some(names, 30) },
	})
}
