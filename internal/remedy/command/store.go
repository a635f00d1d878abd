package command

import (
	"slices"
	"strconv"
	"strings"
)

// Role is what a flag says of a store.
type Role int

// The roles.
const (
	How   Role = iota // the way to read any store, such as the keys that decrypt it
	Where             // which store, and how to reach it
	When              // which moment of it
)

// Flag is one of the flags that chose a store. One that is only switched on has no Value.
type Flag struct {
	Name, Value string
	Role        Role
}

// Store is the flags that make etcdscope read one store in one way. With none, that is the node's own etcd.
type Store []Flag

// Etcdscope is a command of ours on this store. The subcommand may be several words.
// Operands may be stored text; flags are added with Line.With.
func (s Store) Etcdscope(subcommand string, operands ...string) Line {
	line := New("etcdscope", strings.Fields(subcommand)...)
	line.tail = quoteEach(s.Words())
	if slices.ContainsFunc(operands, func(operand string) bool { return strings.HasPrefix(operand, "-") }) {
		line.tail += " --" + quoteEach(operands)
	} else {
		line.head += quoteEach(operands)
	}
	return line
}

// Words spells the flags as arguments.
func (s Store) Words() (words []string) {
	for _, flag := range s {
		word := "--" + flag.Name
		if flag.Value != "" {
			word += "=" + flag.Value
		}
		words = append(words, word)
	}
	return words
}

// Newest is the store as it is when the command runs. A command that follows a change needs that.
func (s Store) Newest() Store { return s.without(func(f Flag) bool { return f.Role == When }) }

// At is the store at a revision; 0 is the newest.
func (s Store) At(revision int64) Store {
	if revision == 0 {
		return s.Newest()
	}
	return append(s.Newest(), Flag{"revision", strconv.FormatInt(revision, 10), When})
}

// File is another store, in a file, that is read in the same way.
func (s Store) File(path string) Store {
	return append(Store{{"file", path, Where}}, s.without(func(f Flag) bool { return f.Role != How })...)
}

// Diff is the command that compares an earlier store with this one.
func (s Store) Diff(before Store) Line {
	line := s.Etcdscope("diff")
	if path := before.value("file"); path != s.value("file") {
		line = s.Etcdscope("diff", path)
	}
	if revision := before.value("revision"); revision != "" {
		line = line.With("--before-revision", revision)
	}
	return line
}

// ContextFlags send kubectl, or a plan's script, to the context that the store is read through.
func (s Store) ContextFlags() []string {
	return s.without(func(f Flag) bool { return f.Name != "context" }).Words()
}

func (s Store) value(name string) string {
	if i := slices.IndexFunc(s, func(f Flag) bool { return f.Name == name }); i >= 0 {
		return s[i].Value
	}
	return ""
}

// Without leaves out a flag that the command refuses, or sets itself.
func (s Store) Without(name string) Store {
	return s.without(func(f Flag) bool { return f.Name == name })
}

// Set gives a flag another value, or with "" leaves it out.
func (s Store) Set(name, value string) Store {
	if value == "" {
		return s.Without(name)
	}
	return append(s.Without(name), Flag{Name: name, Value: value})
}

func (s Store) without(drop func(Flag) bool) Store { return slices.DeleteFunc(slices.Clone(s), drop) }
