package tui

import "github.com/etcdscope/etcdscope/internal/render"

const helpTitle = "help"

var helpTopics = []struct {
	title string
	keys  []hint
}{
	{"EVERYWHERE", []hint{
		{":NAME", "go to a resource by any of kubectl's names; tab completes"},
		{":/KEY  :all", "go to one key; list every key"},
		{":grep TEXT", "list the objects that have this text in them"},
		{":changes", "list the objects that differ from BEFORE"},
		{"1 to 7", "the sections along the top"},
		{"↑ ↓ j k", "move, as the wheel does; g G first, last; pgup pgdn"},
		{"enter  esc", "open; go back, clear the filter, or cancel a scan"},
		{"c", "copy the key or the command, through the terminal (OSC 52)"},
		{"ctrl-r", "read the store again"},
		{"ctrl-s", "save this view to a new file in the working directory"},
		{"q  ctrl-c", "quit"},
	}},
	{"IN A LIST", []hint{
		{"/", "keep the rows that have every word; !WORD leaves rows out"},
		{"/-l  /-g", "keep objects by labels: -l app=cart; by contents: -g TEXT"},
		{"s  S", "sort by the next column; reverse"},
		{"y  v", "YAML; the resource's migration"},
		{"d  w", "describe: owners, Events, fields; all of kubectl's columns"},
		{"o", "what it owns; enter on a namespace or a workload does so too"},
	}},
	{"IN THE TIMELINE", []hint{
		{"enter  c", "open the change; copy the command that recovers a deletion"},
		{"t  p", "go to the whole cluster as it was then; return to the present"},
	}},
	{"IN AN OBJECT", []hint{
		{"tab ← →", "stored vs served, stored, served, history, hex"},
		{"/  n  N", "search; next and previous match, or change"},
		{"m", "unfold managedFields"},
		{"x", "reveal a Secret or an encrypted value, until you leave it"},
	}},
}

func newHelp() screen {
	const keyColumn = 15
	d := &document{}
	for _, topic := range helpTopics {
		d.paragraphs = append(d.paragraphs, paragraph{text: toned(render.Strong, topic.title)})
		for _, h := range topic.keys {
			d.paragraphs = append(d.paragraphs, prose(toned(render.Note, "  "+h.key).fit(keyColumn), plain(h.does)))
		}
	}
	d.paragraphs = append(d.paragraphs, paragraph{text: toned(render.Strong, "IN A BAR, OBJECTS AT")})
	for _, entry := range []struct {
		glyph render.Span
		means string
	}{
		{current, "the storage version; for a built-in, one that is served"},
		{older, "another version"},
		{gone, "a version that the CRD no longer defines"},
		{unread, "a version that could not be read, or whose CRD is missing"},
	} {
		d.paragraphs = append(d.paragraphs, prose(append(blank(2), entry.glyph).fit(keyColumn), plain(entry.means)))
	}
	d.paragraphs = append(d.paragraphs, paragraph{}, prose(nil, toned(render.Faint, "No key edits or deletes: etcdscope cannot write to a store.")))
	return &pager{pane: pane{title: helpTitle}, document: d}
}
