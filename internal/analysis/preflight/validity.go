package preflight

import (
	"bytes"
	"context"
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// violations hashes how an object is invalid at each version that needs no webhook. It is 0 for a valid one.
// The validator is slow, so it sees no object with the outline of one that it has passed.
func (s *signer) violations(ctx context.Context, value *decode.Value) uint64 {
	const mostOutlines = 100_000
	outline := s.outlineOf(value)
	if s.valid[outline] {
		return 0
	}
	if !s.isValidInShort(ctx, value, outline) {
		if signature := s.validated(ctx, value); signature != 0 {
			return signature
		}
	}
	if len(s.valid) < mostOutlines {
		s.valid[outline] = true
	}
	return 0
}

func (s *signer) isValidInShort(ctx context.Context, value *decode.Value, outline uint64) bool {
	text := s.shortCopy(value)
	if text == nil {
		return false
	}
	short := decode.NewDecoder(nil).Read(nil, text)
	return s.outlineOf(short) == outline && s.validated(ctx, short) == 0
}

func (s *signer) outlineOf(value *decode.Value) uint64 {
	outline := mix(s.outline(s.root, new(jsonscan.Start(value.Body()))), maphash.Comparable(seed, [2]string{value.APIVersion, value.Kind}))
	// The body lacks the metadata, and a rule may read the name.
	metadata := s.root.fields["metadata"]
	if s.root.constrained {
		metadata = s.root
	}
	return mix(outline, s.outline(metadata, new(jsonscan.Start(value.Metadata()))))
}

// outline passes a value, and hashes all that any schema can judge it by: its fields and their types, and values where a rule reads them.
func (s *signer) outline(p *place, c *jsonscan.Cursor) (signature uint64) {
	first := c.Peek()
	switch {
	case p == nil || p.schema == nil:
		c.Value()
		return 0
	case p.constrained:
		return maphash.Bytes(seed, c.Value())
	case first == '"':
		c.Value()
		return uint64(first)
	case first != '{' && first != '[':
		// Whether another number is an integer hangs on its value.
		const surelyAnInteger = 15
		if text := c.Value(); len(text) > surelyAnInteger || len(bytes.Trim(text, "-0123456789")) > 0 {
			return maphash.Bytes(seed, text)
		}
		return '0'
	}
	start := len(s.parts)
	for c.Step(); !c.AtEnd(); {
		if first == '[' {
			s.push(s.outline(p.items, c))
		} else if name := c.Text(); p.fields[string(name)] == nil {
			s.push(s.outline(p.others, c))
		} else {
			signature += mix(maphash.Bytes(seed, name), s.outline(p.fields[string(name)], c))
		}
	}
	c.Step()
	return mix(signature+uint64(first), s.pop(start, false))
}

// isConstrained reports whether a place is valid or not by more than its type and which of its declared fields it has.
func isConstrained(s *props) bool {
	if s == nil {
		return false
	}
	rest := *keywordsOf(s)
	rest.Type, rest.Default, rest.Nullable, rest.XPreserveUnknownFields, rest.XIntOrString, rest.XMapType = "", nil, false, nil, false, nil
	if !slices.ContainsFunc(s.Required, func(name string) bool { return fieldOf(s, name) == nil }) {
		rest.Required = nil
	}
	if othersOf(s) != nil {
		rest.AdditionalProperties = nil
	}
	if isAtomic(s) {
		rest.XListType = nil
	}
	return !reflect.DeepEqual(rest, props{})
}

// isAtomic reports whether a place is a list that one manager owns whole.
func isAtomic(s *props) bool {
	return s != nil && s.Type == "array" && (s.XListType == nil || *s.XListType == "atomic")
}

func (s *signer) validated(ctx context.Context, value *decode.Value) (signature uint64) {
	stored, _, err := value.Object()
	if err != nil {
		return 1
	}
	_, version := cluster.SplitAPIVersion(value.APIVersion)
	// Today's matter only beside those of the next.
	for _, crd := range []*schema.CRD{s.next, s.today} {
		if crd == nil || crd.Version(version) == nil || crd == s.today && signature == 0 {
			continue
		}
		from := crd.Version(version)
		served, _, err := from.Read(stored)
		if err != nil {
			return 1
		}
		for _, to := range crd.Versions {
			if to == from || !crd.Webhook && (to.Served || to.Storage) {
				signature += s.violationsAt(ctx, served, from, to)
			}
		}
	}
	return signature
}

func (s *signer) violationsAt(ctx context.Context, served map[string]any, from, to *schema.Version) uint64 {
	view, _, err := from.Convert(served, to)
	if err != nil {
		return 1
	}
	violations, err := validate(ctx, to, view)
	if err != nil {
		return 1
	}
	start := len(s.parts)
	for _, v := range violations {
		s.push(maphash.Comparable(seed, [3]string{to.Name, s.root.surroundings(v.Path, view), v.Message}))
		// Another item beside an invalid one is something to edit.
		for step, item := range v.Path.Prefixes() {
			if _, found := item.Parent().Item(1).In(view); step.IsItem && found {
				s.push(maphash.Comparable(seed, s.root.general(item)))
			}
		}
	}
	return s.pop(start, true)
}

// validate judges an answer as a write of it would be judged: with that version's defaults.
func validate(ctx context.Context, version *schema.Version, answer map[string]any) ([]schema.Violation, error) {
	defaulted, _, err := version.Read(answer)
	if err != nil {
		return nil, err
	}
	return version.Validate(ctx, defaulted)
}
