package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

var (
	errNoObject     = errors.New("the value is no Kubernetes object: it has no apiVersion, kind or metadata")
	errTypeName     = errors.New("the object's apiVersion or kind is not a string")
	errMetadata     = errors.New("the object's metadata is not an object")
	errNumber       = errors.New("the JSON has a number that is out of range")
	errCBOR         = errors.New("the CBOR is malformed or cut short")
	errTrailingText = errors.New("the JSON is followed by other bytes")
)

func (v *Value) readJSON(document []byte, deep bool) error {
	v.body = document
	r := &v.decoder.json
	*r = jsonReader{document: document, unescaped: r.unescaped[:0]}
	misfit := v.readMembers(r)
	switch {
	case r.err != nil:
		return r.err
	case r.peek() != 0 || r.at < len(document):
		return errTrailingText
	case v.APIVersion == "" && v.Kind == "" && v.metaEnd == 0:
		v.Encoding = Unknown
		return errNoObject
	case misfit != nil:
		return misfit
	}
	if err := v.identify(); err != nil {
		return err
	}
	if v.kind.builtin && deep {
		_, err := v.unmarshalJSON(spoilHugeExponents(document))
		return err
	}
	if r.outOfRange && !v.kind.builtin {
		return errNumber
	}
	return nil
}

// readMembers reads the top level, and returns an error if a member there has the wrong type.
func (v *Value) readMembers(r *jsonReader) error {
	names := v.decoder.names
	namesFit, metaFits := true, true
	for r.enter('{'); r.more('}'); {
		switch name := r.name(); {
		case string(name) == "metadata":
			start := r.at
			metaFits = v.readJSONMeta(r)
			v.metaStart, v.metaEnd = start, r.at
		case bytes.EqualFold(name, []byte("apiVersion")), bytes.EqualFold(name, []byte("kind")):
			// The API server wants a string in any letter case, but reads only the exact name.
			text, fits := r.text()
			namesFit = namesFit && fits
			switch string(name) {
			case "apiVersion":
				v.APIVersion = names.intern(text)
			case "kind":
				v.Kind = names.intern(text)
			}
		default:
			r.skip()
		}
	}
	switch {
	case !namesFit:
		return errTypeName
	case !metaFits:
		return errMetadata
	}
	return nil
}

// unmarshalJSON decodes a built-in into its type.
func (v *Value) unmarshalJSON(document []byte) (unmarshaler, error) {
	object := v.kind.newObject()
	err := utiljson.Unmarshal(document, object)
	if err == nil {
		return object, nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil, fmt.Errorf("field %s of the %s has the wrong type", mismatch.Field, v.Kind)
	}
	return nil, fmt.Errorf("the %s has a malformed time, quantity or base64 value", v.Kind)
}

// readCBOR goes by way of JSON: CBOR is rare, and the schema walker needs JSON anyway.
func (v *Value) readCBOR(deep bool) error {
	if len(v.Plain) > maxParsedBytes {
		return errLargeCBOR
	}
	var object map[string]any
	if direct.Unmarshal(v.Plain, &object) != nil {
		return errCBOR
	}
	document, err := json.Marshal(object)
	if err != nil || object == nil {
		return errCBOR
	}
	return v.readJSON(document, deep)
}

// Metadata returns, as JSON, what Body leaves out.
func (v *Value) Metadata() []byte { return v.body[v.metaStart:v.metaEnd] }

// Body returns a sound JSON, CBOR or YAML value as JSON with its metadata emptied, and otherwise nil.
// The next call reuses the memory.
func (v *Value) Body() []byte {
	if v.Err != nil || v.Encoding != JSON && v.Encoding != CBOR && v.Encoding != YAML {
		return nil
	}
	if v.metaEnd == 0 {
		return v.body
	}
	d := v.decoder
	d.bodyBuffer = append(append(append(d.bodyBuffer[:0], v.body[:v.metaStart]...), "{}"...), v.body[v.metaEnd:]...)
	return d.bodyBuffer
}
