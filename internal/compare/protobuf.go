package compare

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/decode"
)

// Turning two Pods into JSON costs as much as auditing thirty. So for the kinds that come in
// numbers, what two values share is dropped on the wire, and only the rest is decoded.
var numerous = map[decode.TypeName]func() shape{
	{APIVersion: "v1", Kind: "Pod"}:                            lazyShape[corev1.Pod](),
	{APIVersion: "v1", Kind: "Event"}:                          lazyShape[corev1.Event](),
	{APIVersion: "v1", Kind: "ConfigMap"}:                      lazyShape[corev1.ConfigMap](),
	{APIVersion: "v1", Kind: "Secret"}:                         lazyShape[corev1.Secret](),
	{APIVersion: "v1", Kind: "Node"}:                           lazyShape[corev1.Node](),
	{APIVersion: "v1", Kind: "Service"}:                        lazyShape[corev1.Service](),
	{APIVersion: "apps/v1", Kind: "Deployment"}:                lazyShape[appsv1.Deployment](),
	{APIVersion: "apps/v1", Kind: "ReplicaSet"}:                lazyShape[appsv1.ReplicaSet](),
	{APIVersion: "batch/v1", Kind: "Job"}:                      lazyShape[batchv1.Job](),
	{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"}:      lazyShape[coordinationv1.Lease](),
	{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"}: lazyShape[discoveryv1.EndpointSlice](),
}

const protobufMagic = "k8s\x00"

// shape is a field of a Go type as the wire has it.
type shape struct {
	goType reflect.Type
	name   string // in JSON
	list   bool
	// fields is nil for what must be kept whole. key is the number of the one called "name".
	fields map[protowire.Number]*shape
	key    protowire.Number
}

func lazyShape[T any]() func() shape {
	return sync.OnceValue(func() shape { return *shapeOf(reflect.TypeFor[T](), "") })
}

func shapeOf(goType reflect.Type, name string) *shape {
	s := &shape{goType: goType, name: name, list: goType.Kind() == reflect.Slice}
	if s.list || goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if goType.Kind() != reflect.Struct || reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Marshaler]()) {
		return s
	}
	s.fields = map[protowire.Number]*shape{}
	for member := range goType.Fields() {
		tag := append(strings.Split(member.Tag.Get("protobuf"), ","), "")
		if number, err := strconv.ParseInt(tag[1], 10, 32); err == nil {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			if s.fields[protowire.Number(number)] = shapeOf(member.Type, name); name == "name" {
				s.key = protowire.Number(number)
			}
		}
	}
	return s
}

// narrower cuts two sound protobuf values down to where they differ, reusing its memory.
type narrower struct {
	kept           [2][]byte
	managersDiffer bool
}

// narrow returns what is left of each value as JSON, without its own managedFields.
// It declines other kinds, and messages that no API server of a known release writes.
func (n *narrower) narrow(before, after *decode.Value) (documents [2][]byte, ok bool) {
	name := decode.TypeName{APIVersion: after.APIVersion, Kind: after.Kind}
	if numerous[name] == nil || before.APIVersion != after.APIVersion || before.Kind != after.Kind {
		return documents, false
	}
	var envelopes [2]runtime.Unknown
	for i, value := range []*decode.Value{before, after} {
		if value.Encoding != decode.Protobuf || envelopes[i].Unmarshal(value.Plain[len(protobufMagic):]) != nil {
			return documents, false
		}
	}
	root := numerous[name]()
	n.kept, n.managersDiffer = [2][]byte{n.kept[0][:0], n.kept[1][:0]}, false
	if !n.message(&root, 0, envelopes[0].Raw, envelopes[1].Raw) {
		return documents, false
	}
	for i, kept := range n.kept {
		object := reflect.New(root.goType).Interface().(interface{ Unmarshal([]byte) error })
		err := object.Unmarshal(kept)
		if err == nil {
			documents[i], err = json.Marshal(object)
		}
		if err != nil {
			return documents, false
		}
	}
	return documents, true
}

func (n *narrower) message(s *shape, depth int, a, b []byte) (ok bool) {
	for last := protowire.Number(0); len(a) > 0 || len(b) > 0; {
		number := min(nextNumber(a), nextNumber(b))
		var old, now []byte
		old, a = cutField(a, number)
		now, b = cutField(b, number)
		if number <= last || len(old)+len(now) == 0 {
			return false
		}
		if last = number; bytes.Equal(old, now) && number != s.key {
			continue
		}
		switch field := s.fields[number]; {
		case field == nil:
			return false
		case field.name == "managedFields" && depth == 1:
			n.managersDiffer = true
		case !field.aligned(old, now):
			n.kept[0], n.kept[1] = append(n.kept[0], old...), append(n.kept[1], now...)
		case !n.nested(field, number, depth+1, old, now):
			return false
		}
	}
	return true
}

// nested narrows each pair of messages in two aligned fields.
func (n *narrower) nested(s *shape, number protowire.Number, depth int, old, now []byte) (ok bool) {
	for len(old) > 0 {
		var a, b []byte
		a, old = cutContent(old)
		b, now = cutContent(now)
		starts := [2]int{len(n.kept[0]), len(n.kept[1])}
		if !n.message(s, depth, a, b) {
			return false
		}
		for i, start := range starts {
			var buffer [16]byte
			header := protowire.AppendVarint(protowire.AppendTag(buffer[:0], number, protowire.BytesType), uint64(len(n.kept[i])-start))
			n.kept[i] = slices.Insert(n.kept[i], start, header...)
		}
	}
	return true
}

// aligned reports whether two fields hold one message each, or lists of the same distinct names.
func (s *shape) aligned(old, now []byte) bool {
	const longestList = 64
	names := make([][]byte, 0, longestList)
	for s.fields != nil && len(old) > 0 && len(now) > 0 && len(names) < longestList {
		var a, b []byte
		a, old = cutContent(old)
		b, now = cutContent(now)
		if !s.list {
			break
		}
		name := s.nameIn(a)
		if len(name) == 0 || !bytes.Equal(name, s.nameIn(b)) || slices.ContainsFunc(names, func(other []byte) bool { return bytes.Equal(name, other) }) {
			return false
		}
		names = append(names, name)
	}
	return len(old)+len(now) == 0
}

func (s *shape) nameIn(message []byte) (name []byte) {
	for len(message) > 0 && nextNumber(message) < s.key {
		field, rest := cutField(message, nextNumber(message))
		if message = rest; len(field) == 0 {
			return nil
		}
	}
	field, _ := cutField(message, s.key)
	name, _ = cutContent(field)
	return name
}

func nextNumber(message []byte) protowire.Number {
	if len(message) == 0 {
		return protowire.MaxValidNumber
	}
	number, _, _ := protowire.ConsumeTag(message)
	return number
}

// cutField splits off the leading occurrences of a field, tags included.
func cutField(message []byte, number protowire.Number) (field, rest []byte) {
	end := 0
	for end < len(message) {
		next, _, size := protowire.ConsumeField(message[end:])
		if size < 0 || next != number {
			break
		}
		end += size
	}
	return message[:end], message[end:]
}

// cutContent splits off the first occurrence in a length-delimited field, without its header.
func cutContent(field []byte) (content, rest []byte) {
	_, _, tag := protowire.ConsumeTag(field)
	content, size := protowire.ConsumeBytes(field[max(tag, 0):])
	if tag < 0 || size < 0 {
		return nil, nil
	}
	return content, field[tag+size:]
}
