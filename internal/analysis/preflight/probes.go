package preflight

import (
	"cmp"
	"context"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
)

type probeKind int

const (
	read probeKind = iota
	// touch writes nothing but a label, so it must leave every value and owner as it is.
	touch
	edit
	serverSideApply
)

// probe is one everyday request, as today's CRD and the next get it.
type probe struct {
	kind        probeKind
	what        string
	today, next sandbox.Request
	// edits is the place that both requests change, if there is one.
	edits fieldpath.Path
	// rewritten sends it after any other write has moved the object to the storage version.
	rewritten bool
}

func (p probe) String() string {
	text := p.what + " through " + p.next.Version
	if p.rewritten {
		text += ", once the object is rewritten"
	}
	return text
}

const probeLabel = "etcdscope.example/preflight"

func labelled() map[string]any {
	return map[string]any{"metadata": map[string]any{"labels": map[string]any{probeLabel: "x"}}}
}

// probesThrough returns what the clients of one version send. Subresources and selectors are those that they have today.
func (t *trial) probesThrough(ctx context.Context, v, baseline *schema.Version) []probe {
	var probes []probe
	add := func(kind probeKind, what string, request sandbox.Request) {
		p := probe{kind: kind, what: what, today: request, next: request}
		p.today.Version, p.next.Version = baseline.Name, v.Name
		probes = append(probes, p)
	}
	add(read, "GET", sandbox.Request{Verb: sandbox.Get})
	add(read, "LIST", t.list(fields.Everything()))
	// A new version behind a webhook has fields of its own.
	if baseline.Name == v.Name || !t.next.crd.Webhook {
		for _, field := range baseline.Spec().SelectableFields {
			name := strings.TrimPrefix(field.JSONPath, ".")
			add(read, "LIST with a field selector on "+name, t.list(fields.OneTermNotEqualSelector(name, probeLabel)))
		}
	}
	add(touch, "a new label", sandbox.Request{Verb: sandbox.Merge, Body: labelled()})
	add(serverSideApply, "server-side apply of a label", sandbox.Request{Verb: sandbox.Apply, Body: labelled()})
	subresources := subresourcesOf(baseline)
	if subresources.Status != nil {
		add(touch, "a write to the subresource /status", sandbox.Request{Verb: sandbox.Merge, Subresource: "status", Body: map[string]any{}})
	}
	if subresources.Scale != nil {
		add(read, "GET of the subresource /scale", sandbox.Request{Verb: sandbox.Get, Subresource: "scale"})
		body := map[string]any{"spec": map[string]any{"replicas": t.otherReplicas(ctx, v)}}
		add(edit, "a write to the subresource /scale", sandbox.Request{Verb: sandbox.Merge, Subresource: "scale", Body: body})
	}
	return append(probes, t.edits(ctx, v, baseline)...)
}

// list names the object, since the other objects have a trial of their own.
func (t *trial) list(selector fields.Selector) sandbox.Request {
	selector = fields.AndSelectors(fields.OneTermEqualSelector("metadata.name", t.name), selector)
	return sandbox.Request{Verb: sandbox.List, Query: url.Values{"fieldSelector": {strings.TrimSuffix(selector.String(), ",")}}}
}

// appliers returns each server-side applier's next apply: the fields that it owns, as they are.
func (t *trial) appliers() (probes []probe) {
	for _, entry := range managersOf(t.stored) {
		if !entry.applies || entry.subresource == "scale" {
			continue
		}
		// An applier whose version is not served today has moved on, or is broken already.
		v := t.today.crd.Version(entry.version)
		if v == nil || !v.Served {
			v = t.today.crd.Version(t.today.crd.PreferredVersion())
		}
		if v == nil {
			continue
		}
		if next := t.next.crd.Version(v.Name); v.Name != entry.version && (next == nil || !next.Served) {
			continue // nothing tells which version it uses
		}
		add := func(what string, body any) {
			request := sandbox.Request{Verb: sandbox.Apply, Version: v.Name, Subresource: entry.subresource, Manager: entry.name, Body: body}
			probes = append(probes, probe{kind: serverSideApply, what: what, today: request, next: request})
		}
		view := t.today.views[v.Name]
		if !view.OK() || v.Name != entry.version && t.today.crd.Webhook {
			// Its values are not known, and an apply without them would delete them.
			if next := t.next.crd.Version(v.Name); next == nil || !next.Served {
				add("server-side apply", labelled()) // refused, whatever it holds
			}
			continue
		}
		whole := ownedPart(view.Object, entry.fields, nil)
		add("server-side apply", whole)
		// Inside an atomic list, nothing tells what a manifest says from what a default has added.
		if bare := ownedPart(view.Object, entry.fields, t.root); !reflect.DeepEqual(bare, whole) {
			add("server-side apply of a manifest that leaves out defaults", bare)
		}
	}
	return probes
}

// probes returns every request for this object.
func (t *trial) probes(ctx context.Context) (probes []probe) {
	probes = t.appliers()
	for _, v := range t.next.crd.Versions {
		if baseline := t.baseline(v); v.Served && baseline != nil {
			probes = append(probes, t.probesThrough(ctx, v, baseline)...)
		}
	}
	// A finding shows the first requests, so the plainest go first.
	slices.SortStableFunc(probes, func(a, b probe) int { return cmp.Compare(a.kind, b.kind) })
	if t.version == t.next.crd.StorageVersion {
		return probes
	}
	// At the storage version it takes that version's defaults, which another manager's version may lack.
	for _, p := range slices.Clone(probes) {
		if p.kind == serverSideApply {
			p.rewritten = true
			probes = append(probes, p)
		}
	}
	return probes
}

// rewrite is the empty patch by which a migrator moves an object to the storage version.
func rewrite(crd *schema.CRD) sandbox.Request {
	var through string
	if crd.Version(crd.StorageVersion).Served {
		through = crd.StorageVersion
	}
	return sandbox.Request{Verb: sandbox.Merge, Version: cmp.Or(through, crd.PreferredVersion()), Body: map[string]any{}}
}
