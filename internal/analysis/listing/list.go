package listing

import (
	"context"
	"iter"
	"slices"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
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
	test, err := request.fieldTest(request.Resource, request.Reveal)
	if err != nil {
		return List{}, err
	}
	if request.Deleted {
		return listDeleted(ctx, c, request, test)
	}
	rule := audit.RuleNamed(request.Finding)
	options := audit.Options{Namespace: request.Namespace, Objects: true, SkipReferences: true, Validate: rule.NeedsValidate}
	if request.Resource != nil {
		options.Resources = []*cluster.Resource{request.Resource}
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
	if request.Wide || request.readsValues() || request.Fields != nil {
		unknown := 0
		if cells, unknown, err = request.readValues(ctx, c, test, list.Columns, result.Clock()); err != nil {
			return List{}, err
		}
		// A field selector that cannot judge some objects cannot judge the unread ones either.
		list.Unread = max(list.Unread, unknown)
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

func (r ListRequest) folder(c *cluster.Cluster) string {
	if r.Resource == nil {
		return c.Scope()
	}
	return r.Resource.FolderOf(Namespace(r.Resource, r.Namespace))
}

// readValues returns the keys whose value matches, each with its cells if the list is wide, and counts those that test could not judge.
func (r ListRequest) readValues(ctx context.Context, c *cluster.Cluster, test fieldTest, columns []string, clock cluster.Clock) (matched map[string][]string, unknown int, err error) {
	type row struct {
		key     string
		cells   []string
		unknown bool
	}
	builtin := r.Wide && hasBuiltinTable(r.Resource)
	if builtin {
		if clock, err = storeClock(ctx, c, clock); err != nil {
			return nil, 0, err
		}
	}
	matched = map[string][]string{}
	err = visit(ctx, c, r.folder(c), func(decoder *decode.Decoder) func(cluster.Entry) (row, bool) {
		table := newWideTable(columns)
		var kubectl *KubectlTable
		if builtin {
			kubectl = NewKubectlTable(r.Resource, clock)
		}
		return func(entry cluster.Entry) (row, bool) {
			if !inNamespace(entry, r.Namespace) {
				return row{}, false
			}
			if matches, known := test(decoder, entry); !matches {
				return row{unknown: true}, !known
			}
			o := object.Open(decoder, entry, r.Reveal)
			if !r.matches(o) {
				return row{}, false
			}
			cells := table.cells(o)
			if builtin {
				cells = append(cells, kubectl.Cells(decoder, entry, r.Reveal)...)
			}
			return row{key: o.Key, cells: cells}, true
		}
	}, func(row row) {
		if row.unknown {
			unknown++
		} else {
			matched[row.key] = row.cells
		}
	})
	return matched, unknown, err
}

// visit looks at each live entry under a prefix on every core, and collects in key order what is to be kept.
func visit[T any](ctx context.Context, c *cluster.Cluster, prefix string, newLook func(*decode.Decoder) func(cluster.Entry) (T, bool), collect func(T)) error {
	return cluster.Map(ctx, c, prefix, func() func([]cluster.Entry) ([]T, error) {
		look := newLook(c.Decoder())
		return func(entries []cluster.Entry) (kept []T, err error) {
			for _, entry := range entries {
				if result, keep := look(entry); keep {
					kept = append(kept, result)
				}
			}
			return kept, nil
		}
	}, func(kept []T) error {
		for _, result := range kept {
			collect(result)
		}
		return nil
	})
}

// AddListed adds the values of the objects that a request has listed.
func (f *Fetched) AddListed(ctx context.Context, request ListRequest, list List) error {
	listed := map[string]bool{}
	for o := range list.Objects {
		listed[o.Key] = true
	}
	f.reveal = request.Reveal
	if request.Deleted {
		deletions, err := Deleted(ctx, f.Cluster, request.Resource, request.Namespace)
		for _, deletion := range deletions {
			if listed[string(deletion.Key)] {
				f.addDeleted(deletion)
			}
		}
		return err
	}
	return f.Cluster.Scan(ctx, source.Query{Prefix: request.folder(f.Cluster)}, func(entry cluster.Entry) error {
		if listed[string(entry.Key)] {
			f.entries = append(f.entries, entry)
		}
		return nil
	})
}

func listDeleted(ctx context.Context, c *cluster.Cluster, request ListRequest, test fieldTest) (list List, err error) {
	deletions, err := Deleted(ctx, c, request.Resource, request.Namespace)
	if err != nil {
		return List{}, err
	}
	var objects []report.Object
	decoder := c.Decoder()
	for _, deletion := range deletions {
		o := deletion.Report(decoder)
		matches, known := test(decoder, deletion.Entry)
		if !known || matches && request.Narrows() && (o.Sealed != "" || o.Error != "") {
			list.Unread++
		}
		if matches && request.admits(o) && (!request.readsValues() || request.matches(object.Open(decoder, deletion.Entry, request.Reveal))) {
			objects = append(objects, o)
		}
	}
	list.Objects = slices.Values(objects)
	list.Source, err = c.Source(ctx)
	return list, err
}
