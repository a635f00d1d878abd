package decode

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// maxRemembered bounds a Decoder's tables, whatever a store holds.
	maxRemembered = 1 << 14
	// maxNameBytes is above the longest valid apiVersion.
	maxNameBytes = 512
)

// names shares the few strings that recur in a million objects.
type names map[string]string

// intern returns text as valid UTF-8, cut to maxNameBytes.
func (n names) intern(text []byte) string {
	text = text[:min(len(text), maxNameBytes)]
	if name, ok := n[string(text)]; ok {
		return name
	}
	if len(n) >= maxRemembered {
		clear(n)
	}
	raw := string(text)
	name := strings.ToValidUTF8(raw, "\uFFFD")
	n[raw] = name
	return name
}

type unmarshaler interface{ Unmarshal([]byte) error }

// kind is what we know of one apiVersion and kind.
type kind struct {
	// err says what is wrong with the name itself.
	err error
	// goType is metadataOnly's unless the kind is built in.
	goType  reflect.Type
	builtin bool
	hasMeta bool
	layout  func() *layout
}

// metadataOnly reads any object as far as all objects are alike.
var metadataOnly = newKind(reflect.TypeFor[metav1.PartialObjectMetadata](), false)

func newKind(goType reflect.Type, isBuiltin bool) *kind {
	return &kind{
		goType:  goType,
		builtin: isBuiltin,
		hasMeta: reflect.PointerTo(goType).Implements(reflect.TypeFor[metav1.ObjectMetaAccessor]()),
		layout:  sync.OnceValue(func() *layout { return compile(goType) }),
	}
}

func (k *kind) newObject() unmarshaler { return reflect.New(k.goType).Interface().(unmarshaler) }

// identify looks up the value's apiVersion and kind, and returns what is wrong with them.
func (v *Value) identify() error {
	name, kinds := TypeName{v.APIVersion, v.Kind}, v.decoder.kinds
	if v.kind = kinds[name]; v.kind == nil {
		if len(kinds) >= maxRemembered {
			clear(kinds)
		}
		v.kind = lookUp(name)
		kinds[name] = v.kind
	}
	return v.kind.err
}

func lookUp(name TypeName) *kind {
	if known, ok := builtinKinds()[name]; ok {
		return known
	}
	other := *metadataOnly
	other.err = name.validate()
	return &other
}

// validate applies the rules for a CRD's names, which built-in and aggregated kinds also meet.
func (t TypeName) validate() error {
	group, version, grouped := strings.Cut(t.APIVersion, "/")
	if !grouped {
		version = group
	}
	switch {
	case t.APIVersion == "":
		return errors.New("the object has no apiVersion")
	case t.Kind == "":
		return errors.New("the object has no kind")
	case grouped && len(validation.IsDNS1123Subdomain(group)) > 0, len(validation.IsDNS1035Label(version)) > 0:
		return fmt.Errorf("the apiVersion %.80q is malformed", t.APIVersion)
	case len(validation.IsDNS1035Label(strings.ToLower(t.Kind))) > 0:
		return fmt.Errorf("the kind %.80q is malformed", t.Kind)
	}
	return nil
}
