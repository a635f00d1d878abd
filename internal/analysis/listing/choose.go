package listing

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Choice is what a list of names, such as "pods,deploy" or "all", stands for.
type Choice struct {
	Resources []*cluster.Resource // in the order of the names, each once
	// HasCategory is set if a name was a category's.
	HasCategory bool
	// doubtful has the resources that may be in that category too: their CRDs cannot be read.
	doubtful []*cluster.Resource
}

// Choose resolves names. With ever, a resource of which only history is left counts too.
func Choose(ctx context.Context, c *cluster.Cluster, names string, ever bool) (choice Choice, err error) {
	for name := range strings.SplitSeq(names, ",") {
		resources, err := choice.resolve(ctx, c, name, ever)
		if err != nil {
			return Choice{}, err
		}
		for _, resource := range resources {
			if !slices.Contains(choice.Resources, resource) {
				choice.Resources = append(choice.Resources, resource)
			}
		}
	}
	return choice, nil
}

// resolve lets a resource win over a category of the same name.
func (choice *Choice) resolve(ctx context.Context, c *cluster.Cluster, name string, ever bool) ([]*cluster.Resource, error) {
	resource, failure := c.Resolve(ctx, name)
	if !errors.Is(failure, cluster.ErrNoResource) {
		return []*cluster.Resource{resource}, failure
	}
	members, doubtful, err := c.Category(ctx, strings.ToLower(name))
	if err != nil || len(members) > 0 {
		choice.HasCategory, choice.doubtful = true, doubtful
		return members, err
	}
	if ever {
		resource, failure = c.ResolveEver(ctx, name)
	}
	return []*cluster.Resource{resource}, failure
}

// Unread counts the objects, live or deleted, that are left out although they might be in a chosen category.
func (choice Choice) Unread(ctx context.Context, c *cluster.Cluster, namespace string, deleted bool) (count int, err error) {
	for _, resource := range choice.doubtful {
		switch {
		case slices.Contains(choice.Resources, resource):
		case deleted:
			var deletions []Deletion
			deletions, err = Deleted(ctx, c, resource, namespace)
			count += len(deletions)
		default:
			err = c.View.Scan(ctx, source.Query{Prefix: resource.FolderOf(namespace), KeysOnly: true}, source.Each(func(source.Record) error {
				count++
				return nil
			}))
		}
		if err != nil {
			return 0, err
		}
	}
	return count, nil
}
