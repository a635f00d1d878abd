package schema

import (
	"bytes"
	"slices"

	"github.com/etcdscope/etcdscope/internal/jsonscan"
)

// scan is one pass over an object's tokens, in step with two schemas: the one that it is read by,
// and the one that it would be rewritten by. Its methods return false to give up, which they do on
// the rare shapes that are left to upstream's code.
type scan struct {
	jsonscan.Cursor
	kind string
	// path leads to the current value; names holds the names seen in each object that is open.
	path  []step
	names [][]byte

	defaulted, pruned, lost places
}

func (s *scan) run(body []byte, kind string, read, rewrite *node) bool {
	s.Cursor, s.kind, s.path, s.names = jsonscan.Start(body), kind, s.path[:0], s.names[:0]
	s.defaulted.reset()
	s.pruned.reset()
	s.lost.reset()
	return s.Peek() == '{' && s.object(read, rewrite) && s.Peek() == 0
}

func (s *scan) effect() Effect {
	effect := Effect{Defaulted: s.defaulted.defaults(), Pruned: s.pruned.paths()}
	effect.sort()
	return effect
}

func (s *scan) value(first byte, read, rewrite *node) bool {
	switch {
	case read == keepsAll && rewrite == keepsAll:
		return s.skip()
	case first == '{':
		return !read.embedded() && !rewrite.embedded() && s.object(read, rewrite)
	case first == '[':
		return s.list(read, rewrite)
	case first == 'n' && read.fillsNull():
		return s.fill(read) && s.skip()
	case first == 'n' && rewrite.fillsNull():
		s.lost.add(s.path, nil)
	}
	return s.skip()
}

func (s *scan) list(read, rewrite *node) bool {
	s.Step()
	depth := len(s.path)
	for i := 0; s.Peek() != ']'; i++ {
		s.path = append(s.path[:depth], step{index: i})
		if !s.value(s.Peek(), read.items, rewrite.items) {
			return false
		}
	}
	s.Step()
	s.path = s.path[:depth]
	return true
}

func (s *scan) object(read, rewrite *node) bool {
	s.Step()
	depth, first, found := len(s.path), len(s.names), s.found()
	for s.Peek() == '"' {
		name, plain := s.Quoted()
		s.names = append(s.names, name)
		s.path = append(s.path[:depth], step{name: name})
		if !plain || !s.member(name, read, rewrite) {
			return false
		}
	}
	if s.Peek() != '}' {
		return false
	}
	s.Step()
	names := s.names[first:]
	// The last of two equal names wins, which matters only if something was found under either.
	if s.found() > found && hasDuplicate(names) {
		return false
	}
	if depth == 0 && (!has(names, "apiVersion") || !has(names, "kind") || !has(names, "metadata")) {
		return false
	}
	for _, name := range read.defaulted {
		if !has(names, name) {
			s.path = append(s.path[:depth], step{name: name})
			if !s.fill(read.field(name)) {
				return false
			}
		}
	}
	s.path, s.names = s.path[:depth], s.names[:first]
	return true
}

// member reads the value of an object's field; read and rewrite are the object's nodes.
func (s *scan) member(name []byte, read, rewrite *node) bool {
	first := s.Peek()
	if len(s.path) == 1 && identifies(string(name)) {
		return s.identity(name, first)
	}
	read, rewrite = read.field(name), rewrite.field(name)
	null := first == 'n'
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
	return s.value(first, read, rewrite)
}

// identity checks that the object's apiVersion, kind or metadata is of the usual sort.
func (s *scan) identity(name []byte, first byte) bool {
	if string(name) == "metadata" {
		return first == '{' && s.skip()
	}
	if first != '"' {
		return false
	}
	value, plain := s.Quoted()
	return plain && len(value) > 0 && (string(name) != "kind" || string(value) == s.kind)
}

// skip passes one value, and reports whether there was one.
func (s *scan) skip() bool { return s.Value() != nil }

func (s *scan) fill(n *node) bool {
	s.defaulted.add(s.path, n.value)
	return !n.refused
}

func (s *scan) found() int {
	return len(s.defaulted.ends) + len(s.pruned.ends) + len(s.lost.ends)
}

func has[Name string | []byte](names [][]byte, name Name) bool {
	for _, seen := range names {
		if string(seen) == string(name) {
			return true
		}
	}
	return false
}

// hasDuplicate reorders names.
func hasDuplicate(names [][]byte) bool {
	slices.SortFunc(names, bytes.Compare)
	return len(slices.CompactFunc(names, bytes.Equal)) < len(names)
}
