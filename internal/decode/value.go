// Package decode turns a stored value into its envelope, its metadata and its object.
// It judges damage as the API server would, and its errors never quote a value's content.
package decode

import (
	corev1 "k8s.io/api/core/v1"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
)

// Encoding is the form that a value is stored in.
type Encoding string

// The encodings. A value that was decrypted has that of its plaintext.
const (
	JSON      Encoding = "json"
	Protobuf  Encoding = "protobuf"
	CBOR      Encoding = "cbor"
	YAML      Encoding = "yaml"
	Encrypted Encoding = "encrypted"
	Unknown   Encoding = "unknown"
)

// Value is one stored value. It and its slices hold until its Decoder reads another; strings,
// errors and Encryption may be kept.
type Value struct {
	Encoding Encoding
	// Encryption is nil for plaintext, and otherwise set whether or not the value was opened.
	Encryption *crypt.Label
	// Sealed says why an encrypted value was not opened.
	Sealed string
	// Plain is the value after decryption.
	Plain []byte
	// Err is damage: the API server could not decode this value.
	Err error
	// APIVersion, Kind and Meta hold whatever could be read, even of a damaged value.
	APIVersion, Kind string
	Meta             Meta

	decoder *Decoder
	kind    *kind
	// body is the message inside a protobuf envelope; for the other encodings, the object as JSON.
	body []byte
	// typed is what Object made of a protobuf body on its way.
	typed runtime.Object
	// allFieldsKnown spares UnknownFields a second walk.
	allFieldsKnown bool
	// metaStart and metaEnd bound the value of metadata in a JSON body.
	metaStart, metaEnd int
}

// TypeName is an apiVersion and a kind.
type TypeName struct{ APIVersion, Kind string }

// Owner is the type that an ownerReference names.
type Owner = TypeName

// ObjectID is the object that an ownerReference names.
type ObjectID struct{ Name, UID []byte }

// Meta is the part of an object's metadata that an audit needs.
type Meta struct {
	Name, Namespace, UID []byte
	Generation           int64
	// Created and Deleted are Unix seconds, or 0.
	Created, Deleted int64
	Finalizers       [][]byte
	// ManagerVersions has the apiVersion of each managedFields entry.
	ManagerVersions []string
	Owners          []Owner
	// OwnerIDs has one for each of Owners.
	OwnerIDs []ObjectID
	// AnnotationBytes counts names and values, as the API server's limit does.
	AnnotationBytes int
	// LargestAnnotation is a name.
	LargestAnnotation []byte
	// LastAppliedBytes is the length of kubectl's last-applied annotation.
	LastAppliedBytes int
	// ManagedFieldsBytes is the size of managedFields as stored; for CBOR, as JSON.
	ManagedFieldsBytes int

	largestAnnotationBytes int
}

func (m *Meta) reset() {
	*m = Meta{Finalizers: m.Finalizers[:0], ManagerVersions: m.ManagerVersions[:0], Owners: m.Owners[:0], OwnerIDs: m.OwnerIDs[:0]}
}

func (m *Meta) resetAnnotations() {
	m.AnnotationBytes, m.LargestAnnotation, m.LastAppliedBytes, m.largestAnnotationBytes = 0, nil, 0, 0
}

func (m *Meta) addAnnotation(name []byte, valueBytes int) {
	size := len(name) + valueBytes
	m.AnnotationBytes += size
	if size > m.largestAnnotationBytes {
		m.LargestAnnotation, m.largestAnnotationBytes = name, size
	}
	if string(name) == corev1.LastAppliedConfigAnnotation {
		m.LastAppliedBytes = valueBytes
	}
}
