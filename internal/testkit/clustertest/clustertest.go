// Package clustertest opens recorded and hand-made stores as clusters.
package clustertest

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/source/live"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// File returns a target on a snapshot or any other store on disk.
func File(t testing.TB, path string) cluster.Target {
	t.Helper()
	store, err := file.Open(t.Context(), path)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	return cluster.Target{Store: store}
}

// Live returns a target on a running etcd, after putting these values into it.
func Live(t testing.TB, server *etcdtest.Server, values map[string]string) cluster.Target {
	t.Helper()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		_, err := server.Client.Put(t.Context(), key, values[key])
		testkit.Check(t, err)
	}
	store, err := live.Dial(t.Context(), live.Config{Endpoints: []string{server.Endpoint}})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	return cluster.Target{Store: store}
}

// Open opens a target.
func Open(t testing.TB, target cluster.Target) *cluster.Cluster {
	t.Helper()
	c, err := cluster.Open(t.Context(), target)
	testkit.Check(t, err)
	return c
}

// Overriding returns the flags of an API server that keeps these resources in another etcd.
func Overriding(resources ...string) cmdline.Flags {
	flags := cmdline.Flags{"etcd-servers": {"https://main.invalid:2379"}}
	for _, name := range resources {
		plural, group, _ := strings.Cut(name, ".")
		flags["etcd-servers-overrides"] = append(flags["etcd-servers-overrides"], group+"/"+plural+"#https://other.invalid:2379")
	}
	return flags
}
