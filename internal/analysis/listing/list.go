package listing

import (
	"context"
	"iter"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// ListRequest asks for objects, of one resource or of all if it is nil.
type ListRequest struct {
	Resource  *cluster.Resource
	Namespace string
	Filter
	Deleted, Wide, Reveal bool
}

// List is the answer to a ListRequest.
type List struct {
	Source  report.Source
	Objects iter.Seq[report.Object]
	// Columns names the Cells of each object in a wide list.
	Columns []string
	// Unread counts the objects that the filter could not look into, and so left out.
	Unread int
}

// ListObjects lists objects in key order.
func ListObjects(ctx context.Context, c *cluster.Cluster, request ListRequest) (list List, err error) {
	if request.Resource != nil {
		request.Namespace = Namespace(request.Resource, request.Namespace)
	}
	if request.Deleted {
		return listDeleted(ctx, c, request)
	}
	rule := audit.RuleNamed(request.Finding)
	options := audit.Options{Namespace: request.Namespace, Objects: true, SkipReferences: true, Validate: rule.NeedsValidate}
	folder := ""
	if request.Resource != nil {
		options.Resources, folder = []*cluster.Resource{request.Resource}, request.Resource.FolderOf(request.Namespace)
	}
	result, err := audit.Run(ctx, c, options)
	if err != nil {
		return List{}, err
	}
	list.Source = result.Source
	if request.readsValues() || request.StoredAs != "" || request.Finding != "" && !rule.NamesUnread() {
		list.Unread = result.Select(func(p *audit.Profile) bool { return p.Listed && p.Unread() }).Count
	}
	var cells map[string][]string
	if request.Wide {
		list.Columns = wideColumns(request.Resource)
	}
	if request.Wide || request.readsValues() {
		if cells, err = request.readValues(ctx, c, folder, list.Columns); err != nil {
			return List{}, err
		}
	}
	list.Objects = func(yield func(report.Object) bool) {
		for o := range audit.Reports(result.Objects.Items()) {
			var matched bool
			if o.Cells, matched = cells[o.Key]; (matched || cells == nil) && request.admits(o) && !yield(o) {
				return
			}
		}
	}
	return list, nil
}

// readValues returns the keys whose value matches, each with its cells if the list is wide.
func (r ListRequest) readValues(ctx context.Context, c *cluster.Cluster, folder string, columns []string) (map[string][]string, error) {
	type row struct {
		key   string
		cells []string
	}
	matched := map[string][]string{}
	return matched, cluster.Map(ctx, c, folder, func() func([]cluster.Entry) ([]row, error) {
		decoder, table := c.Decoder(), newWideTable(columns)
		return func(entries []cluster.Entry) (rows []row, err error) {
			for _, entry := range entries {
				if !inNamespace(entry, r.Namespace) {
					continue
				}
				if o := object.Open(decoder, entry, r.Reveal); r.matches(o) {
					rows = append(rows, row{o.Key, table.cells(o)})
				}
			}
			return rows, nil
		}
	}, func(rows []row) error {
		for _, row := range rows {
			matched[row.key] = row.cells
		}
		return nil
	})
}

func listDeleted(ctx context.Context, c *cluster.Cluster, request ListRequest) (list List, err error) {
	deletions, err := Deleted(ctx, c, request.Resource, request.Namespace)
	if err != nil {
		return List{}, err
	}
	var objects []report.Object
	decoder := c.Decoder()
	for _, deletion := range deletions {
		o := deletion.Report(decoder)
		if request.Narrows() && (o.Sealed != "" || o.Error != "") {
			list.Unread++
		}
		if request.admits(o) && (!request.readsValues() || request.matches(object.Open(decoder, deletion.Entry, request.Reveal))) {
			objects = append(objects, o)
		}
	}
	list.Objects = slices.Values(objects)
	list.Source, err = c.Source(ctx)
	return list, err
}
