package decode

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	utiljson "k8s.io/apimachinery/pkg/util/json"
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
		if utiljson.Unmarshal(v.body, &object) != nil {
			return nil, "", errNumber
		}
	}
	return object, "", nil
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
	document, err := json.Marshal(typed)
	if err != nil || utiljson.Unmarshal(document, &object) != nil {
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
	if v.Encoding != Protobuf || v.unreadable() != nil || !v.kind.builtin {
		return nil
	}
	return v.kind.layout().unknownFields(nil, "", v.body)
}
