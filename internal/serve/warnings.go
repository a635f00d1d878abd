package serve

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/warning"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
)

// Headers have little room, so objects with the same fate share a warning.
const (
	namesPerRemark = 3
	maxRemarks     = 5
)

// remarks say how an answer differs from what was asked for.
type remarks struct {
	gaps []gap
	// hidden has each sort of mask in the answer.
	hidden []string
	// caveat is that of the first object with uncertain defaults.
	caveat string
}

type gap struct {
	fate  string
	names []string
	count int
}

func (r *remarks) leaveOut(name string, why error) { r.add(name, "left out: "+withHint(why)) }

func withHint(err error) string { return strings.TrimSuffix(err.Error()+"; "+fault.Hint(err), "; ") }

func (r *remarks) note(name string, served object.Served) {
	if served.Unconverted != "" {
		r.add(name, served.Unconverted)
	}
	if r.caveat == "" && served.Caveat != "" {
		r.caveat = name + ", for one: " + served.Caveat
	}
	if hidden := object.HiddenIn(served); hidden != "" && !slices.Contains(r.hidden, hidden) && len(r.hidden) < maxRemarks {
		r.hidden = append(r.hidden, hidden)
	}
}

func (r *remarks) add(name, fate string) {
	find := func() int { return slices.IndexFunc(r.gaps, func(g gap) bool { return g.fate == fate }) }
	if find() < 0 && len(r.gaps) >= maxRemarks {
		fate = "left out or not converted, for other reasons"
	}
	if find() < 0 {
		r.gaps = append(r.gaps, gap{fate: fate})
	}
	g := &r.gaps[find()]
	if g.count++; len(g.names) < namesPerRemark {
		g.names = append(g.names, name)
	}
}

func (s *Server) noteGaps(r *remarks) {
	if len(r.gaps) > 0 {
		s.incomplete.Store(true)
	}
}

func say(ctx context.Context, format string, args ...any) {
	warning.AddWarning(ctx, "", "etcdscope: "+render.Safe(fmt.Sprintf(format, args...)))
}

func (e *endpoint) warnIfDeprecated(ctx context.Context) {
	if e != nil && e.deprecation != "" {
		warning.AddWarning(ctx, "", render.Safe(e.deprecation))
	}
}

// warnOfStore sends the doubts that hold for any answer from this state.
func (s *Server) warnOfStore(ctx context.Context, st *state, resources ...*cluster.Resource) {
	for _, sentence := range query.Coverage(st.source, resources...).AsShown().Sentences() {
		say(ctx, "%s", sentence)
	}
	if st.source.Revision != s.first.Revision {
		say(ctx, "etcd has compacted revision %d, so this answer is from revision %d", s.first.Revision, st.source.Revision)
	}
}

// warn sends those and the remarks as Warning headers.
func (s *Server) warn(ctx context.Context, st *state, resource *cluster.Resource, r *remarks) {
	s.warnOfStore(ctx, st, resource)
	s.noteGaps(r)
	for _, g := range r.gaps {
		names := strings.Join(g.names, ", ")
		if g.count > len(g.names) {
			names += fmt.Sprintf(" and %d more", g.count-len(g.names))
		}
		say(ctx, "%s %s: %s", resource.Name, names, g.fate)
	}
	if r.caveat != "" {
		say(ctx, "%s %s", resource.Name, r.caveat)
	}
	for _, hidden := range r.hidden {
		switch hidden {
		case object.HiddenValues:
			say(ctx, "the values of %s are stand-ins; serve with --reveal to see the real ones, which helm needs too", resource.Name)
		case object.HiddenParts:
			say(ctx, "Secrets inside %s are hidden; serve with --reveal to see them", resource.Name)
		case object.HiddenNames:
			say(ctx, "%s whose protobuf is damaged or has unknown fields show only their names; serve with --reveal to see the rest", resource.Name)
		case object.HiddenBody:
			say(ctx, "%s that are encrypted at rest show only their metadata; serve with --reveal to see the rest", resource.Name)
		}
	}
}
