package preflight

import (
	"cmp"
	"context"
	"maps"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

// server is the API server under one of the two CRDs.
type server struct {
	crd     *schema.CRD
	options sandbox.Options
	// everyday serves what the CRD serves. all is started only to read an object at a version that it does not.
	everyday, all *sandbox.Server
	// views has the object on trial as each version shows it.
	views map[string]sandbox.Answer
}

func (s *server) do(ctx context.Context, store *sandbox.Store, r sandbox.Request, evenUnserved bool) (_ sandbox.Answer, err error) {
	started, options := &s.everyday, s.options
	if v := s.crd.Version(r.Version); evenUnserved && v != nil && !v.Served {
		started, options.ServeAll = &s.all, true
	}
	if *started == nil {
		if *started, err = sandbox.Start(s.crd, options); err != nil {
			return sandbox.Answer{}, err
		}
	}
	return (*started).Do(ctx, store, r)
}

// trial sends the everyday requests for one object after another, on one goroutine.
type trial struct {
	*change
	// today is nil for a new CRD.
	today, next *server

	subject
	verdict
	// failure is the first error of the sandbox. All answers after it are empty.
	failure error
}

// subject is the object on trial.
type subject struct {
	namespace, name, version string
	store                    *sandbox.Store
	stored                   map[string]any
	// violations has how it is invalid under the next CRD, by version.
	violations map[string][]schema.Violation
}

// verdict is what a trial found out about one object.
type verdict struct {
	harms []harm
	// untried says why the verdict is not whole, and needs says whose webhook would complete it.
	untried string
	needs   *schema.CRD
	// masked is set if a request fails today. It may work for another object of the class, and then fail next.
	masked bool
	hidden bool
	// unmoved is set if a migration has nothing to try on it.
	unmoved bool
}

func (c *change) newTrial(webhook string) *trial {
	options := sandbox.Options{Release: c.cluster.Release().From, Webhook: webhook, Memory: &sandbox.Memory{}}
	t := &trial{change: c, next: &server{crd: c.next, options: options}}
	if c.today != nil {
		t.today = &server{crd: c.today, options: options}
	}
	return t
}

// try returns the verdict on a stored object that can be read.
func (t *trial) try(ctx context.Context, record source.Record) verdict {
	value := t.cluster.Decoder().Read(record.Key, record.Value)
	namespace, name := t.resource.Split(record.Key)
	t.subject = subject{namespace: string(namespace), name: string(name), store: sandbox.NewStore(t.cluster, t.resource, record)}
	t.verdict = verdict{hidden: object.SecrecyOf(t.resource, value) != object.Public}
	_, t.version = cluster.SplitAPIVersion(value.APIVersion)
	t.stored, t.failure = t.store.Stored(ctx, t.namespace, t.name)

	if t.onlyRewrite {
		t.judgeRewrite(ctx)
	} else {
		t.judgeEveryday(ctx)
	}
	if t.failure != nil {
		return verdict{untried: "the requests could not be tried: " + t.failure.Error()}
	}
	return t.verdict
}

func (t *trial) judgeEveryday(ctx context.Context) {
	t.look(ctx, t.today)
	t.look(ctx, t.next)
	t.judgeValidity(ctx)
	if t.today != nil {
		for _, p := range t.probes(ctx) {
			t.ask(ctx, p)
		}
		t.judgeTransitions(ctx)
		t.judgeMigration(ctx)
	}
}

func (t *trial) ask(ctx context.Context, p probe) {
	t.judge(p, t.send(ctx, t.today, p, p.today), t.send(ctx, t.next, p, p.next))
}

func (t *trial) look(ctx context.Context, s *server) {
	if s == nil {
		return
	}
	s.views = map[string]sandbox.Answer{}
	for _, v := range s.crd.Versions {
		if v.Served || v.Storage || v.Name == t.version {
			s.views[v.Name] = t.get(ctx, s, t.store, v.Name)
		}
	}
}

func (t *trial) get(ctx context.Context, s *server, store *sandbox.Store, version string) sandbox.Answer {
	request := sandbox.Request{Verb: sandbox.Get, Version: version, Namespace: t.namespace, Name: t.name}
	return t.keep(s.do(ctx, store, request, true))
}

func (t *trial) keep(answer sandbox.Answer, err error) sandbox.Answer {
	t.failure = cmp.Or(t.failure, err)
	return answer
}

// request addresses a request to the object, and sends it as a client would.
func (t *trial) request(ctx context.Context, s *server, store *sandbox.Store, r sandbox.Request) sandbox.Answer {
	if r.Namespace = t.namespace; r.Verb != sandbox.List {
		r.Name = t.name
	}
	if part, _ := r.Body.(map[string]any); r.Verb == sandbox.Apply {
		body, metadata := map[string]any{}, map[string]any{}
		owned, _ := part["metadata"].(map[string]any)
		maps.Copy(body, part)
		maps.Copy(metadata, owned)
		metadata["name"] = t.name
		body["apiVersion"], body["kind"], body["metadata"] = s.crd.Group+"/"+r.Version, s.crd.Kind, metadata
		r.Body = body
	}
	return t.keep(s.do(ctx, store, r, false))
}

// outcome is what came of a request.
type outcome struct {
	sandbox.Answer
	// afterwards is the object after a write, at the version that it was stored at before.
	afterwards sandbox.Answer
}

// send works on a fork, so each request meets the object as it is stored.
func (t *trial) send(ctx context.Context, s *server, p probe, r sandbox.Request) (o outcome) {
	if r.Verb == sandbox.Get && r.Subresource == "" {
		return outcome{Answer: s.views[r.Version]}
	}
	store := t.store.Fork()
	if p.rewritten {
		if moved := t.request(ctx, s, store, rewrite(s.crd)); moved.Unheard != "" {
			return outcome{Answer: moved}
		}
	}
	if o.Answer = t.request(ctx, s, store, r); o.OK() && p.kind != read {
		o.afterwards = t.get(ctx, s, store, t.version)
	}
	return o
}
