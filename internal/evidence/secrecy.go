package evidence

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
)

// k3s and RKE2 name a key in this folder by a hash of the cluster's join token.
const bootstrapFolder = "/bootstrap/"

// publicKey returns a key as an archive may name it. It keeps the order of keys.
func publicKey(key string) string {
	if strings.HasPrefix(key, bootstrapFolder) {
		return bootstrapFolder + listing.Hidden
	}
	return key
}

// withPublicKeys passes the key of each item through publicKey.
func withPublicKeys[T any](items iter.Seq[T], keyOf func(*T) *string) iter.Seq[T] {
	return func(yield func(T) bool) {
		var item T
		key := keyOf(&item)
		for item = range items {
			if *key = publicKey(*key); !yield(item) {
				return
			}
		}
	}
}

// publicDiff leaves out the summary of the keys that are not Kubernetes', which names some of them.
func publicDiff(diff report.Diff) report.Diff {
	diff.Resources = slices.DeleteFunc(slices.Clone(diff.Resources), func(r report.ResourceDiff) bool { return r.Name == "" })
	return diff
}

// confidential holds the resources whose plaintext is, or should be, kept from readers of etcd.
type confidential map[*cluster.Resource]bool

func findConfidential(c *cluster.Cluster, audited *audit.Result) confidential {
	found := confidential{}
	for _, p := range audited.Profiles {
		if r := p.Resource; r != nil && (r.Name == "secrets" || p.Encryption.Provider != "" || c.Keys.Writer(r.Name).Provider != crypt.Identity) {
			found[r] = true
		}
	}
	return found
}

// mayHash reports whether a hash of the stored bytes would tell nothing secret. Ciphertext cannot
// be guessed. Of plaintext, only a sound object of a resource that nobody protects qualifies.
func (c confidential) mayHash(entry cluster.Entry, value *decode.Value) bool {
	switch {
	case entry.Resource == nil:
		return false
	case value.Encryption != nil:
		return value.Err == nil
	}
	// Helm can keep a release, with the Secrets that it renders, in a ConfigMap.
	isRelease := bytes.HasPrefix(value.Meta.Name, []byte("sh.helm.release."))
	return !c[entry.Resource] && value.Kind != "Secret" && !isRelease && entry.Resource.Damage(value) == nil
}
