package schema

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// scan is one pass over an object's tokens, in step with two schemas: the one that it is read by,
// and the one that it would be rewritten by. Its methods return false to give up, which they do on
// bad input and on the rare shapes that are left to upstream's code.
type scan struct {
	body    []byte
	input   bytes.Buffer
	decoder jsontext.Decoder
	kind    string
	// path leads to the current value; names holds the names seen in each object that is open.
	path  []step
	names [][]byte

	defaulted, pruned, lost places
}

func (s *scan) run(body []byte, kind string, read, rewrite *node) bool {
	s.body, s.kind, s.path, s.names = body, kind, s.path[:0], s.names[:0]
	s.defaulted.reset()
	s.pruned.reset()
	s.lost.reset()
	// The decoder reads a bytes.Buffer in place.
	s.input = *bytes.NewBuffer(body)
	s.decoder.Reset(&s.input, lenient)
	if s.decoder.PeekKind() != '{' || !s.object(read, rewrite) {
		return false
	}
	_, err := s.decoder.ReadToken()
	return err == io.EOF
}

func (s *scan) value(kind jsontext.Kind, read, rewrite *node) bool {
	switch {
	case read == keepsAll && rewrite == keepsAll:
		return s.skip()
	case kind == '{':
		return !read.embedded() && !rewrite.embedded() && s.object(read, rewrite)
	case kind == '[':
		return s.list(read, rewrite)
	case kind == 'n' && read.fillsNull():
		return s.fill(read) && s.skip()
	}
	return s.skip()
}

func (s *scan) list(read, rewrite *node) bool {
	if !s.delimiter() {
		return false
	}
	depth := len(s.path)
	for i := 0; ; i++ {
		kind := s.decoder.PeekKind()
		if kind == ']' {
			s.path = s.path[:depth]
			return s.delimiter()
		}
		s.path = append(s.path[:depth], step{index: i})
		if !s.value(kind, read.items, rewrite.items) {
			return false
		}
	}
}

func (s *scan) object(read, rewrite *node) bool {
	if !s.delimiter() {
		return false
	}
	depth, first, found := len(s.path), len(s.names), s.found()
	for s.decoder.PeekKind() != '}' {
		name, ok := s.name()
		s.names = append(s.names, name)
		s.path = append(s.path[:depth], step{name: name})
		if !ok || !s.member(name, read, rewrite) {
			return false
		}
	}
	names := s.names[first:]
	// The last of two equal names wins, which matters only if something was found under either.
	if s.found() > found && hasDuplicate(names) {
		return false
	}
	if depth == 0 && (!has(names, "apiVersion") || !has(names, "kind") || !has(names, "metadata")) {
		return false
	}
	for _, name := range read.defaulted {
		if !has(names, string(name)) {
			s.path = append(s.path[:depth], step{name: name})
			if !s.fill(read.field(name)) {
				return false
			}
		}
	}
	s.path, s.names = s.path[:depth], s.names[:first]
	return s.delimiter()
}

// member reads the value of an object's field; read and rewrite are the object's nodes.
func (s *scan) member(name []byte, read, rewrite *node) bool {
	if len(s.path) == 1 && identifies(string(name)) {
		return s.identity(name)
	}
	read, rewrite = read.field(name), rewrite.field(name)
	kind := s.decoder.PeekKind()
	null := kind == 'n'
	switch {
	case read == nil || null && read.dropsNull:
		s.pruned.add(s.path, nil)
		return s.skip()
	case null && read.fillsNull():
		return s.fill(read) && s.skip()
	case rewrite == nil || null && rewrite.dropsNull:
		s.lost.add(s.path, nil)
		// Nothing more is lost inside it, but it may still be unreadable.
		rewrite = keepsAll
	}
	return s.value(kind, read, rewrite)
}

// identity checks that the object's apiVersion, kind or metadata is of the usual sort.
func (s *scan) identity(name []byte) bool {
	value, err := s.decoder.ReadValue()
	switch {
	case err != nil:
		return false
	case string(name) == "metadata":
		return value.Kind() == '{'
	case value.Kind() != '"' || len(value) == len(`""`):
		return false
	}
	return string(name) != "kind" || string(value[1:len(value)-1]) == s.kind
}

// name reads a field's name, unless it would need unescaping or repair.
func (s *scan) name() ([]byte, bool) {
	quoted, err := s.decoder.ReadValue()
	if err != nil {
		return nil, false
	}
	// What the decoder returns is valid only until its next call.
	end := int(s.decoder.InputOffset())
	name := s.body[end-len(quoted)+1 : end-1]
	for _, c := range name {
		if c == '\\' || c >= utf8.RuneSelf {
			return name, utf8.Valid(name) && bytes.IndexByte(name, '\\') < 0
		}
	}
	return name, true
}

func (s *scan) fill(n *node) bool {
	s.defaulted.add(s.path, n.value)
	return !n.refused
}

func (s *scan) delimiter() bool {
	_, err := s.decoder.ReadToken()
	return err == nil
}

func (s *scan) skip() bool {
	_, err := s.decoder.ReadValue()
	return err == nil
}

func (s *scan) found() int {
	return len(s.defaulted.ends) + len(s.pruned.ends) + len(s.lost.ends)
}

func has(names [][]byte, name string) bool {
	return slices.ContainsFunc(names, func(n []byte) bool { return string(n) == name })
}

// hasDuplicate reorders names.
func hasDuplicate(names [][]byte) bool {
	slices.SortFunc(names, bytes.Compare)
	return len(slices.CompactFunc(names, bytes.Equal)) < len(names)
}
