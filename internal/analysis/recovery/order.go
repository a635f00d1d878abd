package recovery

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
)

// step is a set of objects that are created together.
type step string

const (
	stepCRDs        step = "CRDs"
	stepNamespaces  step = "namespaces"
	stepClusterWide step = "cluster-wide objects"
	stepAccounts    step = "service accounts"
	stepSettings    step = "settings and services"
	stepClaims      step = "volumes and claims"
	stepHistory     step = "rollout history"
	stepCustom      step = "custom resources"
	stepWorkloads   step = "workloads"
	stepConverted   step = "custom resources that need a conversion webhook"
	stepGates       step = "quotas and webhooks"
)

// steps has custom resources before workloads, so that a restored operator finds them with their status,
// and last what could refuse the others.
var steps = []step{
	stepCRDs, stepNamespaces, stepClusterWide, stepAccounts, stepSettings, stepClaims, stepHistory, stepCustom, stepWorkloads, stepConverted, stepGates,
}

var stepOfResource = map[string]step{
	cluster.CRDResource: stepCRDs, namespaces: stepNamespaces, accounts: stepAccounts, claims: stepClaims,
	replicaSets: stepHistory, controllerRevisions: stepHistory,
	deployments: stepWorkloads, statefulSets: stepWorkloads, daemonSets: stepWorkloads, jobs: stepWorkloads, cronJobs: stepWorkloads,
	pods: stepWorkloads, "replicationcontrollers": stepWorkloads, "horizontalpodautoscalers.autoscaling": stepWorkloads,
	"resourcequotas": stepGates, validatingWebhooks: stepGates, mutatingWebhooks: stepGates, apiServices: stepGates,
	"validatingadmissionpolicybindings.admissionregistration.k8s.io": stepGates,
}

func stepOf(it *item) step {
	crd, err := it.entry.Resource.CRD()
	switch {
	case err == nil && crd.Webhook && schema.FromAPIVersionAndKind(it.comeback.name.APIVersion, "").Version != crd.StorageVersion:
		return stepConverted
	case err == nil:
		return stepCustom
	case stepOfResource[it.Resource] != "":
		return stepOfResource[it.Resource]
	case it.Namespace == "":
		return stepClusterWide
	}
	return stepSettings
}

// writer turns the judged objects into a script.
type writer struct {
	*planner
	byStep map[step][]*item
	// foreignCRDs are those that the plan needs and does not have, by name.
	foreignCRDs map[string]*script.Object
	// outsiders are the owners that the plan does not have.
	outsiders []*script.Object
}

func (p *planner) write(ctx context.Context) error {
	p.script = script.New(remedy.Recovery(p.clusterUID()))
	w := writer{planner: p, byStep: map[step][]*item{}, foreignCRDs: map[string]*script.Object{}}
	w.declare()
	bindings, err := p.bind(ctx)
	if err != nil {
		return err
	}
	links := map[step][]link{}
	for _, it := range p.chosen {
		if it.comeback != nil && !adopted(it) {
			if l := w.link(it); len(l.owners) > 0 {
				links[l.after] = append(links[l.after], l)
			}
		}
	}
	w.checks(bindings)
	for _, step := range steps {
		w.create(step, bindings)
		if len(links[step]) > 0 {
			p.script.Do(script.Begin("owners"))
		}
		if step == stepWorkloads {
			p.script.Do(script.Look(w.outsiders...))
		}
		for _, l := range links[step] {
			p.script.Do(remedy.RestoreOwners(p.script, l.dependent, l.owners))
		}
	}
	return nil
}

// link is an object and its owners. It is set as soon as they all exist: an operator that starts must
// find its objects owned, and its webhook would refuse the patch until the operator runs.
type link struct {
	dependent *script.Object
	owners    []remedy.Owner
	after     step
}

func (l *link) waitFor(s step) {
	if slices.Index(steps, s) > slices.Index(steps, l.after) {
		l.after = s
	}
}

// declare numbers the manifests in the order in which they are created.
func (w *writer) declare() {
	for _, it := range w.chosen {
		if it.comeback != nil {
			w.byStep[stepOf(it)] = append(w.byStep[stepOf(it)], it)
		}
	}
	for _, step := range steps {
		for _, it := range w.byStep[step] {
			it.handle = w.script.AddLater(it.comeback.name, func() any { return w.manifestOf(it) }, w.crdOf(it))
			w.summary.Restored = append(w.summary.Restored,
				report.RestoredObject{ObjectName: it.ObjectName, Step: string(step), File: it.handle.File, Salvage: cluster.SalvageOf(it.entry.Origin)})
			if step == stepConverted {
				w.warn(it.ObjectName, "its CRD's conversion webhook must answer first; if apply.sh stops there, run it again when the operator is up")
			}
		}
	}
}

// crdOf returns nil for an object that has no CRD.
func (w *writer) crdOf(it *item) *script.Object {
	if it.entry.Resource.Type != report.Custom {
		return nil
	}
	if crd := w.byKey[w.past.Named(cluster.CRDResource).Key("", it.Resource)]; crd != nil && crd.comeback != nil {
		return crd.handle
	}
	if w.foreignCRDs[it.Resource] == nil {
		w.foreignCRDs[it.Resource] = w.script.Mention(remedy.CRDName(it.Resource), nil)
	}
	return w.foreignCRDs[it.Resource]
}

