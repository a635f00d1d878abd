package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Resolve finds the resource that a user means, by any name that kubectl takes.
func (c *Cluster) Resolve(ctx context.Context, name string) (*Resource, error) {
	asked := strings.ToLower(name)
	if r := c.Named(asked); r != nil {
		return r, nil
	}
	var resources []*Resource
	// What kubectl knows comes first. Only then is the store searched for leftovers.
	for _, list := range []func(context.Context) ([]*Resource, error){c.Known, c.All} {
		var err error
		if resources, err = list(ctx); err != nil {
			return nil, err
		}
		if r := c.Named(asked); r != nil {
			return r, nil
		}
		switch matches := slices.DeleteFunc(slices.Clone(resources), func(r *Resource) bool { return !r.answersTo(asked) }); len(matches) {
		case 0:
		case 1:
			return matches[0], nil
		default:
			var names []string
			for _, r := range matches {
				names = append(names, r.Name)
			}
			return nil, fault.Errorf("give the full name of one", "%q could be %s", name, strings.Join(names, " or "))
		}
	}
	hint := fmt.Sprintf("`%s` lists the resources in this store", c.Flags.Etcdscope("ls"))
	if members, _, _ := c.Category(ctx, asked); len(members) > 0 {
		hint = "that is a category, which only ls and get take, and with no NAME; " + hint
	} else if near := nearest(asked, resources); near != nil {
		hint = "did you mean " + near.Name + "? " + hint
	}
	return nil, fault.Errorf(hint, "%w %q", ErrNoResource, name)
}

// ErrNoResource is wrapped by the error for a name that no resource has.
var ErrNoResource = errors.New("no resource is called")

// ResolveEver is Resolve that also finds a resource of which only history is left.
func (c *Cluster) ResolveEver(ctx context.Context, name string) (*Resource, error) {
	if r, err := c.Resolve(ctx, name); !errors.Is(err, ErrNoResource) {
		return r, err
	}
	// Meeting a resource's records makes it known.
	if err := c.History(ctx, source.Query{}, func(Entry) error { return nil }); err != nil {
		return nil, err
	}
	r, err := c.Resolve(ctx, name)
	if errors.Is(err, ErrNoResource) {
		if info, unknown := c.View.Info(ctx); unknown == nil && info.Reach() != "" {
			err = fault.WithHint(err, fault.Hint(err)+"; "+info.Reach())
		}
	}
	return r, err
}

// ResolveAll resolves each name, and returns the resources by name, each once.
func (c *Cluster) ResolveAll(ctx context.Context, names []string) ([]*Resource, error) {
	var resources []*Resource
	for _, list := range names {
		for name := range strings.SplitSeq(list, ",") {
			r, err := c.Resolve(ctx, name)
			if err != nil {
				return nil, err
			}
			resources = append(resources, r)
		}
	}
	slices.SortFunc(resources, func(a, b *Resource) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(resources), nil
}

// All returns Known after looking into every folder of the store.
func (c *Cluster) All(ctx context.Context) ([]*Resource, error) {
	for _, prefix := range c.Prefixes {
		err := c.hop(ctx, prefix+"/", func(record source.Record) (string, error) {
			entries, err := c.Locate(ctx, record)
			if err != nil || entries[0].Resource == nil {
				return "", err
			}
			return entries[0].Resource.Folder, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return c.Known(ctx)
}

// Aliases returns the plural, singular, kind and short names, in lower case.
func (r *Resource) Aliases() []string {
	names := sets.New(r.Plural, r.Singular, strings.ToLower(r.Kind)).Insert(r.ShortNames...)
	return sets.List(names.Delete(""))
}

// answersTo takes NAME, NAME.GROUP and NAME.VERSION.GROUP; as in kubectl, GROUP may be cut short.
func (r *Resource) answersTo(asked string) bool {
	name, qualifier, _ := strings.Cut(asked, ".")
	if !slices.Contains(r.Aliases(), name) {
		return false
	}
	if version, group, _ := strings.Cut(qualifier, "."); len(version) > 1 && version[0] == 'v' && '0' <= version[1] && version[1] <= '9' && group == r.Group {
		return true
	}
	// Both groups of events share one folder.
	return qualifier == "" || r.Name == "events" && strings.HasSuffix(qualifier, "events.k8s.io") || strings.HasPrefix(r.Group+".", qualifier+".")
}

// nearest returns the resource whose name shares most letter pairs with a misspelt one.
func nearest(asked string, resources []*Resource) (best *Resource) {
	pairs := func(word string) sets.Set[string] {
		all, padded := sets.New[string](), " "+word+" "
		for i := range len(padded) - 1 {
			all.Insert(padded[i : i+2])
		}
		return all
	}
	want, bestScore := pairs(asked), 0.4
	for _, r := range resources {
		for _, name := range append(r.Aliases(), r.Name) {
			have := pairs(name)
			if score := float64(have.Intersection(want).Len()) / float64(have.Union(want).Len()); score > bestScore {
				best, bestScore = r, score
			}
		}
	}
	return best
}
