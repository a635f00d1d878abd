package preflight

import (
	"context"
	"encoding/json"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Rehearsal is what a migration to one version would do to the objects that are stored at others.
type Rehearsal struct {
	// Objects counts those. Harmed has the ones that are in any of the next three.
	Objects                        int
	Harmed, Lost, Invalid, Refused Harmed
	Untried                        report.Coverage
}

// Harmed is the objects with one kind of harm.
type Harmed struct {
	Count  int
	Keys   []string
	Fields []report.Field
	// Example says what is wrong with the first.
	Example string
}

// Rehearse is the trial of one request, the migration's empty patch, with a version as the storage version.
// It leaves out the objects that cannot be read or whose version the CRD lacks, which an audit counts.
func Rehearse(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource, version, webhook string) (r Rehearsal, err error) {
	today, err := resource.CRD()
	if err != nil {
		return r, err
	}
	change, err := storingAt(c, resource, today, version)
	if err != nil {
		r.Untried.Add(report.Gap{Cause: report.Unreadable, Resource: resource.Name, Why: "its CRD cannot be served: " + err.Error()})
		return r, nil //nolint:nilerr // it is in the answer
	}
	change.onlyRewrite = true
	results, err := change.tryAll(ctx, webhook, today.Webhook && webhook != "")
	// A webhook may repeat, in any answer, what it was sent before.
	hidden := slices.ContainsFunc(results, func(r tried) bool { return r.hidden })
	results = slices.DeleteFunc(results, func(r tried) bool { return r.unmoved })
	for _, result := range results {
		r.Objects += result.objects
		if result.untried != "" {
			r.Untried.AddObjects(report.Gap{Cause: report.Untried, Resource: resource.Name, Why: "could not be rehearsed: " + result.untried}, result.objects, result.keys...)
		}
	}
	r.Harmed = harmed(results, hidden, func(harm) bool { return true })
	r.Refused = harmed(results, hidden, func(h harm) bool { return h.refusal.Refused() })
	r.Invalid = harmed(results, hidden, func(h harm) bool { return h.request.Request == "" })
	r.Lost = harmed(results, hidden, func(h harm) bool { return h.request.Request != "" && !h.refusal.Refused() })
	return r, err
}

func storingAt(c *cluster.Cluster, resource *cluster.Resource, today *schema.CRD, version string) (*change, error) {
	today, err := today.WithoutDescriptions()
	if err != nil {
		return nil, err
	}
	definition, err := today.V1()
	if err != nil {
		return nil, err
	}
	definition.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	for i, v := range definition.Spec.Versions {
		definition.Spec.Versions[i].Storage = v.Name == version
	}
	text, err := json.Marshal(definition)
	if err != nil {
		return nil, err
	}
	next, err := schema.Parse(text)
	if err != nil {
		return nil, err
	}
	return newChange(c, resource, today, next)
}

func harmed(results []tried, hidden bool, counts func(harm) bool) Harmed {
	t := tally{paths: map[fieldpath.Path]int{}}
	for _, result := range results {
		// Owners are kept by repairing managedFields first, whatever the conversion does.
		harms := slices.DeleteFunc(slices.Clone(result.harms), func(h harm) bool { return h.rule == ownerLost.ID || !counts(h) })
		if len(harms) > 0 {
			t.add(result, harms, hidden)
		}
	}
	found := Harmed{Count: t.objects, Keys: t.keys, Fields: t.fields()}
	if len(t.requests) > 0 {
		found.Example = t.requests[0].Answer
	} else if len(t.details) > 0 {
		found.Example = t.details[0]
	}
	return found
}

// judgeRewrite holds the rewritten object to the stored one.
func (t *trial) judgeRewrite(ctx context.Context) {
	storage := t.next.crd.StorageVersion
	if t.unmoved = t.version == storage || t.next.crd.Version(t.version) == nil; t.unmoved {
		return
	}
	// The two CRDs differ only in what a write stores, so one server is enough.
	home := t.get(ctx, t.next, t.store, t.version)
	if !home.OK() {
		t.untried = "a read of it fails: " + home.Words(t.hidden)
		return
	}
	p := probe{kind: touch, what: "the migration's empty patch", next: rewrite(t.next.crd)}
	rewritten := t.send(ctx, t.next, p, p.next)
	t.today.views = map[string]sandbox.Answer{p.next.Version: rewritten.Answer, t.version: home}
	t.next.views = map[string]sandbox.Answer{p.next.Version: rewritten.Answer}
	t.judgeValidity(ctx)
	t.judge(p, outcome{Answer: home}, rewritten)
	if rewritten.OK() && rewritten.afterwards.Refused() && len(t.harms) == 0 && t.untried == "" {
		t.untried = "it cannot be read afterwards: " + rewritten.afterwards.Words(t.hidden)
	}
}
