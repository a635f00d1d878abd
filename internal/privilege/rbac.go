package privilege

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	rbacrules "k8s.io/kubernetes/pkg/apis/rbac/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

var everything = power{what: "everything"}

// permission is a power that a rule can give. Any of its verbs on any of its resources does.
type permission struct {
	what, group, resources, verbs string
}

var permissions = []permission{
	{everything.what, "*", "*", "*"},
	{"read Secrets", "", "secrets", "get list watch"},
	{"write Secrets", "", "secrets", "create update patch"},
	{"exec into Pods", "", "pods/exec pods/attach", "create get"},
	{"exec into Pods", "", "pods/ephemeralcontainers", "update patch"},
	{"use the kubelet's API", "", "nodes/proxy", "create get"},
	{"make tokens", "", "serviceaccounts/token", "create"},
	{"bind roles", rbacv1.GroupName, "roles clusterroles", "bind"},
	{"escalate roles", rbacv1.GroupName, "roles clusterroles", "escalate"},
	{"impersonate", "", "users groups serviceaccounts", "impersonate"},
	{"impersonate", "authentication.k8s.io", "users groups serviceaccounts nodes",
		"impersonate:user-info impersonate:serviceaccount impersonate:arbitrary-node impersonate:associated-node"},
	{"approve certificates", "certificates.k8s.io", "certificatesigningrequests/approval", "update patch"},
	{"change admission webhooks", "admissionregistration.k8s.io",
		"mutatingwebhookconfigurations validatingwebhookconfigurations", "create update patch delete"},
}

func (p permission) givenBy(rule *rbacv1.PolicyRule) bool {
	verbMatches := func(verb string) bool { return rbacrules.VerbMatches(rule, verb) }
	resourceMatches := func(resource string) bool {
		_, subresource, _ := strings.Cut(resource, "/")
		return rbacrules.ResourceMatches(rule, resource, subresource)
	}
	return rbacrules.APIGroupMatches(rule, p.group) &&
		slices.ContainsFunc(strings.Fields(p.verbs), verbMatches) && slices.ContainsFunc(strings.Fields(p.resources), resourceMatches)
}

func roleHolding(rules []rbacv1.PolicyRule) holding {
	h := holding{isRole: true}
	for _, rule := range rules {
		for _, p := range permissions {
			if !p.givenBy(&rule) {
				continue
			}
			if len(rule.ResourceNames) == 0 {
				h.powers = append(h.powers, power{what: p.what})
			}
			for _, name := range rule.ResourceNames {
				h.powers = append(h.powers, power{p.what, "only " + name})
			}
		}
	}
	return h
}

func allowance(powers []power, hidden bool) string {
	if slices.Contains(powers, everything) {
		return everything.what
	}
	return strings.Join(words(powers, hidden), ", ")
}

type binding struct {
	roleKey, role, namespace string
	subjects                 sets.Set[string]
}

func bindingHolding(c *cluster.Cluster, namespace string, role rbacv1.RoleRef, subjects []rbacv1.Subject) holding {
	b := &binding{roleKey: c.Named(clusterRoles).Key("", role.Name), role: role.Kind + " " + role.Name, namespace: namespace}
	if role.Kind == "Role" {
		b.roleKey = c.Named(roles).Key(namespace, role.Name)
	}
	b.subjects = sets.New[string]()
	for _, s := range subjects {
		b.subjects.Insert(s.Kind + " " + report.ObjectName{Namespace: s.Namespace, Name: s.Name}.Path())
	}
	return holding{binding: b}
}

func (h holding) bindingGain(before holding, find func(key string) holding) []string {
	b, role := h.binding, find(h.binding.roleKey)
	subjects := b.subjects
	if old := before.binding; old != nil && old.roleKey == b.roleKey {
		subjects = subjects.Difference(old.subjects)
	}
	var allows string
	switch {
	case len(subjects) == 0:
		return nil
	case !role.exists:
		allows = "whatever that role allows, which this source does not have at that time"
	case role.gap != nil:
		allows = "whatever that role allows, which cannot be read"
	case role.powers == nil:
		return nil
	default:
		allows = allowance(role.powers, role.hidden)
	}
	where := "in the whole cluster"
	if b.namespace != "" {
		where = "in its namespace"
	}
	if h.hidden {
		return []string{fmt.Sprintf("gives a role to %s %s: %s", report.Count(len(subjects), "subject"), where, allows)}
	}
	return []string{fmt.Sprintf("gives %s to %s %s: %s", b.role, report.Some(sets.List(subjects), mostNames), where, allows)}
}

// roleHistory has each role's values, oldest first.
type roleHistory map[string][]roleValue

type roleValue struct {
	revision int64
	holding
}

func (r roleHistory) add(entry cluster.Entry, h holding) {
	value := roleValue{entry.ModRevision, h}
	// Salvage may have only a later value, which is then the best that is known.
	if r[string(entry.Key)] == nil && !entry.Deleted {
		value.revision = entry.CreateRevision
	}
	r[string(entry.Key)] = append(r[string(entry.Key)], value)
}

// at finds roles as they were at a revision. One that was made after its binding counts from then on.
func (r roleHistory) at(revision int64) func(key string) holding {
	return func(key string) holding {
		values := r[key]
		next := sort.Search(len(values), func(i int) bool { return values[i].revision > revision })
		switch {
		case next > 0 && values[next-1].exists:
			return values[next-1].holding
		case next < len(values):
			return values[next].holding
		}
		return holding{}
	}
}
