package timeline_test

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/analysis/timeline"
	"github.com/etcdscope/etcdscope/internal/object"
)

func TestPrivilegedKeepsOnlyWhatIsNew(t *testing.T) {
	role := func(verb string, resources ...string) *rbacv1.Role {
		return &rbacv1.Role{Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Verbs: []string{verb}, Resources: resources}}}
	}
	binding := func(role string, users ...string) *rbacv1.RoleBinding {
		b := &rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role}}
		for _, user := range users {
			b.Subjects = append(b.Subjects, rbacv1.Subject{Kind: "User", Name: user})
		}
		return b
	}
	workload := func(image string, hostPID bool, replicas int32) *appsv1.Deployment {
		pod := corev1.PodSpec{HostPID: hostPID, Containers: []corev1.Container{{Name: "c", Image: image}}}
		return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &replicas, Template: corev1.PodTemplateSpec{Spec: pod}}}
	}
	webhook := &admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{{
		ClientConfig: admissionv1.WebhookClientConfig{URL: new("https://hook.invalid/CANARY")},
		Rules:        []admissionv1.RuleWithOperations{{Rule: admissionv1.Rule{Resources: []string{"secrets"}}}},
	}}}
	steps := []struct {
		key    string
		object object.Item
		want   string
	}{
		{"roles/n/r", role("get", "pods"), ""},
		{"rolebindings/n/b", binding("r", "ann"), ""},
		{"roles/n/r", role("get", "pods", "secrets"), "allows: read Secrets"},
		{"roles/n/r", role("get", "*/exec", "secrets"), "allows: exec into Pods"},
		{"roles/n/r", role("list", "secrets"), ""},
		{"rolebindings/n/b", binding("r", "ann", "eve"), "gives Role r to User eve in its namespace: read Secrets"},
		{"rolebindings/n/b", binding("r", "eve"), ""},
		{"rolebindings/n/early", binding("late", "eve"), "gives Role late to User eve in its namespace: impersonate"},
		{"roles/n/late", role("impersonate", "serviceaccounts"), "allows: impersonate"},
		{"deployments/n/d", workload("a", false, 1), ""},
		{"deployments/n/d", workload("b", false, 1), ""},
		{"deployments/n/d", workload("b", true, 1), "shares the node's processes"},
		{"deployments/n/d", workload("b", true, 2), ""},
		{"deployments/n/d", workload("c", true, 2), "shares the node's processes"},
		{"secrets/n/plain", &corev1.Secret{}, ""},
		{"mutatingwebhookconfigurations/w", webhook, "lets a webhook see and change requests (secrets at hook.invalid)"},
		{"mutatingwebhookconfigurations/w", webhook, ""},
	}
	s := stage(t)
	revisions := make([]int64, len(steps))
	for i, step := range steps {
		revisions[i] = s.write("/registry/"+step.key, step.object)
	}
	_, got := s.run(timeline.Options{Privileged: true})
	for i, step := range steps {
		if power := strings.Join(got[revisions[i]].Power, "; "); power != step.want {
			t.Errorf("step %d, %s: got %q, want %q", i, step.key, power, step.want)
		}
	}
}

func TestPowerThatComesBySelector(t *testing.T) {
	s := stage(t)
	all := &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{}}}
	role := func() int64 { return s.write("/registry/clusterroles/all", &rbacv1.ClusterRole{AggregationRule: all}) }
	hook := func(path, bundle string, only map[string]string) int64 {
		return s.write("/registry/mutatingwebhookconfigurations/hook", &admissionv1.MutatingWebhookConfiguration{
			Webhooks: []admissionv1.MutatingWebhook{{
				ClientConfig:   admissionv1.WebhookClientConfig{URL: new("https://hook.invalid/" + path), CABundle: []byte(bundle)},
				ObjectSelector: &metav1.LabelSelector{MatchLabels: only},
			}},
		})
	}
	few := map[string]string{"a": "b"}
	listed := map[int64]bool{}
	listed[role()] = true
	listed[role()] = false
	listed[hook("a", "old", few)] = true
	listed[hook("a", "new", few)] = false
	listed[hook("a", "new", nil)] = true
	listed[hook("b", "new", nil)] = true

	_, got := s.run(timeline.Options{All: true, Privileged: true})
	for revision, want := range listed {
		if _, is := got[revision]; is != want {
			t.Errorf("revision %d: listed is %t", revision, is)
		}
	}
}
