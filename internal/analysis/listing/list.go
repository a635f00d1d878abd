package listing

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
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
		list.Columns = columns(request.Resource)
	}
	if request.Wide || request.readsValues() {
		if cells, err = request.readValues(ctx, c, folder); err != nil {
			return List{}, err
		}
	}
	list.Objects = func(yield func(report.Object) bool) {
		for object := range audit.Reports(result.Objects.Items()) {
			var matched bool
			if object.Cells, matched = cells[object.Key]; (matched || cells == nil) && request.admits(object) && !yield(object) {
				return
			}
		}
	}
	return list, nil
}

// readValues returns the keys whose value matches, each with its cells if the list is wide.
func (r ListRequest) readValues(ctx context.Context, c *cluster.Cluster, folder string) (map[string][]string, error) {
	type row struct {
		key   string
		cells []string
	}
	matched := map[string][]string{}
	return matched, cluster.Map(ctx, c, folder, func() func([]cluster.Entry) ([]row, error) {
		decoder := c.Decoder()
		return func(entries []cluster.Entry) (rows []row, err error) {
			for _, entry := range entries {
				if !inNamespace(entry, r.Namespace) {
					continue
				}
				if object := Open(decoder, entry, r.Reveal); r.matches(object) {
					rows = append(rows, row{string(entry.Key), r.cells(object)})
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
		object := deletion.Report(decoder)
		if request.Narrows() && (object.Sealed != "" || object.Error != "") {
			list.Unread++
		}
		if request.admits(object) && (!request.readsValues() || request.matches(Open(decoder, deletion.Entry, request.Reveal))) {
			objects = append(objects, object)
		}
	}
	list.Objects = slices.Values(objects)
	list.Source, err = c.Source(ctx)
	return list, err
}

// columns gives the storage version's printer columns, as one table must have one header.
func columns(resource *cluster.Resource) []string {
	names := []string{"generation", "observed"}
	if resource == nil {
		return names
	}
	if crd, err := resource.CRD(); err == nil && crd.Version(crd.StorageVersion) != nil {
		names = append(names, crd.Version(crd.StorageVersion).Columns()...)
	}
	return names
}

func (r ListRequest) cells(o *Object) []string {
	if !r.Wide {
		return nil
	}
	field := func(path ...string) string {
		if value, found, _ := unstructured.NestedFieldNoCopy(o.Stored(), path...); found {
			return fmt.Sprint(value)
		}
		return ""
	}
	cells := []string{field("metadata", "generation"), field("status", "observedGeneration")}
	version, err := o.Version()
	if err != nil {
		return cells
	}
	read, err := o.Read("")
	if err != nil {
		return cells
	}
	// Each object is read by its own version's columns, because fields move between versions.
	own, values := version.Columns(), version.Cells(read.Served)
	for _, name := range columns(r.Resource)[len(cells):] {
		if i := slices.Index(own, name); i >= 0 {
			cells = append(cells, values[i])
		} else {
			cells = append(cells, "")
		}
	}
	return cells
}
