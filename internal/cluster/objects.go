package cluster

import (
	"bytes"
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// This file has what differs where the source is Kubernetes objects, and not etcd.

// openObjects needs no search for prefixes, and no control plane: the API server has hidden where each resource is kept.
func (c *Cluster) openObjects(ctx context.Context, view source.ObjectsView) (err error) {
	shown := view.Shown()
	c.objects, c.NoBytes, c.Keys = view, true, nil
	c.Prefixes, c.Prefix = []string{source.Home}, ""
	c.Partial, c.ThroughAPI = shown.Type == source.Objects, shown.Type == source.APIServer
	if c.ThroughAPI {
		// A count for the progress bar would list each resource twice.
		c.Progress = nil
		if release, known := catalog.ParseRelease(shown.Release); known {
			c.servers.told = Release{catalog.Only(release), "the API server"}
		}
		c.settleRelease(&c.servers, nil)
	} else if c.servers, err = c.findAPIServers(ctx); err != nil {
		return err
	}
	c.directory = newDirectory(c, nil)
	return nil
}

// Unlisted returns why the API server has not given some resources. Ask after reading them.
func (c *Cluster) Unlisted() []source.Unlisted {
	if c.objects == nil {
		return nil
	}
	return c.objects.Shown().Unlisted
}

// Refused returns the gaps of a resource that the API server has refused to list. Ask after reading it.
func (c *Cluster) Refused(resource *Resource) report.Coverage {
	return gapsOf(slices.DeleteFunc(c.Unlisted(), func(u source.Unlisted) bool { return u.Resource != resource.Name || u.Why == source.OnlyReleases }))
}

func gapsOf(unlisted []source.Unlisted) (gaps report.Coverage) {
	for _, u := range unlisted {
		gaps = append(gaps, report.Gap{Cause: report.NotInSource, Resource: u.Resource, Why: u.Why})
	}
	return gaps
}

// MayLack reports whether an object that is not in the source may exist all the same. Ask after reading the resource.
func (c *Cluster) MayLack(resource *Resource) bool {
	return resource.Elsewhere || c.Partial || len(c.Refused(resource)) > 0
}

// Withholds reports whether the API server was not asked for an object of another source, or has refused its resource.
// Ask after reading that far.
func (c *Cluster) Withholds(entry Entry) bool {
	if !c.ThroughAPI || entry.Resource == nil {
		return false
	}
	_, name := entry.Resource.Split(entry.Key)
	isRelease := bytes.HasPrefix(name, []byte("sh.helm.release.v1."))
	return entry.Resource.Name == "secrets" && !isRelease || len(c.Refused(entry.Resource)) > 0
}

// Needing returns the cluster for a walk that looks into these resources, and at the metadata and Helm's releases of the others.
func (c *Cluster) Needing(resources []*Resource) *Cluster {
	if !c.ThroughAPI {
		return c
	}
	narrow, whole := *c, []string{}
	for _, resource := range resources {
		whole = append(whole, resource.Folder)
	}
	narrow.View = needing{c.View, whole}
	return &narrow
}

type needing struct {
	source.View
	whole []string
}

func (n needing) Scan(ctx context.Context, q source.Query, visit source.Visitor) error {
	q.Whole = n.whole
	return n.View.Scan(ctx, q, visit)
}

// Assuming returns the cluster as it would be if etcd held exactly what a view has.
func (c *Cluster) Assuming(view source.View) *Cluster {
	assumed := *c
	assumed.View, assumed.NoBytes = view, false
	assumed.directory = newDirectory(&assumed, nil)
	return &assumed
}
