package cli

import (
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
)

const templateHint = "write it as for kubectl: -o jsonpath='{.items[*].metadata.name}', or -o custom-columns=NAME:.metadata.name,NODE:.spec.nodeName"

// parseTemplate returns nil for a format that has none.
func parseTemplate(output string) (*render.Template, error) {
	template, err := render.ParseTemplate(output)
	if err != nil {
		return nil, fault.Errorf(templateHint, "bad -o: %w", err)
	}
	return template, nil
}

func (p *objectPrinter) writeTemplate(t *render.Text) error {
	escaped, err := t.Template(p.template, func(yield func(map[string]any) bool) {
		for view := range p.views() {
			if !yield(view.object) {
				return
			}
		}
	}, p.Single())
	if escaped {
		p.warn("control characters in the result are spelled out; -o json has the exact text")
	}
	if err != nil {
		return fault.Errorf(templateHint, "the path does not fit what is stored: %w", err)
	}
	return nil
}
