package cluster

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
)

// controlPlane is how the API servers and etcd are run. The kubelet copies each static Pod
// into the store as a mirror Pod, flags and all.
type controlPlane struct {
	apiServers []apiServer // several can differ, as they do during an upgrade
	etcds      []cmdline.Container
	unread     bool // an API server's Pod is sealed or damaged
	// absent names the resources that such a Pod may send to another etcd, since none of their objects is here.
	absent map[string]bool
}

type apiServer struct {
	flags   cmdline.Flags
	binary  catalog.Release // 0 if its image does not tell
	storage storageLayout
}

// FlagsUnread reports whether an API server's Pod is sealed or damaged. Any resource may then be in another etcd.
func (c *Cluster) FlagsUnread() bool { return c.plane.unread }

// EventTTL returns the longest --event-ttl of the API servers, or 0 if their flags are not known.
func (c *Cluster) EventTTL() (longest time.Duration) {
	for _, server := range c.plane.apiServers {
		ttl, err := time.ParseDuration(server.flags.Last("event-ttl"))
		if err != nil {
			ttl = time.Hour // the default
		}
		longest = max(longest, ttl)
	}
	return longest
}

func (c *Cluster) readControlPlane(ctx context.Context) (plane controlPlane, err error) {
	containers, unread, err := c.mirrorContainers(ctx, "kube-apiserver")
	if err != nil {
		return plane, err
	}
	// No override moves APIServices, so only the main etcd has them.
	isMain, err := c.Holds(ctx, c.Prefixes[0]+apiServiceFolder)
	if err != nil {
		return plane, err
	}
	for _, container := range containers {
		flags := container.Flags()
		if container.Name != "kube-apiserver" && flags["etcd-servers"] == nil {
			continue
		}
		server := apiServer{flags: flags, binary: imageRelease(container.Image), storage: newStorageLayout(flags)}
		if !isMain {
			server.storage.here = server.storage.serversOf("", "pods") // the Pod was read from this store
		}
		plane.apiServers = append(plane.apiServers, server)
	}
	if c.APIServer != nil {
		own := apiServer{flags: c.APIServer, storage: newStorageLayout(c.APIServer)}
		if len(plane.apiServers) > 0 {
			// A node's files may tell only where the store is, and a mirror Pod has every flag.
			own.flags, own.binary = plane.apiServers[0].flags, plane.apiServers[0].binary
		}
		plane.apiServers = append(plane.apiServers, own)
	}
	plane.unread = unread
	if unread {
		if plane.absent, err = c.absentBuiltins(ctx); err != nil {
			return plane, err
		}
	}
	plane.etcds, _, err = c.mirrorContainers(ctx, "etcd")
	return plane, err
}

func (c *Cluster) absentBuiltins(ctx context.Context) (map[string]bool, error) {
	absent := map[string]bool{}
	for _, b := range builtinsByFolder() {
		here, err := c.Holds(ctx, c.Prefixes[0]+"/"+b.Folder+"/")
		if err != nil {
			return nil, err
		}
		absent[b.Name()] = !here && !b.Internal && canMove(b.Group)
	}
	return absent, nil
}

// Holds reports whether a folder has a live key.
func (c *Cluster) Holds(ctx context.Context, folder string) (bool, error) {
	_, found, err := source.First(ctx, c.View, source.Query{Prefix: folder, KeysOnly: true})
	return found, err
}

// MayBeSecondEtcd reports whether the store has neither a Namespace, as every cluster does, nor flags that explain that.
func (c *Cluster) MayBeSecondEtcd(ctx context.Context) (bool, error) {
	whole, err := c.Holds(ctx, c.Named("namespaces").Folder)
	return !whole && len(c.plane.apiServers) == 0, err
}

