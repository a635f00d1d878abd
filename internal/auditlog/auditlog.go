// Package auditlog finds, in the API server's audit log, the request behind each write to etcd.
//
// An event rarely names the revision that it made. So a write is matched by its object, by what the request
// does, and by the time that the stamps around the write allow. Each request makes one write, or none.
// The log is streamed, and only the requests for objects that were written are kept.
package auditlog

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// slack allows for the time between a stamp and its write, and for API servers whose clocks differ a little.
const slack = 3 * time.Second

// Authors says who made each write of a chronicle.
type Authors struct {
	// Log is nil if none was given.
	Log      *report.AuditLog
	Coverage report.Coverage

	chronicle *cluster.Chronicle
	matches   []match // for each write
}

type match struct {
	request                      *request
	uncertain, unaudited, silent bool
}

// Of returns the author of the chronicle's write i.
func (a *Authors) Of(i int) report.Author {
	author := report.Author{Foreign: a.chronicle.Writes[i].Foreign.String()}
	if a.Log == nil {
		return author
	}
	m := a.matches[i]
	author.Uncertain, author.Unaudited = m.uncertain, m.unaudited
	if m.request != nil {
		author.User, author.As = m.request.who.Value().user, m.request.who.Value().as
		if m.request.id != uuid.Nil {
			author.AuditID = m.request.id.String()
		}
	}
	return author
}

// Silent reports whether the log cannot speak on write i, for it lacks that time or that resource.
func (a *Authors) Silent(i int) bool { return a.Log != nil && a.matches[i].silent }

// Join reads the logs, which may be none, in any order.
func Join(ctx context.Context, c *cluster.Cluster, chronicle *cluster.Chronicle, paths []string) (*Authors, error) {
	if len(paths) == 0 {
		return &Authors{chronicle: chronicle}, nil
	}
	j := &joiner{
		Chronicle: chronicle, matches: make([]match, len(chronicle.Writes)),
		queues: map[target]*queue{}, recorded: map[string]bool{},
	}
	for _, w := range chronicle.Writes {
		if goesThroughAPI(w) {
			j.expect(w)
		}
		if isStart(w) {
			j.starts = append(j.starts, j.window(w).widened(startUp))
		}
	}
	for _, path := range paths {
		if err := j.readFile(ctx, path); err != nil {
			return nil, err
		}
	}
	j.spans = joined(j.spans)
	j.matchAll()
	j.markRest(c)
	log := &report.AuditLog{Events: j.events, From: j.spans[0].from.UTC(), To: j.spans[len(j.spans)-1].to.UTC()}
	return &Authors{Log: log, Coverage: j.gaps, chronicle: chronicle, matches: j.matches}, nil
}

type joiner struct {
	*cluster.Chronicle
	matches []match
	queues  map[target]*queue
	// recorded says, for each resource that was written, whether the log has any write of it.
	recorded map[string]bool

	starts []span // of API servers
	// hasServersOwn is set if the log has a write by an API server as its own client.
	hasServersOwn bool

	events, kept int
	spans, holes []span // of each file, and of the lines that could not be read
	gaps         report.Coverage
}

func goesThroughAPI(w cluster.Write) bool { return w.Resource != nil && !w.Resource.Internal }

// window is when a write was made.
func (j *joiner) window(w cluster.Write) span {
	from, to := j.Bounds(w.Revision)
	if w.Origin.Place == source.Inferred {
		from = time.Time{} // its revision is only the last that it can have had
	}
	return span{from, to}
}

// targets returns a write's object, and any object in its namespace.
func targets(w cluster.Write) [2]target {
	t := targetOf(w)
	return [2]target{t, {t.resource, t.namespace, ""}}
}

// expect takes the writes in order.
func (j *joiner) expect(w cluster.Write) {
	j.recorded[w.Resource.Name] = false
	window := j.window(w).widened(slack)
	for _, t := range targets(w) {
		if j.queues[t] == nil {
			j.queues[t] = &queue{wanted: window}
		}
		j.queues[t].wanted.to = window.to
	}
}

func (j *joiner) add(e *event) {
	if j.events++; e.effect() == 0 {
		return
	}
	t := e.target()
	if _, written := j.recorded[t.resource]; !written {
		return
	}
	r := e.request()
	if r == nil {
		return
	}
	j.recorded[t.resource], j.hasServersOwn = true, j.hasServersOwn || e.User.Name == "system:apiserver"
	if q := j.queues[t]; q != nil && q.wanted.meets(r.span) {
		q.requests, j.kept = append(q.requests, r), j.kept+1
	}
}

// matchAll lets the writes whose time is known best choose first.
func (j *joiner) matchAll() {
	for _, q := range j.queues {
		q.sort()
	}
	type round struct {
		stampedOnly bool
		slack       time.Duration
	}
	for _, round := range []round{{stampedOnly: true}, {}, {slack: slack}} {
		for i, w := range j.Writes {
			if j.matches[i].request == nil && goesThroughAPI(w) && w.Foreign == 0 && (w.Stamped || !round.stampedOnly) {
				j.matches[i] = j.choose(w, round.slack)
			}
		}
	}
}

func (j *joiner) choose(w cluster.Write, slack time.Duration) match {
	var found []*request
	window, tooMany := j.window(w).widened(slack), false
	for _, t := range targets(w) {
		// A request with no name is the second choice for a creation.
		if len(found) == 0 || !w.Created {
			more, all := j.queues[t].candidates(w, window)
			found, tooMany = append(found, more...), tooMany || !all
		}
	}
	if len(found) == 0 {
		return match{silent: tooMany}
	}
	found = prefer(found, func(r *request) bool { return r.answered == w.Revision })
	found = prefer(found, func(r *request) bool { return !r.used })
	if w.Writer != nil {
		found = prefer(found, func(r *request) bool { return r.manager.Value() == w.Writer.Name })
	}
	first := found[0]
	rivals := slices.ContainsFunc(found, func(r *request) bool { return r.who != first.who })
	for _, r := range found {
		r.doubtful = r.doubtful || rivals
	}
	first.used = true
	proven := first.answered == w.Revision && !rivals
	unsure := first.doubtful || slack > 0 || tooMany || window.from.IsZero() || w.Origin.Doubts&source.RevisionGuessed != 0
	return match{request: first, uncertain: unsure && !proven || first.mayOnlyFollow(w)}
}

// prefer narrows the requests down to the better ones, if there are any.
func prefer(requests []*request, better func(*request) bool) []*request {
	if !slices.ContainsFunc(requests, better) {
		return requests
	}
	return slices.DeleteFunc(requests, func(r *request) bool { return !better(r) })
}
