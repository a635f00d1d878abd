//go:build e2e

package builtin

import (
	"path"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/kube-openapi/pkg/util"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// knownFields has the fields of each type that a server has. An older one cannot have stored any other.
type knownFields map[string]sets.Set[string]

func fieldsOf(t *testing.T, client *discovery.DiscoveryClient) knownFields {
	document, err := client.OpenAPISchema()
	testkit.Check(t, err)
	known := knownFields{}
	for _, definition := range document.GetDefinitions().GetAdditionalProperties() {
		known[definition.GetName()] = sets.New[string]()
		for _, property := range definition.GetValue().GetProperties().GetAdditionalProperties() {
			known[definition.GetName()].Insert(property.GetName())
		}
	}
	return known
}

// clearOthers unsets, at any depth, each field that the server's type lacks.
func (k knownFields) clearOthers(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		k.clearOthers(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			k.clearOthers(value.Index(i))
		}
	case reflect.Map:
		for key, item := range value.Seq2() {
			changed := reflect.New(item.Type()).Elem()
			changed.Set(item)
			k.clearOthers(changed)
			value.SetMapIndex(key, changed)
		}
	case reflect.Struct:
		in := func(pkg string) sets.Set[string] { return k[util.ToRESTFriendlyName(pkg+"."+value.Type().Name())] }
		known := in(value.Type().PkgPath())
		if known == nil {
			known = in(path.Dir(value.Type().PkgPath()) + "/v1") // a version that is not served is not described
		}
		k.clearFields(value, known)
	default:
	}
}

func (k knownFields) clearFields(value reflect.Value, known sets.Set[string]) {
	for field, inner := range value.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case !field.IsExported():
		case name == "" && inner.Kind() == reflect.Struct:
			k.clearFields(inner, known) // it is inline
		case len(known) > 0 && !known.Has(name):
			inner.SetZero()
		default:
			k.clearOthers(inner)
		}
	}
}

// dropEmpty removes the two empty fields that the types of 1.34 and 1.37 write differently.
func dropEmpty(object map[string]any) {
	if status, ok := object["status"].(map[string]any); ok && len(status) == 0 {
		delete(object, "status")
	}
	if spec, ok := object["spec"].(map[string]any); ok && spec["devices"] == nil {
		delete(spec, "devices")
	}
}
