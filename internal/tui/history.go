package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/analysis/timeline"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

const mostHistoryLines = 100_000

// history tells what each revision changed, newest first.
func history(ctx context.Context, c *cluster.Cluster, v objectView) (*document, error) {
	doc, err := compare.History(ctx, c, query.Name{Key: v.key}, compare.HistoryOptions{Reveal: v.reveal})
	if err != nil {
		return nil, err
	}
	summary := report.Count(len(doc.Revisions), "revision") + ", newest first"
	if m := v.change; m != nil {
		all, last := len(doc.Revisions), max(m.Revision, revisionToSee(*m))
		doc.Revisions = slices.DeleteFunc(doc.Revisions, func(r report.Revision) bool { return r.Revision > last })
		summary = fmt.Sprintf("write %d of %d, and those before it", len(doc.Revisions), all)
	}
	if from := doc.Source.HistoryFrom(); from > 0 {
		summary += fmt.Sprintf("; history starts at revision %d", from)
	}
	d := &document{above: []line{toned(render.Faint, summary)}}
	if v.change != nil {
		if command := timeline.Recover(c, *v.change); !command.IsZero() {
			d.paragraphs = append(d.paragraphs, paragraph{label: plain("To get it back: "), text: toned(accent, command.String())}, paragraph{})
		}
	}
	for _, r := range slices.Backward(doc.Revisions) {
		heading := prose(toned(render.Note, fmt.Sprintf("%d  ", r.Revision)), revisionFacts(r))
		heading.stop = true
		d.paragraphs = append(d.paragraphs, heading)
		if note := render.SalvageNote(r.Salvage); note != "" {
			d.paragraphs = append(d.paragraphs, prose(blank(2), toned(caution, note)))
		}
		if note := render.BypassNote(r.Author); note != "" {
			d.paragraphs = append(d.paragraphs, prose(blank(2), toned(render.Bad, note)))
		}
		if len(d.paragraphs) > mostHistoryLines {
			d.paragraphs = append(d.paragraphs, prose(blank(2), toned(caution, "too far back to list its fields; etcdscope history does")))
		} else {
			for _, field := range r.Whole().Fields {
				d.paragraphs = append(d.paragraphs, prose(append(blank(2), effectSign(field.Effect)), fieldChange(field)))
			}
		}
		if r.Unread != "" {
			d.paragraphs = append(d.paragraphs, prose(toned(unread.Tone, "  ? "), plain(r.Unread)))
		}
		d.paragraphs = append(d.paragraphs, paragraph{})
	}
	return d, nil
}

func revisionFacts(r report.Revision) line {
	if r.Deleted {
		return toned(render.Bad, strings.TrimSpace("deleted "+render.When(r.NotBefore, r.NotAfter)))
	}
	facts := []render.Span{render.Strong.Of(cmp.Or(string(r.Change), "oldest that is left")), render.Plain.Of(r.APIVersion), render.Plain.Of(render.Bytes(r.Size))}
	if r.Encryption != nil {
		facts = append(facts, literal.Of(r.Encryption.Provider+" "+r.Encryption.Key))
	}
	for _, w := range r.Writers {
		facts = append(facts, render.Faint.Of(strings.TrimSpace("by "+w.Manager+" "+w.Time)))
	}
	return dotted(facts...)
}

func effectSign(effect report.Effect) render.Span {
	switch effect {
	case report.FieldAdded:
		return render.Good.Of("+ ")
	case report.FieldChanged, report.FieldReordered:
		return caution.Of("~ ")
	}
	return removed.Of("- ")
}

func fieldChange(field report.FieldChange) line {
	field = field.Short()
	l := line{accent.Of(field.Path.String()), render.Plain.Of("  "), removed.Of(field.Old)}
	if field.Old != "" && field.New != "" {
		l = append(l, render.Faint.Of(" → "))
	}
	l = append(l, render.Good.Of(field.New))
	if !slices.Contains([]report.Effect{report.FieldAdded, report.FieldChanged, report.FieldRemoved}, field.Effect) {
		l = append(l, render.Warn.Of(" "+string(field.Effect)))
	}
	return l
}
