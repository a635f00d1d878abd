package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac"

	"github.com/etcdscope/etcdscope/internal/report"
)

// ErrUnknown means that no role that was read allows a request, but one that was not read may.
var ErrUnknown = errors.New("the answer is unknown")

// Authorize judges a request as an API server with --authorization-mode=RBAC. Its error is ErrUnknown.
func (p *Policy) Authorize(ctx context.Context, request authorizer.Attributes) (authorizer.Decision, string, error) {
	if slices.Contains(request.GetUser().GetGroups(), user.SystemPrivilegedGroup) {
		return authorizer.DecisionAllow, "", nil
	}
	q := p.inquire()
	decision, reason, err := rbac.New(q, q, q, q).Authorize(ctx, request)
	if decision == authorizer.DecisionAllow || err != nil {
		return decision, reason, err
	}
	return decision, reason, q.doubt()
}

// RulesFor returns what a user may do in a namespace, and whether there may be more.
func (p *Policy) RulesFor(ctx context.Context, who user.Info, namespace string) ([]authorizer.ResourceRuleInfo, []authorizer.NonResourceRuleInfo, bool, error) {
	q := p.inquire()
	resources, paths, _, err := rbac.New(q, q, q, q).RulesFor(ctx, who, namespace)
	if doubt := q.doubt(); doubt != nil {
		return resources, paths, true, doubt
	}
	return resources, paths, false, err
}

// inquiry gives the policy to upstream's authorizer for one question, and notes what that missed.
type inquiry struct {
	*Policy
	unread []report.UnreadPolicy
}

func (p *Policy) inquire() *inquiry { return &inquiry{p, slices.Clone(p.elsewhere)} }

func (q *inquiry) coverage() report.Coverage {
	gaps := q.source.Coverage().AsShown().About()
	for _, unread := range q.unread[:min(len(q.unread), report.MaxKeys)] {
		gaps.Add(report.Gap{Cause: unread.Cause, Why: unread.String() + " cannot be read: " + unread.Why})
	}
	return gaps
}

func (q *inquiry) doubt() error {
	if gaps := q.coverage(); len(gaps) > 0 {
		return fmt.Errorf("%w, as %s", ErrUnknown, report.Some(gaps.Sentences(), 3))
	}
	return nil
}

func (q *inquiry) rulesOf(role report.Named) ([]rbacv1.PolicyRule, error) {
	if unread, ok := q.unreadRoles[role]; ok && !slices.Contains(q.unread, unread) {
		q.unread = append(q.unread, unread)
	}
	rules, found := q.rules[role]
	if unread := notSaved(role); !found && q.partial && !slices.Contains(q.unread, unread) {
		q.unread = append(q.unread, unread)
	}
	if !found {
		return nil, apierrors.NewNotFound(rbacv1.Resource(strings.ToLower(role.Kind)), role.Name)
	}
	return rules, nil
}

func (q *inquiry) noteBindings(kind, namespace string) {
	for _, unread := range q.unreadBindings {
		if unread.Kind == kind && (kind == clusterBindingKind || unread.Namespace == namespace) {
			q.unread = append(q.unread, unread)
		}
	}
}

func (q *inquiry) GetRole(_ context.Context, namespace, name string) (*rbacv1.Role, error) {
	rules, err := q.rulesOf(report.Named{Kind: roleKind, Namespace: namespace, Name: name})
	return &rbacv1.Role{Rules: rules}, err
}

func (q *inquiry) GetClusterRole(_ context.Context, name string) (*rbacv1.ClusterRole, error) {
	rules, err := q.rulesOf(report.Named{Kind: clusterRoleKind, Name: name})
	return &rbacv1.ClusterRole{Rules: rules}, err
}

func (q *inquiry) ListRoleBindings(_ context.Context, namespace string) ([]*rbacv1.RoleBinding, error) {
	q.noteBindings(bindingKind, namespace)
	return q.bindings[namespace], nil
}

func (q *inquiry) ListClusterRoleBindings(context.Context) ([]*rbacv1.ClusterRoleBinding, error) {
	q.noteBindings(clusterBindingKind, "")
	return q.clusterBindings, nil
}
