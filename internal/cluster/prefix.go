package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
)

// layout is what one object tells about the shape of its key.
type layout struct {
	prefix  string // without a trailing slash
	folder  string // the key up to the namespace or name, without a trailing slash
	builtin bool   // only kube-apiserver writes this kind
}

var builtinsByFolder = sync.OnceValue(func() map[string]catalog.Builtin {
	byFolder := map[string]catalog.Builtin{}
	for _, builtin := range catalog.All() {
		byFolder[builtin.Folder] = builtin
	}
	return byFolder
})

// inferLayout works backwards from the end of the key, because a prefix can be any path.
func inferLayout(key string, value *decode.Value) (layout, bool) {
	if value.Sealed != "" {
		for _, folder := range []string{parent(key), parent(parent(key))} {
			if builtin, prefix, ok := builtinAt(folder); ok && builtin.Namespaced == (folder != parent(key)) {
				// A custom resource may share a built-in's plural, so this is no proof of a cluster.
				return layout{prefix, folder, false}, true
			}
		}
	}
	if value.APIVersion == "" || value.Err != nil || !strings.HasPrefix(key, "/") {
		return layout{}, false
	}
	folder := parent(key)
	if len(value.Meta.Namespace) > 0 {
		folder = parent(folder)
	}
	group, _ := SplitAPIVersion(value.APIVersion)
	if builtin, prefix, ok := builtinAt(folder); ok && holds(builtin, group, value.Kind) {
		return layout{prefix, folder, true}, true
	}
	if prefix, ok := strings.CutSuffix(parent(folder), "/"+group); ok {
		return layout{prefix, folder, false}, true
	}
	return layout{parent(folder), folder, false}, value.Encoding == decode.Protobuf && folder != ""
}

func builtinAt(folder string) (builtin catalog.Builtin, prefix string, ok bool) {
	for _, prefix := range []string{parent(parent(folder)), parent(folder)} {
		if builtin, ok := builtinsByFolder()[strings.TrimPrefix(folder, prefix+"/")]; ok {
			return builtin, prefix, true
		}
	}
	return catalog.Builtin{}, "", false
}

// holds reports whether a kind belongs in a built-in folder.
func holds(builtin catalog.Builtin, group, kind string) bool {
	return builtin.Internal || kind == builtin.Kind && sameGroup(group, builtin.Group)
}

func parent(path string) string { return path[:max(0, strings.LastIndexByte(path, '/'))] }

// SplitAPIVersion returns the group, which is empty for the core one, and the version.
func SplitAPIVersion(apiVersion string) (group, version string) {
	if group, version, ok := strings.Cut(apiVersion, "/"); ok {
		return group, version
	}
	return "", apiVersion
}

// findPrefixes returns kube-apiserver's prefix, then those of other API servers.
func (c *Cluster) findPrefixes(ctx context.Context) ([]string, error) {
	var own, others []string
	decoder := c.Decoder()
	err := c.hop(ctx, c.Scope(), func(record source.Record) (string, error) {
		found, ok := inferLayout(string(record.Key), decoder.Peek(record.Key, record.Value))
		if !ok {
			return "", nil
		}
		if !strings.HasPrefix(found.prefix+"/", c.Scope()) {
			// A part of a cluster would be judged as if it were the whole.
			return "", fault.Errorf("give --etcd-prefix "+cmp.Or(found.prefix, "/")+", and narrow the question by naming a RESOURCE",
				"the prefix %s is only a part of the cluster under %s/", c.Scope(), found.prefix)
		}
		isOwn, err := c.isCluster(ctx, found)
		if isOwn {
			own = append(own, found.prefix)
		} else {
			others = append(others, found.prefix)
		}
		return found.prefix + "/", err
	})
	if err != nil {
		return nil, err
	}
	if asked := strings.TrimSuffix(c.Scope(), "/"); c.Prefix != "" && slices.Contains(own, asked) {
		own = []string{asked}
	}
	if len(own) > 1 {
		return nil, twoClusters(own...)
	}
	all := slices.Concat(own, others)
	if len(all) == 0 {
		return nil, fault.Errorf("is this the etcd that kube-apiserver uses, and does --etcd-prefix match its own (usually /registry)?",
			"no Kubernetes keys under the prefix %s", cmp.Or(c.Scope(), "/"))
	}
	return append(own, slices.DeleteFunc(others, func(inner string) bool {
		return slices.ContainsFunc(all, func(outer string) bool { return strings.HasPrefix(inner, outer+"/") })
	})...), nil
}

func (c *Cluster) isCluster(ctx context.Context, found layout) (bool, error) {
	if found.builtin {
		return true, nil
	}
	for _, folder := range []string{namespacesFolder, crdFolder} {
		_, ok, err := source.First(ctx, c.View, source.Query{Prefix: found.prefix + folder, KeysOnly: true})
		if ok || err != nil {
			return ok, err
		}
	}
	return false, nil
}

// ErrTwoClusters is wrapped by the error for a store that needs a prefix to choose one.
var ErrTwoClusters = errors.New("this store holds more than one cluster")

func twoClusters(prefixes ...string) error {
	return fault.Errorf("choose one with --etcd-prefix", "%w, under the prefixes %s", ErrTwoClusters, strings.Join(prefixes, " and "))
}

// hop visits records in key order, and jumps over each folder that visit returns.
// It costs a request per folder, where a scan would read every value.
func (c *Cluster) hop(ctx context.Context, prefix string, visit func(source.Record) (skipFolder string, err error)) error {
	const mostAtOnce = 512
	query := source.Query{Prefix: prefix, Limit: 1}
	for {
		var page []source.Record
		err := c.View.Scan(ctx, query, func(batch []source.Record) error {
			page = append(page, batch...)
			return nil
		})
		if err != nil || len(page) == 0 {
			return err
		}
		query.From, query.Limit = string(page[len(page)-1].Key)+"\x00", min(query.Limit*4, mostAtOnce)
		for _, record := range page {
			folder, err := visit(record)
			if err != nil || folder != "" && strings.HasPrefix(prefix, folder) {
				return err
			}
			if folder != "" {
				// "0" is the byte after "/".
				query.From, query.Limit = strings.TrimSuffix(folder, "/")+"0", 1
				break
			}
		}
	}
}
