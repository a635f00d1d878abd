package access

import (
	"context"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

type question struct {
	report.AccessQuestion
	// namespaced is set if it may be asked inside a namespace, where RoleBindings count.
	namespaced bool
}

// within returns the question that a namespace's RoleBindings are asked, if they have a say in it.
func (q question) within(namespace string) (_ report.AccessQuestion, applies bool) {
	asked := q.AccessQuestion
	if asked.Namespace != "" && asked.Namespace != namespace {
		return asked, false
	}
	// A request for one Namespace counts as a request inside it.
	if asked.Group == "" && asked.Resource == "namespaces" {
		asked.Name = namespace
		return asked, (q.Name == "" || q.Name == namespace) && slices.Contains([]string{"get", "update", "patch", "delete", "*"}, asked.Verb)
	}
	// A RoleBinding may be allowed to bind a ClusterRole in its own namespace.
	return asked, q.namespaced || asked.Verb == "bind" && asked.Resource == "clusterroles"
}

// unstored are the resources that requests name and etcd does not hold, and that a role need not name.
var unstored = map[string]string{"users": "", "groups": "", "uids": "authentication.k8s.io", "userextras": "authentication.k8s.io", "signers": "certificates.k8s.io"}

var unstoredVerbs = []string{"impersonate", "approve", "sign", "attest"}

func (p *Policy) resolve(ctx context.Context, c *cluster.Cluster, request Request) (question, error) {
	q := question{AccessQuestion: report.AccessQuestion{Verb: strings.ToLower(request.Verb), Name: request.Name, Namespace: request.Namespace}}
	if strings.HasPrefix(request.Resource, "/") {
		if q.Path = request.Resource; request.Name != "" || request.Namespace != "" {
			return q, fault.Errorf("leave out the name and -n", "%s is a path, which has no names and no namespaces", q.Path)
		}
		return q, nil
	}
	name, subresource, _ := strings.Cut(request.Resource, "/")
	plural, group, qualified := strings.Cut(strings.ToLower(name), ".")
	q.Resource, q.Group, q.Subresource, q.namespaced = plural, group, subresource, true
	if strings.HasPrefix(q.Verb, constrainedPrefix) && slices.Contains(impersonated, plural) && (!qualified || group == authenticationv1.GroupName) {
		q.Group, q.namespaced = authenticationv1.GroupName, plural == "serviceaccounts"
	} else if err := p.identify(ctx, c, &q, name, qualified); err != nil {
		return q, err
	}
	named := func(rule rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(rule.Resources, func(resource string) bool { return strings.HasSuffix(resource, "/"+subresource) })
	}
	if subresource != "" && !slices.Contains(usualSubresources, subresource) && q.Resource != "userextras" && !p.names(named) {
		return q, fault.Errorf("give an object's name as a third argument, after a space", "%q is no subresource that Kubernetes or any role knows", subresource)
	}
	return q, nil
}

var usualSubresources = strings.Fields("approval attach binding checkpoint configz ephemeralcontainers eviction exec finalize finalizers healthz log metrics pods portforward proxy resize scale stats status token")

// identify finds the resource among the stored ones, and then among those that only requests and roles name.
func (p *Policy) identify(ctx context.Context, c *cluster.Cluster, q *question, name string, qualified bool) error {
	if q.Resource == "*" {
		if !qualified {
			q.Group = "*"
		}
		return nil
	}
	resource, err := query.Resource(ctx, c, name)
	// A CRD may be called users or groups too. Then the verb tells which is meant.
	if group, ok := unstored[q.Resource]; ok && (!qualified || group == q.Group) && (err != nil || qualified || slices.Contains(unstoredVerbs, q.Verb)) {
		q.Group, q.namespaced = group, false
		return nil //nolint:nilerr // it is not stored
	}
	if err == nil {
		// The two groups of events share a folder, but not their permissions.
		if resource.Name == "events" && strings.HasSuffix(q.Group, eventsv1.GroupName) {
			q.Group = eventsv1.GroupName
		} else {
			q.Group = resource.Group
		}
		// Admission plugins ask for verbs of their own, such as "use", in the Pod's namespace, whatever the resource's scope.
		q.Resource, q.namespaced = resource.Plural, resource.Namespaced || !slices.Contains(usualVerbs, q.Verb)
		if strings.HasPrefix(q.Verb, "impersonate-on:") {
			q.namespaced = resource.Namespaced
		}
		return nil
	}
	groups := sets.New[string]()
	for _, rules := range p.rules {
		for _, rule := range rules {
			if slices.Contains(rule.Resources, q.Resource) || qualified && slices.Contains(rule.Resources, "*") {
				groups.Insert(rule.APIGroups...)
			}
		}
	}
	switch groups.Delete("*"); {
	case qualified && groups.Has(q.Group):
	case !qualified && groups.Len() == 1:
		q.Group = sets.List(groups)[0]
	default:
		return err
	}
	return nil
}
