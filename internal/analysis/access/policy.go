// Package access answers who may do what, by the stored roles and with upstream's RBAC authorizer.
// Where a role or a binding that could not be read might allow more, the answer is unknown.
package access

import (
	"context"
	"errors"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

const (
	roleKind           = "Role"
	clusterRoleKind    = "ClusterRole"
	bindingKind        = "RoleBinding"
	clusterBindingKind = "ClusterRoleBinding"
)

// Policy is a cluster's roles and bindings. It is safe for concurrent use.
type Policy struct {
	source          report.Source
	rules           map[report.Named][]rbacv1.PolicyRule
	clusterBindings []*rbacv1.ClusterRoleBinding
	bindings        map[string][]*rbacv1.RoleBinding // by namespace
	unreadRoles     map[report.Named]report.UnreadPolicy
	unreadBindings  []report.UnreadPolicy
	elsewhere       []report.UnreadPolicy // whole kinds, which matter to every question
}

var errHidden = errors.New("it is encrypted at rest, so it is read only with --reveal")

// Load reads every role and binding.
func Load(ctx context.Context, c *cluster.Cluster, reveal bool) (_ *Policy, err error) {
	p := &Policy{
		rules: map[report.Named][]rbacv1.PolicyRule{}, bindings: map[string][]*rbacv1.RoleBinding{}, unreadRoles: map[report.Named]report.UnreadPolicy{},
	}
	decoder := c.Decoder()
	for _, plural := range []string{"clusterroles", "clusterrolebindings", "roles", "rolebindings"} {
		resource := c.Named(plural + "." + rbacv1.GroupName)
		if resource.Elsewhere {
			p.elsewhere = append(p.elsewhere, report.UnreadPolicy{Named: report.Named{Kind: resource.Kind, Name: "*"}, Why: "the API server keeps these in another etcd"})
		}
		err := c.Scan(ctx, source.Query{Prefix: resource.Folder}, func(entry cluster.Entry) error {
			namespace, name := resource.Split(entry.Key)
			served, err := object.Serve(decoder, entry, rbacv1.SchemeGroupVersion.String(), reveal)
			if err == nil && object.BodyHidden(served) {
				err = errHidden
			}
			p.add(report.Named{Kind: resource.Kind, Namespace: string(namespace), Name: string(name)}, served.Item, err)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	p.source, err = c.Source(ctx)
	return p, err
}

func (p *Policy) add(name report.Named, item object.Item, err error) {
	if err != nil {
		if unread := (report.UnreadPolicy{Named: name, Why: err.Error()}); name.Kind == roleKind || name.Kind == clusterRoleKind {
			p.unreadRoles[name] = unread
		} else {
			p.unreadBindings = append(p.unreadBindings, unread)
		}
		return
	}
	item.SetManagedFields(nil)
	item.SetAnnotations(nil)
	switch item := item.(type) {
	case *rbacv1.Role:
		p.rules[name] = item.Rules
	case *rbacv1.ClusterRole:
		p.rules[name] = item.Rules
	case *rbacv1.RoleBinding:
		p.bindings[name.Namespace] = append(p.bindings[name.Namespace], item)
	case *rbacv1.ClusterRoleBinding:
		p.clusterBindings = append(p.clusterBindings, item)
	}
}
