package cluster

import (
	"context"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	netutils "k8s.io/utils/net"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Release is the release of Kubernetes that a cluster's API servers run, as far as it can be told.
type Release struct {
	catalog.Releases
	// ToldBy names the evidence, such as "the API server's Pod". It is empty if there is none.
	ToldBy string
}

// String gives the release with its evidence: "1.34, told by the API server's Pod".
func (r Release) String() string { return r.Report().String() }

// Report returns the release as documents hold it, or nil if it is not known.
func (r Release) Report() *report.Kubernetes {
	if r.From == 0 {
		return nil
	}
	return &report.Kubernetes{From: r.From.String(), To: r.To.String(), ToldBy: r.ToldBy}
}

const (
	toldByPod  = "the API server's Pod"
	toldByFlag = "--kubernetes"
)

const (
	// kubeletSkew is how many releases a kubelet may be behind the API server. It is never ahead.
	kubeletSkew = 3
	// nodesAsked is a sample: any Node gives a true bound, and a cluster can have thousands.
	nodesAsked = 10
)

// Release returns the cluster's release: the target's if it names one, or else as the store tells it.
func (c *Cluster) Release() Release { return c.servers.release }

// Contradiction returns the release that the store tells, and whether that rules out the one that the target names.
func (c *Cluster) Contradiction() (told Release, differs bool) {
	told = c.servers.told
	return told, c.Kubernetes != 0 && told.From != 0 && (c.Kubernetes < told.From || c.Kubernetes > told.To)
}

// apiServers is what the store tells of the API servers that use it.
type apiServers struct {
	release Release
	told    Release // by the store alone
	// registered has the apiVersions with an APIService. It is empty if the target names the release.
	registered sets.Set[string]
	reader     builtin.Server
}

func (c *Cluster) findAPIServers(ctx context.Context) (servers apiServers, err error) {
	// The API server's own Service has an address of the first range.
	err = c.eachObject(ctx, source.Query{Key: c.Prefixes[0] + "/services/specs/default/kubernetes"}, func(service map[string]any) {
		address, _, _ := unstructured.NestedString(service, "spec", "clusterIP")
		servers.reader.IPv6 = netutils.IsIPv6String(address)
	})
	if err != nil {
		return servers, err
	}
	// The keys are enough, so this works where the values are encrypted.
	folder, registered := c.Prefixes[0]+apiServiceFolder, sets.New[string]()
	err = c.View.Scan(ctx, source.Query{Prefix: folder, KeysOnly: true}, source.Each(func(record source.Record) error {
		version, group, _ := strings.Cut(string(record.Key[len(folder):]), ".")
		registered.Insert(path.Join(group, version))
		return nil
	}))
	if c.Partial {
		clear(registered) // that one is missing says nothing
	}
	if err == nil {
		servers.told, err = c.tellRelease(ctx, releasesServing(registered))
	}
	c.settleRelease(&servers, registered)
	return servers, err
}

func (c *Cluster) settleRelease(servers *apiServers, registered sets.Set[string]) {
	if c.Kubernetes != 0 {
		servers.release = Release{catalog.Only(c.Kubernetes), toldByFlag}
	} else {
		servers.release, servers.registered = servers.told, registered
	}
	servers.reader.Defaults = builtin.NewDefaults(c.plane.settings(servers.release))
}

// describe fills in what a built-in resource has from its API servers.
func (s apiServers) describe(r *Resource) *Resource {
	r.Server, r.Release = s.reader, s.release
	if !r.Internal {
		r.ServedAs = servedAs(r.Kind, s.release.Releases, s.registered)
	}
	return r
}

func servedAs(kind string, releases catalog.Releases, registered sets.Set[string]) (apiVersions []string) {
	if !releases.Known() {
		releases = catalog.Only(catalog.Newest)
	}
	for _, v := range catalog.Versions(kind) {
		if releases.All(v.ServedBy) && !registered.Has("v1") || releases.Any(v.ServedBy) && registered.Has(v.APIVersion) {
			apiVersions = append(apiVersions, v.APIVersion)
		}
	}
	if apiVersions == nil {
		// It is switched off, or has no APIService, as the aggregator's own group has none.
		return catalog.ServedAs(kind, releases.To)
	}
	return apiVersions
}

func (c *Cluster) tellRelease(ctx context.Context, registered catalog.Releases) (Release, error) {
	running := c.plane.releases()
	// A new API server that never gets ready registers its APIs, but its Pod is not updated.
	if running.From != 0 && running.To >= registered.From {
		return Release{running, toldByPod}, nil
	}
	allowed, err := c.releasesByNodes(ctx)
	both := catalog.Releases{From: max(registered.From, allowed.From), To: min(registered.To, allowed.To)}
	switch {
	case err != nil || registered.From == 0 && allowed.From == 0:
		return Release{}, err
	case registered.From == 0 || allowed.From > catalog.Newest:
		return Release{allowed, "the Nodes"}, nil
	case allowed.From > registered.To:
		// Either a stable API is switched off, or a Node was upgraded too early.
		both = catalog.Releases{From: registered.From, To: allowed.To}
	case both.From > both.To || both == registered:
		return Release{registered, "the APIServices"}, nil
	}
	return Release{both, "the APIServices and the Nodes"}, nil
}

// releasesServing goes by the APIService that an API server registers for each version that it serves.
func releasesServing(registered sets.Set[string]) catalog.Releases {
	if !registered.Has("v1") {
		return catalog.Releases{}
	}
	releases := catalog.Releases{From: catalog.Oldest, To: catalog.Newest}
	for apiVersion := range registered {
		releases.From = max(releases.From, catalog.Serving(apiVersion).From)
	}
	for _, apiVersion := range catalog.APIVersions() {
		var last catalog.Release
		serving := catalog.Serving(apiVersion)
		// Stable versions are on by default. kube-apiserver registers none for its own aggregator.
		stable := !strings.Contains(apiVersion, "alpha") && !strings.Contains(apiVersion, "beta")
		if registered.Has(apiVersion) {
			last = serving.To
		} else if stable && path.Dir(apiVersion) != "apiregistration.k8s.io" {
			last = serving.From - 1
		}
		// A bound below the other one is a version that is switched off, or an APIService that an older server left.
		if last >= releases.From {
			releases.To = min(releases.To, last)
		}
	}
	return releases
}

// releasesByNodes returns the releases that the newest kubelet may talk to.
func (c *Cluster) releasesByNodes(ctx context.Context) (catalog.Releases, error) {
	var kubelets catalog.Releases
	err := c.eachObject(ctx, source.Query{Prefix: c.Prefixes[0] + "/minions/", Limit: nodesAsked}, func(node map[string]any) {
		version, _, _ := unstructured.NestedString(node, "status", "nodeInfo", "kubeletVersion")
		release, _ := catalog.ParseRelease(version)
		kubelets = kubelets.With(release)
	})
	if kubelets.To == 0 {
		return catalog.Releases{}, err
	}
	return catalog.Releases{From: kubelets.To, To: max(kubelets.To, min(kubelets.To+kubeletSkew, catalog.Newest))}, err
}

// eachObject skips what cannot be read, which is a finding of its own.
func (c *Cluster) eachObject(ctx context.Context, query source.Query, visit func(map[string]any)) error {
	decoder := c.Decoder()
	return c.View.Scan(ctx, query, source.Each(func(record source.Record) error {
		if object, _, err := decoder.Read(record.Key, record.Value).Object(); err == nil {
			visit(object)
		}
		return nil
	}))
}
