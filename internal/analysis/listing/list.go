// Package listing is ls: the selected objects as an audit describes them, with kubectl's columns.
package listing

import (
	"context"
	"iter"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Request asks for objects, of the named resources or of all.
type Request struct {
	Names []string
	query.Selection
	StoredAs string // a version, or a whole apiVersion
	Finding  string // a rule's id
	Wide     bool
	// Values keeps the objects themselves too.
	Values bool
}

// Narrows reports whether anything but names and a namespace chooses among the objects.
func (r Request) Narrows() bool {
	return !r.IsZero() || r.StoredAs != "" || r.Finding != "" || r.Deleted
}

// Listing has a table for each resource that was named, or one of all.
type Listing struct {
	// Objects has the values if they were asked for, and the gaps in any case.
	*query.Objects
	Tables      []Table
	HasCategory bool
}

// Table is objects in key order.
type Table struct {
	Rows iter.Seq[report.Object]
	// Columns names the Cells of each row in a wide list.
	Columns []string
}

// Rows yields those of all tables.
func (l *Listing) Rows(yield func(report.Object) bool) {
	for _, table := range l.Tables {
		for row := range table.Rows {
			if !yield(row) {
				return
			}
		}
	}
}

// Report returns the document, without its objects.
func (l *Listing) Report() report.Listing {
	doc := report.Listing{Header: report.NewHeader("Listing"), Source: l.Source, Unsearched: l.Masked}
	doc.Coverage = l.Coverage
	doc.Unread, _ = l.Coverage.Objects()
	return doc
}

// List answers a request.
func List(ctx context.Context, c *cluster.Cluster, request Request) (_ *Listing, err error) {
	if request.Choice, err = query.Choose(ctx, c, request.Deleted, request.Names...); err != nil {
		return nil, err
	}
	l := &Listing{Objects: &query.Objects{Cluster: c, Reveal: request.Reveal}, HasCategory: request.HasCategory}
	if l.Answer, err = request.Describe(ctx, c); err != nil {
		return nil, err
	}
	if request.Resources == nil {
		return l, l.addTable(ctx, request, nil)
	}
	for _, resource := range request.Resources {
		one := request
		one.Choice, one.Namespace = query.Choice{Resources: []*cluster.Resource{resource}}, query.Namespace(resource, request.Namespace)
		if err := l.addTable(ctx, one, resource); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// addTable lists one resource, or all if that is nil.
func (l *Listing) addTable(ctx context.Context, request Request, resource *cluster.Resource) error {
	rule := audit.RuleNamed(request.Finding)
	options := audit.Options{
		Resources: request.Resources, Namespace: request.Namespace, Objects: true, SkipReferences: true,
		Validate: rule.NeedsValidate, CrossChecks: rule.NeedsCrossChecks,
	}
	describe := audit.Run
	if request.Deleted {
		describe = audit.Deleted
	}
	described, err := describe(ctx, l.Cluster, options)
	if err != nil {
		return err
	}
	// An API server refuses a resource only when it is read.
	if l.Source, err = l.Cluster.Source(ctx); err != nil {
		return err
	}
	l.Coverage.Add(query.Coverage(l.Source, request.Resources...).AsShown()...)
	if l.Source.IsObjects() && (request.StoredAs != "" || request.Deleted || rule.NeedsBytes) {
		l.Coverage.Add(report.NoBytes())
	}
	var table Table
	var selected map[string]selectedRow
	if request.Wide {
		table.Columns = wideColumns(resource)
	}
	if request.Wide || request.Values || !request.IsZero() {
		if selected, err = l.selectRows(ctx, request, resource); err != nil {
			return err
		}
	}
	table.Rows = func(yield func(report.Object) bool) {
		for row := range described.Reports() {
			found, matched := selected[row.Key]
			row.Cells = found.cells
			if (matched || selected == nil) && request.admits(row) && !yield(row) {
				return
			}
		}
	}
	l.Tables = append(l.Tables, table)
	if request.StoredAs != "" || request.Finding != "" && !rule.Gates.Unread && !rule.JudgesSealed {
		for _, gap := range described.Select(func(p *audit.Profile) bool { return p.Listed }).Gaps() {
			gap.Why += ", and might match too"
			l.Coverage.Add(gap)
		}
	}
	if request.Values {
		for row := range table.Rows {
			l.Add(*selected[row.Key].item)
		}
	}
	return nil
}

func (r Request) admits(o report.Object) bool {
	_, version := cluster.SplitAPIVersion(o.APIVersion)
	storedAs := r.StoredAs == "" || !o.AsShown && (r.StoredAs == version || r.StoredAs == o.APIVersion)
	return storedAs && (r.Finding == "" || slices.Contains(o.Findings, r.Finding))
}

type selectedRow struct {
	cells []string
	item  *query.Item // nil unless the values are wanted
}

// selectRows reads the values, for the filter and for the cells of a wide list.
func (l *Listing) selectRows(ctx context.Context, request Request, resource *cluster.Resource) (_ map[string]selectedRow, err error) {
	var newLook func(*query.Reader) func(query.Item) []string
	if request.Wide {
		if newLook, err = newCellReader(ctx, l.Cluster, resource); err != nil {
			return nil, err
		}
	}
	selected := map[string]selectedRow{}
	answer, err := query.Visit(ctx, l.Cluster, request.Selection, newLook, func(item query.Item, cells []string) {
		switch {
		case item.Verdict != query.Match:
		case request.Values:
			selected[string(item.Key)] = selectedRow{cells, &query.Item{Entry: item.Entry, Gone: item.Gone}}
		default:
			selected[string(item.Key)] = selectedRow{cells: cells}
		}
	})
	l.Coverage.Add(answer.Coverage...)
	l.Masked += answer.Masked
	return selected, err
}
