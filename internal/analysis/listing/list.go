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
	Unjudged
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
	if request.Wide {
		list.Columns = wideColumns(request.Resource)
	}
	if request.Deleted {
		return listDeleted(ctx, c, request, test, list)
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
	var cells map[string][]string
	if request.Wide || request.readsValues() || request.Fields != nil {
		if cells, err = request.readValues(ctx, c, test, &list, result.Clock()); err != nil {
			return List{}, err
		}
	}
	if request.StoredAs != "" || request.Finding != "" && !rule.NamesUnread() {
		list.Unread = max(list.Unread, result.Select(func(p *audit.Profile) bool { return p.Listed && p.Unread() }).Count)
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

// judged is the verdict on a key, and its cells if it matches in a wide list.
type judged struct {
	key     string
	verdict Verdict
	cells   []string
}

// newJudge returns a maker of functions that judge an entry by its value. Each goroutine needs its own.
func (r ListRequest) newJudge(ctx context.Context, c *cluster.Cluster, test fieldTest, columns []string, clock cluster.Clock) (_ func(*decode.Decoder) func(cluster.Entry) (judged, bool), err error) {
	builtin := r.Wide && hasBuiltinTable(r.Resource)
	if builtin {
		if clock, err = storeClock(ctx, c, clock); err != nil {
			return nil, err
		}
	}
	return func(decoder *decode.Decoder) func(cluster.Entry) (judged, bool) {
		table := newWideTable(columns)
		var kubectl *KubectlTable
		if builtin {
			kubectl = NewKubectlTable(r.Resource, clock)
		}
		return func(entry cluster.Entry) (judged, bool) {
			if !inNamespace(entry, r.Namespace) {
				return judged{}, false
			}
			if matches, known := test(decoder, entry); !known {
				return judged{verdict: Unread}, true
			} else if !matches {
				return judged{}, false
			}
			o := object.Open(decoder, entry, r.Reveal)
			if verdict := r.judge(o); verdict != Match {
				return judged{verdict: verdict}, verdict != NoMatch
			}
			cells := table.cells(o)
			if builtin {
				cells = append(cells, kubectl.Cells(decoder, entry, r.Reveal)...)
			}
			return judged{o.Key, Match, cells}, true
		}
	}, nil
}

// readValues returns the keys whose value matches, each with its cells, and counts in list those that could not be judged.
func (r ListRequest) readValues(ctx context.Context, c *cluster.Cluster, test fieldTest, list *List, clock cluster.Clock) (map[string][]string, error) {
	newJudge, err := r.newJudge(ctx, c, test, list.Columns, clock)
	if err != nil {
		return nil, err
	}
	matched := map[string][]string{}
	return matched, visit(ctx, c, r.folder(c), newJudge, func(j judged) {
		if list.Count(j.verdict); j.verdict == Match {
			matched[j.key] = j.cells
		}
	})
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

func listDeleted(ctx context.Context, c *cluster.Cluster, request ListRequest, test fieldTest, list List) (List, error) {
	deletions, err := Deleted(ctx, c, request.Resource, request.Namespace)
	if err != nil {
		return List{}, err
	}
	newJudge, err := request.newJudge(ctx, c, test, list.Columns, cluster.Clock{})
	if err != nil {
		return List{}, err
	}
	var objects []report.Object
	decoder := c.Decoder()
	judge := newJudge(decoder)
	for _, deletion := range deletions {
		o, j := deletion.Report(decoder), judged{verdict: Match}
		if request.Wide || request.Narrows() {
			j, _ = judge(deletion.Entry)
		}
		if j.verdict == Match && request.StoredAs != "" && (o.Sealed != "" || o.Error != "") {
			j.verdict = Unread
		}
		if list.Count(j.verdict); j.verdict == Match && request.admits(o) {
			o.Cells = j.cells
			objects = append(objects, o)
		}
	}
	list.Objects = slices.Values(objects)
	list.Source, err = c.Source(ctx)
	return list, err
}
