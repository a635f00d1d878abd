package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// ErrNotFound is wrapped by the error for an object that is not live.
var ErrNotFound = errors.New("not found")

// Name is how a user names one object: by key, or by resource, name and perhaps namespace.
type Name struct {
	Key                       string
	Resource, Namespace, Name string
}

// Single reports whether one object is named, and not all of a resource.
func (n Name) Single() bool { return n.Key != "" || n.Name != "" }

// ParseName takes "/KEY", "RESOURCE", "RESOURCE/NAME" and "RESOURCE NAME", where NAME may be NAMESPACE/NAME.
func ParseName(args []string, namespace string) (Name, error) {
	if strings.HasPrefix(args[0], "/") {
		if len(args) > 1 {
			return Name{}, fault.Errorf("give either /KEY or RESOURCE NAME", "a key takes no name after it")
		}
		return Name{Key: args[0]}, nil
	}
	if len(args) > 1 && strings.Contains(args[0], "/") && strings.Contains(args[1], "/") {
		return Name{}, fault.Errorf("run the command once for each", "%s and %s are two objects, and only one can be named", args[0], args[1])
	}
	n := Name{Namespace: namespace}
	n.Resource, n.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
	if inNamespace, name, ok := strings.Cut(n.Name, "/"); ok {
		n.Namespace, n.Name = inNamespace, name
	}
	if n.Name != "" && strings.Contains(n.Resource, ",") {
		return Name{}, fault.Errorf("name one resource, or use --field-selector metadata.name=NAME", "several resources take no NAME")
	}
	return n, nil
}

// Find returns the live entry with a name.
func Find(ctx context.Context, c *cluster.Cluster, n Name) (cluster.Entry, error) {
	key, resource, err := n.key(ctx, c, c.View.Scan)
	if err != nil {
		return cluster.Entry{}, err
	}
	record, found, err := source.Get(ctx, c.View, key)
	switch {
	case err != nil:
		return cluster.Entry{}, err
	case !found:
		return cluster.Entry{}, n.notFound(ctx, c, resource)
	case resource != nil:
		return cluster.Entry{Record: record, Resource: resource}, nil
	}
	entries, err := c.Locate(ctx, record)
	if err != nil {
		return cluster.Entry{}, err
	}
	return entries[0], nil
}

// Revisions returns each record that is left of a named object, live or deleted, oldest first.
func Revisions(ctx context.Context, c *cluster.Cluster, n Name) ([]cluster.Entry, error) {
	all, err := RevisionsOfEach(ctx, c, []Name{n})
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// RevisionsOfEach is Revisions for many names, with no read of history for each.
func RevisionsOfEach(ctx context.Context, c *cluster.Cluster, names []Name) (all [][]cluster.Entry, err error) {
	keys, resources, past := make([]string, len(names)), make([]*cluster.Resource, len(names)), pastKeys(c)
	for i, n := range names {
		if err := n.recall(ctx, c); err != nil {
			return nil, err
		}
		if keys[i], resources[i], err = n.key(ctx, c, c.View.Scan); errors.Is(err, ErrNotFound) {
			keys[i], resources[i], err = n.key(ctx, c, past)
		}
		if err != nil {
			return nil, err
		}
	}
	histories, err := c.Histories(ctx, sets.New(keys...))
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		if histories[key] == nil {
			return nil, names[i].notFound(ctx, c, resources[i])
		}
		all = append(all, histories[key])
	}
	return all, nil
}

type keyReader func(context.Context, source.Query, source.Visitor) error

// pastKeys gives the keys that a folder has had, and reads the history of each folder once.
func pastKeys(c *cluster.Cluster) keyReader {
	byFolder := map[string]sets.Set[string]{}
	return func(ctx context.Context, q source.Query, visit source.Visitor) error {
		if byFolder[q.Prefix] == nil {
			keys := sets.New[string]()
			err := c.View.History(ctx, q, source.Each(func(record source.Record) error {
				keys.Insert(string(record.Key))
				return nil
			}))
			if err != nil {
				return err
			}
			byFolder[q.Prefix] = keys
		}
		for key := range byFolder[q.Prefix] {
			if err := visit([]source.Record{{Key: []byte(key)}}); err != nil {
				return err
			}
		}
		return nil
	}
}

// recall makes the named resource known even if it went with its CRD and all its objects.
func (n Name) recall(ctx context.Context, c *cluster.Cluster) (err error) {
	if n.Resource != "" {
		_, err = Choose(ctx, c, true, n.Resource)
	}
	return err
}

// key searches the namespaces, through read, where the name leaves that open.
func (n Name) key(ctx context.Context, c *cluster.Cluster, read keyReader) (string, *cluster.Resource, error) {
	if n.Key != "" {
		if !strings.HasPrefix(n.Key, c.Scope()) {
			return "", nil, fault.Errorf("leave out --etcd-prefix", "%s is not under the prefix %s", n.Key, c.Scope())
		}
		return n.Key, nil, nil
	}
	resource, err := Resource(ctx, c, n.Resource)
	if err != nil {
		return "", nil, err
	}
	if namespace := Namespace(resource, n.Namespace); namespace != "" || !resource.Namespaced {
		return resource.Key(namespace, n.Name), resource, nil
	}
	found := map[string]bool{}
	err = read(ctx, source.Query{Prefix: resource.Folder, KeysOnly: true}, source.Each(func(record source.Record) error {
		if namespace, name := resource.Split(record.Key); string(name) == n.Name {
			found[string(namespace)] = true
		}
		return nil
	}))
	switch namespaces := slices.Sorted(maps.Keys(found)); {
	case err != nil:
		return "", nil, err
	case len(namespaces) == 0:
		return "", nil, n.notFound(ctx, c, resource)
	case len(namespaces) == 1:
		return resource.Key(namespaces[0], n.Name), resource, nil
	default:
		return "", nil, fault.Errorf("choose one with -n", "%s %q is in several namespaces: %s", resource.Name, n.Name, report.Some(namespaces, report.MaxKeys))
	}
}

// Namespace returns the namespace to look in. As in kubectl, a cluster-scoped resource ignores it.
func Namespace(resource *cluster.Resource, asked string) string {
	if resource.Namespaced {
		return asked
	}
	return ""
}

func (n Name) notFound(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource) error {
	if resource == nil {
		hint := fmt.Sprintf("`%s` lists every key", c.Flags.Etcdscope("audit").With("-o", "json"))
		known, err := c.Known(ctx)
		holders := slices.DeleteFunc(known, func(r *cluster.Resource) bool { return !strings.HasPrefix(n.Key, r.Folder) })
		return cmp.Or(err, missing(ctx, c, fault.Errorf(hint, "key %s %w", n.Key, ErrNotFound), holders...))
	}
	where := ""
	if Namespace(resource, n.Namespace) != "" {
		where = " in namespace " + n.Namespace
	}
	hint := fmt.Sprintf("`%s` lists the live ones, and with --deleted those that can be recovered", c.Flags.Etcdscope("ls", resource.Name))
	return missing(ctx, c, fault.Errorf(hint, "%s %q %w%s", resource.Name, n.Name, ErrNotFound, where), resource)
}
