package cluster

import (
	"bytes"
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// OtherKeys tallies keys that are no Kubernetes objects.
type OtherKeys []report.OtherKeys

// Add counts a key. Keys must come in order.
func (o *OtherKeys) Add(key []byte) {
	start := startOf(key)
	if start == "" {
		return
	}
	if len(*o) >= report.MaxKeys && (*o)[len(*o)-1].Start != start {
		start = "(more)"
	}
	if len(*o) == 0 || (*o)[len(*o)-1].Start != start {
		*o = append(*o, report.OtherKeys{Start: start})
	}
	group := &(*o)[len(*o)-1]
	if group.Count++; group.Count <= report.MaxKeys {
		group.First = append(group.First, string(key))
	}
}

// startOf names the group of a key that is no Kubernetes object by its first part, which never holds a token's hash.
// It is "" for what the API server and kine note of themselves.
func startOf(key []byte) string {
	if bytes.HasPrefix(key, []byte("compact_rev_key")) || string(key) == "/registry/health" {
		return ""
	}
	if end := bytes.IndexAny(key[1:], "/:"); end >= 0 {
		return string(key[:end+2])
	}
	return string(key)
}

// IsTenants reports whether a key is another program's, and not that of the cluster with these prefixes or of its distribution.
func IsTenants(key []byte, prefixes []string) bool {
	for _, prefix := range prefixes {
		if len(key) > len(prefix) && string(key[:len(prefix)]) == prefix && key[len(prefix)] == '/' {
			return false
		}
	}
	return !crypt.IsBootstrapKey(key) && !slices.Contains([]string{"", "k3s/", "rke2/", "talos:", "/openshift.io/"}, startOf(key))
}

// Tenants counts the keys of the whole etcd that are other programs', whatever prefix was asked for.
func (c *Cluster) Tenants(ctx context.Context) (tenants OtherKeys, err error) {
	err = c.hop(ctx, "", func(record source.Record) (string, error) {
		for _, prefix := range c.Prefixes {
			if bytes.HasPrefix(record.Key, []byte(prefix+"/")) {
				return prefix + "/", nil
			}
		}
		if IsTenants(record.Key, nil) {
			tenants.Add(record.Key)
		}
		return "", nil
	})
	return tenants, err
}
