package recovery

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

// choose gathers what was asked for, and then what that owns and needs.
func (p *planner) choose(ctx context.Context) error {
	whole := p.wholeNamespaces()
	for _, namespace := range whole {
		if err := p.chooseNamespace(ctx, namespace); err != nil {
			return err
		}
	}
	p.chooseOutside()
	if err := p.chooseGroup(ctx); err != nil {
		return err
	}
	for _, name := range p.Objects {
		it := p.past.at(name.Key)
		if it == nil {
			return p.notFound(ctx, name.Key, "recover it alone, or choose a revision at which all of them exist")
		}
		it.named = true
		p.addWithContent(it)
	}
	for i := 0; i < len(p.chosen); i++ { //nolint:intrange // it grows
		it := p.chosen[i]
		if it.uid() != "" {
			p.byUID[it.uid()] = it
		}
		p.addWithContent(p.past.dependents(it)...)
		p.chooseNeeded(it)
		// It is judged while it is decoded, unless that depends on what else is chosen.
		if it.Resource != accounts {
			p.judgeAlone(it)
		}
		if p.past.Progress != nil {
			p.past.Progress(int64(i+1), int64(len(p.chosen)))
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	p.chooseUnknown(whole)
	slices.SortFunc(p.chosen, func(a, b *item) int { return bytes.Compare(a.entry.Key, b.entry.Key) })
	return nil
}

func (p *planner) add(items ...*item) {
	for _, it := range items {
		if it != nil && p.byKey[it.key] == nil {
			p.byKey[it.key], p.chosen = it, append(p.chosen, it)
		}
	}
}

// addWithContent also takes the objects of a CRD or a Namespace, which its deletion takes with it.
func (p *planner) addWithContent(items ...*item) {
	for _, it := range items {
		p.add(it)
		if it.Resource != cluster.CRDResource && it.Resource != namespaces || p.containers[it.key] {
			continue
		}
		p.containers[it.key] = true
		for _, entry := range p.past.inside(it) {
			if p.isContent(entry) {
				p.add(p.past.open(entry))
			}
		}
	}
}

// isContent reports whether an entry's CRD or Namespace comes back with its objects.
func (p *planner) isContent(entry cluster.Entry) bool {
	if len(p.containers) == 0 {
		return false
	}
	namespace := nameOf(entry).Namespace
	return (p.Namespace == "" || namespace == p.Namespace) &&
		slices.ContainsFunc(query.Parents(p.past.Cluster, entry.Resource, namespace), func(key string) bool { return p.containers[key] })
}

func (p *planner) notFound(ctx context.Context, what, hint string) error {
	described, err := p.past.Source(ctx)
	if err != nil {
		return err
	}
	further := described.Reach
	if further == "" {
		further = "to look further back, read an older snapshot"
	}
	return fault.Errorf(hint+"; "+further, "%s is not in this source at revision %d", what, described.Revision)
}

func listOfOthers(names sets.Set[string]) string {
	const most = 30
	if names.Len() == 0 {
		return "it has none"
	}
	return "it has " + report.Some(sets.List(names), most)
}

func (p *planner) chooseNamespace(ctx context.Context, namespace string) error {
	own := p.past.find(namespaces, "", namespace)
	found := own != nil
	p.add(own)
	for _, entry := range p.past.entries {
		if nameOf(entry).Namespace == namespace {
			found = true
			p.add(p.past.open(entry))
		}
	}
	if own == nil && found {
		p.note("the source lacks the Namespace %s itself: create it before apply.sh runs", namespace)
	}
	if found {
		return nil
	}
	names, err := p.past.Namespaces(ctx)
	if err != nil {
		return err
	}
	deletions, err := query.Deleted(ctx, p.past.Cluster, p.past.Named(namespaces).Folder)
	if err != nil {
		return err
	}
	for _, deletion := range deletions {
		names.Insert(nameOf(deletion.Entry).Name + " (deleted)")
	}
	return p.notFound(ctx, "namespace "+namespace, listOfOthers(names))
}

func (p *planner) chooseGroup(ctx context.Context) error {
	if p.Group == "" {
		return nil
	}
	groups, found := sets.New[string](), false
	for _, entry := range p.past.under(p.past.Named(cluster.CRDResource).Folder) {
		name := nameOf(entry).Name
		_, group, _ := strings.Cut(name, ".")
		groups.Insert(group)
		if query.InGroup(name, p.Group) {
			found = true
			p.add(p.past.open(entry))
		}
	}
	for _, entry := range p.past.entries {
		if p.ofGroup(entry) {
			found = true
			p.add(p.past.open(entry))
		}
	}
	if !found {
		return p.notFound(ctx, "group "+p.Group, listOfOthers(groups))
	}
	return nil
}

// ofGroup reports whether an entry is one of the custom resources that were asked for.
func (p *planner) ofGroup(entry cluster.Entry) bool {
	r := entry.Resource
	return p.Group != "" && (r.Type == report.Custom || r.Type == report.Orphaned) && query.InGroup(r.Name, p.Group) && (p.Namespace == "" || nameOf(entry).Namespace == p.Namespace)
}

// pointing are the resources whose objects may point into a namespace from outside.
var pointing = []string{clusterRoleBindings, roleBindings, validatingWebhooks, mutatingWebhooks, apiServices}

// chooseOutside takes the bindings, webhooks and APIServices that an operator's namespace works through.
// Many operators elect their leader through a RoleBinding in kube-system.
func (p *planner) chooseOutside() {
	if len(p.WithNamespaces) == 0 {
		return
	}
	for _, resource := range pointing {
		for _, entry := range p.past.under(p.past.Named(resource).Folder) {
			it := p.past.open(entry)
			pointed := []string{it.text("spec", "service", "namespace")}
			for _, subject := range objectsAt(it.stored().Object, "subjects") {
				pointed = append(pointed, namespaceOfSubject(subject))
			}
			for _, webhook := range objectsAt(it.stored().Object, "webhooks") {
				pointed = append(pointed, textAt(webhook, "clientConfig", "service", "namespace"))
			}
			if it.object().Err != nil || sets.New(pointed...).HasAny(p.WithNamespaces...) {
				p.add(it)
			}
		}
	}
}

// namespaceOfSubject returns the namespace whose ServiceAccounts a binding's subject means, or "".
func namespaceOfSubject(subject map[string]any) string {
	name := textAt(subject, "name")
	if namespace, _, err := serviceaccount.SplitUsername(name); err == nil && subject["kind"] == rbacv1.UserKind {
		return namespace
	}
	if namespace, ok := strings.CutPrefix(name, serviceaccount.ServiceAccountGroupPrefix); ok && subject["kind"] == rbacv1.GroupKind {
		return namespace
	}
	return textAt(subject, "namespace")
}

// chooseUnknown lists the values that may belong to the plan, and cannot say so.
func (p *planner) chooseUnknown(whole []string) {
	touched := sets.New(whole...)
	for _, it := range p.chosen {
		touched.Insert(it.Namespace)
	}
	for _, key := range p.past.owned.Unread {
		at, _ := p.past.search(string(key))
		if namespace := nameOf(p.past.entries[at]).Namespace; namespace != "" && touched.Has(namespace) && p.byKey[string(key)] == nil {
			it := p.past.open(p.past.entries[at])
			p.add(it)
			it.omit(report.OmittedUnreadable, fmt.Sprintf("it may belong to what was asked for, and %v", it.object().Err))
		}
	}
	for _, entry := range p.past.lost {
		name := nameOf(entry)
		if name.Namespace != "" && touched.Has(name.Namespace) || p.Group != "" && query.InGroup(name.Resource, p.Group) || p.isContent(entry) {
			it := p.past.open(entry)
			p.add(it)
			it.omit(report.OmittedUnreadable, "compaction has taken its last value")
		}
	}
}

func textAt(object map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(object, path...)
	return text
}

// objectsAt returns the objects in a list, which stay a part of the parent.
func objectsAt(parent map[string]any, path ...string) (objects []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(parent, path...)
	list, _ := value.([]any)
	for _, item := range list {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}
