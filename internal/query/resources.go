package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
)

// ErrNoResource is wrapped by the error for a name that no resource has.
var ErrNoResource = errors.New("no resource is called")

// Choice is what a list of names, such as "pods,deploy" or "all", stands for.
type Choice struct {
	Resources []*cluster.Resource // in the order of the names, each once
	// HasCategory is set if a name was a category's.
	HasCategory bool
	// doubtful has the resources that may be in that category too: their CRDs cannot be read.
	doubtful []*cluster.Resource
}

// Choose takes the names that kubectl takes: of resources and of categories, alone or joined by commas.
// With ever, a resource of which only history is left counts too.
func Choose(ctx context.Context, c *cluster.Cluster, ever bool, lists ...string) (choice Choice, err error) {
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			if err := choice.add(ctx, c, name, ever); err != nil {
				return Choice{}, err
			}
		}
	}
	return choice, nil
}

// Resources is Choose for a question that reports on each resource, and so can tell of one whose CRD
// cannot be read. Those that may be in a category are therefore among them. They are sorted by name.
func Resources(ctx context.Context, c *cluster.Cluster, lists ...string) ([]*cluster.Resource, error) {
	choice, err := Choose(ctx, c, false, lists...)
	resources := slices.Concat(choice.Resources, choice.doubtful)
	slices.SortFunc(resources, func(a, b *cluster.Resource) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(resources), err
}

// add lets a resource win over a category of the same name.
func (choice *Choice) add(ctx context.Context, c *cluster.Cluster, name string, ever bool) error {
	resource, err := Resource(ctx, c, name)
	resources := []*cluster.Resource{resource}
	if errors.Is(err, ErrNoResource) {
		if members, doubtful := category(ctx, c, name); members != nil {
			resources, err = members, nil
			choice.HasCategory, choice.doubtful = true, doubtful
		} else if ever {
			resources[0], err = pastResource(ctx, c, name)
		}
	}
	for _, resource := range resources {
		if err == nil && !slices.Contains(choice.Resources, resource) {
			choice.Resources = append(choice.Resources, resource)
		}
	}
	return err
}

// Resource finds the one resource that a user means.
func Resource(ctx context.Context, c *cluster.Cluster, name string) (*cluster.Resource, error) {
	asked := strings.ToLower(name)
	if r := c.Named(asked); r != nil {
		return r, nil
	}
	var resources []*cluster.Resource
	// What kubectl knows comes first. Only then is the store searched for leftovers.
	for _, list := range []func(context.Context) ([]*cluster.Resource, error){c.Known, c.All} {
		var err error
		if resources, err = list(ctx); err != nil {
			return nil, err
		}
		if r := c.Named(asked); r != nil {
			return r, nil
		}
		matches := slices.DeleteFunc(slices.Clone(resources), func(r *cluster.Resource) bool { return !r.AnswersTo(asked) })
		if len(matches) == 1 {
			return matches[0], nil
		}
		if len(matches) > 1 {
			return nil, fault.Errorf("give the full name of one", "%q could be %s", name, strings.Join(Names(matches), " or "))
		}
	}
	hint := fmt.Sprintf("`%s` lists the resources in this store", c.Flags.Etcdscope("ls"))
	if members, _ := category(ctx, c, asked); members != nil {
		hint = "that is a category, and one resource is needed here; " + hint
	} else if near := cluster.Nearest(asked, resources); near != nil {
		hint = "did you mean " + near.Name + "? " + hint
	}
	return nil, fault.Errorf(hint, "%w %q", ErrNoResource, name)
}

// Names returns the resources' full names.
func Names(resources []*cluster.Resource) (names []string) {
	for _, r := range resources {
		names = append(names, r.Name)
	}
	return names
}

// pastResource finds a resource that went with its CRD and all its objects.
func pastResource(ctx context.Context, c *cluster.Cluster, name string) (*cluster.Resource, error) {
	// Meeting a resource's records makes it known.
	if err := c.History(ctx, source.Query{}, func(cluster.Entry) error { return nil }); err != nil {
		return nil, err
	}
	r, err := Resource(ctx, c, name)
	if errors.Is(err, ErrNoResource) {
		err = missing(ctx, c, err)
	}
	return r, err
}

// category returns the resources of a category in kubectl's order, and those whose categories are not known.
func category(ctx context.Context, c *cluster.Cluster, name string) (members, doubtful []*cluster.Resource) {
	resources, _ := c.Known(ctx) // Resource has loaded them
	for _, r := range resources {
		if names, known := r.Categories(); !known {
			doubtful = append(doubtful, r)
		} else if slices.Contains(names, strings.ToLower(name)) {
			members = append(members, r)
		}
	}
	// One that is not in the list has the index -1, and so comes last.
	place := func(r *cluster.Resource) uint { return uint(slices.Index(cluster.InAll, r.Name)) }
	slices.SortStableFunc(members, func(a, b *cluster.Resource) int { return cmp.Compare(place(a), place(b)) })
	return members, doubtful
}
