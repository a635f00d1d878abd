package decode

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Narrower drops what two protobuf values share while they are still on the wire, because turning two
// whole Pods into JSON costs as much as reading thirty. The zero value is ready, and reuses its memory.
type Narrower struct {
	kept           [2][]byte
	managersDiffer bool
	// sections are the top-level objects that differ, such as status; whole is set if anything else there does.
	sections []*field
	whole    bool
}

// Narrow takes two results of Read, and returns JSON that differs at the same paths as their objects do,
// leaving out managedFields. It declines all but sound protobuf of one built-in type, and a difference
// in a field that the type lacks or that is scattered.
func (n *Narrower) Narrow(before, after *Value) (documents [2][]byte, managersDiffer, ok bool) {
	if !before.isSoundProtobuf() || !after.isSoundProtobuf() || before.kind != after.kind {
		return documents, false, false
	}
	*n = Narrower{kept: [2][]byte{n.kept[0][:0], n.kept[1][:0]}, sections: n.sections[:0]}
	if !n.message(after.kind.layout(), 0, before.body, after.body) {
		return documents, false, false
	}
	for i, kept := range n.kept {
		object := after.kind.newObject()
		err := object.Unmarshal(kept)
		if err == nil {
			documents[i], err = n.marshal(object)
		}
		if err != nil {
			return documents, false, false
		}
	}
	return documents, n.managersDiffer, true
}

// marshal leaves out the sections that are equal if it can, for even an empty spec takes long to write.
func (n *Narrower) marshal(object unmarshaler) ([]byte, error) {
	if n.whole {
		return json.Marshal(object)
	}
	document := append(make([]byte, 0, 128), '{')
	for i, f := range n.sections {
		section, err := json.Marshal(reflect.ValueOf(object).Elem().Field(f.index).Addr().Interface())
		if err != nil {
			return nil, err
		}
		if i > 0 {
			document = append(document, ',')
		}
		document = append(append(document, `"`+f.name+`":`...), section...)
	}
	return append(document, '}'), nil
}

func (v *Value) isSoundProtobuf() bool {
	return v.Encoding == Protobuf && v.Err == nil && v.kind.builtin
}

func (n *Narrower) message(l *layout, depth int, a, b []byte) (ok bool) {
	before, after := cursor{rest: a}, cursor{rest: b}
	// seen has a bit for each field number. One that comes back would shift the items of a list.
	var seen uint64
	for len(before.rest) > 0 || len(after.rest) > 0 {
		number := min(before.upcoming(), after.upcoming())
		old, now := before.run(number), after.run(number)
		bit := uint64(1) << (number & 63)
		if seen&bit != 0 || len(old)+len(now) == 0 {
			return false
		}
		// A name stays, so that the items of a list can still be paired.
		if seen |= bit; number != l.nameNumber && bytes.Equal(old, now) {
			continue
		}
		switch f := l.field(number); {
		case !f.known:
			return false
		case depth == 1 && f.name == "managedFields":
			n.managersDiffer = true
		case !f.aligned(old, now):
			n.kept[0], n.kept[1] = append(n.kept[0], old...), append(n.kept[1], now...)
			n.whole = n.whole || depth == 0
		case !n.nested(f.message, depth+1, old, now):
			return false
		case depth == 0:
			n.sections, n.whole = append(n.sections, f), n.whole || f.list || f.name == ""
		}
	}
	return true
}

// nested narrows each pair of messages in two aligned runs.
func (n *Narrower) nested(l *layout, depth int, old, now []byte) (ok bool) {
	before, after := cursor{rest: old}, cursor{rest: now}
	for before.next() && after.next() {
		starts := [2]int{len(n.kept[0]), len(n.kept[1])}
		if !n.message(l, depth, before.data, after.data) {
			return false
		}
		for i, start := range starts {
			var buffer [16]byte
			header := protowire.AppendVarint(protowire.AppendTag(buffer[:0], after.number, protowire.BytesType), uint64(len(n.kept[i])-start))
			n.kept[i] = slices.Insert(n.kept[i], start, header...)
		}
	}
	return true
}

// aligned reports whether two runs of a field hold one object each, or lists of the same distinct names.
func (f *field) aligned(old, now []byte) bool {
	const longestList = 64
	var names [][]byte
	before, after := cursor{rest: old}, cursor{rest: now}
	for f.divisible && len(names) < longestList && len(before.rest) > 0 && len(after.rest) > 0 && before.next() && after.next() && f.list {
		name, _ := find(before.data, f.message.nameNumber)
		other, _ := find(after.data, f.message.nameNumber)
		if len(name) == 0 || !bytes.Equal(name, other) || slices.ContainsFunc(names, func(seen []byte) bool { return bytes.Equal(name, seen) }) {
			return false
		}
		names = append(names, name)
	}
	return len(before.rest)+len(after.rest) == 0
}
