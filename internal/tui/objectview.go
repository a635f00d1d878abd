package tui

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

type tab string

const (
	bestTab    tab = "" // diffTab if the two views differ, and otherwise storedTab
	diffTab    tab = "stored vs served"
	storedTab  tab = "stored"
	servedTab  tab = "served"
	historyTab tab = "history"
	hexTab     tab = "hex"
	shownTab   tab = "as shown" // the only one for a source of objects
)

// objectRef names an object.
type objectRef struct {
	key    string
	before bool // in the earlier store
	// change, if set, is a line of the timeline. The object is then shown as that left or found it.
	change *report.Moment
}

// objectView is how the user has asked to see an object.
type objectView struct {
	objectRef
	tab              tab
	reveal, unfolded bool
}

// objectContent is one tab of an object.
type objectContent struct {
	*document
	name      string
	tab       tab
	tabs      []tab
	sensitive bool
}

func (v objectView) build(ctx context.Context, r *reading) (content objectContent, err error) {
	o, fetched, err := v.open(ctx, r)
	if err != nil {
		return content, err
	}
	content = objectContent{name: nameIn(o.Resource, v.key), tab: v.tab, sensitive: o.Secrecy() != object.Public, tabs: []tab{storedTab, historyTab, hexTab}}
	if o.HasServedView() {
		content.tabs = []tab{diffTab, storedTab, servedTab, historyTab, hexTab}
	}
	switch {
	case fetched.Cluster.NoBytes:
		content.tab, content.tabs = shownTab, []tab{shownTab}
	case v.tab == bestTab && o.HasServedView() && viewsDiffer(o):
		content.tab = diffTab
	case !slices.Contains(content.tabs, v.tab):
		content.tab = storedTab
	}
	switch {
	case content.tab == historyTab && v.change != nil:
		content.document, err = cluster.Read(ctx, r.present(), func(c *cluster.Cluster) (*document, error) { return history(ctx, c, v) })
	case content.tab == historyTab:
		content.document, err = history(ctx, fetched.Cluster, v)
	case content.tab == hexTab:
		content.document = hexDump(o)
	case o.Err != nil:
		content.document = &document{paragraphs: trouble(o.Err)}
	default:
		content.document, err = objectYAML(o, content.tab, v.unfolded)
	}
	if err == nil {
		content.above = append(v.facts(o, fetched.Warnings), content.above...)
	}
	return content, err
}

// viewsDiffer is also true where the served view fails, so that the reason shows.
func viewsDiffer(o *object.Object) bool {
	read, err := o.Read("")
	return err != nil || len(read.Defaulted)+len(read.Pruned) > 0
}

func (v objectView) open(ctx context.Context, r *reading) (*object.Object, *query.Objects, error) {
	fetched, err := v.fetch(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	o, err := fetched.First()
	if len(fetched.Entries()) == 0 {
		err = refusal{err}
	}
	return o, fetched, err
}

// fetch reads the object, or its last value if it was deleted.
func (v objectView) fetch(ctx context.Context, r *reading) (fetched *query.Objects, err error) {
	c := r.cluster
	if v.before {
		if c, err = r.before(ctx); err != nil {
			return nil, err
		}
	}
	if v.change != nil {
		then := r.present()
		// A salvaged change has no revision that can be read.
		if oldest := r.audit.Source.HistoryFrom(); v.change.Origin == "" && revisionToSee(*v.change) >= oldest {
			then.Revision = revisionToSee(*v.change)
		}
		if c, err = cluster.Open(ctx, then); err != nil {
			return nil, err
		}
	}
	fetched, err = query.Fetch(ctx, c, query.Request{Name: query.Name{Key: v.key}, Export: true, Reveal: v.reveal})
	if errors.Is(err, query.ErrNotFound) || !strings.HasPrefix(v.key, c.Scope()) {
		return nil, refusal{err}
	}
	return fetched, err
}

func (v objectView) facts(o *object.Object, warnings []string) []line {
	var when render.Span
	if v.before {
		when = render.Warn.Of("BEFORE")
	}
	lines := []line{dotted(when,
		render.Strong.Of(strings.TrimSpace(o.APIVersion+" "+o.Kind)), render.Plain.Of(string(o.Encoding)),
		literal.Of(strings.TrimSpace(o.Encryption.Provider+" "+o.Encryption.Key)),
		render.Plain.Of(render.Bytes(o.Size)), render.Plain.Of(fmt.Sprintf("revision %d", o.ModRevision)))}
	for _, warning := range warnings {
		lines = append(lines, toned(render.Bad, strings.Replace(warning, v.key, "it", 1)))
	}
	return lines
}

// trouble tells why an object is not shown.
func trouble(err error) []paragraph {
	paragraphs := []paragraph{prose(nil, toned(render.Warn, oneLine(err)))}
	if hint := fault.Hint(err); hint != "" {
		paragraphs = append(paragraphs, prose(toned(render.Note, "hint: "), plain(hint)))
	}
	return paragraphs
}

// hexDump shows the value as etcd holds it, so an encrypted one stays so.
func hexDump(o *object.Object) *document {
	raw, err := o.Bytes()
	if errors.Is(err, object.ErrBytesHidden) {
		return &document{paragraphs: []paragraph{prose(nil, toned(caution, "These bytes may hold secrets, and are hidden. x reveals them."))}}
	}
	if err != nil {
		return &document{paragraphs: []paragraph{prose(nil, toned(caution, "These bytes are always hidden."))}}
	}
	d := &document{file: func() ([]byte, error) { return raw, nil }, extension: ".bin"}
	// Without the offset's two leading zeros, a line fits into a frame of 80 columns.
	const offsetEnd, bytesEnd = 8, 58
	for text := range strings.Lines(hex.Dump(raw)) {
		offset := strings.TrimPrefix(text[:offsetEnd], "00")
		d.paragraphs = append(d.paragraphs, paragraph{label: toned(render.Faint, offset),
			text: line{render.Plain.Of(text[offsetEnd:bytesEnd]), accent.Of(text[bytesEnd : len(text)-1])}})
	}
	return d
}
