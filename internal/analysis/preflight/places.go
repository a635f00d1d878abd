package preflight

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

type props = apiextensionsv1.JSONSchemaProps

// place is one spot of an object, in every schema of both CRDs at once. It knows few keywords by name:
// any that is not the same everywhere makes the place count.
type place struct {
	fields map[string]*place
	// others is the place of each field that no schema names. It and items are nil where no schema goes further in.
	others, items *place

	// alike is set if all schemas agree here and below, so that what an object holds here cannot matter.
	alike bool
	// differs is set if they disagree on this very place. Then the whole shape of its value matters.
	differs bool
	// counted is set if they disagree on how its parts are owned. Then their number matters too.
	counted bool
	// exact is set if the value itself matters.
	exact bool
	// revalidate is set if an object that has this place may become invalid.
	revalidate bool
	// constrained is set if a schema has a rule on the value.
	constrained bool
	// guards has the text of the new rules on changes (oldSelf) that read this value, and toggles is set if one asks whether it is there.
	guards  string
	toggles bool
	// restricts is set where such a rule is there to refuse some edit that works today, whether or not a trial finds it.
	restricts bool
	// readsName is set at the top, if a rule on changes can tell objects by their names.
	readsName bool
	// isNew is set if no client can write here today.
	isNew bool
	// alters is set if the change reaches objects that are stored here, and is no mere new field.
	alters bool
	// gain bounds the bytes that the change's defaults add to the fields of one value.
	gain int

	defaults [][]byte
	choices  []apiextensionsv1.JSON // of enums
	// schema is the first that has this place, and so one of the next CRD if that has it.
	schema *props
}

// side is what one schema says of a place.
type side struct {
	schema *props
	// keepsAll is set where a value is kept though no schema names it.
	keepsAll bool
}

// pair holds the positions of two sides: the one that a version's clients meet today, and the one they meet next.
type pair struct{ today, next int }

type treeBuilder struct {
	pairs []pair
	top   *place
}

// build takes in ruled whether an outer place has a rule that can look at this one.
func (b *treeBuilder) build(sides []side, ruled bool) *place {
	p := &place{isNew: true}
	b.top = cmp.Or(b.top, p)
	own := make([]side, len(sides))
	for i, s := range sides {
		own[i] = side{keywordsOf(s.schema), s.keepsAll}
		p.differs = p.differs || !reflect.DeepEqual(own[i], own[0])
		p.note(s.schema, sides)
		ruled = ruled || looksInside(s.schema)
	}
	for _, pair := range b.pairs {
		today, next := own[pair.today], own[pair.next]
		p.isNew = p.isNew && today.schema == nil && !today.keepsAll
		if !reflect.DeepEqual(today, next) {
			p.revalidate = p.revalidate || next.schema != nil || ruled
			p.alters = p.alters || today.schema != nil || today.keepsAll
		}
	}
	p.alters = p.alters || p.differs && len(p.defaults) > 0
	p.alike = !p.differs
	if slices.ContainsFunc(sides, func(s side) bool { return s.schema != nil }) {
		b.buildChildren(p, sides, ruled)
	}
	b.markRules(p, sides)
	return p
}

func (b *treeBuilder) buildChildren(p *place, sides []side, ruled bool) {
	child := func(of func(*props) *props) *place {
		inner := make([]side, len(sides))
		for i, s := range sides {
			inner[i] = side{schema: of(s.schema), keepsAll: s.keepsAll}
			if inner[i].schema == nil && s.schema != nil && s.schema.XPreserveUnknownFields != nil {
				inner[i].keepsAll = s.keepsAll || *s.schema.XPreserveUnknownFields
			}
		}
		c := b.build(inner, ruled)
		p.alike = p.alike && c.alike
		// A default reaches the objects that lack its place. A rule may look at it. And a write through another version
		// adds it, which is a change, so an invalid value around it is no longer forgiven.
		matters := (ruled || len(b.pairs) > 1) && len(c.defaults) > 0
		p.revalidate = p.revalidate || matters && c.anywhere(func(c *place) bool { return c.revalidate })
		return c
	}
	p.others, p.items, p.fields = child(othersOf), child(itemsOf), map[string]*place{}
	for _, s := range sides {
		for name := range cmp.Or(s.schema, &props{}).Properties {
			if p.fields[name] == nil {
				p.fields[name] = child(func(s *props) *props { return cmp.Or(fieldOf(s, name), othersOf(s)) })
				if field := p.fields[name]; !field.alike {
					p.gain += field.defaultBytes(name)
				}
			}
		}
	}
	if metadata := p.fields["metadata"]; metadata != nil && !metadata.alike {
		// The top one is not walked, so its rules on the name would go unseen.
		metadata.revalidate = true
	}
}

