// Package crypt names and opens values that the API server encrypted at rest. It never contacts a KMS.
package crypt

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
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
	keys    []key
	labels  []Label
	writers map[schema.GroupResource]Label
}

type key struct {
	label   Label
	prefix  []byte
	decrypt decrypter
}

// Writer returns what the API server now encrypts a resource with, given its name in kubectl.
// The provider is Identity where it writes plaintext.
func (k *Keyring) Writer(resource string) Label {
	if k != nil {
		exact := schema.ParseGroupResource(resource)
		for _, rule := range []schema.GroupResource{exact, {Group: exact.Group, Resource: "*"}, {Group: "*", Resource: "*"}} {
			if label, ok := k.writers[rule]; ok {
				return label
			}
		}
	}
	return Label{Provider: Identity}
}

// Keys returns each key and KMS plugin once, in the order of the file.
func (k *Keyring) Keys() []Label {
	if k == nil {
		return nil
	}
	return slices.Clone(k.labels)
}
