package builtin

import (
	"errors"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Each visits every field of type T in a typed object, at any depth. It does not look into maps.
func Each[T any](object runtime.Object, visit func(*T)) {
	each(reflect.ValueOf(object), reflect.TypeFor[T](), visit)
}

func each[T any](value reflect.Value, wanted reflect.Type, visit func(*T)) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			each(value.Elem(), wanted, visit)
		}
	case reflect.Slice:
		for i := range value.Len() {
			each(value.Index(i), wanted, visit)
		}
	case reflect.Struct:
		if value.Type() == wanted {
			visit(value.Addr().Interface().(*T))
			return
		}
		for _, i := range fieldsTowards(value.Type(), wanted) {
			each(value.Field(i), wanted, visit)
		}
	default:
	}
}

// ways caches fieldsTowards, which spares a walk nearly all of an object.
var ways sync.Map

func fieldsTowards(from, wanted reflect.Type) []int {
	key := [2]reflect.Type{from, wanted}
	if fields, ok := ways.Load(key); ok {
		return fields.([]int)
	}
	var fields []int
	for i := range from.NumField() {
		if field := from.Field(i); field.IsExported() && holds(field.Type, wanted, map[reflect.Type]bool{}) {
			fields = append(fields, i)
		}
	}
	ways.Store(key, fields)
	return fields
}

func holds(t, wanted reflect.Type, seen map[reflect.Type]bool) bool {
	if t == wanted || seen[t] {
		return t == wanted
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return holds(t.Elem(), wanted, seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() && holds(field.Type, wanted, seen) {
				return true
			}
		}
	default:
	}
	return false
}

var errNotJSON = errors.New("it has a field that cannot be written as JSON, such as damaged managedFields")

// CheckWritable looks at the three types that protobuf can fill with what JSON cannot write. It costs a tenth of writing.
func CheckWritable(typed runtime.Object) (err error) {
	check := func(raw []byte) {
		if raw != nil && !jsontext.Value(raw).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
			err = errNotJSON
		}
	}
	Each(typed, func(fields *metav1.FieldsV1) { check(fields.GetRawBytes()) })
	Each(typed, func(extension *runtime.RawExtension) { check(extension.Raw) })
	Each(typed, func(value *intstr.IntOrString) {
		if value.Type != intstr.Int && value.Type != intstr.String {
			err = errNotJSON
		}
	})
	return err
}
