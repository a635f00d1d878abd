// Package object opens one stored value, and gives its views. It alone says what is secret and how
// that is masked. An Object keeps its value to itself: unless it was opened with reveal, none of its
// methods returns a secret.
package object

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/fault"
)

// Object is one decoded value.
type Object struct {
	Key         string
	Resource    *cluster.Resource // nil for a value that is not Kubernetes', or comes without a store
	ModRevision int64
	Size        int // as stored

	// APIVersion and Kind are whatever could be read, even of a damaged value.
	APIVersion, Kind string
	Encoding         decode.Encoding
	Encryption       crypt.Label // zero for plaintext
	// Missing says what is left out where only part of the object can be shown.
	Missing string
	// Err says why none of it can be shown.
	Err error

	raw      []byte
	plain    []byte // of a built-in, decrypted
	body     []byte // of a custom object in JSON, as decode.Value.Body gives it
	stored   map[string]any
	typed    runtime.Object
	secrecy  Secrecy
	revealed bool
	regular  bool
}

// Open decodes an entry. The Object stays valid when the decoder reads another.
func Open(decoder *decode.Decoder, entry cluster.Entry, reveal bool) *Object {
	value := decoder.Read(entry.Key, entry.Value)
	o := &Object{
		Key: string(entry.Key), Resource: entry.Resource, ModRevision: entry.ModRevision, Size: len(entry.Value),
		Encoding: value.Encoding, raw: entry.Value, revealed: reveal, regular: true,
	}
	if isSecret(entry.Resource, value) {
		o.secrecy, o.regular = Secret, value.Regular()
	}
	if !reveal {
		Screen(entry.Resource, value)
	}
	o.APIVersion, o.Kind = value.APIVersion, value.Kind
	if value.Encryption != nil {
		o.Encryption = *value.Encryption
	}
	switch {
	case value.Sealed != "":
		o.Err = fault.Errorf("--encryption-provider-config opens aescbc, aesgcm and secretbox values",
			"it is encrypted with %s key %s: %s", value.Encryption.Provider, value.Encryption.Key, value.Sealed)
	case value.Err != nil && entry.Resource == nil && value.Encoding == decode.Unknown:
		o.Err = fmt.Errorf("it is no Kubernetes object: %w", value.Err)
	case value.Err != nil:
		o.Err = fmt.Errorf("it cannot be decoded: %w", value.Err)
	default:
		o.stored, o.Missing, o.Err = value.Object()
		if o.isBuiltin() && o.Resource.Damage(value) == nil {
			o.plain, o.typed = bytes.Clone(value.Plain), value.Typed()
		} else if o.isCustom() && o.Encoding == decode.JSON {
			o.body = bytes.Clone(value.Body())
		}
	}
	switch {
	case o.Err != nil:
		o.secrecy = Secret
	case reveal:
	case o.secrecy == Public && embedsSecret(o.stored):
		o.secrecy = HoldsSecret
	case !o.regular:
		o.Missing = irregular
	}
	return o
}

const irregular = "its protobuf is damaged, or has fields that etcdscope does not know, so the names in it are hidden too"

// Secrecy says how much of the object is secret, revealed or not.
func (o *Object) Secrecy() Secrecy {
	// Open does not search an object that is shown whatever it holds.
	if o.revealed && o.secrecy == Public && embedsSecret(o.stored) {
		return HoldsSecret
	}
	return o.secrecy
}

// Hidden reports whether the object's views are masked, in whole or in part.
func (o *Object) Hidden() bool { return o.secrecy != Public && !o.revealed }

// Stored returns the object as etcd holds it, or nil if Err is set. The caller must not change it.
func (o *Object) Stored() map[string]any { return o.mask(o.stored) }

// Typed is Stored as its Go type, for a built-in in protobuf that is not hidden. It is nil for any other.
func (o *Object) Typed() runtime.Object {
	if o.Hidden() {
		return nil
	}
	return o.typed
}

// ErrBytesHidden is the refusal to give the bytes of a hidden object.
var ErrBytesHidden = fault.Errorf("add --reveal, and keep the output as you would a Secret", "its bytes may hold secrets, and are hidden")

// Bytes returns the value exactly as etcd holds it, so an encrypted one stays encrypted.
func (o *Object) Bytes() ([]byte, error) {
	if crypt.IsBootstrapKey([]byte(o.Key)) {
		return nil, fault.Errorf("--token-file opens the Secrets without it",
			"it holds the keys of the cluster's CAs, and is always hidden")
	}
	if o.Hidden() {
		return nil, ErrBytesHidden
	}
	return bytes.Clone(o.raw), nil
}

// Readable returns a view of a revealed Secret with its data as text instead of base64.
// Any other view comes back as it is.
func (o *Object) Readable(view map[string]any) map[string]any {
	if o.Hidden() || o.Kind != "Secret" || o.secrecy != Secret {
		return view
	}
	data, found, _ := unstructured.NestedStringMap(view, "data")
	if !found {
		return view
	}
	decoded := make(map[string]any, len(data))
	for name, text := range data {
		if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
			text = string(plain)
		}
		decoded[name] = text
	}
	view = maps.Clone(view)
	view["data"] = decoded
	return view
}

// mask must be applied to every view that leaves the package.
func (o *Object) mask(view map[string]any) map[string]any {
	if !o.Hidden() || view == nil {
		return view
	}
	m := masker{irregular: !o.regular, key: o.Key}
	return m.view(o.secrecy, view, o.stored)
}

// withoutQuotes wraps a library's error. Those may quote a value, so a hidden object keeps only our words.
func (o *Object) withoutQuotes(what string, err error) error {
	if o.Hidden() {
		return errors.New(what + "; --reveal shows why")
	}
	return fmt.Errorf("%s: %w", what, err)
}
