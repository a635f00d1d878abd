package decode

import (
	"maps"
	"slices"
	"strconv"

	"github.com/fxamacker/cbor/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// FieldSizes visits each top-level field, or each child of metadata, spec and status, with its
// path and the bytes that it takes, its name included. The last-applied annotation is counted apart
// from the others. No byte is counted twice; the envelope and the framing of those three are not counted.
// A protobuf field that we have no name for goes by its number, as "/#2". A sealed or damaged value has none.
func (v *Value) FieldSizes(visit func(path fieldpath.Path, bytes int)) {
	if v.Err != nil || v.Sealed != "" {
		return
	}
	d := v.decoder
	s := sizer{decoder: d, visit: visit}
	switch v.Encoding {
	case Protobuf:
		s.protobuf("", v.kind.layout(), v.body)
	case CBOR:
		s.cbor("", v.Plain)
	default:
		s.json("", new(jsonscan.Start(v.body)))
	}
	s.flush()
	if s.lastApplied > 0 {
		visit(fieldpath.LastApplied, s.lastApplied)
	}
}

// sizer adds up neighbours of one path, such as the items of a protobuf list.
type sizer struct {
	decoder            *Decoder
	visit              func(path fieldpath.Path, bytes int)
	path               fieldpath.Path
	bytes, lastApplied int
}

func (s *sizer) add(path fieldpath.Path, bytes int) {
	if path == fieldpath.LastApplied {
		s.lastApplied += bytes
		return
	}
	if path != s.path {
		s.flush()
	}
	s.path = path
	s.bytes += bytes
}

func (s *sizer) flush() {
	if s.bytes > 0 {
		s.visit(s.path, s.bytes)
	}
	s.bytes = 0
}

func isSplit(path fieldpath.Path) bool {
	return path == "/metadata" || path == "/spec" || path == "/status"
}

// child returns the path under which a member of parent is counted.
func (s *sizer) child(parent fieldpath.Path, name []byte) fieldpath.Path {
	if parent == fieldpath.Annotations {
		if string(name) == corev1.LastAppliedConfigAnnotation {
			return fieldpath.LastApplied
		}
		return parent
	}
	d := s.decoder
	d.pathBuffer = fieldpath.AppendKey(append(d.pathBuffer[:0], parent...), name)
	return fieldpath.Path(d.names.intern(d.pathBuffer))
}

// withPaths returns a copy in which the fields that FieldSizes visits know their paths.
func (l *layout) withPaths(parent fieldpath.Path) *layout {
	placed := *l
	placed.fields = slices.Clone(l.fields)
	for i := range placed.fields {
		f := &placed.fields[i]
		if f.path = parent; f.name != "" {
			f.path = parent.Key(f.name)
		}
		if f.isSplit() {
			f.message = f.message.withPaths(f.path)
		}
	}
	return &placed
}

func (f *field) isSplit() bool { return f.message != nil && (f.name == "" || isSplit(f.path)) }

// hasChildren reports whether a member of parent, if it is an object, is counted by its members.
func hasChildren(parent, path fieldpath.Path) bool {
	return isSplit(path) || parent == "/metadata" && path == fieldpath.Annotations
}

func (s *sizer) json(parent fieldpath.Path, c *jsonscan.Cursor) {
	c.Peek()
	c.Step()
	for start := c.Offset(); c.Peek() == '"'; start = c.Offset() {
		path := s.child(parent, c.Text())
		if hasChildren(parent, path) && c.Peek() == '{' {
			s.json(path, c)
			continue
		}
		c.Value()
		s.add(path, c.Offset()-start)
	}
	c.Step()
}

func (s *sizer) cbor(parent fieldpath.Path, object []byte) (isMap bool) {
	var members map[string]cbor.RawMessage
	if direct.Unmarshal(object, &members) != nil {
		return false
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		path := s.child(parent, []byte(name))
		if !hasChildren(parent, path) || !s.cbor(path, members[name]) {
			s.add(path, 1+len(name)+len(members[name]))
		}
	}
	return true
}

func (s *sizer) protobuf(parent fieldpath.Path, l *layout, message []byte) {
	c := cursor{rest: message}
	for c.next() {
		switch f := l.field(c.number); {
		case !f.known:
			if !c.blank(0) {
				s.add(s.child(parent, []byte("#"+strconv.Itoa(int(c.number)))), c.size)
			}
		case f.isSplit():
			s.protobuf(f.path, f.message, c.data)
		case f.path == fieldpath.Annotations:
			name, _ := pair(c.data)
			s.add(s.child(f.path, name), c.size)
		default:
			s.add(f.path, c.size)
		}
	}
}
