package tui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
)

// page is a pager whose document a job builds.
type page struct {
	pager
	build func(context.Context, *reading) (*document, error)
}

func newPage(title string, build func(context.Context, *reading) (*document, error)) screen {
	return &page{pager{pane: pane{title: title}}, build}
}

func (s *page) update(m *model) {
	load(m, &s.pane, s.build, func(d *document) { s.document = d })
	s.pager.update(m)
}

func (s *page) keys() []hint { return s.searchKeys("part") }

func heading(title string) paragraph { return paragraph{text: toned(render.Strong, title), stop: true} }

func indented(text line) paragraph { return prose(blank(2), text) }

// newDescription shows an object's owners, Events and fields. Hidden values stay so.
func newDescription(ref objectRef) screen {
	return newPage("describe", func(ctx context.Context, r *reading) (*document, error) {
		v := objectView{objectRef: ref}
		o, fetched, err := v.open(ctx, r)
		if err != nil {
			return nil, err
		}
		d := &document{above: append([]line{toned(render.Strong, nameIn(o.Resource, ref.key))}, v.facts(o, fetched.Warnings)...)}
		if o.Err != nil {
			d.paragraphs = trouble(o.Err)
			return d, nil //nolint:nilerr // the screen shows it
		}
		if o.Missing != "" {
			d.above = append(d.above, toned(render.Warn, "shown in part: "+o.Missing))
		}
		events, err := describeEvents(ctx, fetched.Cluster, o)
		if err != nil {
			return nil, err
		}
		fields, err := describeFields(o)
		d.paragraphs = slices.Concat(describeOwners(o), events, fields)
		return d, err
	})
}

func describeOwners(o *object.Object) []paragraph {
	paragraphs := []paragraph{heading("OWNERS")}
	for _, owner := range query.Owners(o) {
		facts := []render.Span{render.Plain.Of(owner.Kind + "/" + owner.Name), render.Faint.Of(owner.APIVersion)}
		if owner.Controller != nil && *owner.Controller {
			facts = append(facts, render.Faint.Of("controller"))
		}
		paragraphs = append(paragraphs, indented(dotted(facts...)))
	}
	if len(paragraphs) == 1 {
		paragraphs = append(paragraphs, indented(toned(render.Faint, "none")))
	}
	return paragraphs
}

func describeEvents(ctx context.Context, c *cluster.Cluster, o *object.Object) ([]paragraph, error) {
	paragraphs := []paragraph{heading("EVENTS")}
	events, gaps, err := query.Events(ctx, c, o)
	for _, event := range events {
		tone := render.Plain
		if event.Type != corev1.EventTypeNormal {
			tone = render.Warn
		}
		facts := dotted(render.Faint.Of(event.LastTimestamp.UTC().Format(time.RFC3339)), tone.Of(strings.TrimSpace(event.Type+" "+event.Reason)),
			render.Faint.Of(fmt.Sprintf("×%d", max(event.Count, 1))), render.Faint.Of(cmp.Or(event.Source.Component, event.ReportingController)))
		paragraphs = append(paragraphs, indented(facts), prose(blank(4), plain(event.Message)))
	}
	for _, sentence := range gaps.Sentences() {
		paragraphs = append(paragraphs, indented(toned(render.Warn, sentence)))
	}
	if len(paragraphs) == 1 {
		paragraphs = append(paragraphs, indented(toned(render.Faint, "none in the store; by default an Event is kept for an hour")))
	}
	return paragraphs, err
}

func describeFields(o *object.Object) ([]paragraph, error) {
	fields := maps.Clone(o.Stored())
	delete(fields, "apiVersion")
	delete(fields, "kind")
	if metadata, ok := fields["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		delete(metadata, "ownerReferences")
		fields["metadata"] = metadata
	}
	lines, err := render.MarkedYAML(fields, nil, nil)
	if err != nil {
		return nil, refusal{err}
	}
	paragraphs := []paragraph{heading("FIELDS, AS STORED")}
	if o.Resource != nil && o.Resource.NoBytes {
		paragraphs = []paragraph{heading("FIELDS")}
	}
	for _, p := range yamlParagraphs(lines, fields, false, true) {
		p.label = blank(2)
		paragraphs = append(paragraphs, p)
	}
	return paragraphs, nil
}
