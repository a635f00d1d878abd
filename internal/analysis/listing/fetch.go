// Package listing finds and lists objects, live or deleted, for the commands and the TUI.
package listing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// FetchRequest asks for one object, for a resource's, or with All for a namespace's.
type FetchRequest struct {
	Name
	Filter
	All     bool
	Deleted bool // deleted objects instead of live ones
	Recover bool // fall back to the last value of what is named, if that was deleted
	Reveal  bool
	// NamesOnly says that no value will be shown, so what a selector cannot read is counted, and not kept.
	NamesOnly bool
}

// Single reports whether one object is asked for, and not a list.
func (r FetchRequest) Single() bool { return r.Key != "" || r.Name.Name != "" }

// Fetched is what a request found.
type Fetched struct {
	Source   report.Source
	Cluster  *cluster.Cluster
	Warnings []string
	// Unread counts the objects that a selector could not look into, and so left out.
	Unread int

	// entries are still encoded, so that a long list stays small.
	entries []cluster.Entry
	reveal  bool
}

// Len returns the number of objects.
func (f *Fetched) Len() int { return len(f.entries) }

// Objects opens one object after another, masked unless the request had Reveal. An error is the last
// thing that it yields: the file has changed since the fetch.
func (f *Fetched) Objects() iter.Seq2[*object.Object, error] {
	return func(yield func(*object.Object, error) bool) {
		decoder := f.Cluster.Decoder()
		for _, entry := range f.entries {
			o, err := source.Checked(func() (*object.Object, error) { return object.Open(decoder, entry, f.reveal), nil })
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(o, nil) {
				return
			}
		}
	}
}

// Keys yields each object's resource and key, which need no look at its value.
func (f *Fetched) Keys(yield func(*cluster.Resource, string) bool) {
	for _, entry := range f.entries {
		if !yield(entry.Resource, string(entry.Key)) {
			return
		}
	}
}

// First opens the first object. There must be one.
func (f *Fetched) First() (*object.Object, error) {
	return source.Checked(func() (*object.Object, error) { return object.Open(f.Cluster.Decoder(), f.entries[0], f.reveal), nil })
}

// Restore describes the objects as a set that is to be created again.
func (f *Fetched) Restore() object.Restore { return object.NewRestore(f.entries) }

// Fetch reads what is asked for.
func Fetch(ctx context.Context, c *cluster.Cluster, request FetchRequest) (*Fetched, error) {
	if request.Deleted || request.Recover {
		if err := request.recall(ctx, c); err != nil {
			return nil, err
		}
	}
	f := &Fetched{Cluster: c, reveal: request.Reveal}
	fetch := f.resource
	switch {
	case request.All:
		fetch = f.namespace
	case request.Single():
		fetch = f.one
	}
	failure := fetch(ctx, request)
	if failure != nil && !errors.Is(failure, ErrNotFound) {
		return nil, failure
	}
	var err error
	if f.Source, err = f.Cluster.Source(ctx); err != nil {
		return nil, err
	}
	if failure != nil && !f.Source.Damaged() {
		return nil, WithReach(failure, f.Source)
	}
	if failure != nil {
		f.Warnings = append(f.Warnings, failure.Error()+", but it may have been lost to the store's damage")
	}
	if request.Deleted && !request.Single() && f.Source.Reach != "" {
		f.Warnings = append(f.Warnings, f.Source.Reach)
	}
	if request.readsValues() {
		decoder := c.Decoder()
		// What cannot be read stays, to be reported: it might have matched.
		f.entries = slices.DeleteFunc(f.entries, func(entry cluster.Entry) bool {
			o := object.Open(decoder, entry, request.Reveal)
			if o.Err != nil && !request.NamesOnly {
				return false
			}
			verdict := request.judge(o)
			if verdict == Unread {
				f.Unread++
			}
			return verdict != Match
		})
	}
	f.warnOfSalvage()
	return f, nil
}

// WithReach adds to the hint of a "not found" how far back the source reaches, and what would reach further.
func WithReach(err error, s report.Source) error {
	if !errors.Is(err, ErrNotFound) || s.Reach == "" {
		return err
	}
	return fault.WithHint(err, fault.Hint(err)+"; "+s.Reach)
}

func (f *Fetched) one(ctx context.Context, request FetchRequest) error {
	entry, err := Find(ctx, f.Cluster, request.Name)
	switch {
	case err == nil && request.Deleted:
		return fault.Errorf(fmt.Sprintf("leave out --deleted, or pick a revision from `%s`", f.Cluster.Flags.Etcdscope("history", string(entry.Key))),
			"%s is live", entry.Key)
	case err == nil:
		f.entries = []cluster.Entry{entry}
		return nil
	case !errors.Is(err, ErrNotFound):
		return err
	}
	revisions, historyErr := Revisions(ctx, f.Cluster, request.Name)
	if historyErr != nil && (request.Recover || request.Deleted) {
		return historyErr
	}
	if len(revisions) < 2 {
		return err
	}
	last := revisions[len(revisions)-1]
	deletion := Deletion{revisions[len(revisions)-2], last.ModRevision, last.Origin}
	if !request.Recover && !request.Deleted && deletion.Origin.Place != source.Linked {
		return fault.Errorf("--deleted shows its last value, and --export recovers it", "%s was deleted %s", deletion.Key, deletion.when())
	}
	if !request.Recover && !request.Deleted {
		return fault.Errorf(fmt.Sprintf("--export recovers it, and --revision %d shows it as it was", deletion.Revision-1),
			"%s was deleted at revision %d", deletion.Key, deletion.Revision)
	}
	f.addDeleted(deletion)
	return nil
}

