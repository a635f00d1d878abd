package decode

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// layout is the wire form of a Go type: enough to check a message without building it.
type layout struct {
	// fields is indexed by field number.
	fields []field
	// nameNumber is that of the string called "name", or 0.
	nameNumber protowire.Number
}

type field struct {
	known    bool
	quantity bool
	// list is set for a repeated field, and divisible for a message that JSON shows field by field.
	list, divisible bool
	// isMap is set where each occurrence is one key and its value.
	isMap    bool
	wireType protowire.Type
	// message is nil for a scalar.
	message *layout
	// name is the one in JSON, and empty for a struct whose fields JSON puts in its parent.
	name string
	// path is the one under which FieldSizes counts the field.
	path fieldpath.Path
	// index is its place in the Go struct.
	index int
}

var (
	bytesField  = field{known: true, wireType: protowire.BytesType}
	varintField = field{known: true, wireType: protowire.VarintType}
	// noField stands for every number that a layout lacks.
	noField field
)

func (l *layout) field(number protowire.Number) *field {
	if int(number) < len(l.fields) {
		return &l.fields[number]
	}
	return &noField
}

// messageOf describes a nested message whose fields are numbered from 1.
func messageOf(fields ...field) field {
	return field{known: true, wireType: protowire.BytesType, message: &layout{fields: append([]field{noField}, fields...)}}
}

func compile(goType reflect.Type) *layout { return compiler{}.describe(goType).message.withPaths("") }

// compiler remembers the structs that it has described.
type compiler map[reflect.Type]field

// describe goes by the Go type, because the wire types in Kubernetes' struct tags are often wrong.
func (c compiler) describe(goType reflect.Type) field {
	switch goType {
	case reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime]():
		return messageOf(varintField, varintField)
	case reflect.TypeFor[resource.Quantity]():
		return messageOf(field{known: true, wireType: protowire.BytesType, quantity: true})
	case reflect.TypeFor[metav1.FieldsV1]():
		return messageOf(bytesField)
	case reflect.TypeFor[[]byte]():
		return bytesField
	}
	switch goType.Kind() {
	case reflect.String:
		return bytesField
	case reflect.Float64:
		return field{known: true, wireType: protowire.Fixed64Type}
	case reflect.Pointer:
		return c.describe(goType.Elem())
	case reflect.Map:
		entry := messageOf(c.describe(goType.Key()), c.describe(goType.Elem()))
		entry.isMap = true
		return entry
	case reflect.Slice:
		item := c.describe(goType.Elem())
		item.list = true
		if reflect.PointerTo(goType).Implements(reflect.TypeFor[unmarshaler]()) {
			// A named list, such as ExtraValue, is a message around its items.
			return messageOf(item)
		}
		return item
	case reflect.Struct:
		return c.describeStruct(goType)
	default:
		return varintField
	}
}

func (c compiler) describeStruct(goType reflect.Type) field {
	if described, ok := c[goType]; ok {
		return described
	}
	described := messageOf()
	described.divisible = !reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Marshaler]())
	c[goType] = described
	message := described.message
	for member := range goType.Fields() {
		_, options, _ := strings.Cut(member.Tag.Get("protobuf"), ",")
		digits, _, _ := strings.Cut(options, ",")
		number, err := strconv.Atoi(digits)
		if err != nil {
			continue
		}
		for len(message.fields) <= number {
			message.fields = append(message.fields, noField)
		}
		f := c.describe(member.Type)
		f.index = member.Index[0]
		f.name, options, _ = strings.Cut(member.Tag.Get("json"), ",")
		// With omitzero, whether the message shows at all hangs on every field in it.
		f.divisible = f.divisible && !strings.Contains(options, "omitzero")
		if message.fields[number] = f; f.name == "name" && f.message == nil {
			message.nameNumber = protowire.Number(number)
		}
	}
	return described
}
