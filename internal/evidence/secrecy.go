package evidence

import (
	"iter"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
)

// k3s and RKE2 name a key in this folder by a hash of the cluster's join token.
const bootstrapFolder = crypt.BootstrapFolder

// publicKey returns a key as an archive may name it. It keeps the order of keys.
func publicKey(key string) string {
	if strings.HasPrefix(key, bootstrapFolder) {
		return bootstrapFolder + object.Hidden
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
		if r := p.Resource; r != nil && object.ShouldBeEncrypted(r.Name, c.Keys, p.Encryption.Provider != "") {
			found[r] = true
		}
	}
	return found
}

// mayHash reports whether a hash of the stored bytes would tell nothing secret. Ciphertext cannot
// be guessed. Of plaintext, only a sound, public object of a resource that nobody protects qualifies.
func (c confidential) mayHash(entry cluster.Entry, value *decode.Value) bool {
	switch {
	case entry.Resource == nil:
		return false
	case value.Encryption != nil:
		return value.Err == nil
	}
	// A custom kind named Secret is shown by get, but an archive leaves the cluster.
	return !c[entry.Resource] && value.Kind != "Secret" && entry.Resource.Damage(value) == nil && object.SecrecyOf(entry.Resource, value) == object.Public
}
