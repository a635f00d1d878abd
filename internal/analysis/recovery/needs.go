package recovery

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/query"
)

// need takes an object that another cannot work without.
func (p *planner) need(user *item, resource, name string) {
	if name == "" {
		return
	}
	r := p.past.Named(resource)
	key := r.Key(query.Namespace(r, user.Namespace), name)
	if it := p.past.at(key); it == nil {
		p.missed[key] = append(p.missed[key], user)
	} else if !isBuiltinRole(it) {
		it.users = append(it.users, user)
		p.add(it)
	}
}

// isBuiltinRole recognises the roles that every cluster has of its own.
func isBuiltinRole(it *item) bool {
	return (it.Resource == roles || it.Resource == clusterRoles) && it.text("metadata", "annotations", rbacv1.AutoUpdateAnnotationKey) != ""
}

// chooseNeeded takes what an object cannot work without, and does not own.
func (p *planner) chooseNeeded(it *item) {
	if len(p.WithNamespaces) > 0 {
		p.chooseRoles(it)
	}
	if it.Namespace != "" {
		p.add(p.past.find(namespaces, "", it.Namespace))
	}
	switch it.Resource {
	case secrets:
		p.need(it, accounts, it.stored().GetAnnotations()[corev1.ServiceAccountNameKey])
	case statefulSets:
		// Without its claims, a StatefulSet makes empty ones under their names.
		for _, template := range objectsAt(it.stored().Object, "spec", "volumeClaimTemplates") {
			prefix := p.past.Named(claims).Key(it.Namespace, textAt(template, "metadata", "name")+"-"+it.Name+"-")
			for _, entry := range p.past.under(prefix) {
				if ordinal.Match(entry.Key[len(prefix):]) {
					p.add(p.past.open(entry))
				}
			}
		}
	}
	if pod := podOf(it); pod != nil {
		it.runsPods = true
		p.chooseNeededByPod(it, pod)
	}
}

func (p *planner) chooseNeededByPod(it *item, pod *corev1.Pod) {
	each := func(resource string) podutil.Visitor {
		return func(name string) bool {
			p.need(it, resource, name)
			return true
		}
	}
	p.need(it, accounts, pod.Spec.ServiceAccountName)
	podutil.VisitPodSecretNames(pod, each(secrets))
	podutil.VisitPodConfigmapNames(pod, each(configMaps))
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			p.need(it, claims, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	if len(p.WithNamespaces) == 0 {
		return
	}
	if !strings.HasPrefix(pod.Spec.PriorityClassName, "system-") {
		p.need(it, priorityClasses, pod.Spec.PriorityClassName)
	}
	if pod.Spec.RuntimeClassName != nil {
		p.need(it, runtimeClasses, *pod.Spec.RuntimeClassName)
	}
}

// chooseRoles takes the role of a binding, and the parts of a role that is put together from others.
func (p *planner) chooseRoles(it *item) {
	if it.Resource == clusterRoleBindings || it.Resource == roleBindings {
		resource := roles
		if it.text("roleRef", "kind") == "ClusterRole" {
			resource = clusterRoles
		}
		p.need(it, resource, it.text("roleRef", "name"))
	}
	if it.Resource != clusterRoles {
		return
	}
	for _, stored := range objectsAt(it.stored().Object, "aggregationRule", "clusterRoleSelectors") {
		var written metav1.LabelSelector
		if runtime.DefaultUnstructuredConverter.FromUnstructured(stored, &written) != nil {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(&written)
		for _, entry := range p.past.under(p.past.Named(clusterRoles).Folder) {
			if part := p.past.open(entry); err == nil && selector.Matches(labels.Set(part.stored().GetLabels())) {
				p.need(it, clusterRoles, part.Name)
			}
		}
	}
}

var ordinal = regexp.MustCompile(`^\d+$`)

// podOf returns the Pod that a workload runs, or nil.
func podOf(it *item) *corev1.Pod {
	path := []string{"spec", "template", "spec"}
	switch it.Resource {
	case pods:
		path = []string{"spec"}
	case cronJobs:
		path = []string{"spec", "jobTemplate", "spec", "template", "spec"}
	case deployments, statefulSets, daemonSets, replicaSets, jobs, "replicationcontrollers":
	default:
		return nil
	}
	if spec := builtin.PodSpec(it.object().Typed()); spec != nil {
		return &corev1.Pod{Spec: *spec}
	}
	var pod corev1.Pod
	found, _, _ := unstructured.NestedFieldNoCopy(it.stored().Object, path...)
	spec, _ := found.(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod.Spec) != nil {
		return nil
	}
	return &pod
}
