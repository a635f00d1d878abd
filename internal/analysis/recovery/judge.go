package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// judge decides for each chosen object whether it comes back, and in what form.
func (p *planner) judge(ctx context.Context) error {
	for _, it := range p.chosen {
		if it.Resource == accounts && it.omission == "" {
			p.judgeAlone(it)
		}
	}
	if err := p.omitDoneLater(ctx); err != nil {
		return err
	}
	for _, it := range p.chosen {
		if it.staysAway() {
			p.omitDependents(it)
		}
	}
	for _, it := range p.chosen {
		if it.comeback != nil && p.ToNamespace != "" {
			if why := notCopied(it); why != "" {
				it.omit(report.OmittedUnsafe, why)
			} else {
				p.warn(it.ObjectName, it.comeback.copyWarnings...)
			}
		}
		if err := cmp.Or(p.omitIfPresent(ctx, it), p.warnIfStillDeleting(ctx, it)); err != nil {
			return err
		}
		if it.comeback != nil {
			p.warn(it.ObjectName, it.comeback.warnings...)
		}
	}
	return nil
}

func (p *planner) judgeAlone(it *item) {
	if it.Resource == "events" || it.object().Err == nil && p.regenerates(it) {
		it.omit(report.OmittedRegenerated, "the cluster makes them again, or no longer needs them")
		return
	}
	recreation, err := it.object().Recreate()
	switch {
	case it.object().Finished():
		it.omit(report.OmittedFinished, "it has finished, and would run again")
	case errors.Is(err, object.ErrNeedsReveal):
		it.omit(report.OmittedHidden, "it holds secrets; add --reveal, or what needs it will not start")
	case fault.Hint(err) != "":
		it.omit(report.OmittedUnreadable, err.Error()+"; "+fault.Hint(err))
	case err != nil:
		it.omit(report.OmittedUnreadable, err.Error())
	case unfit(it, recreation) != "":
		it.omit(report.OmittedUnreadable, unfit(it, recreation))
	case (it.Resource == jobs || it.Resource == pods) && it.entry.Origin.Doubts&source.MaybeStale != 0:
		it.omit(report.OmittedUnsafe, "it may have finished after this value was stored, and would run again")
	// A claim that a Pod still uses can be in this state for months, and holds data.
	case it.deleting() && !p.emptying && !it.named && it.Resource != claims && it.Resource != namespaces:
		it.omit(report.OmittedUnsafe, "it was already being deleted")
	case recreation.TokenOf() != "" && p.past.find(accounts, it.Namespace, recreation.TokenOf()) == nil:
		it.omit(report.OmittedUnsafe, "its ServiceAccount is gone, so it would be deleted at once")
	default:
		it.comeback = p.newComeback(it, recreation)
		it.succeeded = hasSucceeded(it)
		p.keepOrDrop(it)
	}
}

// unfit says why kubectl would refuse a manifest, or make something other than its key says.
func unfit(it *item, recreation *object.Recreation) string {
	resource, manifest := it.entry.Resource, recreation.Manifest
	_, crdErr := resource.CRD()
	_, versionErr := it.object().Version()
	switch {
	case resource.Type == report.Orphaned:
		return "its CRD is not in the source"
	case resource.Type == report.Custom && (crdErr != nil || versionErr != nil):
		return versionErr.Error()
	case it.object().Missing != "":
		return "only a part of it can be read: " + it.object().Missing
	case it.entry.Origin.Doubts&source.Torn != 0:
		return "only the first part of its value survives"
	case manifest.GetName() != it.Name || manifest.GetNamespace() != it.Namespace:
		return "the name or the namespace in it is not that of its key"
	case resource.Kind != "" && (manifest.GetKind() != resource.Kind || manifest.GroupVersionKind().Group != resource.Group):
		return fmt.Sprintf("it is a %s %s, which cannot be created as one of %s", manifest.GetAPIVersion(), manifest.GetKind(), resource.Name)
	case manifest.Object["items"] != nil:
		return "it has a field named items, so kubectl would create those in its place"
	}
	return ""
}

