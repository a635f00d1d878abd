package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Request is a question in the words of `kubectl auth can-i`.
type Request struct {
	Verb string
	// Resource is any name that kubectl takes, perhaps with "/SUBRESOURCE"; or "*"; or a path such as "/metrics".
	Resource string
	// Name and Namespace are empty where any will do.
	Name, Namespace string
	Reveal          bool
}

// WhoCan returns every subject that a binding allows to make a request.
func WhoCan(ctx context.Context, c *cluster.Cluster, request Request) (report.Access, error) {
	p, err := Load(ctx, c, request.Reveal)
	if err != nil {
		return report.Access{}, err
	}
	asked, err := p.resolve(ctx, c, request)
	if err != nil {
		return report.Access{}, err
	}
	q := p.inquire()
	grants := q.allGrants(asked)
	notes := []string{p.note(asked.AccessQuestion), q.constrainedNote(asked, grants), p.misplacedNote(grants)}
	doc := report.Access{
		Header: report.NewHeader("Access"), Source: p.source, Question: asked.AccessQuestion, Grants: grants, Unread: q.unread,
		Note: strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; "),
	}
	doc.Coverage = q.coverage()
	doc.Complete = len(doc.Coverage) == 0
	return doc, nil
}

func (q *inquiry) allGrants(asked question) []report.Grant {
	grants := []report.Grant{{Subject: report.Named{Kind: rbacv1.GroupKind, Name: user.SystemPrivilegedGroup}, Wildcard: true}}
	q.noteBindings(clusterBindingKind, "")
	for _, binding := range q.clusterBindings {
		grants = append(grants, q.grants(asked.AccessQuestion, report.Named{Kind: clusterBindingKind, Name: binding.Name}, binding.RoleRef, binding.Subjects)...)
	}
	namespaces := sets.KeySet(q.bindings)
	for _, unread := range q.unreadBindings {
		namespaces.Insert(unread.Namespace)
	}
	for _, namespace := range sets.List(namespaces.Delete("")) {
		question, applies := asked.within(namespace)
		if !applies {
			continue
		}
		q.noteBindings(bindingKind, namespace)
		for _, binding := range q.bindings[namespace] {
			grants = append(grants, q.grants(question, report.Named{Kind: bindingKind, Namespace: namespace, Name: binding.Name}, binding.RoleRef, binding.Subjects)...)
		}
	}
	slices.SortStableFunc(grants, func(a, b report.Grant) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Subject.Kind, b.Subject.Kind), cmp.Compare(a.Subject.Path(), b.Subject.Path()))
	})
	return grants
}

// misplacedNote names the roles and bindings of an answer that kubectl does not find by their names.
func (p *Policy) misplacedNote(grants []report.Grant) string {
	found := sets.New[string]()
	for _, grant := range grants {
		for _, name := range []report.Named{grant.Binding, grant.Role} {
			if key := p.misplaced[name]; key != "" {
				found.Insert(name.String() + " at " + key)
			}
		}
	}
	if found.Len() == 0 {
		return ""
	}
	return "these count though they are under the key of another name, where no API server puts them: " +
		report.Some(sets.List(found), report.MaxKeys)
}

// note warns where the answer to a question is less than it seems.
func (p *Policy) note(q report.AccessQuestion) string {
	switch core := q.Group == ""; {
	case !slices.Contains(usualVerbs, q.Verb) && !p.names(func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Verbs, q.Verb) }):
		return fmt.Sprintf("no role names the verb %q, so only wildcards allow it; the usual verbs are %s", q.Verb, strings.Join(usualVerbs, ", "))
	case core && q.Verb == "get" && q.Resource == "secrets":
		return "list and watch give a Secret's values too, so ask for those verbs as well"
	case core && q.Verb == "create" && q.Resource == "pods" && slices.Contains([]string{"attach", "exec", "portforward"}, q.Subresource):
		return "before Kubernetes 1.35, get is enough for this over a WebSocket, so ask for that verb as well"
	}
	return ""
}

var usualVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "impersonate", "bind", "escalate", "*"}

// grants returns one grant for each subject of a binding whose role allows the question.
func (q *inquiry) grants(question report.AccessQuestion, binding report.Named, ref rbacv1.RoleRef, subjects []rbacv1.Subject) (grants []report.Grant) {
	if len(subjects) == 0 {
		return nil
	}
	role := report.Named{Kind: ref.Kind, Name: ref.Name}
	if ref.Kind == roleKind {
		role.Namespace = binding.Namespace
	}
	rules, _ := q.rulesOf(role) // a role that does not exist allows nothing
	allowed, names, wildcard := allows(rules, question)
	if !allowed {
		return nil
	}
	for _, subject := range subjects {
		who := report.Named{Kind: subject.Kind, Name: subject.Name}
		if subject.Kind == rbacv1.ServiceAccountKind {
			if who.Namespace = cmp.Or(subject.Namespace, binding.Namespace); who.Namespace == "" {
				continue
			}
		}
		grants = append(grants, report.Grant{Subject: who, Namespace: binding.Namespace, Names: names, Binding: binding, Role: role, Wildcard: wildcard})
	}
	return grants
}

// allows returns the names too, if the rules allow the question for some objects only.
func allows(rules []rbacv1.PolicyRule, question report.AccessQuestion) (allowed bool, names []string, wildcard bool) {
	attributes := authorizer.AttributesRecord{
		Verb: question.Verb, APIGroup: question.Group, Resource: question.Resource, Subresource: question.Subresource,
		Path: question.Path, ResourceRequest: question.Path == "",
	}
	var all, some []rbacv1.PolicyRule
	for _, rule := range rules {
		attributes.Name = question.Name
		if rbac.RuleAllows(attributes, &rule) {
			all = append(all, rule)
		} else if question.Name == "" && len(rule.ResourceNames) > 0 {
			if attributes.Name = rule.ResourceNames[0]; rbac.RuleAllows(attributes, &rule) {
				some, names = append(some, rule), append(names, rule.ResourceNames...)
			}
		}
	}
	if all != nil {
		some, names = all, nil
	}
	slices.Sort(names)
	return some != nil, slices.Compact(names), !slices.ContainsFunc(some, func(rule rbacv1.PolicyRule) bool { return spellsOut(rule, question) })
}

// spellsOut reports whether a rule that allows the question would do so without its wildcards.
func spellsOut(rule rbacv1.PolicyRule, question report.AccessQuestion) bool {
	if question.Path != "" {
		return slices.Contains(rule.Verbs, question.Verb) && slices.Contains(rule.NonResourceURLs, question.Path)
	}
	resource := strings.TrimSuffix(question.Resource+"/"+question.Subresource, "/")
	return question.Verb != "*" && resource != "*" &&
		slices.Contains(rule.Verbs, question.Verb) && slices.Contains(rule.APIGroups, question.Group) && slices.Contains(rule.Resources, resource)
}

// names reports whether any role has such a rule.
func (p *Policy) names(match func(rbacv1.PolicyRule) bool) bool {
	for _, rules := range p.rules {
		if slices.ContainsFunc(rules, match) {
			return true
		}
	}
	return false
}
