package cli

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/safetext"
)

// objectPrinter prints objects one at a time, and tells standard error what it could not show.
type objectPrinter struct {
	*app
	getOptions
	objects iter.Seq2[*object.Object, error]
	flags   command.Store

	gaps   report.Coverage
	warned []string // the caveats of reads, which many objects share
	// hazardous is set once an export has come with a warning.
	hazardous bool
	failed    error
}

// objectView is an object in the chosen view. read is filled in for the diff view.
type objectView struct {
	source *object.Object
	object map[string]any
	read   object.Read
}

func (p *objectPrinter) show() error {
	if err := p.refusal(); err != nil {
		return err
	}
	var err error
	switch {
	case p.template != nil:
		flushErr := p.text(func(t *render.Text) { err = p.writeTemplate(t) })
		err = cmp.Or(err, flushErr)
	case p.output == "json" && p.view == "diff":
		err = writeJSON(p, func(v objectView) report.ReadDiff {
			return report.ReadDiff{Header: report.NewHeader("ReadDiff"), Key: v.source.Key,
				Stored: v.source.Stored(), Served: v.object, Defaulted: v.read.Defaulted, Pruned: v.read.Pruned}
		})
	case p.output == "json":
		err = writeJSON(p, func(v objectView) map[string]any { return v.object })
	default:
		flushErr := p.text(func(t *render.Text) { err = p.writeYAML(t) })
		err = cmp.Or(err, flushErr)
	}
	if p.Export && (p.All || p.hazardous) {
		p.pointToRecover()
	}
	return cmp.Or(p.failed, err)
}

func (p *objectPrinter) pointToRecover() {
	operands := []string{"DIR"}
	if !p.All {
		operands = append(operands, "RESOURCE/NAME")
	}
	line := p.flags.Etcdscope("recover", operands...)
	if p.Namespace != "" {
		line = line.With("--namespace=" + p.Namespace)
	}
	p.warn("kubectl create alone may not bring this back to working order; `%s` plans the order, volumes, status and owners", line)
}

// refusal finds what makes the whole request wrong, before anything is printed.
func (p *objectPrinter) refusal() error {
	if p.All || !p.Export && p.asVersion == "" {
		return nil
	}
	for o, err := range p.objects {
		if err != nil {
			return err
		}
		if err := o.Refusal(p.Export, p.asVersion); err != nil {
			return fmt.Errorf("%s: %w", o.Key, err)
		}
	}
	return nil
}

func (p *objectPrinter) views() iter.Seq[objectView] {
	return func(yield func(objectView) bool) {
		hidden := 0
		for o, err := range p.objects {
			if p.failed = err; err != nil {
				return
			}
			view, err := p.viewOf(o)
			if err == nil && o.Missing != "" && (!view.read.Whole || p.view == "diff") {
				err = errors.New("shown in part: " + o.Missing)
			}
			if err != nil {
				p.cannotShow(o, err)
			}
			if view.object != nil && o.Hidden() && o.Err == nil {
				hidden++
			}
			if view.object != nil && !yield(view) {
				return
			}
		}
		if hidden > 0 {
			p.warn("the values of %s are hidden; --reveal shows them", report.Count(hidden, "object"))
		}
	}
}

func (p *objectPrinter) cannotShow(o *object.Object, err error) {
	p.gaps.AddObjects(query.GapOf(o), 1)
	p.warn("%s: %v", cmp.Or(o.Key, "the value"), err)
	if hint := fault.Hint(err); hint != "" && (p.Single() || errors.Is(err, object.ErrNeedsReveal)) {
		fmt.Fprintln(p.Stderr, "hint: "+render.Safe(hint))
	}
}

// viewOf may return an object with its error, where part of the view can be shown.
func (p *objectPrinter) viewOf(o *object.Object) (v objectView, err error) {
	v.source = o
	switch {
	case p.Export:
		var warnings []string
		v.object, warnings, err = o.Export()
		p.hazardous = p.hazardous || len(warnings) > 0
		for _, warning := range warnings {
			p.warn("%s: %s", o.Key, warning)
		}
	case p.view == "stored" && p.keySuffices(o):
		namespace, name := o.Resource.Split([]byte(o.Key))
		metadata := map[string]any{"name": string(name)}
		if len(namespace) > 0 {
			metadata["namespace"] = string(namespace)
		}
		v.object = map[string]any{"metadata": metadata}
	case p.view == "stored":
		v.object, err = o.Stored(), o.Err
	default:
		if p.view == "diff" {
			v.read, err = o.ReadUnconverted()
		} else {
			v.read, err = o.Read(p.asVersion)
		}
		if v.read.Caveat != "" && !slices.Contains(p.warned, v.read.Caveat) {
			p.warned = append(p.warned, v.read.Caveat)
			p.warn("%s", v.read.Caveat)
		}
		if v.object = v.read.Served; errors.Is(err, object.ErrNoSchema) {
			v.object, v.read.Merged = o.Stored(), o.Stored
			err = fmt.Errorf("shown as stored: %w", err)
		}
	}
	return v, err
}

// keySuffices reports whether an object is sealed, and the template wants only what its key says.
func (p *objectPrinter) keySuffices(o *object.Object) bool {
	return o.Err != nil && o.Resource != nil && query.GapOf(o).Cause == report.Sealed && p.template != nil && p.template.OnlyNames(p.Single())
}

type list struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func writeJSON[T any](p *objectPrinter, document func(objectView) T) error {
	documents := func(yield func(T) bool) {
		for view := range p.views() {
			if !yield(document(view)) {
				return
			}
		}
	}
	if !p.Single() {
		return render.JSONWith(p.Stdout, list{"v1", "List"}, "items", documents)
	}
	var err error
	for one := range documents {
		err = render.JSON(p.Stdout, one)
	}
	return err
}

func (p *objectPrinter) writeYAML(t *render.Text) error {
	asList, items := !p.Single() && p.view != "diff", 0
	for view := range p.views() {
		if items++; items == 1 && p.view != "stored" && view.read.Served != nil {
			t.Comment("computed " + view.read.How + ", not asked of an API server")
		}
		var value any = view.object
		switch {
		case p.view == "diff":
			if err := writeMarked(t, view, items); err != nil {
				return err
			}
			continue
		case asList && items == 1:
			t.YAML([]byte("apiVersion: v1\nkind: List\nitems:\n"))
			fallthrough
		case asList:
			value = []any{value}
		}
		text, err := safetext.YAML(value)
		if err != nil {
			return err
		}
		t.YAML(text)
	}
	if asList && items == 0 && p.failed == nil {
		t.YAML([]byte("apiVersion: v1\nkind: List\nitems: []\n"))
	}
	return nil
}

func writeMarked(t *render.Text, view objectView, position int) error {
	lines, err := render.MarkedYAML(view.read.Merged(), view.read.Defaulted, view.read.Pruned)
	if position > 1 {
		t.YAML([]byte("---\n"))
	}
	t.Comment(fmt.Sprintf("%s: %d defaulted, %d pruned", view.source.Key, len(view.read.Defaulted), len(view.read.Pruned)))
	t.Marked(lines)
	return err
}
