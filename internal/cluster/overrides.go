package cluster

import (
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
)

// storageLayout says in which etcd an API server keeps each resource. An etcd is known by its servers' addresses.
type storageLayout struct {
	main      []string
	overrides map[string][]string // by "group/resource" or "group/*"
	here      []string            // the etcd that is being read
}

func newStorageLayout(flags cmdline.Flags) storageLayout {
	main := addresses(flags.List("etcd-servers"))
	layout := storageLayout{main: main, here: main, overrides: map[string][]string{}}
	for _, override := range flags.List("etcd-servers-overrides") {
		if resource, servers, ok := strings.Cut(override, "#"); ok {
			layout.overrides[resource] = addresses(strings.Split(servers, ";"))
		}
	}
	return layout
}

// addresses reduces URLs to host:port, so that two spellings of a server are equal.
func addresses(urls []string) (hosts []string) {
	for _, url := range urls {
		if _, rest, ok := strings.Cut(url, "://"); ok {
			url = rest
		}
		if port, ok := strings.CutPrefix(url, "localhost:"); ok {
			url = "127.0.0.1:" + port
		}
		hosts = append(hosts, strings.TrimSuffix(url, "/"))
	}
	return hosts
}

func (l storageLayout) serversOf(group, plural string) []string {
	for _, name := range []string{group + "/" + plural, group + "/*"} {
		if servers, ok := l.overrides[name]; ok {
			return servers
		}
	}
	return l.main
}

// canMove is false for CRDs and APIServices. Like custom resources, they belong to the two other servers
// inside kube-apiserver, which ignore overrides.
func canMove(group string) bool {
	return group != "apiextensions.k8s.io" && group != "apiregistration.k8s.io"
}

func (l storageLayout) keepsElsewhere(r *Resource) bool {
	servers := l.main
	if r.Type == report.Builtin && canMove(r.Group) {
		servers = l.serversOf(r.Group, r.Plural)
	}
	return slices.ContainsFunc(servers, func(server string) bool { return !slices.Contains(l.here, server) })
}

// keepsElsewhere holds if any API server does so, for then this store lacks what that one wrote.
func (p controlPlane) keepsElsewhere(r *Resource) bool {
	if r.Internal || r.Type != report.Builtin && r.Type != report.Custom {
		return false
	}
	return slices.ContainsFunc(p.apiServers, func(server apiServer) bool { return server.storage.keepsElsewhere(r) })
}
