package cluster

import (
	"context"
	"path"
	"strings"
	"sync"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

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

// toldRelease is shared by the copies of a Cluster.
type toldRelease struct {
	sync.Mutex
	Release
	told bool
}

const (
	// kubeletSkew is how many releases a kubelet may be behind the API server. It is never ahead.
	kubeletSkew = 3
	// nodesAsked is a sample: any Node gives a true bound, and a cluster can have thousands.
	nodesAsked = 50
	// apiServersAsked is more than any control plane has.
	apiServersAsked = 20
)

// Release tells the cluster's release from the store, unless the target names one. It reads the store once.
// Call it before or after a walk, not inside one.
func (c *Cluster) Release(ctx context.Context) (_ Release, err error) {
	if c.Kubernetes != 0 {
		return Release{catalog.Only(c.Kubernetes), "--kubernetes"}, nil
	}
	c.release.Lock()
	defer c.release.Unlock()
	if !c.release.told {
		c.release.Release, err = c.tellRelease(ctx)
		c.release.told = err == nil
	}
	return c.release.Release, err
}

func (c *Cluster) tellRelease(ctx context.Context) (Release, error) {
	registered, err := c.releasesByAPIServices(ctx)
	if err != nil {
		return Release{}, err
	}
	running, err := c.releasesByPods(ctx)
	if err != nil {
		return Release{}, err
	}
	// A new API server that never gets ready registers its APIs, but its Pod is not updated.
	if running.From != 0 && running.To >= registered.From {
		return Release{running, "the API server's Pod"}, nil
	}
	if registered.Exact() {
		return Release{registered, "the APIServices"}, nil
	}
	allowed, err := c.releasesByNodes(ctx)
	both := catalog.Releases{From: max(registered.From, allowed.From), To: min(registered.To, allowed.To)}
	switch {
	case err != nil || registered.From == 0 && allowed.From == 0:
		return Release{}, err
	case registered.From == 0 || allowed.From > catalog.Newest:
		return Release{allowed, "the Nodes"}, nil
	case both.From > both.To || both == registered:
		return Release{registered, "the APIServices"}, nil
	}
	return Release{both, "the APIServices and the Nodes"}, nil
}

// releasesByAPIServices goes by the APIService that an API server registers for each version that it serves.
// The keys are enough, so it works where the values are encrypted.
func (c *Cluster) releasesByAPIServices(ctx context.Context) (catalog.Releases, error) {
	folder, registered := c.Prefixes[0]+apiServiceFolder, sets.New[string]()
	err := c.View.Scan(ctx, source.Query{Prefix: folder, KeysOnly: true}, source.Each(func(record source.Record) error {
		version, group, _ := strings.Cut(string(record.Key[len(folder):]), ".")
		registered.Insert(path.Join(group, version))
		return nil
	}))
	if err != nil || !registered.Has("v1") {
		return catalog.Releases{}, err
	}
	return releasesServing(registered), nil
}

func releasesServing(registered sets.Set[string]) catalog.Releases {
	releases := catalog.Releases{From: catalog.Oldest, To: catalog.Newest}
	for apiVersion := range registered {
		releases.From = max(releases.From, catalog.Serving(apiVersion).From)
	}
	for _, apiVersion := range catalog.APIVersions() {
		var last catalog.Release
		serving := catalog.Serving(apiVersion)
		// Stable versions are on by default. kube-apiserver registers none for its own aggregator.
		if stable := !strings.Contains(apiVersion, "alpha") && !strings.Contains(apiVersion, "beta"); registered.Has(apiVersion) {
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

// releasesByPods reads the image tags of the API servers' static Pods, which differ during an upgrade.
func (c *Cluster) releasesByPods(ctx context.Context) (releases catalog.Releases, err error) {
	folder := c.Named("pods").FolderOf("kube-system")
	query := source.Query{Prefix: folder, From: folder + "kube-apiserver-", Limit: apiServersAsked}
	err = c.eachObject(ctx, query, func(object map[string]any) {
		var pod corev1.Pod
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object, &pod) != nil || pod.Annotations[corev1.MirrorPodAnnotationKey] == "" {
			return
		}
		for _, container := range pod.Spec.Containers {
			image, _ := reference.Parse(container.Image)
			if tagged, ok := image.(reference.Tagged); ok && container.Name == "kube-apiserver" {
				releases = widen(releases, tagged.Tag())
			}
		}
	})
	return releases, err
}

// releasesByNodes returns the releases that the newest kubelet may talk to.
func (c *Cluster) releasesByNodes(ctx context.Context) (catalog.Releases, error) {
	var kubelets catalog.Releases
	err := c.eachObject(ctx, source.Query{Prefix: c.Named("nodes").Folder, Limit: nodesAsked}, func(node map[string]any) {
		version, _, _ := unstructured.NestedString(node, "status", "nodeInfo", "kubeletVersion")
		kubelets = widen(kubelets, version)
	})
	if kubelets.To == 0 {
		return catalog.Releases{}, err
	}
	return catalog.Releases{From: kubelets.To, To: max(kubelets.To, min(kubelets.To+kubeletSkew, catalog.Newest))}, err
}

// widen adds the release of a version to a range. What is no version changes nothing.
func widen(releases catalog.Releases, version string) catalog.Releases {
	release, ok := catalog.ParseRelease(version)
	switch {
	case !ok:
		return releases
	case releases.From == 0:
		return catalog.Only(release)
	}
	return catalog.Releases{From: min(releases.From, release), To: max(releases.To, release)}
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
