package decode

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// Object returns the whole object as it is stored, in memory of its own, with integers as int64.
// Where only part of it can be shown, missing is a sentence that says what is left out.
func (v *Value) Object() (object map[string]any, missing string, err error) {
	if err := v.unreadable(); err != nil {
		return nil, "", err
	}
	switch v.Encoding {
	case Protobuf:
		return v.protobufObject()
	case CBOR:
		if direct.Unmarshal(v.Plain, &object) != nil {
			return nil, "", errCBOR
		}
	default:
		if object = objectOf(v.body); object == nil {
			return nil, "", errNumber
		}
	}
	return object, "", nil
}

// MetadataObject returns the metadata of Object, or nil. For JSON it builds no more than that.
func (v *Value) MetadataObject() map[string]any {
	if v.Encoding == JSON && v.unreadable() == nil && v.metaEnd > 0 {
		return objectOf(v.Metadata())
	}
	object, _, _ := v.Object()
	metadata, _ := object["metadata"].(map[string]any)
	return metadata
}

// objectOf builds an object from sound JSON. It is nil if a number is out of range.
func objectOf(document []byte) map[string]any {
	value, ok := jsonscan.Unstructured(document)
	if object, _ := value.(map[string]any); ok {
		return object
	}
	return nil
}

// Typed returns a built-in that is stored in protobuf as its Go type, which is much quicker than Object. It is nil for any other.
func (v *Value) Typed() runtime.Object {
	if v.Encoding != Protobuf || v.unreadable() != nil || !v.kind.builtin {
		return nil
	}
	if v.typed == nil {
		unmarshaled, _ := v.unmarshalProtobuf(v.kind) // Object gives the error
		v.typed, _ = unmarshaled.(runtime.Object)
	}
	return v.typed
}

func (v *Value) unreadable() error {
	if v.Sealed != "" {
		return fmt.Errorf("the value is encrypted (%s, key %q): %s", v.Encryption.Provider, v.Encryption.Key, v.Sealed)
	}
	return v.Err
}

func (v *Value) protobufObject() (object map[string]any, missing string, err error) {
	typed, err := v.unmarshalProtobuf(v.kind)
	if err != nil {
		return nil, "", err
	}
	v.typed, _ = typed.(runtime.Object)
	document, err := json.Marshal(typed)
	if object = objectOf(document); err != nil || object == nil {
		return nil, "", fmt.Errorf("the %s has a field that cannot be written as JSON, such as damaged managedFields", v.Kind)
	}
	object["apiVersion"], object["kind"] = v.APIVersion, v.Kind
	if !v.kind.builtin {
		return object, fmt.Sprintf("only metadata is shown: etcdscope has no protobuf type for %s %s", v.APIVersion, v.Kind), nil
	}
	if unknown := v.UnknownFields(); len(unknown) > 0 {
		missing = fmt.Sprintf("protobuf fields that etcdscope's %s %s lacks are not shown: %s", v.APIVersion, v.Kind, strings.Join(unknown, ", "))
	}
	return object, missing, nil
}

// UnknownFields returns the first few places, such as ".spec.#41", where a built-in's protobuf holds what our type for it lacks.
func (v *Value) UnknownFields() []string {
	if v.Encoding != Protobuf || v.allFieldsKnown || v.unreadable() != nil || !v.kind.builtin {
		return nil
	}
	return v.kind.layout().unknownFields(nil, "", v.body)
}
