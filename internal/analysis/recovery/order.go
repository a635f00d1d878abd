package recovery

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy"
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
	case err == nil && crd.Webhook && it.recreation.Manifest.GroupVersionKind().Version != crd.StorageVersion:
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
	foreignCRDs map[string]*remedy.Handle
	// outsiders are the owners that the plan does not have.
	outsiders []*remedy.Handle
}

func (p *planner) write(ctx context.Context) error {
	w := writer{planner: p, byStep: map[step][]*item{}, foreignCRDs: map[string]*remedy.Handle{}}
	w.declare()
	bindings, err := p.bind(ctx)
	if err != nil {
		return err
	}
	links := map[step][]link{}
	for _, it := range p.chosen {
		if it.recreation != nil && !adopted(it) {
			if l := w.link(it); len(l.owners) > 0 {
				links[l.after] = append(links[l.after], l)
			}
		}
	}
	w.checks(bindings)
	for _, step := range steps {
		w.create(step, bindings)
		if len(links[step]) > 0 {
			p.script.Begin("owners")
		}
		if step == stepWorkloads {
			p.script.Look(w.outsiders...)
		}
		for _, l := range links[step] {
			p.script.Link(l.dependent, l.owners)
		}
	}
	return nil
}

// link is an object and its owners. It is set as soon as they all exist: an operator that starts must
// find its objects owned, and its webhook would refuse the patch until the operator runs.
type link struct {
	dependent *remedy.Handle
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
		if it.recreation != nil {
			w.byStep[stepOf(it)] = append(w.byStep[stepOf(it)], it)
		}
	}
	for _, step := range steps {
		for _, it := range w.byStep[step] {
			it.handle = w.script.Add(it.recreation.Manifest.Object, w.crdOf(it))
			w.summary.Restored = append(w.summary.Restored,
				report.RestoredObject{ObjectName: it.ObjectName, Step: string(step), File: it.handle.File, Salvage: cluster.SalvageOf(it.entry.Origin)})
			if step == stepConverted {
				w.warn(it.ObjectName, "its CRD's conversion webhook must answer first; if apply.sh stops there, run it again when the operator is up")
			}
		}
	}
}

// crdOf returns nil for an object that has no CRD.
func (w *writer) crdOf(it *item) *remedy.Handle {
	if it.entry.Resource.Type != report.Custom {
		return nil
	}
	if crd := w.byKey[w.past.Named(cluster.CRDResource).Key("", it.Resource)]; crd != nil && crd.recreation != nil {
		return crd.handle
	}
	if w.foreignCRDs[it.Resource] == nil {
		w.foreignCRDs[it.Resource] = w.script.Mention("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", it.Resource, nil)
	}
	return w.foreignCRDs[it.Resource]
}

// link finds each owner in the source, by its UID.
func (w *writer) link(it *item) link {
	l := link{dependent: it.handle, after: stepOf(it)}
	for _, reference := range it.recreation.Owners {
		owner := w.byUID[reference.UID]
		if resource := w.past.kinds[schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()]; owner == nil && resource != nil {
			owner = w.past.at(resource.Key(listing.Namespace(resource, it.Namespace), reference.Name))
		}
		switch {
		case owner == nil || owner.stored.GetUID() != reference.UID || owner.Namespace != "" && owner.Namespace != it.Namespace:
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
			owner.handle = w.script.Mention(reference.APIVersion, owner.object.Kind, namespace, name, w.crdOf(owner))
			w.outsiders = append(w.outsiders, owner.handle)
		}
		if owner.recreation == nil {
			l.waitFor(stepWorkloads) // when the outsiders are looked up
		} else {
			l.waitFor(stepOf(owner))
		}
		l.owners = append(l.owners, remedy.Owner{Handle: owner.handle, Reference: reference})
	}
	return l
}

// servedVersion returns an apiVersion at which the garbage collector finds an owner.
func servedVersion(owner *item) string {
	if r, err := owner.object.Recreate(); err == nil {
		return r.Manifest.GetAPIVersion()
	}
	return owner.object.APIVersion
}

// checks writes the steps that can stop the script before it changes anything.
func (w *writer) checks(bindings []remedy.Binding) {
	w.script.CheckCluster(w.clusterUID())
	if slices.ContainsFunc(w.chosen, func(it *item) bool {
		return it.omission == report.OmittedHidden || it.omission == report.OmittedUnreadable
	}) {
		w.script.Warn("this plan lacks Secrets, or objects that could not be read; summary.txt names them")
	}
	if w.summary.Result != report.Pass {
		w.script.Warn("the source is incomplete, so objects may be missing or out of date; summary.txt says why")
	}
	names := slices.Sorted(maps.Keys(w.foreignCRDs))
	var looked []*remedy.Handle
	for _, name := range names {
		looked = append(looked, w.foreignCRDs[name])
	}
	for _, b := range bindings {
		looked = append(looked, b.Claim, b.Volume)
	}
	w.script.Look(append(looked, w.originals...)...)
	users := map[string][]*remedy.Handle{}
	for _, it := range slices.Concat(w.byStep[stepCustom], w.byStep[stepConverted]) {
		users[it.Resource] = append(users[it.Resource], it.handle)
	}
	for _, name := range names {
		w.script.Need(w.foreignCRDs[name], users[name])
	}
	for _, b := range bindings {
		w.script.CheckVolume(b)
	}
	for _, volume := range w.originals {
		w.script.CheckReserved(volume)
	}
}

// clusterUID is that of the source's namespace kube-system, or "".
func (p *planner) clusterUID() string {
	if system := p.past.find(namespaces, "", metav1.NamespaceSystem); system != nil {
		return string(system.stored.GetUID())
	}
	return ""
}

func (w *writer) create(step step, bindings []remedy.Binding) {
	var handles []*remedy.Handle
	for _, it := range w.byStep[step] {
		handles = append(handles, it.handle)
	}
	if len(handles) == 0 {
		return
	}
	w.script.Begin(string(step))
	if step == stepClaims {
		var volumes []*remedy.Handle
		for _, b := range bindings {
			w.script.Rebind(b)
			volumes = append(volumes, b.Volume)
		}
		handles = append(volumes, handles...)
	}
	w.script.Create(handles...)
	if step == stepCRDs {
		w.script.Establish(handles...)
	}
	for _, it := range w.byStep[step] {
		if len(it.recreation.Status) > 0 {
			w.script.RestoreStatus(it.handle, it.recreation.Status)
		}
	}
	for _, it := range w.byStep[step] {
		if it.recreation.Managers != nil {
			w.script.RestoreManagers(it.handle, it.recreation.Managers)
		}
		if it.Resource == accounts && it.Name == "default" {
			if namespace := w.past.find(namespaces, "", it.Namespace); namespace != nil && namespace.recreation != nil {
				w.script.RestoreDefaultAccount(it.handle, namespace.handle)
			}
		}
	}
}
