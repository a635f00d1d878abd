package schema

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
)

// step is a field's name or, where that is nil, an index in a list.
type step struct {
	name  []byte
	index int
}

// places collects paths in one buffer, so that any number of them costs two allocations.
type places struct {
	text   []byte
	ends   []int
	values []jsontext.Value
}

func (p *places) reset() {
	p.text, p.ends, p.values = p.text[:0], p.ends[:0], p.values[:0]
}

func (p *places) add(path []step, value jsontext.Value) {
	for _, step := range path {
		if step.name == nil {
			p.text = fieldpath.AppendItem(p.text, step.index)
		} else {
			p.text = fieldpath.AppendKey(p.text, step.name)
		}
	}
	p.ends, p.values = append(p.ends, len(p.text)), append(p.values, value)
}

func (p *places) paths() []fieldpath.Path {
	return collect(p, func(path fieldpath.Path, _ jsontext.Value) fieldpath.Path { return path })
}

func (p *places) defaults() []Default {
	return collect(p, func(path fieldpath.Path, value jsontext.Value) Default { return Default{Path: path, Value: value} })
}

func collect[T any](p *places, entry func(path fieldpath.Path, value jsontext.Value) T) []T {
	if len(p.ends) == 0 {
		return nil
	}
	entries, text, start := make([]T, len(p.ends)), fieldpath.Path(p.text), 0
	for i, end := range p.ends {
		entries[i], start = entry(text[start:end], p.values[i]), end
	}
	return entries
}
