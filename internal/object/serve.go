package object

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Item is an object with metadata: a Go type of Kubernetes, or *unstructured.Unstructured.
type Item interface {
	runtime.Object
	metav1.Object
}

// Served is an object as a client of the API gets it. Unlike the other views, its mask keeps it valid for its Go type.
type Served struct {
	Item
	// Unconverted says why the object is not at the version that was asked for, or is without its defaults.
	Unconverted string
	// Caveat names the defaults that the cluster itself may not add.
	Caveat string
}

// HiddenMark is the name of an annotation on each masked object that is served. The name is not valid,
// so no API server stores the object, with its stand-ins, over the real one.
const HiddenMark = "etcdscope has hidden"

// What HiddenMark says is hidden.
const (
	HiddenParts  = "the Secrets inside it"
	HiddenValues = "its values and annotations"
	HiddenBody   = "all but its metadata"
	HiddenNames  = "all but its name, as its protobuf is damaged or has unknown fields"
	HiddenSealed = "all but its name, as it could not be decrypted"
)

// hiddenData stands in for bytes, which a client shows in base64.
const hiddenData = "<hidden by etcdscope; --reveal shows it>"

// IsTyped reports whether Serve gives a resource's objects as their Go type.
func IsTyped(resource *cluster.Resource, apiVersion string) bool {
	return resource.Type == report.Builtin && !resource.Internal && builtin.HasType(apiVersion, resource.Kind)
}

// Serve reads an entry of a resource as the API server would for a request at apiVersion. Where that would
// fail only for want of a conversion, the object comes as it is stored. The result is the caller's own.
func Serve(decoder *decode.Decoder, entry cluster.Entry, apiVersion string, reveal bool) (served Served, err error) {
	value := decoder.Read(entry.Key, entry.Value)
	sealed := value.Sealed != ""
	fits, typed := entry.Resource.Damage(value) == nil, IsTyped(entry.Resource, apiVersion)
	if typed && fits && !sealed && (reveal || SecrecyOf(entry.Resource, value) == Public) {
		// Nothing is masked, so the costly untyped object is not needed.
		served, err = readTyped(entry.Resource, value.Plain, apiVersion)
	} else {
		switch o := Open(decoder, entry, reveal); {
		case sealed:
			err = SealedError{o.Err}
		case o.Err != nil:
			err = o.Err
		case !fits:
			err = fmt.Errorf("it is no object of %s", entry.Resource.Name)
		case typed:
			served.Item, err = o.serveMasked(apiVersion)
		default:
			served = o.serveUntyped(apiVersion)
		}
	}
	if err != nil {
		return Served{}, err
	}
	served.SetResourceVersion(strconv.FormatInt(entry.ModRevision, 10))
	return served, nil
}

// SealedError is Serve's error for a value that is sound as far as can be told, but was not decrypted.
type SealedError struct{ error }

func (e SealedError) Unwrap() error { return e.error }

// NameSealed makes an empty object stand for a sealed one, with what its key tells.
func NameSealed(empty Item, entry cluster.Entry) Item {
	namespace, name := entry.Resource.Split(entry.Key)
	empty.SetNamespace(string(namespace))
	empty.SetName(string(name))
	empty.SetResourceVersion(strconv.FormatInt(entry.ModRevision, 10))
	mark(empty, HiddenSealed)
	return empty
}

func readTyped(resource *cluster.Resource, plain []byte, apiVersion string) (Served, error) {
	read, err := resource.Server.Read(plain)
	if errors.Is(err, builtin.ErrNoType) {
		return Served{}, fmt.Errorf("it is stored at a version for which Kubernetes %s has no type", catalog.Newest)
	} else if err != nil {
		return Served{}, err
	}
	uncertain, _ := read.Uncertain() // it may be served all the same
	typed, err := builtin.Scheme().UnsafeConvertToVersion(read.Internal, kubeschema.FromAPIVersionAndKind(apiVersion, "").GroupVersion())
	if err != nil {
		return Served{}, fmt.Errorf("it cannot be converted to %s", apiVersion)
	}
	return Served{Item: typed.(Item), Caveat: uncertainDefaults(resource, uncertain)}, builtin.CheckWritable(typed)
}

