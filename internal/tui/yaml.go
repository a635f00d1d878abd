package tui

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/safetext"
)

const computed = "served is computed "

var (
	yamlField   = regexp.MustCompile(`^( *(?:- )*)((?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|[^"' -].*?):(?: |$))?`)
	yamlLiteral = regexp.MustCompile(`^(?:true|false|null|-?[\d.]+(?:e[-+]?\d+)?)$`)
)

// objectYAML lays out a decoded object as it is stored, as it is served, or one against the other.
func objectYAML(o *object.Object, view tab, unfolded bool) (*document, error) {
	d := &document{extension: ".yaml", opensAtStop: true}
	shown := o.Stored()
	var read object.Read
	if view != storedTab && view != shownTab {
		var err error
		switch read, err = o.Read(""); {
		case err != nil && view == servedTab:
			return &document{paragraphs: []paragraph{prose(nil, toned(render.Warn, oneLine(err)))}}, nil
		case err != nil:
			d.above, view = []line{toned(render.Warn, oneLine(err))}, storedTab
		case view == servedTab:
			d.above = []line{toned(render.Faint, computed+read.How+", not asked of an API server")}
			shown, read = read.Served, object.Read{Caveat: read.Caveat}
		default:
			shown, d.above, d.sides = read.Merged(), []line{differences(read)}, []string{"  STORED", "  SERVED"}
		}
	}
	if read.Caveat != "" {
		d.above = append(d.above, toned(render.Faint, read.Caveat))
	}
	if o.Missing != "" {
		d.above = append(d.above, toned(render.Warn, "shown in part: "+o.Missing))
	}
	// A file gets a Secret's data in base64, as the API server takes it.
	if whole := shown; view != diffTab {
		d.file = func() ([]byte, error) { return safetext.YAML(whole) }
	}
	if o.Hidden() {
		d.above = append(d.above, toned(caution, "its values are hidden; x reveals them"))
	}
	lines, err := render.MarkedYAML(o.Readable(shown), read.Defaulted, read.Pruned)
	if err != nil {
		return nil, refusal{err}
	}
	d.paragraphs = yamlParagraphs(lines, o.Stored(), view == diffTab, unfolded)
	return d, nil
}

func differences(read object.Read) line {
	var facts []render.Span
	if len(read.Defaulted) > 0 {
		facts = append(facts, render.Good.Of(fmt.Sprintf("+%d defaulted", len(read.Defaulted))))
	}
	if len(read.Pruned) > 0 {
		facts = append(facts, removed.Of(fmt.Sprintf("-%d pruned", len(read.Pruned))))
	}
	if facts == nil {
		facts = append(facts, render.Plain.Of("a read adds and prunes nothing"))
	}
	return dotted(append(facts, render.Faint.Of(computed+read.How))...)
}

func yamlParagraphs(lines []render.Line, stored map[string]any, margin, unfolded bool) (paragraphs []paragraph) {
	for i, l := range lines {
		// The further lines of a text have the path of its first.
		continues := i > 0 && lines[i-1].Path == l.Path
		p := paragraph{text: colour(strings.ReplaceAll(l.Text, "\t", "    "), continues)}
		if !unfolded && l.Path.Within(fieldpath.ManagedFields) {
			if l.Path != fieldpath.ManagedFields || continues {
				continue
			}
			p.text = append(p.text, render.Faint.Of(" … m unfolds"))
		}
		if margin {
			p = marked(p, l, stored)
		}
		paragraphs = append(paragraphs, p)
	}
	return paragraphs
}

func colour(text string, continues bool) line {
	if continues {
		return plain(text)
	}
	parts := yamlField.FindStringSubmatch(text)
	value := render.Plain.Of(text[len(parts[0]):])
	if value.Text == object.Hidden {
		value.Tone = caution
	} else if yamlLiteral.MatchString(value.Text) {
		value.Tone = literal
	}
	return line{render.Faint.Of(parts[1]), accent.Of(parts[2]), value}
}

// marked gives a line its sign, its explanation and its side.
func marked(p paragraph, l render.Line, stored map[string]any) paragraph {
	tone := [...]render.Tone{render.Plain, render.Good, removed}[l.Mark]
	if p.label = toned(tone, l.Mark.Sign()); l.Mark == render.Unchanged {
		return p
	}
	p.only = map[render.Mark]side{render.Defaulted: rightSide, render.Pruned: leftSide}[l.Mark]
	if p.text = p.text.in(render.Strong + tone); !l.First {
		return p
	}
	field := yamlField.FindStringSubmatch(l.Text)
	explanation := l.Mark.Explanation()
	// The dash of a list item stays on the side that lacks the item's first field.
	p.opposite = toned(render.Faint, field[1])
	if value, present := l.Path.In(stored); present && value == nil && l.Mark == render.Defaulted {
		explanation = "stored as null, defaulted on read"
		p.opposite = colour(strings.TrimRight(field[0], " ")+" null", false)
	}
	p.stop, p.note = true, toned(render.Faint, "  # "+explanation)
	return p
}
