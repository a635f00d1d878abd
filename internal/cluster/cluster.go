// Package cluster reads a store as a Kubernetes cluster: it finds the prefixes and the CRDs,
// maps keys to resources, and walks the values on every core.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
)

// Target is a store and the way to read it.
type Target struct {
	Store    source.Store
	Revision int64          // 0 is the newest
	Chosen   Chosen         // set if Revision was picked by a time
	Prefix   string         // only keys under it; "" is every key
	Keys     *crypt.Keyring // may be nil
	Quota    int64          // etcd's quota in bytes; 0 asks the store
	// OwnKeys, if set, finds the keys that a distribution keeps with a store. They take the place of Keys.
	OwnKeys func(context.Context, source.View) (*crypt.Keyring, error)
	// HasToken is set if OwnKeys fails for a store whose bootstrap key it cannot open.
	HasToken bool
	// Decrypt opens the other files that are read as this one is. It may be nil.
	Decrypt source.Decrypter
	// Flags make a printed etcdscope command read this same store.
	Flags command.Store
	// APIServer has the flags of this machine's API server, if the store was found by them.
	APIServer cmdline.Flags
	// Progress, if set, hears how many keys of a walk are done.
	Progress func(done, total int64)
	// Kubernetes is the cluster's release; 0 tells it from the store.
	Kubernetes catalog.Release
}

// Cluster is a target at one revision. It is safe for concurrent use.
type Cluster struct {
	Target
	View source.View
	// Prefixes hold Kubernetes objects. The first is kube-apiserver's own.
	Prefixes []string
	// Elsewhere names the built-in resources that are kept in another etcd.
	Elsewhere []string
	// NoBytes is set for a source of objects. Those are in files, which may be Partial, or are read ThroughAPI.
	NoBytes, Partial, ThroughAPI bool

	objects   source.ObjectsView
	plane     controlPlane
	servers   apiServers
	directory *directory
	once      *clockOnce
}

// attempts bounds restarts. The API server compacts every five minutes, so a read that is
// overtaken three times will never finish.
const attempts = 3

// Read calls read on the target, and again from the start if compaction overtakes it.
// read must therefore print nothing.
func Read[T any](ctx context.Context, target Target, read func(*Cluster) (T, error)) (result T, err error) {
	for range attempts {
		var c *Cluster
		if c, err = Open(ctx, target); err == nil {
			result, err = read(c)
		}
		if !errors.Is(err, source.ErrCompacted) {
			return result, err
		}
	}
	hint := fmt.Sprintf("save a snapshot with `%s` and read that, or raise --rate", target.Flags.Newest().Etcdscope("snapshot", "OUT.db"))
	return result, fault.Errorf(hint, "%w, %d times in a row", err, attempts)
}

// Open pins the target's revision and finds its prefixes and its release.
func Open(ctx context.Context, target Target) (*Cluster, error) {
	view, err := target.Store.At(ctx, target.Revision)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Target: target, View: view, once: &clockOnce{}}
	if objects, isObjects := view.(source.ObjectsView); isObjects {
		return c, c.openObjects(ctx, objects)
	}
	if c.OwnKeys != nil {
		if c.Keys, err = c.OwnKeys(ctx, view); err != nil {
			return nil, err
		}
	}
	if c.Prefixes, err = c.findPrefixes(ctx); err != nil {
		return nil, err
	}
	if c.plane, err = c.readControlPlane(ctx); err != nil {
		return nil, err
	}
	if c.servers, err = c.findAPIServers(ctx); err != nil {
		return nil, err
	}
	c.directory = newDirectory(c, nil)
	for name, resource := range c.directory.byName {
		if resource.Elsewhere {
			c.Elsewhere = append(c.Elsewhere, name)
		}
	}
	slices.Sort(c.Elsewhere)
	return c, nil
}

// With returns the same cluster as it would be with these CRDs in place.
func (c *Cluster) With(crds []*schema.CRD) *Cluster {
	changed := *c
	changed.directory = newDirectory(&changed, crds)
	return &changed
}

// Scope is the key prefix that covers everything this cluster may read.
func (t Target) Scope() string {
	if trimmed := strings.Trim(t.Prefix, "/"); trimmed != "" {
		return "/" + trimmed + "/"
	}
	return ""
}

// Decoder returns a decoder with the target's keys, for one goroutine.
func (c *Cluster) Decoder() *decode.Decoder { return decode.NewDecoder(c.Keys) }

// Source describes what was read. It waits for the checksum, so call it after the walk.
func (c *Cluster) Source(ctx context.Context) (report.Source, error) {
	info, err := c.View.Info(ctx)
	if err != nil {
		return report.Source{}, err
	}
	caveats := slices.Clone(info.Caveats)
	if c.Chosen.Revision == info.Revision {
		caveats = append(caveats, c.Chosen.Note)
	}
	if told, differs := c.Contradiction(); differs {
		caveats = append(caveats, fmt.Sprintf("%s was given as the release that runs, but the store shows %s", c.Kubernetes, told))
	}
	if len(c.Elsewhere) > 0 {
		caveats = append(caveats, fmt.Sprintf("the API server keeps %s in another etcd, so their count here proves nothing",
			report.Some(c.Elsewhere, 8)))
	}
	if c.FlagsUnread() {
		caveats = append(caveats, "an API server's Pod cannot be read, so it is not known whether a resource is kept in another etcd")
	}
	return report.Source{
		Type: string(info.Type), Location: info.Location, Revision: info.Revision, CompactRevision: info.CompactRevision,
		OldestRevision: info.OldestRevision, Reach: info.Reach(),
		Prefixes: slices.Sorted(slices.Values(c.Prefixes)), Integrity: string(info.Integrity),
		SHA256: info.SHA256, ClusterID: info.ClusterID, Damage: info.Damage, Caveats: caveats, Salvaged: info.Salvaged,
		Unlisted: gapsOf(c.Unlisted()),
	}, nil
}

// WithDeletedCRDs returns the cluster with the CRDs among some deleted objects back in place.
func (c *Cluster) WithDeletedCRDs(deleted []Entry) *Cluster {
	var crds []*schema.CRD
	decoder := c.Decoder()
	for _, entry := range deleted {
		if entry.Resource.Name != CRDResource {
			continue
		}
		// One that cannot be parsed leaves its objects without a CRD, which each question reports.
		if crd, err := parseCRD(decoder.Read(entry.Key, entry.Value)); err == nil {
			crds = append(crds, crd)
		}
	}
	return c.With(crds)
}
