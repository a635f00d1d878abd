package query

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Request asks for one object, for those of some resources, or with All for a namespace's.
type Request struct {
	Name
	Filter
	All     bool
	Deleted bool // deleted objects instead of live ones
	// Export asks for objects to create again: what was deleted as it was before that, and nothing that comes back by itself.
	Export bool
	Reveal bool
}

// Objects are what a request found.
type Objects struct {
	Answer
	// Cluster is the one that they were read from, which for an export may be at an earlier revision.
	Cluster  *cluster.Cluster
	Warnings []string
	Reveal   bool

	// entries are still encoded, so that a long list stays small.
	entries []cluster.Entry
}

// Entries returns each object's key and resource, which need no look at its value.
func (f *Objects) Entries() []cluster.Entry { return f.entries }

// All opens one object after another. An error is the last thing that it yields: the file has changed since the fetch.
func (f *Objects) All(yield func(*object.Object, error) bool) {
	reader := NewReader(f.Cluster, f.Reveal)
	for _, entry := range f.entries {
		o, err := source.Checked(func() (*object.Object, error) { return reader.Open(entry), nil })
		if !yield(o, err) || err != nil {
			return
		}
	}
}

// First opens the first object. If there is none, the error says why.
func (f *Objects) First() (*object.Object, error) {
	for o, err := range f.All {
		return o, err
	}
	return nil, Doubted{errors.New(strings.Join(f.Warnings, "; ")), f.Coverage}
}

// Fetch reads what is asked for.
func Fetch(ctx context.Context, c *cluster.Cluster, request Request) (*Objects, error) {
	if request.Deleted || request.Export {
		if err := request.recall(ctx, c); err != nil {
			return nil, err
		}
	}
	f := &Objects{Cluster: c, Reveal: request.Reveal}
	fetch := f.fetchResources
	switch {
	case request.All:
		fetch = f.fetchNamespace
	case request.Single():
		fetch = f.fetchOne
	}
	err := fetch(ctx, request)
	if err == nil {
		f.Source, err = f.Cluster.Source(ctx)
	}
	if err != nil {
		return nil, err
	}
	f.Coverage.Add(f.Source.Coverage()...)
	f.Coverage = f.Coverage.AsShown()
	if request.Deleted && !request.Single() && f.Source.Reach != "" {
		f.Warnings = append(f.Warnings, f.Source.Reach)
	}
	f.warnOfSalvage()
	return f, nil
}

func (f *Objects) warn(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

func (f *Objects) fetchOne(ctx context.Context, request Request) error {
	entry, err := Find(ctx, f.Cluster, request.Name)
	switch {
	case err == nil && request.Deleted:
		hint := fmt.Sprintf("leave out --deleted, or pick a revision from `%s`", f.Cluster.Flags.Etcdscope("history", string(entry.Key)))
		return fault.Errorf(hint, "%s is live", entry.Key)
	case err == nil:
		f.entries = []cluster.Entry{entry}
		return nil
	case !errors.Is(err, ErrNotFound):
		return err
	}
	wanted := request.Export || request.Deleted
	revisions, historyErr := Revisions(ctx, f.Cluster, request.Name)
	if historyErr != nil && wanted {
		return historyErr
	}
	if len(revisions) < 2 {
		return err
	}
	last := revisions[len(revisions)-1]
	switch gone := (Gone{revisions[len(revisions)-2], last.ModRevision, last.Origin}); {
	case wanted:
		f.Add(Item{Gone: &gone})
		return nil
	case gone.Origin.Place != source.Linked:
		return fault.Errorf("--deleted shows its last value, and --export recovers it", "%s was deleted %s", gone.Key, gone.when())
	default:
		hint := fmt.Sprintf("--export recovers it, and --revision %d shows it as it was", gone.Revision-1)
		return fault.Errorf(hint, "%s was deleted at revision %d", gone.Key, gone.Revision)
	}
}

// Add takes a selected object, and says so if it is a deleted one.
func (f *Objects) Add(item Item) {
	switch gone := item.Gone; {
	case gone == nil:
		f.entries = append(f.entries, item.Entry)
	case gone.Recoverable():
		entry := gone.Entry
		entry.Origin.Doubts |= gone.Found.Doubts &^ source.RevisionGuessed
		f.entries = append(f.entries, entry)
		f.warn("%s was DELETED %s; this is its last value, of revision %d", gone.Key, gone.when(), gone.ModRevision)
	default:
		f.Coverage.AddObjects(report.Gap{Cause: report.Gone, Why: "cannot be shown: compaction has taken the last value"}, 1, string(gone.Key))
		f.warn("%s was deleted, and compaction has taken its last value", gone.Key)
	}
}

func (f *Objects) addAll(ctx context.Context, s Selection, request Request) error {
	s.Filter, s.Deleted, s.Reveal = request.Filter, request.Deleted, request.Reveal
	answer, err := Visit(ctx, f.Cluster, s, nil, func(item Item, _ struct{}) {
		if item.Verdict == Match {
			f.Add(item)
		}
	})
	f.Coverage.Add(answer.Coverage...)
	return err
}

func (f *Objects) fetchResources(ctx context.Context, request Request) error {
	choice, err := Choose(ctx, f.Cluster, false, request.Resource)
	if err != nil {
		return err
	}
	if request.Resource == "all" && request.Export {
		f.warn("as in kubectl, all has no ConfigMaps, Secrets or claims; --all -n NAMESPACE exports a whole namespace")
	}
	if request.Export && !request.Deleted {
		parents, err := parentsOf(ctx, f.Cluster, choice.Resources, request.Namespace)
		if err != nil {
			return err
		}
		if err := f.noteDeletions(ctx, parents); err != nil {
			return err
		}
	}
	return f.addAll(ctx, Selection{Choice: choice, Namespace: request.Namespace}, request)
}
