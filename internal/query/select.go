package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Selection says which objects a question is about.
type Selection struct {
	Choice           // no resources is every key
	Namespace string // as in kubectl, it does not narrow a cluster-wide resource that was named
	Filter
	// Deleted takes the last values of deleted objects, in place of the live ones.
	Deleted bool
	Reveal  bool
	// APIVersion has each object served at that version. It goes with one resource.
	APIVersion string
}

// Of selects every live object of some resources, in one namespace or in all.
func Of(namespace string, resources ...*cluster.Resource) Selection {
	return Selection{Choice: Choice{Resources: resources}, Namespace: namespace}
}

// Covers reports whether a key is in the selection's namespace.
func (s Selection) Covers(entry cluster.Entry) bool {
	if s.Namespace == "" || entry.Resource == nil {
		return s.Namespace == ""
	}
	namespace, _ := entry.Resource.Split(entry.Key)
	return string(namespace) == s.Namespace || !entry.Resource.Namespaced && len(s.Resources) > 0
}

// Folders returns the start of the selection's keys, for each resource. For every key that is "".
func (s Selection) Folders() (folders []string) {
	for _, resource := range s.Resources {
		folders = append(folders, resource.FolderOf(Namespace(resource, s.Namespace)))
	}
	if folders == nil {
		return []string{""}
	}
	return folders
}

// Item is a selected entry.
type Item struct {
	cluster.Entry
	Judgement
	// Gone is set for the last value of a deleted object.
	Gone *Gone
}

// Answer says what a selection could not judge.
type Answer struct {
	Source   report.Source
	Coverage report.Coverage
	// Masked counts the objects whose hidden values were not searched.
	Masked int
}

// Visit looks at each object that matches, on every core, and collects the results in the order of the resources
// and then of the keys. Those that might match are collected too, with no look at them. newLook may be nil.
func Visit[T any](ctx context.Context, c *cluster.Cluster, s Selection, newLook func(*Reader) func(Item) T, collect func(Item, T)) (Answer, error) {
	matcher, err := s.Matcher()
	if err != nil {
		return Answer{}, err
	}
	type looked struct {
		Item
		result T
	}
	newJudge := func() func(Item) looked {
		reader, look := NewReader(c, s.Reveal), func(Item) (none T) { return none }
		if newLook != nil {
			look = newLook(reader)
		}
		return func(item Item) looked {
			if item.Judgement = matcher.Judge(reader, item.Entry); item.Verdict != Match {
				return looked{Item: item}
			}
			return looked{item, look(item)}
		}
	}
	var answer Answer
	take := func(l looked) {
		switch l.Verdict {
		case NoMatch:
			return
		case Unread:
			answer.Coverage.AddObjects(l.Gap, 1, string(l.Key))
		case Masked:
			answer.Masked++
		}
		collect(l.Item, l.result)
	}
	for _, folder := range s.Folders() {
		if err := each(ctx, c, folder, s.Deleted, newJudge, take); err != nil {
			return Answer{}, err
		}
	}
	whole, err := s.Describe(ctx, c)
	answer.Source = whole.Source
	answer.Coverage.Add(whole.Coverage...)
	return answer, err
}

// each maps the live or the deleted objects in a folder, and takes the results in key order.
func each[T any](ctx context.Context, c *cluster.Cluster, folder string, deleted bool, newWorker func() func(Item) T, take func(T)) error {
	if deleted {
		all, err := Deleted(ctx, c, folder)
		work := newWorker()
		for _, gone := range all {
			take(work(Item{Entry: gone.Entry, Gone: &gone}))
		}
		return err
	}
	return cluster.Map(ctx, c, folder, func() func([]cluster.Entry) ([]T, error) {
		work := newWorker()
		return func(entries []cluster.Entry) ([]T, error) {
			results := make([]T, len(entries))
			for i, entry := range entries {
				results[i] = work(Item{Entry: entry})
			}
			return results, nil
		}
	}, func(results []T) error {
		for _, result := range results {
			take(result)
		}
		return nil
	})
}

// Describe returns the gaps that a selection has whatever its filter is.
func (s Selection) Describe(ctx context.Context, c *cluster.Cluster) (a Answer, err error) {
	for _, resource := range s.doubtful {
		gap := report.Gap{Cause: report.Unreadable, Resource: resource.Name, Why: "could not be read (no readable CRD), and might match too"}
		key := func() func(Item) []byte { return func(item Item) []byte { return item.Key } }
		count := func(key []byte) { a.Coverage.AddObjects(gap, 1, string(key)) }
		if !slices.Contains(s.Resources, resource) {
			err = cmp.Or(err, each(ctx, c, resource.FolderOf(s.Namespace), s.Deleted, key, count))
		}
	}
	if err != nil {
		return a, err
	}
	resources, err := s.meant(ctx, c)
	if err != nil {
		return a, err
	}
	a.Source, err = c.Source(ctx)
	a.Coverage.Add(Coverage(a.Source, resources...).AsShown()...)
	return a, err
}

// meant returns the resources that were named, or else each that can have an object in the selection.
func (s Selection) meant(ctx context.Context, c *cluster.Cluster) ([]*cluster.Resource, error) {
	if len(s.Resources) > 0 {
		return s.Resources, nil
	}
	resources, err := c.Known(ctx)
	return slices.DeleteFunc(resources, func(r *cluster.Resource) bool { return s.Namespace != "" && !r.Namespaced }), err
}

// Changing returns the resources that a question about changes needs. Events only tell of changes, so they count if named.
func (s Selection) Changing(ctx context.Context, c *cluster.Cluster) ([]*cluster.Resource, error) {
	resources, err := s.meant(ctx, c)
	if len(s.Resources) == 0 {
		resources = slices.DeleteFunc(resources, func(r *cluster.Resource) bool { return r.Name == "events" })
	}
	return resources, err
}

// Found has the verdict on each key that matches or might.
type Found map[string]Verdict

// Search judges a selection's objects.
func Search(ctx context.Context, c *cluster.Cluster, s Selection) (Found, error) {
	found := Found{}
	_, err := Visit(ctx, c, s, nil, func(item Item, _ struct{}) { found[string(item.Key)] = item.Verdict })
	return found, err
}
