package decode

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/limit"
)

func (v *Value) readProtobuf(deep bool) error {
	if err := v.readEnvelope(v.Plain[len(protobufMagic):]); err != nil {
		return err
	}
	misnamed := v.identify()
	if len(v.body) > 2*limit.MaxValues && v.kind.layout().count(v.body, 0) > limit.MaxValues {
		return limit.ErrValues
	}
	if v.kind.hasMeta {
		c := cursor{rest: v.body}
		for c.next() {
			if c.number == 1 {
				v.readProtobufMeta(c.data)
			}
		}
	}
	if misnamed != nil {
		return misnamed
	}
	as := v.kind
	if !deep && as.hasMeta {
		as = metadataOnly
	}
	var unknown bool
	if as.layout().accepts(v.body, 0, &unknown) {
		v.allFieldsKnown = as == v.kind && !unknown
		return nil
	}
	return v.askUnmarshal(as)
}

// readEnvelope reads a runtime.Unknown.
func (v *Value) readEnvelope(envelope []byte) error {
	var apiVersion, kind []byte
	usual := true
	c := cursor{rest: envelope}
	for last := protowire.Number(0); c.next(); last = c.number {
		usual = usual && c.number > last && c.wireType == protowire.BytesType
		switch c.number {
		case 1:
			apiVersion, kind = pair(c.data)
			usual = usual && typeMetaLayout.accepts(c.data, 0, new(bool))
		case 2:
			v.body = c.data
		}
	}
	names := v.decoder.names
	v.APIVersion, v.Kind = names.intern(apiVersion), names.intern(kind)
	if usual && !c.broken {
		return nil
	}
	var unknown runtime.Unknown
	if err := unknown.Unmarshal(envelope); err != nil {
		return protobufError("envelope", err)
	}
	v.APIVersion, v.Kind, v.body = names.intern([]byte(unknown.APIVersion)), names.intern([]byte(unknown.Kind)), unknown.Raw
	return nil
}

var typeMetaLayout = messageOf(bytesField, bytesField).message

// askUnmarshal lets the generated code judge a message that the layout doubts.
func (v *Value) askUnmarshal(as *kind) error {
	object, err := v.unmarshalProtobuf(as)
	if err != nil || !as.hasMeta {
		return err
	}
	// The form is unusual, so the metadata read from the wire may be incomplete.
	metadata, err := object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta).Marshal()
	v.Meta.reset()
	v.readProtobufMeta(metadata)
	return err
}

func (v *Value) unmarshalProtobuf(as *kind) (unmarshaler, error) {
	// Unmarshal has the better words for a malformed message, if it is safe to ask.
	if err := as.layout().vet(v.body, 0); err != nil && (!errors.Is(err, errMalformed) || len(v.body) > maxUnvettedBytes) {
		return nil, err
	}
	object := as.newObject()
	if err := object.Unmarshal(v.body); err != nil {
		return nil, protobufError(v.Kind, err)
	}
	return object, nil
}

// protobufError keeps the generated code's words, which name types and fields but no content.
func protobufError(what string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the protobuf %s is cut short", what)
	}
	return fmt.Errorf("the protobuf %s is damaged: %s", what, strings.TrimPrefix(err.Error(), "proto: "))
}

// Field numbers of ObjectMeta and its parts.
const (
	metaName          = 1
	metaNamespace     = 3
	metaUID           = 5
	metaGeneration    = 7
	metaCreated       = 8
	metaDeleted       = 9
	metaAnnotations   = 12
	metaOwners        = 13
	metaFinalizers    = 14
	metaManagedFields = 17

	ownerKind         = 1
	ownerName         = 3
	ownerUID          = 4
	ownerAPIVersion   = 5
	managerName       = 1
	managerAPIVersion = 3
	managerFields     = 7
	timeSeconds       = 1
)

func (v *Value) readProtobufMeta(metadata []byte) {
	m, names := &v.Meta, v.decoder.names
	c := cursor{rest: metadata}
	for c.next() {
		switch c.number {
		case metaName:
			m.Name = c.data
		case metaNamespace:
			m.Namespace = c.data
		case metaUID:
			m.UID = c.data
		case metaGeneration:
			m.Generation = int64(c.integer)
		case metaCreated:
			_, m.Created = find(c.data, timeSeconds)
		case metaDeleted:
			_, m.Deleted = find(c.data, timeSeconds)
		case metaAnnotations:
			name, value := pair(c.data)
			m.addAnnotation(name, len(value))
		case metaOwners:
			v.readProtobufOwner(c.data)
		case metaFinalizers:
			m.Finalizers = append(m.Finalizers, c.data)
		case metaManagedFields:
			apiVersion, _ := find(c.data, managerAPIVersion)
			m.ManagerVersions = append(m.ManagerVersions, names.intern(apiVersion))
			m.ManagedFieldsBytes += c.size
		}
	}
}

func (v *Value) readProtobufOwner(reference []byte) {
	var apiVersion, kind []byte
	var id ObjectID
	c := cursor{rest: reference}
	for c.next() {
		switch c.number {
		case ownerAPIVersion:
			apiVersion = c.data
		case ownerKind:
			kind = c.data
		case ownerName:
			id.Name = c.data
		case ownerUID:
			id.UID = c.data
		}
	}
	m, names := &v.Meta, v.decoder.names
	m.Owners, m.OwnerIDs = append(m.Owners, Owner{names.intern(apiVersion), names.intern(kind)}), append(m.OwnerIDs, id)
}

// find returns the content of a message's field. If it is given twice, the last counts.
func find(message []byte, number protowire.Number) (data []byte, integer int64) {
	c := cursor{rest: message}
	for c.next() {
		if c.number == number {
			data, integer = c.data, int64(c.integer)
		}
	}
	return data, integer
}
