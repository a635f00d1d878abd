// Package kubeapi reads a cluster's objects through its API server, as a store.
//
// A resource is listed when a scan first reaches its folder, and is then kept in a spool. So a question costs the
// server only what it reads, and once. It only ever sends GET (connect.go), and of Secrets it asks for Helm's releases alone.
package kubeapi

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

type store struct {
	name string
	api  *discovery.DiscoveryClient

	mu     sync.Mutex // held during a list
	spools []source.Store
}

func (s *store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spool := range s.spools {
		err = errors.Join(err, spool.Close())
	}
	return err
}

// resource is one folder of keys, and where the API server has its objects.
type resource struct {
	kubeschema.GroupVersionResource
	kind, folder string
	namespaced   bool
	// unserved says why there is no version to ask for.
	unserved string
}

func (r *resource) name() string   { return r.GroupResource().String() }
func (r *resource) prefix() string { return source.Home + "/" + r.folder + "/" }

// view keeps each answer, so a second look gets the same one.
type view struct {
	*store
	release   string
	resources []*resource // by prefix
	revision  int64
	lists     map[request]source.View
	unlisted  []source.Unlisted
}

// At asks which resources there are.
func (s *store) At(ctx context.Context, revision int64) (source.View, error) {
	if revision != 0 {
		return nil, source.ErrOneState
	}
	version, err := s.api.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	v := &view{store: s, release: version.GitVersion, lists: map[request]source.View{}}
	if version.EmulationMinor != "" && version.EmulationMinor != strings.TrimSuffix(version.Minor, "+") {
		v.release = version.EmulationMajor + "." + version.EmulationMinor
	}
	if err := v.findBuiltins(ctx); err != nil {
		return nil, s.explain(err)
	}
	err = v.findCustom(ctx)
	slices.SortFunc(v.resources, func(a, b *resource) int { return cmp.Compare(a.prefix(), b.prefix()) })
	return v, err
}

// findBuiltins leaves out aggregated APIs, which keep their objects somewhere else, or nowhere.
func (v *view) findBuiltins(ctx context.Context) error {
	groups, lists, err := v.api.ServerGroupsAndResourcesWithContext(ctx)
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !isPartial {
		return err
	}
	served := map[kubeschema.GroupVersionResource]bool{}
	for _, list := range lists {
		groupVersion, _ := kubeschema.ParseGroupVersion(list.GroupVersion) // a bad one matches nothing
		for _, r := range list.APIResources {
			served[groupVersion.WithResource(r.Name)] = true
		}
	}
	for _, b := range catalog.All() {
		r := &resource{kind: b.Kind, folder: b.Folder, namespaced: b.Namespaced}
		r.Group, r.Resource = b.Group, b.Plural
		for groupVersion := range failed {
			if groupVersion.Group == b.Group {
				r.unserved = "the API server does not say at which version it has them"
			}
		}
		if at := slices.IndexFunc(groups, func(g *metav1.APIGroup) bool { return g.Name == b.Group }); at >= 0 {
			for _, version := range slices.Backward(groups[at].Versions) { // the preferred one is first
				if served[r.GroupResource().WithVersion(version.Version)] {
					r.Version, r.unserved = version.Version, ""
				}
			}
		}
		if r.name() == cluster.CRDResource {
			r.Version, r.unserved = "v1", "" // a server that hides them must not look as if it had none
		}
		if !b.Internal && (r.Version != "" || r.unserved != "") {
			v.resources = append(v.resources, r)
		}
	}
	return nil
}

// findCustom asks for each custom resource at its storage version, where migrated objects need no conversion.
func (v *view) findCustom(ctx context.Context) error {
	crds := v.resources[slices.IndexFunc(v.resources, func(r *resource) bool { return r.name() == cluster.CRDResource })]
	listed, err := v.list(ctx, request{resource: crds})
	if err != nil {
		return err
	}
	return listed.Scan(ctx, source.Query{}, source.Each(func(record source.Record) error {
		crd, err := schema.Parse(record.Value)
		if err != nil {
			return nil //nolint:nilerr // the cluster reads the same CRD, and tells of it
		}
		r := &resource{kind: crd.Kind, folder: path.Join(crd.Group, crd.Plural), namespaced: crd.Namespaced}
		r.Group, r.Resource, r.Version = crd.Group, crd.Plural, crd.StorageVersion
		if !crd.Version(r.Version).Served {
			r.Version = crd.PreferredVersion()
		}
		if r.Version == "" {
			r.unserved = "its CRD serves no version"
		}
		v.resources = append(v.resources, r)
		return nil
	}))
}

// Revision is that of the first list. Later ones are newer.
func (v *view) Revision() int64 { return max(v.revision, 1) }

func (v *view) Shown() source.Shown {
	v.mu.Lock()
	defer v.mu.Unlock()
	unlisted := slices.Clone(v.unlisted)
	slices.SortStableFunc(unlisted, func(a, b source.Unlisted) int { return cmp.Compare(a.Resource, b.Resource) })
	return source.Shown{Type: source.APIServer, Release: v.release, Unlisted: unlisted}
}

func (v *view) Info(context.Context) (source.Info, error) {
	return source.Info{
		Type: source.APIServer, Location: v.name, Revision: v.Revision(), Integrity: source.Unchecked,
		Caveats: []string{"these are objects as the API server shows them, and not what etcd holds, so no stored version is known"},
	}, nil
}

func (v *view) Scan(ctx context.Context, q source.Query, visit source.Visitor) error {
	start, limited := cmp.Or(q.Key, q.Prefix), q.Limit > 0
	for _, r := range v.resources {
		prefix := r.prefix()
		overlaps := strings.HasPrefix(start, prefix) || q.Key == "" && strings.HasPrefix(prefix, start)
		if !overlaps || q.From > prefix && !strings.HasPrefix(q.From, prefix) {
			continue
		}
		listed, err := v.list(ctx, requestFor(r, q))
		if err != nil {
			return err
		}
		left := q.Limit
		err = listed.Scan(ctx, q, func(batch []source.Record) error {
			left -= len(batch)
			return visit(batch)
		})
		if err != nil || limited && left == 0 {
			return err
		}
		if limited {
			q.Limit = left
		}
	}
	return nil
}

func (v *view) Count(ctx context.Context, prefix string) (count int64, err error) {
	err = v.Scan(ctx, source.Query{Prefix: prefix, KeysOnly: true}, func(batch []source.Record) error {
		count += int64(len(batch))
		return nil
	})
	return count, err
}

// History has each object's one state.
func (v *view) History(ctx context.Context, q source.Query, visit source.Visitor) error {
	return v.Scan(ctx, source.Query{Key: q.Key, Prefix: q.Prefix}, visit)
}