func (f *Fetched) addDeleted(d Deletion) {
	if !d.Recoverable() {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s was deleted, and compaction has taken its last value", d.Key))
		return
	}
	f.entries = append(f.entries, d.Entry)
	f.entries[len(f.entries)-1].Origin.Doubts |= d.Found.Doubts &^ source.RevisionGuessed
	f.Warnings = append(f.Warnings, fmt.Sprintf("%s was DELETED %s; this is its last value, of revision %d", d.Key, d.when(), d.ModRevision))
}

func (f *Fetched) resource(ctx context.Context, request FetchRequest) error {
	choice, err := Choose(ctx, f.Cluster, request.Resource, false)
	if err != nil {
		return err
	}
	if f.Unread, err = choice.Unread(ctx, f.Cluster, request.Namespace, request.Deleted); err != nil {
		return err
	}
	if request.Resource == "all" && request.Recover {
		f.Warnings = append(f.Warnings, "as in kubectl, all has no ConfigMaps, Secrets or claims; --all -n NAMESPACE exports a whole namespace")
	}
	decoder := f.Cluster.Decoder()
	for _, resource := range choice.Resources {
		test, err := request.fieldTest(resource, request.Reveal)
		if err != nil {
			return err
		}
		if err := f.addAll(ctx, resource, request); err != nil {
			return err
		}
		f.entries = slices.DeleteFunc(f.entries, func(entry cluster.Entry) bool {
			if entry.Resource != resource {
				return false
			}
			matches, known := test(decoder, entry)
			if !known {
				f.Unread++
			}
			return !matches
		})
	}
	return nil
}

func (f *Fetched) addAll(ctx context.Context, resource *cluster.Resource, request FetchRequest) error {
	if request.Deleted {
		deletions, err := Deleted(ctx, f.Cluster, resource, request.Namespace)
		for _, deletion := range deletions {
			f.addDeleted(deletion)
		}
		return err
	}
	folder := resource.FolderOf(Namespace(resource, request.Namespace))
	return f.Cluster.View.Scan(ctx, source.Query{Prefix: folder}, source.Each(func(record source.Record) error {
		f.entries = append(f.entries, cluster.Entry{Record: record, Resource: resource})
		return nil
	}))
}

// namespace fetches the Namespace itself first, so that the list can be created in order.
func (f *Fetched) namespace(ctx context.Context, request FetchRequest) error {
	if request.Deleted {
		return f.addAll(ctx, nil, request)
	}
	name := Name{Resource: "namespaces", Name: request.Namespace}
	own, missing := Find(ctx, f.Cluster, name)
	if errors.Is(missing, ErrNotFound) && request.Recover {
		// What was salvaged is the whole answer.
		if err := f.rewind(ctx, name); err != nil || len(f.entries) > 0 {
			return err
		}
		own, missing = Find(ctx, f.Cluster, name)
	}
	switch {
	case missing == nil:
		f.entries = append(f.entries, own)
	case !errors.Is(missing, ErrNotFound):
		return missing
	}
	resources, err := f.Cluster.All(ctx)
	for _, resource := range resources {
		if resource.Namespaced && err == nil {
			err = f.addAll(ctx, resource, request)
		}
	}
	if len(f.entries) == 0 {
		return cmp.Or(err, missing)
	}
	return err
}

// rewind goes back to just before a namespace's deletion began, since that empties it first.
func (f *Fetched) rewind(ctx context.Context, name Name) error {
	revisions, err := Revisions(ctx, f.Cluster, name)
	if errors.Is(err, ErrNotFound) || err == nil && len(revisions) < 2 {
		return nil
	}
	if err != nil {
		return err
	}
	info, err := f.Cluster.View.Info(ctx)
	if err != nil {
		return err
	}
	began, decoder := len(revisions)-1, f.Cluster.Decoder()
	for began > 0 && decoder.Peek(revisions[began-1].Key, revisions[began-1].Value).Meta.Deleted > 0 {
		began--
	}
	if info.Salvaged && revisions[len(revisions)-1].ModRevision <= info.HistoryFrom() {
		return f.salvageNamespace(ctx, name.Name, revisions, began)
	}
	target := f.Cluster.Target
	target.Revision = max(revisions[began].ModRevision-1, info.HistoryFrom())
	warning := fmt.Sprintf("namespace %s was DELETED; this is what it held at revision %d", name.Name, target.Revision)
	if began == 0 {
		warning += ", when it was already being emptied"
	}
	f.Warnings = append(f.Warnings, warning)
	f.Cluster, err = cluster.Open(ctx, target)
	return err
}
