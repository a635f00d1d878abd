package cli

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// shower prints objects one at a time, and tells standard error what it could not show.
type shower struct {
	*app
	getOptions
	decoder *decode.Decoder
	entries []cluster.Entry

	partial bool
}

// shown is an object in the chosen view. read is filled in for the diff view.
type shown struct {
	source *listing.Object
	object map[string]any
	read   listing.Read
}

const computedNote = "computed from the CRD in this store, not asked of an API server"

func (s *shower) show() error {
	if err := s.refusal(); err != nil {
		return err
	}
	var err error
	switch {
	case s.output == "json" && s.view == "diff":
		err = writeJSON(s, func(v shown) report.ReadDiff {
			return report.ReadDiff{Header: report.NewHeader("ReadDiff"), Key: string(v.source.Key),
				Stored: v.source.Stored(), Served: v.object, Defaulted: v.read.Defaulted, Pruned: v.read.Pruned}
		})
	case s.output == "json":
		err = writeJSON(s, func(v shown) map[string]any { return v.object })
	default:
		flushErr := s.text(func(t *render.Text) { err = s.writeYAML(t) })
		err = cmp.Or(err, flushErr)
	}
	if err == nil && s.partial {
		return errCannotTell
	}
	return err
}

// refusal finds what makes the whole request wrong, before anything is printed.
func (s *shower) refusal() error {
	for _, entry := range s.entries {
		if s.All || !s.export && s.asVersion == "" {
			break
		}
		object := listing.Open(s.decoder, entry, s.Reveal)
		if err := object.Refusal(s.export, s.asVersion); err != nil {
			return fmt.Errorf("%s: %w", entry.Key, err)
		}
	}
	return nil
}

func (s *shower) objects() iter.Seq[shown] {
	return func(yield func(shown) bool) {
		hidden, regenerated := 0, 0
		restoring := listing.NewRestore(s.entries)
		for _, entry := range s.entries {
			object := listing.Open(s.decoder, entry, s.Reveal)
			if s.All && s.export && restoring.Regenerates(object) {
				regenerated++
				continue
			}
			view, err := s.viewOf(object)
			if err == nil && object.Missing != "" {
				err = errors.New("shown in part: " + object.Missing)
			}
			if err != nil {
				s.cannotShow(object, err)
			}
			if view.object != nil && object.Hidden {
				hidden++
			}
			if view.object != nil && !yield(view) {
				return
			}
		}
		if hidden > 0 {
			s.warn("the values of %s are hidden; --reveal shows them", report.Count(hidden, "object"))
		}
		if regenerated > 0 {
			s.warn("left out %s that the cluster makes again by itself, such as events and a Deployment's Pods", report.Count(regenerated, "object"))
		}
	}
}

func (s *shower) cannotShow(object *listing.Object, err error) {
	s.partial = true
	s.warn("%s: %v", cmp.Or(string(object.Key), "the value"), err)
	if hint := fault.Hint(err); hint != "" && (s.Single() || errors.Is(err, listing.ErrNeedsReveal)) {
		fmt.Fprintln(s.Stderr, "hint: "+render.Safe(hint))
	}
}

// viewOf may return an object with its error, where part of the view can be shown.
func (s *shower) viewOf(object *listing.Object) (v shown, err error) {
	v.source = object
	switch {
	case s.export:
		var warnings []string
		v.object, warnings, err = object.Export()
		for _, warning := range warnings {
			s.warn("%s: %s", object.Key, warning)
		}
	case s.view == "stored":
		v.object, err = object.Stored(), object.Err
	default:
		v.read, err = object.Read(s.asVersion)
		if v.object = v.read.Served; errors.Is(err, listing.ErrNoSchema) {
			v.object, v.read.Merged = object.Stored(), object.Stored()
			err = fmt.Errorf("shown as stored: %w", err)
		}
	}
	return v, err
}

type list struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func writeJSON[T any](s *shower, document func(shown) T) error {
	documents := func(yield func(T) bool) {
		for view := range s.objects() {
			if !yield(document(view)) {
				return
			}
		}
	}
	if !s.Single() {
		return render.JSONWith(s.Stdout, list{"v1", "List"}, "items", documents)
	}
	var err error
	for one := range documents {
		err = render.JSON(s.Stdout, one)
	}
	return err
}

func (s *shower) writeYAML(t *render.Text) error {
	asList, items := !s.Single() && s.view != "diff", 0
	for view := range s.objects() {
		if items++; items == 1 && s.view != "stored" && view.read.Served != nil {
			t.Comment(computedNote)
		}
		var value any = view.object
		switch {
		case s.view == "diff":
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
		text, err := render.YAML(value)
		if err != nil {
			return err
		}
		t.YAML(text)
	}
	if asList && items == 0 {
		t.YAML([]byte("apiVersion: v1\nkind: List\nitems: []\n"))
	}
	return nil
}

func writeMarked(t *render.Text, view shown, position int) error {
	lines, err := render.MarkedYAML(view.read.Merged, view.read.Defaulted, view.read.Pruned)
	if position > 1 {
		t.YAML([]byte("---\n"))
	}
	t.Comment(fmt.Sprintf("%s: %d defaulted, %d pruned", view.source.Key, len(view.read.Defaulted), len(view.read.Pruned)))
	t.Marked(lines)
	return err
}
