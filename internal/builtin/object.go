package builtin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/etcdscope/etcdscope/internal/schema"
)

// ErrNoType means that kube-apiserver has no Go type for a value's apiVersion and kind.
var ErrNoType = errors.New("the API server has no type for it")

// Server holds what a read depends on besides the object.
type Server struct {
	// IPv6 is set if the first range of service addresses is IPv6.
	IPv6 bool
	// Defaults are those of the newest release if it is nil.
	Defaults *Defaults
}

// Object is a built-in object that has been read. It is not masked, and has no resourceVersion.
type Object struct {
	// StoredAs is the apiVersion and kind in etcd.
	StoredAs kubeschema.GroupVersionKind
	// Internal is the object as kube-apiserver holds it in memory, which is what its printers take.
	Internal runtime.Object

	stored   runtime.Object
	defaults *Defaults
}

// Read decodes, defaults and converts a value as kube-apiserver does. The value must be decrypted,
// and package decode must have found it sound: upstream's decoders set no limit on depth or time.
func (s Server) Read(plain []byte) (_ *Object, err error) {
	defer survive(&err)
	stored, storedAs, err := legacyscheme.Codecs.UniversalDeserializer().Decode(plain, nil, nil)
	// Upstream's errors can quote the value.
	if runtime.IsNotRegisteredError(err) {
		return nil, ErrNoType
	} else if err != nil {
		return nil, errors.New("it does not fit its type")
	}
	defaulted := stored.DeepCopyObject()
	s.Defaults.shown().setDefaults(defaulted)
	internal, err := Scheme().UnsafeConvertToVersion(defaulted, runtime.InternalGroupVersioner)
	if err != nil {
		return nil, fmt.Errorf("it cannot be converted from %s", storedAs.GroupVersion())
	}
	s.defaultOnRead(internal)
	return &Object{StoredAs: *storedAs, Internal: internal, stored: stored, defaults: s.Defaults}, nil
}

// Typed returns a copy of the object as it is served at an apiVersion.
func (o *Object) Typed(apiVersion string) (_ runtime.Object, err error) {
	defer survive(&err)
	typed, err := Scheme().ConvertToVersion(o.Internal, kubeschema.FromAPIVersionAndKind(apiVersion, "").GroupVersion())
	if err != nil {
		return nil, fmt.Errorf("the %s cannot be converted to %s", o.StoredAs.Kind, apiVersion)
	}
	return typed, nil
}

// Served is Typed as JSON would give it, with integers as int64.
func (o *Object) Served(apiVersion string) (map[string]any, error) {
	typed, err := o.Typed(apiVersion)
	if err != nil {
		return nil, err
	}
	return untyped(typed)
}

// Effect returns what the read changed, at the stored version.
func (o *Object) Effect() (_ schema.Effect, err error) {
	defer survive(&err)
	served, err := Scheme().UnsafeConvertToVersion(o.Internal, o.StoredAs.GroupVersion())
	if err != nil {
		return schema.Effect{}, fmt.Errorf("it cannot be converted back to %s", o.StoredAs.GroupVersion())
	}
	effect, err := compare(o.stored, served)
	if err != nil || len(effect.Defaulted) == 0 {
		return effect, err
	}
	return effect, o.markUncertain(effect.Defaulted)
}

func compare(stored, served runtime.Object) (schema.Effect, error) {
	// Most objects are served as they are stored, and protobuf shows that ten times as fast as JSON.
	if sameProtobuf(stored, served) {
		return schema.Effect{}, nil
	}
	before, err := untyped(stored)
	if err != nil {
		return schema.Effect{}, err
	}
	after, err := untyped(served)
	if err != nil {
		return schema.Effect{}, err
	}
	return schema.EffectOf(before, after)
}

// survive turns a panic into an error, as kube-apiserver does. Its conversions expect objects that passed validation.
func survive(err *error) {
	if cause := recover(); cause != nil {
		// A fault in a mapped file is for the source's own guard.
		if _, fault := cause.(interface{ Addr() uintptr }); fault {
			panic(cause)
		}
		*err = errors.New("the API server's code panics on it")
	}
}

func sameProtobuf(a, b runtime.Object) bool {
	type marshaler interface{ Marshal() ([]byte, error) }
	first, ok := a.(marshaler)
	if !ok {
		return false
	}
	one, errOne := first.Marshal()
	other, errOther := b.(marshaler).Marshal()
	return errOne == nil && errOther == nil && bytes.Equal(one, other)
}

func untyped(typed runtime.Object) (object map[string]any, err error) {
	document, err := json.Marshal(typed)
	if err != nil || utiljson.Unmarshal(document, &object) != nil {
		return nil, errNotJSON
	}
	return object, nil
}
