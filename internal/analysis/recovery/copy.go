package recovery

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// originalsOnly are the annotations through which a tool would take a copy for the original.
var originalsOnly = []string{
	corev1.LastAppliedConfigAnnotation, "meta.helm.sh/release-name", "meta.helm.sh/release-namespace", "argocd.argoproj.io/tracking-id",
	"external-dns.alpha.kubernetes.io/hostname", "external-dns.alpha.kubernetes.io/internal-hostname",
}

// copy moves a manifest to another namespace, so that it takes nothing from the original.
func (p *planner) copy(it *item, r *object.Recreation) (warnings []string) {
	namespace, name := p.target(it)
	r.Manifest.SetNamespace(namespace)
	r.Manifest.SetName(name)
	// A finalizer, or an ID in the status, could make the copy's deletion clean up what the original uses.
	r.Manifest.SetFinalizers(nil)
	r.Status, r.Managers = nil, nil
	delete(r.Manifest.Object, "status")
	for _, annotation := range originalsOnly {
		unstructured.RemoveNestedField(r.Manifest.Object, "metadata", "annotations", annotation)
	}
	switch it.Resource {
	case namespaces:
		unstructured.RemoveNestedField(r.Manifest.Object, "metadata", "labels", corev1.LabelMetadataName)
	case claims:
		for _, path := range remedy.ClaimPlacement {
			unstructured.RemoveNestedField(r.Manifest.Object, path...)
		}
	case services:
		makeInternal(r.Manifest.Object)
	case jobs, cronJobs:
		set(r.Manifest.Object, true, "spec", "suspend")
		warnings = append(warnings, "the copy is suspended, so that the work is not done twice")
	case secrets:
		if r.TokenOf() != "" {
			unstructured.RemoveNestedField(r.Manifest.Object, "data", corev1.ServiceAccountNamespaceKey)
		}
	case roleBindings:
		for _, subject := range objectsAt(r.Manifest.Object, "subjects") {
			if namespaceOfSubject(subject) == it.Namespace {
				moveSubject(subject, namespace)
			}
		}
	}
	if shared := sharedVolumes(podOf(it)); len(shared) > 0 && !adopted(it) {
		warnings = append(warnings, "its Pods can write to the original's files, through volume "+report.Some(shared, 3))
	}
	if it.entry.Resource.Type == report.Custom {
		warnings = append(warnings, "its operator acts on the copy too: check that the spec names nothing outside the cluster that the original uses")
	}
	if it.Namespace != "" {
		if found := mentions(r.Manifest.Object, "", it.Namespace); len(found) > 0 {
			warnings = append(warnings, fmt.Sprintf("it still names namespace %s, so the copy may reach the original: see %s", it.Namespace, report.Some(found, 3)))
		}
	}
	return warnings
}

func moveSubject(subject map[string]any, namespace string) {
	switch _, account, _ := serviceaccount.SplitUsername(textAt(subject, "name")); subject["kind"] {
	case rbacv1.UserKind:
		subject["name"] = serviceaccount.MakeUsername(namespace, account)
	case rbacv1.GroupKind:
		subject["name"] = serviceaccount.MakeNamespaceGroupName(namespace)
	default:
		subject["namespace"] = namespace
	}
}

// sharedVolumes names the volumes that a Pod's own spec points at storage outside its namespace. The Pod may be nil.
func sharedVolumes(pod *corev1.Pod) (names []string) {
	if pod == nil {
		return nil
	}
	for _, volume := range pod.Spec.Volumes {
		outside := volume.VolumeSource
		outside.EmptyDir, outside.Secret, outside.ConfigMap, outside.Projected, outside.DownwardAPI = nil, nil, nil, nil, nil
		outside.PersistentVolumeClaim, outside.Ephemeral, outside.Image = nil, nil, nil
		if outside != (corev1.VolumeSource{}) {
			names = append(names, volume.Name)
		}
	}
	return names
}

// routes are the plurals of the kinds that take traffic by a host's name.
var routes = []string{"ingresses", "ingressroutes", "ingressroutetcps", "ingressrouteudps", "httpproxies", "virtualservices", "virtualservers"}

func notCopied(it *item) string {
	switch resource := it.entry.Resource; {
	case it.Namespace == "" && it.Resource != namespaces:
		return "it belongs to the whole cluster, so there can be no copy"
	case isRelease(it):
		return "a Helm release names the old namespace, so helm would change or uninstall the original through the copy"
	case slices.Contains(routes, resource.Plural) || resource.Group == "route.openshift.io" || resource.Group == "gateway.networking.k8s.io":
		return "a copy would take traffic from the original"
	}
	return ""
}

// makeInternal leaves a Service no address that the original has.
func makeInternal(service map[string]any) {
	if textAt(service, "spec", "clusterIP") != corev1.ClusterIPNone {
		unstructured.RemoveNestedField(service, "spec", "clusterIP")
		unstructured.RemoveNestedField(service, "spec", "clusterIPs")
	}
	if textAt(service, "spec", "type") != string(corev1.ServiceTypeExternalName) {
		set(service, string(corev1.ServiceTypeClusterIP), "spec", "type")
	}
	for _, field := range []string{
		"externalIPs", "externalTrafficPolicy", "healthCheckNodePort", "allocateLoadBalancerNodePorts", "loadBalancerIP", "loadBalancerClass", "loadBalancerSourceRanges",
	} {
		unstructured.RemoveNestedField(service, "spec", field)
	}
	for _, port := range objectsAt(service, "spec", "ports") {
		delete(port, "nodePort")
	}
}

// mentions returns the names of the fields that have a namespace as a reference, or in a DNS name.
func mentions(value any, field, namespace string) (fields []string) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			fields = append(fields, mentions(value[name], name, namespace)...)
		}
	case []any:
		for _, item := range value {
			fields = append(fields, mentions(item, field, namespace)...)
		}
	case string:
		// A Secret's data is in base64.
		if plain, err := base64.StdEncoding.DecodeString(value); err == nil && inDNSName(string(plain), namespace) || inDNSName(value, namespace) ||
			value == namespace && (strings.Contains(strings.ToLower(field), "namespace") || field == corev1.LabelMetadataName) {
			return []string{field}
		}
	}
	return slices.Compact(fields)
}

func inDNSName(text, namespace string) bool {
	return strings.Contains(text, "."+namespace+".svc") || strings.Contains(text, "."+namespace+":") || strings.Contains(text, "."+namespace+"/") ||
		strings.HasSuffix(text, "."+namespace)
}