// regenerates adds to what any export leaves out, and keeps what a rollout's history and the first Pods need.
func (p *planner) regenerates(it *item) bool {
	controller := it.controller()
	switch it.Resource {
	case accounts:
		return it.object().Regenerated(false) && !p.needsDefaultAccount(it.Namespace)
	case pods:
		return controller != nil || it.stored().GetAnnotations()[corev1.MirrorPodAnnotationKey] != ""
	case jobs:
		return controller != nil && controller.Kind == "CronJob" && !it.named
	case "endpointslices.discovery.k8s.io":
		return controller != nil
	case "endpoints":
		if service := p.past.find(services, it.Namespace, it.Name); service != nil {
			selector, _, _ := unstructured.NestedStringMap(service.stored().Object, "spec", "selector")
			return len(selector) > 0
		}
	case "leases.coordination.k8s.io":
		return !it.named
	}
	return it.object().Regenerated(false)
}

// needsDefaultAccount reports whether something is created that is refused, or deleted, if the controller is late with it.
func (p *planner) needsDefaultAccount(namespace string) bool {
	for _, resource := range []string{pods, secrets} {
		if slices.ContainsFunc(p.past.under(p.past.Named(resource).FolderOf(namespace)), func(entry cluster.Entry) bool {
			it := p.byKey[string(entry.Key)]
			return it != nil && (it.Resource == pods && !p.regenerates(it) || it.stored().GetAnnotations()[corev1.ServiceAccountNameKey] == "default")
		}) {
			return true
		}
	}
	return false
}

// omitDependents leaves out what exists only for an owner that does not come back.
// A Job may have made a certificate that others use, or filled a claim.
func (p *planner) omitDependents(owner *item) {
	for _, it := range p.past.dependents(owner) {
		hasOther := slices.ContainsFunc(it.metadata().owners, func(r metav1.OwnerReference) bool { return !p.byUID[r.UID].staysAway() })
		wanted := it.named || it.Resource == claims && owner.Resource != pods || slices.ContainsFunc(it.users, func(user *item) bool { return !user.staysAway() })
		if !hasOther && !wanted && !it.staysAway() && it.omission != report.OmittedUnreadable {
			it.omit(report.OmittedFinished, "its owner, "+owner.String()+", does not come back")
			if owner.Resource == pods && it.Resource != claims {
				it.omit(owner.omission, owner.why)
			}
			p.omitDependents(it)
		}
	}
}

// target returns an object's namespace and name after the recovery.
func (p *planner) target(it *item) (namespace, name string) {
	switch {
	case p.ToNamespace != "" && it.Resource == namespaces:
		return "", p.ToNamespace
	case p.ToNamespace != "" && it.Namespace != "":
		return p.ToNamespace, it.Name
	}
	return it.Namespace, it.Name
}

// adopted reports whether an object is a rollout's history, which its controller takes back by its labels.
func adopted(it *item) bool {
	controller := it.controller()
	return (it.Resource == replicaSets || it.Resource == controllerRevisions) && controller != nil && strings.HasPrefix(controller.APIVersion, "apps/")
}

func midRollout(it *item) bool {
	switch it.Resource {
	case statefulSets:
		return it.text("status", "currentRevision") != it.text("status", "updateRevision")
	case deployments:
		return it.number("status", "updatedReplicas") < it.number("status", "replicas")
	case daemonSets:
		return it.number("status", "updatedNumberScheduled") < it.number("status", "currentNumberScheduled")
	}
	return false
}

// adjust changes a manifest so that creating it starts nothing early.
func (p *planner) adjust(it *item, r *object.Recreation) (warnings []string) {
	if it.Resource == replicaSets && it.controller() != nil {
		// Its owner scales up the right one. That may be another by now, if the owner was deployed again.
		set(r.Manifest.Object, int64(0), "spec", "replicas")
	}
	if status := releaseStatus(it); isBusy(status) {
		warnings = append(warnings, "helm was at work on this release ("+status+"), and will refuse to upgrade it; choose an earlier revision, or run `helm rollback` afterwards")
	}
	if midRollout(it) {
		warnings = append(warnings, "it was in the middle of a rollout, and all of its Pods start with the newer template; if that is broken, `kubectl rollout undo` goes back")
	}
	if it.Resource == volumes {
		retain(r)
		warnings = append(warnings, "it comes back with the policy Retain; check that its disk exists, and that no other volume has it")
	}
	if len(r.Status) > 0 && len(p.WithNamespaces) == 0 {
		warnings = append(warnings, "an operator that is running sees it without its status for a moment, and may do its work again; scale that to zero until apply.sh has finished")
	}
	// The new object starts at generation 1, and its operator would ignore changes up to the old number.
	delete(r.Status, "observedGeneration")
	for _, condition := range objectsAt(r.Status, "conditions") {
		delete(condition, "observedGeneration")
	}
	return warnings
}
