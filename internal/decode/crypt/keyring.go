// Package crypt names and opens values that the API server encrypted at rest. It contacts a KMS
// only after Keyring.UseKMS.
package crypt

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/decode/crypt/kms"
)

// The providers of an EncryptionConfiguration.
const (
	AESCBC    = "aescbc"
	AESGCM    = "aesgcm"
	Secretbox = "secretbox"
	KMS       = "kms"
	Identity  = "identity"
)

// Label names what a value is encrypted under.
type Label struct {
	Provider, Version string
	// Key is the key's name, or the KMS plugin's.
	Key string
	// KeyID is the key that a KMS v2 plugin used. Only stored values tell it.
	KeyID string
}

// Keyring holds the keys of an EncryptionConfiguration. It is safe for concurrent use, and nil holds none.
type Keyring struct {
	// keys has each key once, however many resources list it.
	keys []*key
	// rules has the keys that the API server tries for a resource or a wildcard, in order. The first writes.
	rules   map[schema.GroupResource][]*key
	plugins []*kms.Plugin
}

// key is one key of a provider, or a KMS plugin.
type key struct {
	label  Label
	prefix []byte
	secret []byte
	plugin kms.Config
	// decrypt is nil for a plugin that may not be asked.
	decrypt decrypter
}

var (
	identity      = &key{label: Label{Provider: Identity}}
	plaintextOnly = []*key{identity}
)

// neverEncrypted has the API server's own records, which it stores without asking the configuration.
var neverEncrypted = sync.OnceValue(func() (names []string) {
	for _, builtin := range catalog.All() {
		if builtin.Internal {
			names = append(names, builtin.Name())
		}
	}
	return names
})

func (k *Keyring) providers(resource string) []*key {
	if k == nil || slices.Contains(neverEncrypted(), resource) {
		return plaintextOnly
	}
	exact := schema.ParseGroupResource(resource)
	for _, rule := range [...]schema.GroupResource{exact, {Group: exact.Group, Resource: "*"}, {Group: "*", Resource: "*"}} {
		if keys, ok := k.rules[rule]; ok {
			return keys
		}
	}
	return plaintextOnly
}

// Include adds the keys of another API server, for the resources that only it names. other may be nil.
func (k *Keyring) Include(other *Keyring) {
	if other == nil {
		return
	}
	k.keys = append(k.keys, other.keys...)
	for resource, keys := range other.rules {
		if k.rules[resource] == nil {
			k.rules[resource] = keys
		}
	}
}

// Writer returns what the API server now encrypts a resource with, given its name in kubectl.
// The provider is Identity where it writes plaintext.
func (k *Keyring) Writer(resource string) Label { return k.providers(resource)[0].label }

// Readers returns the keys that the API server tries on a resource's values.
func (k *Keyring) Readers(resource string) (labels []Label) {
	for _, key := range k.providers(resource) {
		labels = append(labels, key.label)
	}
	return labels
}

// Writers returns the writer of each resource and wildcard that the configuration names, in the store or not.
func (k *Keyring) Writers() map[string]Label {
	writers := map[string]Label{}
	if k == nil {
		return writers
	}
	for rule, keys := range k.rules {
		name := rule.String()
		if name == "*" {
			name = "*."
		}
		writers[name] = keys[0].label
	}
	return writers
}

// Keys returns each name of a key or a KMS plugin once, in the order of the file.
func (k *Keyring) Keys() (labels []Label) {
	if k == nil {
		return nil
	}
	for _, key := range k.keys {
		if !slices.Contains(labels, key.label) {
			labels = append(labels, key.label)
		}
	}
	return labels
}
