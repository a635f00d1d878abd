// Package access answers who may do what, by the stored roles and with upstream's RBAC authorizer.
// Where a role or a binding that could not be read might allow more, the answer is unknown.
package access

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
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
	seen            map[report.Named]bool
	misplaced       map[report.Named]string // the keys of those whose metadata has another name or namespace
	partial         bool                    // a role that is missing may exist
}

// Load reads every role and binding.
func Load(ctx context.Context, c *cluster.Cluster, reveal bool) (_ *Policy, err error) {
	p := &Policy{
		rules: map[report.Named][]rbacv1.PolicyRule{}, bindings: map[string][]*rbacv1.RoleBinding{}, unreadRoles: map[report.Named]report.UnreadPolicy{},
		seen: map[report.Named]bool{}, misplaced: map[report.Named]string{},
	}
	reader := query.NewReader(c, reveal)
	for _, plural := range []string{"clusterroles", "clusterrolebindings", "roles", "rolebindings"} {
		resource := c.Named(plural + "." + rbacv1.GroupName)
		err := c.Scan(ctx, source.Query{Prefix: resource.Folder}, func(entry cluster.Entry) error {
			namespace, name := resource.Split(entry.Key)
			served, err := reader.Serve(entry, rbacv1.SchemeGroupVersion.String())
			named := report.Named{Kind: resource.Kind, Namespace: string(namespace), Name: string(name)}
			switch {
			case err != nil:
				p.addUnread(report.UnreadPolicy{Named: named, Why: err.Error(), Cause: query.GapOf(reader.Open(entry)).Cause})
			case object.BodyHidden(served):
				p.addUnread(report.UnreadPolicy{Named: named, Why: "it is encrypted at rest, so it is read only with --reveal", Cause: report.Hidden})
			default:
				p.add(string(entry.Key), named, served.Item)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, gap := range append(query.Coverage(report.Source{}, resource), c.Refused(resource)...) {
			p.elsewhere = append(p.elsewhere, report.UnreadPolicy{Named: report.Named{Kind: resource.Kind, Name: "*"}, Why: gap.Why, Cause: gap.Cause})
		}
	}
	// Every cluster binds cluster-admin, so files without that binding have only a part of its RBAC.
	isAdmins := func(b *rbacv1.ClusterRoleBinding) bool { return b.Name == "cluster-admin" }
	if p.partial = c.Partial; p.partial && !slices.ContainsFunc(p.clusterBindings, isAdmins) {
		p.elsewhere = append(p.elsewhere, notSaved(report.Named{Kind: clusterBindingKind, Name: "*"}))
	}
	second, err := c.MayBeSecondEtcd(ctx)
	if err != nil {
		return nil, err
	}
	if gap := report.NotInSecondEtcd(""); second && !c.NoBytes && len(p.rules) == 0 {
		p.elsewhere = append(p.elsewhere, report.UnreadPolicy{Named: report.Named{Kind: clusterRoleKind, Name: "*"}, Why: gap.Why, Cause: gap.Cause})
	}
	p.source, err = c.Source(ctx)
	return p, err
}

func notSaved(name report.Named) report.UnreadPolicy {
	return report.UnreadPolicy{Named: name, Why: "it was not saved with these objects", Cause: report.NotInSource}
}

func (p *Policy) addUnread(unread report.UnreadPolicy) {
	if unread.Kind == roleKind || unread.Kind == clusterRoleKind {
		p.unreadRoles[unread.Named] = unread
	} else {
		p.unreadBindings = append(p.unreadBindings, unread)
	}
}

// add goes by the name and the namespace in the metadata, as the API server's authorizer does, and not by the key's.
func (p *Policy) add(key string, inKey report.Named, item object.Item) {
	name := report.Named{Kind: inKey.Kind, Namespace: item.GetNamespace(), Name: item.GetName()}
	if name != inKey {
		p.misplaced[name] = key
	}
	if p.seen[name] {
		why := "several keys hold one of that name, such as " + p.misplaced[name] + ", and the API server goes by any one of them"
		p.addUnread(report.UnreadPolicy{Named: name, Why: why, Cause: report.Unreadable})
	}
	p.seen[name] = true
	item.SetManagedFields(nil)
	item.SetAnnotations(nil)
	switch item := item.(type) {
	case *rbacv1.Role:
		p.rules[name] = append(p.rules[name], item.Rules...)
	case *rbacv1.ClusterRole:
		p.rules[name] = append(p.rules[name], item.Rules...)
	case *rbacv1.RoleBinding:
		p.bindings[name.Namespace] = append(p.bindings[name.Namespace], item)
	case *rbacv1.ClusterRoleBinding:
		p.clusterBindings = append(p.clusterBindings, item)
	}
}
