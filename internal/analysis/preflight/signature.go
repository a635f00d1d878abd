package preflight

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"slices"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
	"github.com/etcdscope/etcdscope/internal/sandbox"
)

var seed = maphash.MakeSeed()

func mix(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

// signer reduces an object to a hash of all that a change can tell it by: its version, the shape of what it holds
// where the schemas differ, who owns that, and how it is invalid. Values, map keys and the lengths of lists stay out.
// It is for one goroutine.
type signer struct {
	*change
	revalidate bool
	gain       int
	parts      []uint64 // a stack, with the hashes of the items of each list on the way down
	// valid has the outlines of the objects that the validator has passed.
	valid map[uint64]bool
}

func (c *change) newSigner() *signer { return &signer{change: c, valid: map[uint64]bool{}} }

// sign also takes in, if whole is set, the parts on which all schemas agree.
func (s *signer) sign(ctx context.Context, value *decode.Value, namespace []byte, whole bool) uint64 {
	s.revalidate, s.gain = whole, 0
	signature := s.shape(s.root, new(jsonscan.Start(value.Body())), whole)
	// A default is stored once more in managedFields, and may be for several managers.
	const copies = 4
	if s.gain > 0 && len(value.Plain)+copies*s.gain > sandbox.MaxObjectBytes {
		signature = maphash.Bytes(seed, value.Plain) // it may outgrow etcd's limit, so it stands for no other
	}
	if s.revalidate {
		violations := s.violations(ctx, value)
		if violations != 0 && !whole {
			// Whether an edit is refused then hangs on what else there is to edit.
			return s.sign(ctx, value, namespace, true)
		}
		signature = mix(signature, violations)
	}
	if s.root.readsName {
		signature = mix(signature, maphash.Bytes(seed, value.Meta.Name))
	}
	type identity struct {
		apiVersion, kind string
		namespaced       bool
	}
	signature = mix(signature, maphash.Comparable(seed, identity{value.APIVersion, value.Kind, len(namespace) > 0}))
	return mix(signature, s.managers(value.Metadata(), whole))
}

// shape passes a value, and returns 0 if it does not count.
func (s *signer) shape(p *place, c *jsonscan.Cursor, whole bool) (signature uint64) {
	first := c.Peek()
	switch {
	case p == nil:
		c.Value()
		return 1
	case p.alike && !whole:
		c.Value()
		return 0
	case p.exact:
		s.revalidate = s.revalidate || p.anywhere(func(p *place) bool { return p.revalidate })
		s.gain += p.gain
		return maphash.Bytes(seed, c.Value())
	}
	s.gain += p.gain
	s.revalidate, whole = s.revalidate || p.revalidate, whole || p.differs
	if first != '{' && first != '[' {
		return scalarShape(p, c.Value())
	}
	start := len(s.parts)
	for c.Step(); !c.AtEnd(); {
		inner, name := p.items, []byte(nil)
		if first == '{' {
			name, inner = c.Text(), p.others
		}
		if field := p.fields[string(name)]; first == '[' || field == nil {
			s.push(s.shape(inner, c, whole))
		} else if shape := s.shape(field, c, whole); shape != 0 {
			signature += mix(maphash.Bytes(seed, name), shape)
		}
	}
	c.Step()
	return mix(signature+uint64(first), s.pop(start, p.counted))
}

// scalarShape tells the type, and whether the value is a default: that one comes back when it is lost.
func scalarShape(p *place, text []byte) uint64 {
	var kind byte
	switch kind = text[0]; {
	case kind == 't' || kind == 'f':
		kind = 'b'
	case kind == '"' || kind == 'n':
	case bytes.ContainsAny(text, ".eE"):
		kind = '.'
	default:
		kind = '0'
	}
	isDefault := slices.IndexFunc(p.defaults, func(value []byte) bool { return bytes.Equal(value, text) })
	return mix(uint64(kind), uint64(isDefault+1))
}

func (s *signer) push(part uint64) {
	if part != 0 {
		s.parts = append(s.parts, part)
	}
}

// pop joins the parts since start in no order. Equal ones count once, unless counted is set.
func (s *signer) pop(start int, counted bool) (signature uint64) {
	parts := s.parts[start:]
	if slices.Sort(parts); !counted {
		parts = slices.Compact(parts)
	}
	for _, part := range parts {
		signature = mix(signature, part)
	}
	s.parts = s.parts[:start]
	return signature
}

func (s *signer) managers(metadata []byte, whole bool) (signature uint64) {
	var entries []byte
	jsonscan.Members(metadata, func(name, value []byte) {
		if string(name) == "managedFields" {
			entries = value
		}
	})
	var sets [][]byte
	jsonscan.Members(entries, func(_, entry []byte) {
		var set, manager, operation []byte
		jsonscan.Members(entry, func(name, value []byte) {
			switch string(name) {
			case "fieldsV1":
				set = value
			case "manager":
				manager = value
			case "operation":
				operation = value
			case "apiVersion", "subresource", "fieldsType":
				signature = mix(signature, maphash.Bytes(seed, value))
			}
		})
		// Findings name the appliers. Other managers may be named after a Pod, and so be countless.
		if string(operation) != `"Apply"` {
			manager = nil
		}
		signature, sets = mix(signature, maphash.Bytes(seed, manager)), append(sets, set)
	})
	if len(sets) == 0 {
		return 0
	}
	return mix(signature, s.owned(s.root, sets, whole))
}

// owned walks all managers' sets of fields side by side, since it matters which of them share a list or a map.
// A set is nil where its manager owns nothing.
func (s *signer) owned(p *place, sets [][]byte, whole bool) (signature uint64) {
	for i, set := range sets {
		signature = mix(signature, uint64(i*4+min(len(set), len("{}")+1)))
	}
	if p == nil {
		return signature
	}
	whole = whole || p.differs
	children := map[string][][]byte{}
	for i, set := range sets {
		jsonscan.Members(set, func(name, inner []byte) {
			if child, _ := p.ofMember(name); whole || child == nil || !child.alike {
				if children[string(name)] == nil {
					children[string(name)] = make([][]byte, len(sets))
				}
				children[string(name)][i] = inner
			}
		})
	}
	start := len(s.parts)
	for name, inner := range children {
		if child, named := p.ofMember([]byte(name)); named {
			signature += mix(maphash.String(seed, name), s.owned(child, inner, whole))
		} else {
			s.push(s.owned(child, inner, whole))
		}
	}
	return mix(signature, s.pop(start, p.counted))
}

// ofMember returns the place of a key of FieldsV1, and whether that key is the same in all objects.
func (p *place) ofMember(key []byte) (_ *place, named bool) {
	name, isField := bytes.CutPrefix(key, []byte("f:"))
	switch {
	case string(key) == ".":
		return nil, true
	case !isField:
		return p.items, false
	}
	return cmp.Or(p.fields[string(name)], p.others), p.fields[string(name)] != nil
}
