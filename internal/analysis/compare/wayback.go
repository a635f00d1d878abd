package compare

import (
	"context"
	"errors"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// wayBack is what became of a value when the webhook converted AFTER to BEFORE's version.
type wayBack byte

const (
	notAsked wayBack = iota
	cameBack
	stayedAway
)

// converter reads objects through the sandbox, on one goroutine.
type converter struct {
	cluster *cluster.Cluster
	address string
	// crd is the one that server serves, or that it could not be started for.
	crd      *schema.CRD
	server   *sandbox.Server
	unusable error
	// hidden is set once an object with a secret was sent. The webhook may repeat it in any later answer.
	hidden bool
}

func (c *converter) read(ctx context.Context, crd *schema.CRD, s side, version string) (map[string]any, error) {
	if crd != c.crd {
		c.crd = crd
		c.server, c.unusable = sandbox.Start(crd, sandbox.Options{Webhook: c.address, ServeAll: true})
	}
	if c.unusable != nil {
		return nil, c.unusable
	}
	namespace, name := s.resource.Split(s.key)
	request := sandbox.Request{Verb: sandbox.Get, Version: version, Namespace: string(namespace), Name: string(name)}
	answer, err := c.server.Do(ctx, sandbox.NewStore(c.cluster, s.resource, s.record), request)
	switch {
	case err != nil:
		return nil, err
	case answer.Unheard != "":
		return nil, errors.New("the webhook was not heard: " + answer.Unheard)
	case !answer.OK():
		return nil, errors.New(answer.Words(c.hidden))
	}
	return answer.Object, nil
}

// convertBack asks the webhook, if the user named one. It returns why there is no answer.
func (p *migratedPair) convertBack() (unread string) {
	crd := p.conversion.converter
	if p.readBack == nil || crd == nil {
		return ""
	}
	_, version := cluster.SplitAPIVersion(p.before.APIVersion)
	back, err := p.readBack(crd, p.after, version, p.hidden)
	if err != nil {
		return "it could not be converted back to " + version + ": " + err.Error()
	}
	was, _, _ := p.before.Object() // its deltas were made already
	harm := Answers(was, back, crd.Version(version))
	p.away, p.backReordered = map[fieldpath.Path]bool{}, harm.Reordered
	for _, path := range slices.Concat(harm.Lost, harm.Changed) {
		p.away[path] = true
	}
	return ""
}

func (p *migratedPair) wayBackOf(path fieldpath.Path) wayBack {
	if p.away == nil {
		return notAsked
	}
	for ; !p.away[path]; path = path.Parent() {
		if path == "" {
			return cameBack
		}
	}
	return stayedAway
}

// readBack reads an object at another version.
type readBack func(crd *schema.CRD, s side, version string, hidden bool) (map[string]any, error)

// newReadBack returns nil if there is no address.
func newReadBack(ctx context.Context, from *cluster.Cluster, address string) readBack {
	if address == "" {
		return nil
	}
	c := &converter{cluster: from, address: address}
	return func(crd *schema.CRD, s side, version string, hidden bool) (map[string]any, error) {
		c.hidden = c.hidden || hidden
		return c.read(ctx, crd, s, version)
	}
}
