// Package repair works out the writes of a migration: for each object one JSON patch, which the sandbox runs before it is offered.
//
// A plan tries its Job on stored objects, through Patcher.Try. Its script gives the same Job to `etcdscope patches`, with
// the objects as kubectl reads them at that moment, and sends the Batches. So a plan does not go stale when objects change.
package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Patcher makes and tries the patches of one job.
type Patcher struct {
	job remedy.Job
	// crd and server are nil for a built-in resource.
	crd    *schema.CRD
	server *sandbox.Server
	// moves is nil unless a webhook converts.
	moves *moves
	// harmless has the verdict on each class that was tried. It is nil where refusals count, which depend on values.
	harmless map[string]bool
}

// NewPatcher starts a sandbox for a CRD, which may be nil. It hears no webhook.
func NewPatcher(job remedy.Job, crd *schema.CRD) (p *Patcher, err error) {
	p = &Patcher{job: job, crd: crd}
	if crd != nil {
		p.server, err = sandbox.Start(crd, sandbox.Options{Release: catalog.Release(job.Release), ServeAll: true})
	}
	return p, err
}

// NewHarmFinder is a quicker NewPatcher, for trials whose Refusal does not count.
func NewHarmFinder(job remedy.Job, crd *schema.CRD) (*Patcher, error) {
	crd, err := crd.WithoutRules()
	if err != nil {
		return nil, err
	}
	p, err := NewPatcher(job, crd)
	p.harmless = map[string]bool{}
	return p, err
}

// patch is the write of one object.
type patch struct {
	manager    string
	operations []script.Operation
	// owners are the entries of managedFields that must be there afterwards.
	owners []*entry
	// merges is set if two entries become one.
	merges bool
}

func (p *Patcher) patchOf(object *unstructured.Unstructured) (patch, error) {
	write, err := p.repointManagers(object)
	if err == nil && p.job.Owners.Kind != "" {
		p.repointOwners(object, &write)
	}
	return write, err
}

// Trial is what the sandbox made of a write. Harm and Refusal hold no stored value.
type Trial struct {
	// Harm says which value or owner is lost, and Refusal that the write fails.
	Harm, Refusal string
	// Merges is set if a change of each entry's apiVersion alone would lose an owner.
	Merges bool
}

// Try sends the job's patch of a stored object to the sandbox. It is for a CRD with no webhook.
func (p *Patcher) Try(ctx context.Context, store *sandbox.Store, namespace, name string) (Trial, error) {
	stored, err := store.Stored(ctx, namespace, name)
	if err != nil || stored == nil {
		return Trial{}, err
	}
	object := &unstructured.Unstructured{Object: stored}
	write, err := p.patchOf(object)
	if err != nil {
		return Trial{}, err
	}
	if p.harmless != nil && p.isHarmless(ctx, object, write) {
		return Trial{Merges: write.merges}, nil
	}
	trial, err := p.try(ctx, store, object, write)
	trial.Merges = write.merges
	return trial, err
}

func (p *Patcher) try(ctx context.Context, store *sandbox.Store, object *unstructured.Unstructured, write patch) (Trial, error) {
	_, version := cluster.SplitAPIVersion(object.GetAPIVersion())
	read := sandbox.Request{Verb: sandbox.Get, Version: version, Namespace: object.GetNamespace(), Name: object.GetName()}
	send := read
	send.Verb, send.Version, send.Manager = sandbox.JSONPatch, p.crd.StorageVersion, write.manager
	send.Body = append([]script.Operation{}, write.operations...)
	var seen []map[string]any
	untouched := store.Fork()
	for _, request := range []sandbox.Request{read, send, read} {
		answer, err := p.server.Do(ctx, store, request)
		switch {
		case err != nil || answer.Unheard != "":
			return Trial{}, err // only for a manager at a version that stays, which the real server's webhook converts to
		case !answer.OK():
			return Trial{Refusal: fmt.Sprintf("the API server would refuse its write, with HTTP %d", answer.Code)}, nil
		}
		seen = append(seen, answer.Object)
	}
	readAt := p.crd.Version(version)
	if lost := lostValues(compare.Answers(seen[0], seen[2], readAt), readAt); lost != "" && !p.job.AllowLoss {
		return Trial{Harm: "its write would lose " + lost}, nil
	}
	if p.job.AllowUnowned {
		return Trial{}, nil
	}
	if names := dispossessed(write.owners, &unstructured.Unstructured{Object: seen[2]}); len(names) > 0 {
		return Trial{Harm: "its write would take fields from field manager " + report.Some(names, 3)}, nil
	}
	broken, err := p.brokenApply(ctx, untouched, store, object)
	if broken != "" {
		return Trial{Harm: "after its write, the API server would refuse a server-side apply through " + broken}, nil
	}
	return Trial{}, err
}

// brokenApply returns an applier's version through which an apply works only before the write.
// An apply converts the object to each manager's version, whose schema may not take it.
func (p *Patcher) brokenApply(ctx context.Context, before, after *sandbox.Store, object *unstructured.Unstructured) (string, error) {
	tried := map[string]bool{p.crd.StorageVersion: true}
	for _, e := range object.GetManagedFields() {
		_, version := cluster.SplitAPIVersion(e.APIVersion)
		if v := p.crd.Version(version); string(e.Operation) != applied || v == nil || !v.Served || tried[version] {
			continue
		}
		tried[version] = true
		metadata := map[string]any{"name": object.GetName(), "labels": map[string]any{"etcdscope.example/trial": "x"}}
		apply := sandbox.Request{
			Verb: sandbox.Apply, Version: version, Namespace: object.GetNamespace(), Name: object.GetName(),
			Body: map[string]any{"apiVersion": e.APIVersion, "kind": object.GetKind(), "metadata": metadata},
		}
		answer, err := p.server.Do(ctx, after.Fork(), apply)
		if err == nil && answer.Refused() {
			if answer, err = p.server.Do(ctx, before.Fork(), apply); answer.OK() {
				return version, nil
			}
		}
		if err != nil {
			return "", err
		}
	}
	return "", nil
}

// lostValues names places as the schema does, since the keys of a map may be secret.
func lostValues(harm compare.Harm, version *schema.Version) string {
	var places []string
	for _, path := range slices.Concat(harm.Lost, harm.Changed, harm.Reordered) {
		if path.Within("/metadata") {
			places = append(places, ".metadata") // no schema declares its fields
		} else {
			places = append(places, version.Declared(path).AnyItem().String())
		}
	}
	if len(places) == 0 {
		return ""
	}
	return report.Some(slices.Compact(places), 3)
}

// dispossessed returns the managers that own less than they should. An ownerReference is lent: see repointOwners.
func dispossessed(want []*entry, object *unstructured.Unstructured) (names []string) {
	have := map[identity]*fieldpath.Set{}
	for _, e := range entriesOf(object) {
		have[e.identity()] = e.fields
	}
	for _, e := range want {
		for _, path := range pathsOf(e.fields.Leaves()) {
			if !strings.HasPrefix(path.String(), ".metadata.ownerReferences") && !covers(have[e.identity()], path) {
				names = append(names, fmt.Sprintf("%+q", e.manager))
				break
			}
		}
	}
	return names
}

// covers allows for a list or map that has become atomic, and is owned whole.
func covers(set *fieldpath.Set, path fieldpath.Path) bool {
	for length := len(path); set != nil && length > 0; length-- {
		if set.Has(path[:length]) && (length == len(path) || set.Leaves().Has(path[:length])) {
			return true
		}
	}
	return false
}