// serveMasked builds a built-in from its masked view alone.
func (o *Object) serveMasked(apiVersion string) (Item, error) {
	if o.secrecy == HoldsSecret {
		document, err := json.Marshal(masker{standIn: typedStandIn}.view(o.secrecy, o.stored, nil))
		if err != nil {
			return nil, err
		}
		typed, err := readTyped(o.Resource, document, apiVersion)
		if err == nil {
			mark(typed, HiddenParts)
		}
		return typed.Item, err
	}
	kind := kubeschema.FromAPIVersionAndKind(apiVersion, o.Resource.Kind)
	empty, err := builtin.Scheme().New(kind)
	if err != nil {
		return nil, err
	}
	masked, hidden := o.Stored(), HiddenValues
	immutable, hasImmutable := masked["immutable"].(bool)
	switch typed := empty.(type) {
	case *corev1.Secret:
		secretType, _ := masked["type"].(string)
		typed.Type, typed.Data = corev1.SecretType(cmp.Or(secretType, string(corev1.SecretTypeOpaque))), standIns[[]byte](masked["data"])
		if hasImmutable {
			typed.Immutable = &immutable
		}
	case *corev1.ConfigMap:
		typed.Data, typed.BinaryData = standIns[string](masked["data"]), standIns[[]byte](masked["binaryData"])
	default:
		hidden = HiddenBody // a number or a time has no stand-in
	}
	typed := empty.(Item)
	typed.GetObjectKind().SetGroupVersionKind(kind)
	*empty.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta) = *o.validMetadata(masked)
	mark(typed, o.orNames(hidden))
	return typed, nil
}

// typedStandIn keeps a field valid that may be bytes, such as a ConfigMap's binaryData.
func typedStandIn(value any) any {
	text, _ := value.(string)
	if _, err := base64.StdEncoding.DecodeString(text); err == nil && len(text) >= shortestBase64 {
		return base64.StdEncoding.EncodeToString([]byte(hiddenData))
	}
	return Hidden
}

// orNames returns hidden, unless the mask has taken the labels and the names of fields too.
func (o *Object) orNames(hidden string) string {
	if !o.regular {
		return HiddenNames
	}
	return hidden
}

func standIns[T string | []byte](data any) map[string]T {
	names, _ := data.(map[string]any)
	values := make(map[string]T, len(names))
	for name := range names {
		values[name] = T(hiddenData)
	}
	return values
}

func (o *Object) serveUntyped(apiVersion string) Served {
	read, unconverted := o.nearest(apiVersion)
	view := read.Served
	object := &unstructured.Unstructured{Object: maps.Clone(view)}
	if unconverted != "" || o.Hidden() {
		_ = objectmeta.SetObjectMeta(object.Object, o.validMetadata(view)) // an ObjectMeta always converts
	}
	switch {
	case read.masked && o.secrecy != Secret:
		mark(object, HiddenParts)
	case o.Hidden():
		mark(object, o.orNames(HiddenBody))
	}
	return Served{Item: object, Unconverted: unconverted}
}

// nearest returns the masked view that is closest to a read at apiVersion, and why it is not that.
func (o *Object) nearest(apiVersion string) (_ Read, unconverted string) {
	asStored := func() Read { return Read{Served: o.Stored(), masked: o.Hidden()} }
	if o.Resource.Type != report.Custom {
		why := cmp.Or(o.Missing, "etcdscope has neither a CRD nor a Go type for it")
		return asStored(), "given as stored, at " + o.APIVersion + ": " + why
	}
	_, version := cluster.SplitAPIVersion(apiVersion)
	read, err := o.Read(version)
	if err == nil {
		return read, ""
	}
	if read, own := o.Read(""); own == nil {
		return read, "given at " + o.APIVersion + ": " + err.Error()
	}
	return asStored(), "given as stored: " + err.Error()
}

// validMetadata drops from a view's metadata what a client could not decode, such as a masked time.
func (o *Object) validMetadata(view map[string]any) *metav1.ObjectMeta {
	metadata, found, err := objectmeta.GetObjectMeta(view, true)
	if err != nil || !found {
		metadata = &metav1.ObjectMeta{}
	}
	if metadata.Name == "" || metadata.Name == Hidden {
		namespace, name := o.Resource.Split([]byte(o.Key))
		metadata.Namespace, metadata.Name = string(namespace), string(name)
	}
	if o.Hidden() && o.secrecy == Secret {
		for i := range metadata.ManagedFields {
			metadata.ManagedFields[i].FieldsV1 = nil
		}
	}
	return metadata
}

func mark(object metav1.Object, hidden string) {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	annotations[HiddenMark] = hidden
	object.SetAnnotations(annotations)
}

// HiddenIn returns what is hidden in an object that Serve gave, or "".
func HiddenIn(served metav1.Object) string { return served.GetAnnotations()[HiddenMark] }

// BodyHidden reports whether a served object has nothing to go by but its metadata, or less.
func BodyHidden(served metav1.Object) bool {
	return HiddenIn(served) == HiddenBody || LabelsHidden(served)
}

// LabelsHidden reports whether a served object has nothing to go by but its name.
func LabelsHidden(served metav1.Object) bool {
	return HiddenIn(served) == HiddenNames || HiddenIn(served) == HiddenSealed
}