// mirrorContainers returns the containers of a program's mirror Pods, which OpenShift keeps in a namespace for each program.
func (c *Cluster) mirrorContainers(ctx context.Context, program string) (containers []cmdline.Container, unread bool, err error) {
	decoder := c.Decoder()
	visit := func(record source.Record) {
		var pod struct {
			Metadata struct{ Annotations map[string]string }
			Spec     struct{ Containers []cmdline.Container }
		}
		object, _, err := decoder.Read(record.Key, record.Value).Object()
		document, _ := json.Marshal(object) // it was decoded from JSON, or as JSON would be
		if err != nil || json.Unmarshal(document, &pod) != nil {
			unread = true
		} else if pod.Metadata.Annotations[corev1.MirrorPodAnnotationKey] != "" {
			containers = append(containers, pod.Spec.Containers...)
		}
	}
	for _, namespace := range []string{"kube-system", "openshift-" + program} {
		if err := c.eachNamed(ctx, c.Prefixes[0]+"/pods/"+namespace+"/", program+"-", visit); err != nil {
			return nil, false, err
		}
	}
	return containers, unread, nil
}

// eachNamed visits the records in a folder whose names start alike. A source reads only whole folders, so it asks for small pages.
func (c *Cluster) eachNamed(ctx context.Context, folder, start string, visit func(source.Record)) error {
	const page = 8
	for from := folder + start; ; {
		matched := 0
		err := c.View.Scan(ctx, source.Query{Prefix: folder, From: from, Limit: page}, source.Each(func(record source.Record) error {
			if key := string(record.Key); strings.HasPrefix(key, folder+start) {
				visit(record)
				matched, from = matched+1, key+"\x00"
			}
			return nil
		}))
		if err != nil || matched < page {
			return err
		}
	}
}

func imageRelease(image string) (release catalog.Release) {
	parsed, _ := reference.Parse(image)
	if tagged, ok := parsed.(reference.Tagged); ok {
		release, _ = catalog.ParseRelease(tagged.Tag())
	}
	return release
}

// emulated returns the release that the server was told to behave as, or 0.
func (s apiServer) emulated() (release catalog.Release) {
	for _, value := range s.flags.List("emulated-version") {
		if parsed, ok := catalog.ParseRelease(strings.TrimPrefix(strings.TrimSpace(value), "kube=")); ok {
			release = parsed
		}
	}
	return release
}

func (s apiServer) featureGates() map[string]bool {
	gates := map[string]bool{}
	for _, setting := range s.flags.List("feature-gates") {
		name, value, _ := strings.Cut(setting, "=")
		if on, err := strconv.ParseBool(strings.TrimSpace(value)); err == nil {
			gates[strings.TrimPrefix(strings.TrimSpace(name), "kube:")] = on
		}
	}
	return gates
}

// releases spans the API servers. One that emulates a release serves and stores as that one does, but has
// only the types of its own, so both count.
func (p controlPlane) releases() (releases catalog.Releases) {
	for _, server := range p.apiServers {
		if server.binary != 0 {
			releases = releases.With(server.binary).With(server.emulated())
		}
	}
	return releases
}

// settings returns each way in which an API server of the cluster may be set up.
func (p controlPlane) settings(release Release) (settings []builtin.Setting) {
	servers := p.apiServers
	if len(servers) == 0 {
		servers = []apiServer{{}}
	}
	for _, server := range servers {
		releases := release.Releases
		if emulated := server.emulated(); emulated != 0 && (release.ToldBy != toldByFlag || release.From == server.binary) {
			releases = catalog.Only(emulated)
		} else if release.ToldBy == toldByPod && server.binary != 0 {
			releases = catalog.Only(server.binary)
		}
		settings = append(settings, builtin.Setting{Releases: releases, FeatureGates: server.featureGates()})
	}
	return settings
}

// DefaultsAfterUpgrade returns the defaults that a later release would add, if the feature gates stay as they are.
func (c *Cluster) DefaultsAfterUpgrade(release catalog.Release) *builtin.Defaults {
	settings := c.plane.settings(c.Release())
	for i := range settings {
		settings[i].Releases = catalog.Only(release)
	}
	return builtin.NewDefaults(settings)
}