func (p *place) note(s *props, sides []side) {
	if s == nil {
		return
	}
	p.constrained = p.constrained || isConstrained(s)
	p.choices, p.schema = append(p.choices, s.Enum...), cmp.Or(p.schema, s)
	if s.Default != nil {
		p.defaults = append(p.defaults, s.Default.Raw)
		// Where a version lacks the place, this default comes back for what was lost, and may hide a part of that.
		whole := (s.Type == "object" || s.Type == "array") && len(s.Default.Raw) > len("{}")
		p.exact = p.exact || whole && slices.ContainsFunc(sides, func(other side) bool { return other.schema == nil })
	}
	p.counted = p.counted || slices.ContainsFunc(sides, func(other side) bool {
		return other.schema != nil && !reflect.DeepEqual(ownershipOf(s), ownershipOf(other.schema))
	})
}

// defaultBytes bounds the size of a field that is set by its default, with the defaults inside that.
func (p *place) defaultBytes(name string) (most int) {
	if len(p.defaults) == 0 {
		return 0
	}
	perObject := p.allDefaultBytes() + p.items.allDefaultBytes() + p.others.allDefaultBytes()
	for _, text := range p.defaults {
		most = max(most, len(`"":,`)+len(name)+len(text)+bytes.Count(text, []byte("{"))*perObject)
	}
	return most
}

func (p *place) allDefaultBytes() (size int) {
	if p == nil {
		return 0
	}
	for name, field := range p.fields {
		size += field.defaultBytes(name)
	}
	return size
}

func (p *place) anywhere(match func(*place) bool) bool {
	if p == nil || p.alike {
		return false
	}
	for _, field := range p.fields {
		if field.anywhere(match) {
			return true
		}
	}
	return match(p) || p.others.anywhere(match) || p.items.anywhere(match)
}

// below returns the place one step further in, or nil.
func (p *place) below(step fieldpath.Step) *place {
	switch {
	case p == nil:
		return nil
	case step.IsItem:
		return p.items
	}
	return cmp.Or(p.fields[step.Key], p.others)
}

// general returns a path with Any for each list index and map key.
func (p *place) general(path fieldpath.Path) (general fieldpath.Path) {
	for step := range path.Steps() {
		if p != nil && !step.IsItem && p.fields[step.Key] != nil {
			general = general.Key(step.Key)
		} else {
			general = general.Item(fieldpath.Any)
		}
		p = p.below(step)
	}
	return general
}

// mark makes the place at a path such as ".spec.replicas" count, and returns it.
func (p *place) mark(path string) *place {
	for name := range strings.SplitSeq(strings.TrimPrefix(path, "."), ".") {
		if p.fields == nil {
			p.fields = map[string]*place{}
		}
		if p.fields[name] == nil {
			p.fields[name] = &place{differs: true}
			if p.others != nil {
				*p.fields[name] = *p.others
			}
		}
		p.alike, p = false, p.fields[name]
	}
	p.alike = false
	return p
}

// keywordsOf returns a schema without its children, and without what only people read.
func keywordsOf(s *props) *props {
	if s == nil {
		return nil
	}
	own := *s
	own.Description, own.Title, own.Example, own.ExternalDocs, own.Properties, own.Items = "", "", nil, nil, nil, nil
	if othersOf(s) != nil {
		own.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Schema: &props{}}
	}
	return &own
}

func ownershipOf(s *props) props {
	return props{XListType: s.XListType, XListMapKeys: s.XListMapKeys, XMapType: s.XMapType}
}

// looksInside reports whether a place is valid or not by what its parts hold.
func looksInside(s *props) bool {
	return s != nil && (len(s.XValidations)+len(s.AllOf)+len(s.AnyOf)+len(s.OneOf)+len(s.XListMapKeys) > 0 || s.Not != nil ||
		s.MinProperties != nil || s.MaxProperties != nil || s.XListType != nil && *s.XListType == "set" ||
		len(s.Enum) > 0 && (s.Type == "object" || s.Type == "array"))
}

// anyValue is the schema of a field that is kept, though no schema names it.
var anyValue = &props{XPreserveUnknownFields: new(true)}

func keepsAnyField(s *props) bool {
	others := s.AdditionalProperties
	return s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields || others != nil && others.Allows && others.Schema == nil
}

func fieldOf(s *props, name string) *props {
	if s != nil {
		if field, found := s.Properties[name]; found {
			return &field
		}
	}
	return nil
}

func itemsOf(s *props) *props {
	if s == nil || s.Items == nil {
		return nil
	}
	return s.Items.Schema
}

func othersOf(s *props) *props {
	if s == nil || s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Schema
}