// link finds each owner in the source, by its UID.
func (w *writer) link(it *item) link {
	l := link{dependent: it.handle, after: stepOf(it)}
	for _, reference := range it.comeback.owners {
		owner := w.byUID[reference.UID]
		if resource := w.past.kinds[schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()]; owner == nil && resource != nil {
			owner = w.past.at(resource.Key(query.Namespace(resource, it.Namespace), reference.Name))
		}
		switch {
		case owner == nil || owner.uid() != reference.UID || owner.Namespace != "" && owner.Namespace != it.Namespace:
			w.warn(it.ObjectName, "its owner, "+reference.Kind+" "+reference.Name+", cannot be found in the source, so it comes back without")
			continue
		case owner.omission == report.OmittedFinished:
			w.warn(it.ObjectName, "its owner, "+reference.Kind+" "+reference.Name+", has finished, so it comes back without")
			continue
		case w.ToNamespace != "" && owner.Namespace == "":
			continue // the original's owner must not take charge of a copy
		}
		reference.APIVersion = servedVersion(owner)
		if owner.handle == nil {
			namespace, name := w.target(owner)
			mention := script.Name{APIVersion: reference.APIVersion, Kind: owner.metadata().Kind, Namespace: namespace, Name: name}
			owner.handle = w.script.Mention(mention, w.crdOf(owner))
			w.outsiders = append(w.outsiders, owner.handle)
		}
		if owner.comeback == nil {
			l.waitFor(stepWorkloads) // when the outsiders are looked up
		} else {
			l.waitFor(stepOf(owner))
		}
		l.owners = append(l.owners, remedy.Owner{Object: owner.handle, Reference: reference})
	}
	return l
}

// servedVersion returns an apiVersion at which the garbage collector finds an owner.
func servedVersion(owner *item) string {
	if owner.comeback != nil {
		return owner.comeback.name.APIVersion
	}
	if owner.servedAs == "" {
		owner.servedAs = owner.object().APIVersion
		if r, err := owner.object().Recreate(); err == nil {
			owner.servedAs = r.Manifest.GetAPIVersion()
		}
	}
	return owner.servedAs
}

// checks writes the steps that can stop the script before it changes anything.
func (w *writer) checks(bindings []remedy.Binding) {
	w.warnOfLosses()
	names := slices.Sorted(maps.Keys(w.foreignCRDs))
	var looked []*script.Object
	for _, name := range names {
		looked = append(looked, w.foreignCRDs[name])
	}
	for _, b := range bindings {
		looked = append(looked, b.Claim, b.Volume)
	}
	w.script.Do(script.Look(append(looked, w.originals...)...))
	users := map[string][]*script.Object{}
	for _, it := range slices.Concat(w.byStep[stepCustom], w.byStep[stepConverted]) {
		users[it.Resource] = append(users[it.Resource], it.handle)
	}
	for _, name := range names {
		w.script.Do(remedy.NeedCRD(w.foreignCRDs[name], users[name]))
	}
	w.script.Do(remedy.CheckVolumes(w.script, bindings))
	for _, volume := range w.originals {
		w.script.Do(remedy.CheckReserved(volume))
	}
}

func (w *writer) warnOfLosses() {
	runs := func(user *item) bool { return user.comeback != nil && !adopted(user) }
	for _, it := range w.chosen {
		switch {
		case it.omission == report.OmittedHidden:
			w.losses = append(w.losses, "this plan lacks Secrets, because it was made without --reveal")
		case it.omission == report.OmittedUnreadable:
			w.losses = append(w.losses, "this plan lacks objects that could not be read")
		case it.omission == report.OmittedDeleted && slices.ContainsFunc(w.missed[string(it.entry.Key)], runs):
			w.losses = append(w.losses, "this plan lacks objects that others need, because they were deleted earlier")
		}
	}
	if len(w.summary.Coverage) > 0 {
		w.losses = append(w.losses, "the source is incomplete, so objects may be missing or out of date")
	}
	slices.Sort(w.losses)
	for _, loss := range slices.Compact(w.losses) {
		w.script.Do(script.Warn(loss + "; see summary.txt"))
	}
}

// clusterUID is that of the source's namespace kube-system, or "".
func (p *planner) clusterUID() string {
	if system := p.past.find(namespaces, "", metav1.NamespaceSystem); system != nil {
		return string(system.stored().GetUID())
	}
	return ""
}

func (w *writer) create(step step, bindings []remedy.Binding) {
	var handles []*script.Object
	for _, it := range w.byStep[step] {
		handles = append(handles, it.handle)
	}
	if len(handles) == 0 {
		return
	}
	w.script.Do(script.Begin(string(step)))
	if step == stepClaims {
		var volumes []*script.Object
		for _, b := range bindings {
			w.script.Do(b.Rebind(w.script))
			volumes = append(volumes, b.Volume)
		}
		handles = append(volumes, handles...)
	}
	w.script.Do(script.Create(handles...))
	if step == stepCRDs {
		w.script.Do(script.Establish(handles...))
	}
	for _, it := range w.byStep[step] {
		if it.comeback.hasStatus {
			w.script.Do(remedy.RestoreStatus(w.script, it.handle, func() map[string]any { return w.documentsOf(it).status }))
		}
	}
	for _, it := range w.byStep[step] {
		if it.comeback.hasManagers {
			w.script.Do(remedy.RestoreManagers(w.script, it.handle, func() []any { return w.documentsOf(it).managers }))
		}
		if it.Resource == accounts && it.Name == "default" {
			if namespace := w.past.find(namespaces, "", it.Namespace); namespace != nil && namespace.comeback != nil {
				w.script.Do(remedy.RestoreDefaultAccount(w.script, it.handle, namespace.handle))
			}
		}
	}
}
